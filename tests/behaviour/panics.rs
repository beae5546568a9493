//! A panic in caller's code loses no message and leaves the queue working.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use crate::support::*;

/// A payload whose next clone panics while its flag is set.
struct BadClone(Arc<AtomicBool>);

impl Clone for BadClone {
    fn clone(&self) -> Self {
        assert!(!self.0.swap(false, Relaxed), "clone");
        Self(Arc::clone(&self.0))
    }
}

/// A payload whose drop panics if it holds `true`.
struct BadDrop(bool);

impl Drop for BadDrop {
    fn drop(&mut self) {
        assert!(!self.0, "drop");
    }
}

#[test]
fn a_clone_that_panics_in_a_receive_costs_no_attempt() {
    for max in [1, 3] {
        let (q, mut c, _) = setup_for(|b| b.ack_timeout(secs(5)));
        let flags = [max == 1, max > 1, false].map(|bad| Arc::new(AtomicBool::new(bad)));
        q.send_batch(flags.map(|flag| (BadClone(flag), P4)))
            .unwrap();
        assert!(panics(|| c.recv_batch(max)));
        assert_stats!(q, ready: 3);
        assert_eq!(work_off(&mut c).len(), 3);
    }
}

#[test]
fn a_drop_that_panics_does_not_swallow_a_wake_up() {
    let (q, mut c, _) = setup_for(|b| b.dead_letter_limit(0));
    q.send_batch([true, false].map(|bad| (BadDrop(bad), grouped(P4, "g"))))
        .unwrap();
    let bad = c.recv().unwrap();
    let receiver = spawn(move || c.recv().unwrap().ack().is_ok());
    until(|| q.stats().waiting_receivers == 1);
    panics(|| bad.reject("bad"));
    assert!(receiver.join());
    assert_stats!(q, acked: 1, dead_letters_dropped: 1, rejected: 1);
}

#[test]
fn a_drop_that_panics_in_the_worker_loop_fails_no_other_message() {
    let (q, mut c, _) = setup_for(|b| b);
    q.send_batch([(BadDrop(true), P4), (BadDrop(false), P4)])
        .unwrap();
    q.close();
    panics(|| c.run(|_| Ok(())));
    work_off(&mut c);
    assert_stats!(q, acked: 2);
}

#[test]
fn a_drop_that_panics_on_the_timer_thread_does_not_stop_time() {
    let q = PriorityQueue::builder()
        .dead_letter_limit(0)
        .build()
        .unwrap();
    q.send(BadDrop(true), SendOptions::new(P4).ttl(MOMENT))
        .unwrap();
    assert!(q.wait_idle_timeout(PATIENCE));
    q.send(BadDrop(false), SendOptions::new(P4).delay(MOMENT))
        .unwrap();
    let mut c = q.consumer();
    assert!(spawn(move || c.recv().unwrap().ack().is_ok()).join());
}

#[test]
fn a_batch_iterator_that_panics_sends_nothing() {
    let (q, _, _) = plain();
    let items = [Some("a"), None]
        .into_iter()
        .map(|item| (item.unwrap(), keyed(P4, "k")));
    assert!(panics(|| q.send_batch(items)));
    send(&q, keyed(P4, "k"), ["b"]);
    assert_stats!(q, ready: 1);
}

#[test]
fn a_failure_whose_text_panics_is_a_nack() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let error = fmt::from_fn(|_| panic!("display"));
    assert!(panics(|| take(&mut c, "a").fail(error)));
    assert_stats!(q, ready: 1, retried: 1);
}

#[test]
fn a_callback_that_panics_is_contained_and_gets_the_other_letters() {
    let (sink, seen) = mpsc::channel();
    let (q, mut c, clock) = setup(|b| {
        b.on_dead_letter(move |letter| {
            sink.send(letter.payload).unwrap();
            panic!("callback");
        })
    });
    send(&q, expiring(P4, 5), ["a", "b", "c"]);
    assert_eq!(take(&mut c, "a").reject("bad"), Ok(()));
    clock.advance(secs(5));
    assert_eq!(Vec::from_iter(seen.try_iter()), ["a", "b", "c"]);
    assert!(q.wait_idle_timeout(Duration::ZERO));
}

#[test]
fn a_callback_may_panic_while_the_holder_is_unwinding() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0).on_dead_letter(|_| panic!("callback")));
    send(&q, P4, ["a"]);
    assert!(panics(|| {
        let _held = take(&mut c, "a");
        panic!("handler");
    }));
    assert_stats!(q, dead_letters_taken: 1, exhausted: 1);
}

#[test]
fn a_redrive_filter_that_panics_loses_no_letter() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["a", "b", "c"]);
    drop(c.recv_batch(3));
    assert!(panics(
        || q.redrive(|letter| letter.payload == "b" && panic!("filter"))
    ));
    assert_eq!(dead(&q), ["a", "b", "c"].map(|m| (m, TooManyRedeliveries)));
    assert_stats!(q, dead_letters: 3, exhausted: 3);
}

#[test]
fn a_panic_while_browsing_poisons_nothing() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    assert!(panics(|| q.browse(|_| panic!("browse"))));
    assert_eq!(work_off(&mut c), ["a"]);
}
