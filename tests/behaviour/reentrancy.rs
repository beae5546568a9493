//! Caller's code may call back into the queue, because none of it runs under the lock.
//!
//! Each test runs in the background, so that a deadlock fails it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::support::*;

/// A payload that takes its queue's lock whenever it is cloned, dropped or shown.
struct Nosy {
    queue: PriorityQueue<Nosy>,
    alive: Arc<AtomicUsize>,
}

impl Nosy {
    fn new(queue: &PriorityQueue<Nosy>, alive: &Arc<AtomicUsize>) -> Self {
        queue.stats();
        alive.fetch_add(1, Relaxed);
        Self {
            queue: queue.clone(),
            alive: Arc::clone(alive),
        }
    }
}

impl Clone for Nosy {
    fn clone(&self) -> Self {
        Self::new(&self.queue, &self.alive)
    }
}

impl Drop for Nosy {
    fn drop(&mut self) {
        self.queue.stats();
        self.alive.fetch_sub(1, Relaxed);
    }
}

impl fmt::Display for Nosy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} sent", self.queue.stats().sent)
    }
}

/// Sends three nosy payloads with a TTL of a minute. `scene` must see to it that all are dropped.
#[track_caller]
fn assert_all_dropped(
    settings: fn(QueueBuilder<Nosy>) -> QueueBuilder<Nosy>,
    scene: fn(&PriorityQueue<Nosy>, Consumer<Nosy>, &ManualClock),
) {
    let alive = spawn(move || {
        let (q, c, clock) = setup_for(settings);
        let alive = Arc::default();
        for _ in 0..3 {
            q.send(Nosy::new(&q, &alive), expiring(P4, 60)).unwrap();
        }
        scene(&q, c, &clock);
        alive.load(Relaxed)
    });
    assert_eq!(alive.join(), 0);
}

#[test]
fn payloads_acked_by_the_worker_loop() {
    assert_all_dropped(
        |b| b,
        |q, mut c, _| {
            q.close();
            c.run(|_| Ok(())).unwrap();
        },
    );
}

#[test]
fn payloads_covered_by_a_cumulative_ack() {
    assert_all_dropped(
        |b| b,
        |q, _, _| {
            let mut c = attach(q, |c| c.ack_mode(AckMode::Cumulative));
            drop(c.recv());
            c.recv().unwrap().ack().unwrap();
            drop(c.recv());
            assert_eq!(c.ack_all(), Ok(1));
        },
    );
}

#[test]
fn payloads_dropped_by_the_dead_letter_limit() {
    assert_all_dropped(
        |b| {
            b.capacity(2)
                .overflow(Overflow::EvictOldest)
                .dead_letter_limit(0)
        },
        |q, mut c, clock| {
            c.recv().unwrap().reject("bad").unwrap();
            clock.advance(secs(60));
            assert_stats!(q, dead_letters_dropped: 3, evicted: 1, rejected: 1, expired: 1);
        },
    );
}

#[test]
fn copies_kept_for_an_ack_timeout() {
    assert_all_dropped(
        |b| b.ack_timeout(secs(5)),
        |q, mut c, clock| {
            c.recv().unwrap().nack().unwrap();
            c.recv_batch(3).unwrap().release().unwrap();
            c.recv().unwrap().ack().unwrap();
            let (late, stale) = (c.recv().unwrap(), c.recv().unwrap());
            clock.advance(secs(5));
            late.ack().unwrap();
            assert_eq!(stale.nack(), Err(Stale));
            q.close();
            c.run(|_| Ok(())).unwrap();
        },
    );
}

#[test]
fn payloads_that_are_refused_or_taken_out() {
    assert_all_dropped(
        |b| b.capacity(3),
        |q, mut c, _| {
            let first = c.recv().unwrap();
            let (id, spare) = (first.id(), first.clone());
            first.release().unwrap();
            assert!(q.send_timeout(spare, P4, MOMENT).is_err());
            assert!(q.cancel(id).is_some());
            assert_eq!(q.drain().len(), 2);
        },
    );
}

#[test]
fn the_text_of_a_failure() {
    assert_all_dropped(
        |b| b.max_redeliveries(0),
        |q, mut c, _| {
            let delivery = c.recv().unwrap();
            let error = delivery.clone();
            delivery.fail(error).unwrap();
            assert_eq!(q.shutdown(NEVER).dead[0].error.as_deref(), Some("3 sent"));
        },
    );
}

#[test]
fn a_batch_iterator_and_its_conversion_into_options() {
    struct Sending(Queue);
    impl From<Sending> for SendOptions {
        fn from(Sending(q): Sending) -> Self {
            send(&q, P4, ["conversion"]);
            P4.into()
        }
    }
    let q = Queue::new();
    let sent = spawn(move || {
        let items = std::iter::once_with(|| {
            send(&q, P4, ["iterator"]);
            ("item", Sending(q.clone()))
        });
        q.send_batch(items).unwrap();
        q.drain()
    });
    assert_eq!(sent.join(), ["iterator", "conversion", "item"]);
}

#[test]
fn a_dead_letter_callback_that_causes_another_death() {
    let this = Arc::new(OnceLock::<Queue>::new());
    let handle = Arc::clone(&this);
    let (q, _, clock) = setup(|b| {
        b.on_dead_letter(move |letter| {
            let (next, ttl) = if letter.payload == "a" {
                ("b", 0)
            } else {
                ("c", 60)
            };
            send(handle.get().unwrap(), expiring(P4, ttl), [next]);
        })
    });
    this.set(q.clone()).unwrap();
    send(&q, expiring(P4, 5), ["a"]);
    spawn(move || clock.advance(secs(5))).join();
    assert_eq!(q.drain(), ["c"]);
    assert!(q.wait_idle_timeout(Duration::ZERO));
}

#[test]
fn a_redrive_filter_sees_whole_stats_and_not_the_deaths_that_it_causes() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["a", "b", "c", "d"]);
    drop(c.recv_batch(2));
    let handle = q.clone();
    let redriven = spawn(move || {
        handle.redrive(|letter| {
            drop(c.try_recv());
            assert_eq!(counts(&handle).in_flight, 0);
            letter.payload != "b"
        })
    });
    assert_eq!(redriven.join(), 1);
    assert_eq!(waiting(&q), ["a"]);
    assert_eq!(dead(&q), ["b", "c", "d"].map(|m| (m, TooManyRedeliveries)));
}

#[test]
fn a_redrive_filter_that_redrives_and_takes_dead_letters_loses_none() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["a", "b"]);
    drop(c.recv_batch(2));
    let all = spawn(move || {
        let mut all = Vec::new();
        q.redrive(|_| {
            q.redrive(|letter| letter.payload == "a");
            all.extend(q.take_dead_letters().iter().map(|letter| letter.payload));
            true
        });
        assert_eq!(counts(&q).dead_letters, 0);
        all.extend(q.drain());
        all.sort_unstable();
        all
    });
    assert_eq!(all.join(), ["a", "b"]);
}

#[test]
fn a_payload_may_be_a_delivery_of_the_same_queue() {
    struct Nested(Option<Box<Delivery<Nested>>>);
    let (q, mut c, _) = setup_for(|b| b.dead_letter_limit(0));
    q.send(Nested(None), P4).unwrap();
    q.send(Nested(Some(Box::new(c.recv().unwrap()))), P4)
        .unwrap();
    let outer = c.recv().unwrap();
    assert!(outer.0.is_some());
    spawn(move || outer.reject("bad")).join().unwrap();
    assert_stats!(q, ready: 1, dead_letters_dropped: 1, retried: 1, rejected: 1);
}
