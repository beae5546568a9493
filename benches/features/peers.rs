//! Crates that do one of our features and little else. Each runs on one thread, tracks no acks,
//! and gets the settings and the hasher that make it fastest.

use std::{
    borrow::Borrow,
    hash::{BuildHasher, Hash, Hasher},
    time::{Duration, Instant},
};

use firq_core::{DequeueResult, EnqueueResult, Scheduler, SchedulerConfig, Task};
use foldhash::fast::RandomState;
use futures::StreamExt;
use overtake::Priority;
use parking_lot::Mutex;
use tokio_util::time::DelayQueue;

use crate::{
    feature::HOUR,
    specialists::{delay_of, key_of, rank_of, tenant_of},
    support::{ends::Sink, job::Job, payload::Payload, traffic::Checksum},
};

/// `firq-core`. It knows a tenant by a number, so each name is hashed to one.
pub fn firq<T: Payload, const TENANTS: u64>(job: &Job) -> Duration {
    let names = RandomState::default();
    let scheduler = Scheduler::new(SchedulerConfig {
        max_global: usize::MAX,
        max_per_tenant: usize::MAX,
        // Tenants still alternate, and it seldom has to go round just to give them credit.
        quantum: 1000,
        top_tenants_capacity: 0,
        ..SchedulerConfig::default()
    });
    // It is only for the scheduler's metrics, so the sends share one reading.
    let enqueue_ts = Instant::now();
    let send = |payload: T, _| {
        let tenant = names.hash_one(tenant_of(payload.serial(), TENANTS).as_str());
        let task = Task {
            payload,
            enqueue_ts,
            deadline: None,
            priority: firq_core::Priority::Normal,
            cost: 1,
        };
        let sent = scheduler.enqueue(tenant.into(), task);
        assert!(matches!(sent, EnqueueResult::Enqueued), "there is room");
    };
    // It says `Empty` after a round in which it only gave credit.
    let receive = || loop {
        if let DequeueResult::Task { task, .. } = scheduler.try_dequeue() {
            return task.payload;
        }
    };
    in_turns(job, 1, send, receive)
}

/// `priority-queue` under a mutex. A key that is waiting already refuses the message.
pub fn dedup<T: Payload>(job: &Job) -> Duration {
    let queue = Mutex::new(KeyedQueue::default());
    let send = |payload: T, priority| {
        let key = key_of(payload.serial());
        let mut queue = queue.lock();
        assert!(!queue.messages.contains(key.as_str()), "each key is new");
        queue.push(key, payload, priority);
    };
    in_turns(job, 1, send, || queue.lock().pop())
}

/// `priority-queue` under a mutex. A key that is waiting already takes the new payload.
pub fn coalescing<T: Payload, const SENDS: usize>(job: &Job) -> Duration {
    let queue = Mutex::new(KeyedQueue::default());
    let send = |payload: T, priority| {
        let key = key_of(payload.serial());
        queue.lock().replace(key, payload, priority);
    };
    in_turns(job, SENDS, send, || queue.lock().pop())
}

/// `async-priority-channel`, which is spared keeping equal ranks in order.
pub fn ranks<T: Payload>(job: &Job) -> Duration {
    let (sender, receiver) = async_priority_channel::unbounded();
    let send = |payload: T, _| {
        let rank = rank_of(payload.serial());
        assert!(sender.try_send(payload, rank).is_ok(), "there is room");
    };
    in_turns(job, 1, send, || receiver.try_recv().expect("a message").0)
}

/// tokio-util's `DelayQueue`, which has no lock. Tokio's paused clock plays our `ManualClock`.
pub fn delay_queue<T: Payload>(job: &Job) -> Duration {
    let run = async {
        let mut queue = DelayQueue::new();
        let mut received = Checksum::default();
        let start = Instant::now();
        for serials in job.traffic.backlogs(job.depth()) {
            // The paused clock is slower to read than the real one, so the sends share a reading.
            let now = tokio::time::Instant::now();
            for (payload, _) in job.traffic.messages::<T>(serials) {
                let due = now + delay_of(payload.serial());
                queue.insert_at(payload, due);
            }
            tokio::time::sleep(HOUR).await;
            while let Some(expired) = queue.next().await {
                received.accept(expired.get_ref());
            }
        }
        (start.elapsed(), received)
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build();
    let runtime = runtime.expect("tokio starts");
    let (time, received) = runtime.block_on(tokio::task::unconstrained(run));
    job.traffic.verify(received);
    time
}

/// Sends each backlog `sends` times, and then receives one message for each of its members.
fn in_turns<T: Payload>(
    job: &Job,
    sends: usize,
    send: impl Fn(T, Priority),
    receive: impl Fn() -> T,
) -> Duration {
    let mut received = Checksum::default();
    let start = Instant::now();
    for serials in job.traffic.backlogs(job.depth()) {
        for _ in 0..sends {
            for (payload, priority) in job.traffic.messages(serials.clone()) {
                send(payload, priority);
            }
        }
        serials.for_each(|_| received.accept(&receive()));
    }
    let time = start.elapsed();
    job.traffic.verify(received);
    time
}

struct KeyedQueue<T> {
    /// The heap's order is one word: the priority, and below it the complement of the send number.
    messages: priority_queue::PriorityQueue<Keyed<T>, u64, RandomState>,
    sent: u64,
}

const SEND_NUMBER: u64 = (1 << 56) - 1;

impl<T> Default for KeyedQueue<T> {
    fn default() -> Self {
        Self {
            messages: priority_queue::PriorityQueue::with_default_hasher(),
            sent: 0,
        }
    }
}

impl<T> KeyedQueue<T> {
    fn push(&mut self, key: String, payload: T, priority: Priority) {
        self.sent += 1;
        let order = u64::from(priority.get()) << 56 | !self.sent & SEND_NUMBER;
        self.messages.push(Keyed { key, payload }, order);
    }

    fn replace(&mut self, key: String, payload: T, priority: Priority) {
        let Some((waiting, &order)) = self.messages.get_mut(key.as_str()) else {
            return self.push(key, payload, priority);
        };
        waiting.payload = payload;
        let raised = u64::from(priority.get()) << 56 | order & SEND_NUMBER;
        if raised > order {
            self.messages.change_priority(key.as_str(), raised);
        }
    }

    fn pop(&mut self) -> T {
        self.messages.pop().expect("a message").0.payload
    }
}

/// Hashes and compares as its key, so that the payload needs no second map.
struct Keyed<T> {
    key: String,
    payload: T,
}

impl<T> Borrow<str> for Keyed<T> {
    fn borrow(&self) -> &str {
        &self.key
    }
}

impl<T> Hash for Keyed<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

impl<T> PartialEq for Keyed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Keyed<T> {}
