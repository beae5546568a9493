//! How long bulk work holds up another thread's urgent send and receive.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use overtake::{ConsumerConfig, Priority, PriorityQueue};

use crate::{
    Options,
    bulk::{self, Case},
    support::{
        rounds,
        table::{Table, figure},
    },
};

/// The payload of the probe's messages. Bulk messages count up from zero.
pub const PROBE: u64 = u64::MAX;

/// A probe that never rested would itself keep the lock busy. A pause can be under-reported by as
/// long as this sleep takes.
const REST: Duration = Duration::from_micros(50);

/// Cases of this size take many seconds, and so run once.
const HUGE: usize = 10_000_000;

pub fn table(options: &Options) -> Table {
    let columns = ["worst", "worst with nothing going on", "ms watched"];
    let mut table = Table::new("", columns);
    for Case { name, size, run } in bulk::cases() {
        let messages = options.common.scaled(size);
        let name = format!("{name} ({messages})");
        if !options.selects("pause", &name) {
            continue;
        }
        let once = size >= HUGE;
        let count = if once { 1 } else { options.common.rounds.get() };
        let by_round = Vec::from_iter((0..count).map(|_| {
            let busy = run(messages as u64);
            // The longer one watches, the worse the machine's own worst hiccup.
            let quiet = watch(&PriorityQueue::new(), || thread::sleep(busy.length)).0;
            let micros = |pause: Pause| pause.worst.as_secs_f64() * 1e6;
            [micros(busy), micros(quiet), busy.length.as_secs_f64() * 1e3]
        }));
        table.row(&name, rounds::median_of_each(&by_round).map(figure));
    }
    table
}

#[derive(Clone, Copy)]
pub struct Pause {
    /// The slowest send, receive and ack of an urgent message.
    worst: Duration,
    /// How long the work took.
    length: Duration,
}

/// Does `work` on this thread while another probes the queue.
pub fn watch<R>(queue: &PriorityQueue<u64>, work: impl FnOnce() -> R) -> (Pause, R) {
    let urgent_only = ConsumerConfig::new().min_priority(Priority::HIGHEST);
    let mut consumer = queue.consumer_with(urgent_only).expect("valid settings");
    let mut probe_once = || {
        let start = Instant::now();
        let id = queue.send(PROBE, Priority::HIGHEST).expect("room");
        match consumer.try_recv() {
            Ok(delivery) => assert_eq!(delivery.ack().expect("a live delivery"), PROBE),
            // The work may itself be a drain or a consumer.
            Err(_) => assert_eq!(queue.cancel(id), None, "a ready message was withheld"),
        }
        start.elapsed()
    };
    let (probing, done) = (AtomicBool::new(false), AtomicBool::new(false));
    thread::scope(|scope| {
        let probe = scope.spawn(|| {
            let mut worst = Duration::ZERO;
            // A thread's first allocations are slow, whatever the queue is doing.
            probe_once();
            probing.store(true, Relaxed);
            while !done.load(Relaxed) {
                worst = worst.max(probe_once());
                thread::sleep(REST);
            }
            worst
        });
        while !probing.load(Relaxed) && !probe.is_finished() {
            thread::sleep(REST);
        }
        let (start, stop_probe) = (Instant::now(), SetOnDrop(&done));
        let result = work();
        let length = start.elapsed();
        drop(stop_probe);
        let worst = probe.join().expect("the probe does not panic");
        (Pause { worst, length }, result)
    })
}

/// Without this, work that panics would leave the probe running and the benchmark hanging.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
