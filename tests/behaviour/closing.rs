//! Closing a queue, and waiting for it to be idle.

use crate::support::*;

#[test]
fn a_closed_queue_returns_new_payloads_and_delivers_old_ones() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    assert!(!q.is_closed());
    q.close();
    q.close();
    assert!(q.is_closed());
    assert_eq!(q.send("x", P4), Err(SendError::Closed("x")));
    assert_eq!(q.try_send("x", P4), Err(SendError::Closed("x")));
    assert_eq!(q.send_timeout("x", P4, NEVER), Err(SendError::Closed("x")));
    assert_eq!(
        q.send_batch([("x", P1), ("y", P9)]),
        Err(SendError::Closed(vec!["x", "y"]))
    );
    assert_eq!(
        Vec::from_iter(c.iter().map(|d| d.ack().unwrap())),
        ["a", "b"]
    );
    assert_eq!(refusal(&mut q.consumer()), Closed);
    assert_stats!(q, acked: 2);
}

#[test]
fn only_the_last_handle_closes_by_its_drop() {
    let (q, mut c, _) = plain();
    let last = q.clone();
    drop(q);
    assert_eq!(refusal(&mut c), Empty);
    send(&last, P4, ["a"]);
    drop(last);
    take(&mut c, "a").nack().unwrap();
    assert_eq!(work_off(&mut c), ["a"]);
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn dropping_the_last_handle_wakes_every_receiver() {
    let q = Queue::new();
    let receivers = [(); 3].map(|()| blocked_recv(&q, q.consumer()));
    drop(q);
    assert_eq!(receivers.map(Background::join), [const { Err(Closed) }; 3]);
}

#[test]
fn a_send_that_races_the_close_is_either_refused_or_delivered() {
    for _ in 0..100 {
        let (q, mut c, _) = plain();
        let receiver = spawn(move || c.iter().filter_map(|d| d.ack().ok()).count());
        let handle = q.clone();
        let sender = spawn(move || handle.send("a", P4).is_ok());
        spawn(move || q.close());
        assert_eq!(receiver.join(), usize::from(sender.join()));
    }
}

#[test]
fn a_late_nack_still_finds_a_consumer() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    q.close();
    assert_eq!(refusal(&mut c), Empty);
    let receiver = blocked_recv(&q, q.consumer());
    a.nack().unwrap();
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn the_last_settlement_ends_every_receiver() {
    let (q, _, _) = plain();
    let mut full = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a"]);
    let a = take(&mut full, "a");
    q.close();
    let consumers = [
        full,
        q.consumer(),
        eager(&q, 1),
        attach(&q, |c| c.min_priority(P9)),
    ];
    let receivers = consumers.map(|c| blocked_recv(&q, c));
    a.ack().unwrap();
    assert_eq!(receivers.map(Background::join), [const { Err(Closed) }; 4]);
}

#[test]
fn a_delayed_message_is_delivered_before_the_end() {
    let (q, mut c, clock) = plain();
    send(&q, delayed(P4, 5), ["a"]);
    drop(q);
    take_after(&mut c, &clock, secs(5), "a").ack().unwrap();
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn a_paused_queue_ends_only_once_it_is_empty() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    q.pause();
    q.close();
    assert_eq!(refusal(&mut c), Empty);
    q.resume();
    assert_eq!(work_off(&mut c), ["a"]);
    q.pause();
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn however_the_last_message_leaves_all_who_wait_for_the_end_are_woken() {
    let ways: [fn(&Queue, MessageId, &ManualClock); 3] = [
        |q, id, _| assert_eq!(q.cancel(id), Some("a")),
        |q, _, _| assert_eq!(q.drain(), ["a"]),
        |_, _, clock| clock.advance(secs(5)),
    ];
    for remove in ways {
        let (q, c, clock) = plain();
        q.pause();
        let [id] = send(&q, expiring(P4, 5), ["a"]);
        q.close();
        let handle = q.clone();
        let idle = spawn(move || handle.wait_idle());
        let receiver = blocked_recv(&q, c);
        remove(&q, id, &clock);
        assert_eq!(receiver.join(), Err(Closed));
        idle.join();
    }
}

#[test]
fn wait_idle_outlasts_a_nack_of_the_last_message() {
    let (q, mut c, clock) = plain();
    assert!(q.wait_idle_timeout(Duration::ZERO));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    let handle = q.clone();
    let idle = spawn(move || {
        handle.wait_idle();
        handle.stats().acked
    });
    assert!(!q.wait_idle_timeout(MOMENT));
    a.nack_after(secs(5)).unwrap();
    assert!(!q.wait_idle_timeout(MOMENT));
    take_after(&mut c, &clock, secs(5), "a").ack().unwrap();
    assert_eq!(idle.join(), 1);
}

#[test]
fn stored_dead_letters_leave_a_queue_idle() {
    let (q, _, _) = plain();
    send(&q, expiring(P4, 0), ["a"]);
    assert!(q.wait_idle_timeout(Duration::ZERO));
}

#[test]
fn closed_takes_note_of_another_consumers_ack() {
    let (q, mut a, _) = plain();
    let mut b = q.consumer();
    send(&q, P4, ["a"]);
    take(&mut a, "a").ack().unwrap();
    q.close();
    assert_eq!(refusal(&mut b), Closed);
}

#[test]
fn a_dropped_delivery_that_an_ack_has_covered_no_longer_counts() {
    let q = Queue::new();
    let (mut c, mut other) = (cumulative(&q, 1), q.consumer());
    send(&q, P4, ["a", "b"]);
    drop(take(&mut c, "a"));
    assert_eq!(c.ack_all(), Ok(1));
    let live = take(&mut c, "b");
    q.close();
    assert_eq!(refusal(&mut other), Empty);
    drop(live);
    assert_eq!(refusal(&mut other), Closed);
}
