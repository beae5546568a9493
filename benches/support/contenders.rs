//! Who takes part in a comparison, and in what role.

use std::time::Duration;

use super::{
    job::Job,
    ours::Interface,
    payload::Payload,
    peers::{
        fifo, lanes,
        lanes::{PLAIN, SKIP_EMPTY},
        locked::{self, BATCHED, Deques, Heap, SINGLY},
        masked, priority_channel, semaphore,
    },
    tasks, threads,
};

pub const KANAL: &str = "kanal (FIFO)";
pub const KANAL_DRAINING: &str = "kanal (FIFO), drain_into";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Ours(Interface),
    /// A priority queue that one might pick instead.
    Peer,
    /// Shown for scale.
    Reference,
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    /// The interfaces of ours that it stands beside.
    pub beside: &'static [Interface],
    /// Whether it obeys a job's capacity.
    pub bounded: bool,
    pub time: fn(&Job) -> Duration,
}

impl Contender {
    pub fn under_tokio(&self) -> bool {
        self.beside == TOKIO
    }
}

const THREADS: &[Interface] = &[Interface::Recv, Interface::Run, Interface::Batch];
const BATCHES: &[Interface] = &[Interface::Batch];
const TOKIO: &[Interface] = &[Interface::Async];

pub fn all<T: Payload>() -> Vec<Contender> {
    use Interface::{Async, Batch, Recv, Run};
    use Role::{Ours, Peer, Reference};

    let unbounded = |name, role, beside, time| Contender {
        name,
        role,
        beside,
        bounded: false,
        time,
    };
    let bounded = |name, role, beside, time| Contender {
        bounded: true,
        ..unbounded(name, role, beside, time)
    };
    vec![
        bounded(Recv.name(), Ours(Recv), &[Recv], |job| Recv.time::<T>(job)),
        bounded(Run.name(), Ours(Run), &[Run], |job| Run.time::<T>(job)),
        bounded(Batch.name(), Ours(Batch), BATCHES, |job| {
            Batch.time::<T>(job)
        }),
        unbounded("mutex + heap", Peer, THREADS, |job| {
            threads::time(locked::open::<Heap<T>, SINGLY>(job.consumers()), job)
        }),
        bounded("async-priority-channel", Peer, THREADS, |job| {
            threads::time(priority_channel::open::<T>(job), job)
        }),
        unbounded("crossbeam lanes", Peer, THREADS, |job| {
            threads::time(lanes::open::<T, PLAIN>(job.consumers()), job)
        }),
        unbounded("crossbeam lanes, is_empty", Peer, THREADS, |job| {
            threads::time(lanes::open::<T, SKIP_EMPTY>(job.consumers()), job)
        }),
        unbounded("SegQueue lanes, mask", Peer, THREADS, |job| {
            threads::time(masked::open::<T>(job.consumers()), job)
        }),
        unbounded(KANAL, Reference, THREADS, |job| {
            threads::time(fifo::kanal::<T>(job.consumers()), job)
        }),
        unbounded(KANAL_DRAINING, Reference, BATCHES, |job| {
            threads::time(fifo::draining_kanal::<T>(job.consumers()), job)
        }),
        unbounded("mutex + deques", Reference, THREADS, |job| {
            threads::time(locked::open::<Deques<T>, SINGLY>(job.consumers()), job)
        }),
        unbounded("mutex + deques, batches", Reference, BATCHES, |job| {
            threads::time(locked::open::<Deques<T>, BATCHED>(job.consumers()), job)
        }),
        unbounded("mutex + heap, batches", Reference, BATCHES, |job| {
            threads::time(locked::open::<Heap<T>, BATCHED>(job.consumers()), job)
        }),
        bounded(Async.name(), Ours(Async), TOKIO, |job| Async.time::<T>(job)),
        bounded("tokio async-priority-channel", Peer, TOKIO, |job| {
            tasks::time(priority_channel::open::<T>(job), job)
        }),
        unbounded("tokio lanes", Peer, TOKIO, |job| {
            tasks::time(semaphore::open::<T, PLAIN>(job.consumers()), job)
        }),
        unbounded("tokio lanes, is_empty", Peer, TOKIO, |job| {
            tasks::time(semaphore::open::<T, SKIP_EMPTY>(job.consumers()), job)
        }),
        unbounded("tokio SegQueue lanes, mask", Peer, TOKIO, |job| {
            tasks::time(masked::open::<T>(job.consumers()), job)
        }),
    ]
}
