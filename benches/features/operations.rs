//! Operations on a standing backlog. Each times only itself, and then checks what it did.

use std::{
    convert::identity,
    hint::black_box,
    time::{Duration, Instant},
};

use overtake::{
    Backoff, Consumer, ConsumerConfig, Delivery, ManualClock, MessageId, Overflow, Priority,
    PriorityQueue, QueueBuilder, SendError, SendOptions, SettleError, Status,
};

use crate::{
    catalogue::{overflowing, scattered},
    feature::{HOUR, with_options},
    specialists::rank_of,
    support::{
        ends::Messages,
        ours::Interface::{self, Async, Batch, Recv},
        payload::Payload,
        tasks::RUNTIME,
        traffic::{Checksum, Traffic},
    },
};

type Operation = fn(Backlog<'_>) -> Duration;
type Settings<T> = fn(QueueBuilder<T>) -> QueueBuilder<T>;

pub fn all<T: Payload>() -> Vec<(&'static str, Operation)> {
    use Overflow::{EvictLowest, EvictOldest};
    vec![
        ("release held, random order", |b| {
            b.give_back::<T>(Delivery::release)
        }),
        ("nack held, random order", |b| {
            b.give_back::<T>(Delivery::nack)
        }),
        ("cancel, random order", |b| b.cancel::<T>()),
        ("reprioritize, random order", |b| b.reprioritize::<T>()),
        ("rerank, random order", |b| b.rerank::<T>()),
        ("status, random order", |b| b.status::<T>(identity)),
        ("status, random order, observed", |b| {
            b.status::<T>(QueueBuilder::observe)
        }),
        ("stats, one call", |b| b.stats::<T>(identity)),
        ("stats, one call, observed", |b| {
            b.stats::<T>(QueueBuilder::observe)
        }),
        ("browse", |b| b.browse::<T>()),
        ("drain", |b| b.drain::<T>()),
        ("shutdown", |b| b.restart::<T>().0),
        ("restore", |b| b.restart::<T>().1),
        ("redrive", |b| b.redrive::<T>()),
        ("TTL expires", |b| b.expire::<T>()),
        ("ack timeout fires", |b| b.time_out::<T>()),
        ("full, Reject", |b| b.refuse::<T>()),
        ("full, EvictOldest", |b| b.evict::<T>(EvictOldest, Recv)),
        ("full, EvictOldest, batch", |b| {
            b.evict::<T>(EvictOldest, Batch)
        }),
        ("full, EvictOldest, async", |b| {
            b.evict::<T>(EvictOldest, Async)
        }),
        ("full, EvictLowest", |b| b.evict::<T>(EvictLowest, Recv)),
        ("full, EvictLowest, batch", |b| {
            b.evict::<T>(EvictLowest, Batch)
        }),
        ("full, EvictLowest, async", |b| {
            b.evict::<T>(EvictLowest, Async)
        }),
    ]
}

#[derive(Clone, Copy)]
pub struct Backlog<'a> {
    pub traffic: &'a Traffic,
    pub seed: u64,
}

/// The operations.
impl Backlog<'_> {
    fn give_back<T: Payload>(self, settle: fn(Delivery<T>) -> Result<(), SettleError>) -> Duration {
        let (queue, _) = self.fill(PriorityQueue::builder().backoff(Backoff::none()));
        let (_consumer, held) = self.hold_all(&queue);
        let held = self.shuffled(held);
        let (time, returned) = timed(|| held.into_iter().try_for_each(settle));
        returned.expect("live deliveries");
        self.verify(queue.drain());
        time
    }

    fn cancel<T: Payload>(self) -> Duration {
        let (queue, ids) = self.fill::<T>(PriorityQueue::builder());
        let ids = self.shuffled(ids).into_iter();
        let (time, cancelled) = timed(|| Checksum::of(ids.filter_map(|id| queue.cancel(id))));
        self.traffic.verify(cancelled);
        time
    }

    fn reprioritize<T: Payload>(self) -> Duration {
        let (queue, ids) = self.fill::<T>(PriorityQueue::builder());
        let mut ids = self.shuffled(ids).into_iter();
        let (time, moved) = timed(|| ids.all(|id| queue.reprioritize(id, Priority::HIGH)));
        assert!(moved, "every message was waiting");
        self.verify(queue.drain());
        time
    }

    fn rerank<T: Payload>(self) -> Duration {
        let (queue, ids) = self.fill::<T>(PriorityQueue::builder());
        let mut ids = self.shuffled(ids).into_iter();
        let (time, moved) = timed(|| ids.all(|id| queue.rerank(id, rank_of(id.into()))));
        assert!(moved, "every message was waiting");
        self.verify(queue.drain());
        time
    }

    fn status<T: Payload>(self, settings: Settings<T>) -> Duration {
        let (queue, ids) = self.fill(settings(PriorityQueue::builder()));
        let mut ids = self.shuffled(ids).into_iter();
        let (time, ready) = timed(|| ids.all(|id| queue.status(id) == Status::Ready));
        assert!(ready, "every message was ready");
        time
    }

    fn stats<T: Payload>(self, settings: Settings<T>) -> Duration {
        let (queue, ids) = self.fill(settings(PriorityQueue::builder()));
        let sees_all = |_| black_box(queue.stats()).waiting == ids.len();
        let (time, right) = timed(|| ids.iter().all(sees_all));
        assert!(right, "every message was waiting");
        time
    }

    fn browse<T: Payload>(self) -> Duration {
        let (queue, _) = self.fill::<T>(PriorityQueue::builder());
        let (time, seen) = timed(|| {
            queue.browse(|view| Checksum::of(view.waiting().map(|it| it.payload.serial())))
        });
        self.traffic.verify(seen);
        time
    }

    fn drain<T: Payload>(self) -> Duration {
        let (queue, _) = self.fill::<T>(PriorityQueue::builder());
        let (time, drained) = timed(|| queue.drain());
        self.verify(drained);
        time
    }

    /// The times of the shutdown and of the restore.
    fn restart<T: Payload>(self) -> (Duration, Duration) {
        let (queue, _) = self.fill::<T>(PriorityQueue::builder());
        let (down, leftovers) = timed(|| queue.shutdown(Duration::ZERO));
        let (up, restored) = timed(|| build(PriorityQueue::builder().restore(leftovers)));
        self.verify(restored.drain());
        (down, up)
    }

    fn redrive<T: Payload>(self) -> Duration {
        let (queue, _) = self.fill::<T>(PriorityQueue::builder());
        let (_consumer, held) = self.hold_all(&queue);
        for delivery in self.shuffled(held) {
            delivery.reject("refused").expect("a live delivery");
        }
        let (time, _) = timed(|| queue.redrive(|_| true));
        self.verify(queue.drain());
        time
    }

    fn expire<T: Payload>(self) -> Duration {
        let clock = ManualClock::new();
        let producer = Recv.producer::<T>(build(PriorityQueue::builder().clock(clock.clone())));
        let mortal = |serial, priority| SendOptions::new(priority).ttl(scattered(serial));
        producer.send(with_options(self.messages(), mortal));
        let (time, ()) = timed(|| clock.advance(HOUR));
        let dead = producer.queue.take_dead_letters();
        self.verify(dead.into_iter().map(|letter| letter.payload));
        time
    }

    fn time_out<T: Payload>(self) -> Duration {
        let clock = ManualClock::new();
        let builder = PriorityQueue::builder().clock(clock.clone());
        let (queue, _) = self.fill::<T>(builder.ack_timeout(HOUR).backoff(Backoff::none()));
        let _held = self.hold_all(&queue);
        let (time, ()) = timed(|| clock.advance(HOUR));
        self.verify(queue.drain());
        time
    }

    fn refuse<T: Payload>(self) -> Duration {
        let queue = self.full::<T>(Overflow::Reject);
        let refusals = self
            .messages()
            .filter_map(|(payload, priority)| queue.send(payload, priority).err());
        let (time, refused) = timed(|| Checksum::of(refusals.map(SendError::into_inner)));
        self.traffic.verify(refused);
        time
    }

    fn evict<T: Payload>(self, policy: Overflow, interface: Interface) -> Duration {
        let producer = interface.producer(self.full::<T>(policy));
        let (time, ()) = timed(|| match interface {
            Async => RUNTIME.block_on(producer.send_async(self.messages())),
            _ => producer.send(self.messages()),
        });
        self.verify(producer.queue.drain());
        time
    }
}

/// Setting up and checking.
impl Backlog<'_> {
    fn messages<T: Payload>(self) -> impl Messages<T> {
        self.traffic.messages(0..self.traffic.len())
    }

    fn fill<T: Payload>(self, builder: QueueBuilder<T>) -> (PriorityQueue<T>, Vec<MessageId>) {
        let queue = build(builder);
        let send = |(payload, priority)| queue.send(payload, priority).expect("room");
        let ids = self.messages().map(send).collect();
        (queue, ids)
    }

    /// A queue at its capacity, whose messages are older than the traffic and no more urgent.
    fn full<T: Payload>(self, policy: Overflow) -> PriorityQueue<T> {
        let capacity = self.traffic.len();
        let queue = build(overflowing(PriorityQueue::builder(), capacity, policy));
        for _ in 0..capacity {
            queue.send(T::new(0), Priority::LOWEST).expect("room");
        }
        queue
    }

    fn hold_all<T: Payload>(self, queue: &PriorityQueue<T>) -> (Consumer<T>, Vec<Delivery<T>>) {
        let config = ConsumerConfig::new().prefetch(self.traffic.len());
        let mut consumer = queue.consumer_with(config).expect("valid settings");
        let held = std::iter::from_fn(|| consumer.try_recv().ok()).collect();
        (consumer, held)
    }

    fn shuffled<I>(self, mut items: Vec<I>) -> Vec<I> {
        fastrand::Rng::with_seed(self.seed).shuffle(&mut items);
        items
    }

    fn verify(self, payloads: impl IntoIterator<Item = impl Payload>) {
        self.traffic.verify(Checksum::of(payloads));
    }
}

fn build<T: Payload>(builder: QueueBuilder<T>) -> PriorityQueue<T> {
    builder.build().expect("valid settings")
}

fn timed<R>(work: impl FnOnce() -> R) -> (Duration, R) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}
