//! Bounded queues and headroom.

use std::time::Instant;

use crate::support::*;

fn rejecting(builder: QueueBuilder<Text>, capacity: usize) -> QueueBuilder<Text> {
    builder.capacity(capacity).overflow(Overflow::Reject)
}

#[test]
fn a_rejecting_queue_refuses_at_once_and_spends_no_id() {
    let (q, mut c, _) = setup(|b| rejecting(b, 1));
    send(&q, P1, ["a"]);
    assert_eq!(q.send("x", P9), Err(SendError::Full("x")));
    assert_eq!(q.send_timeout("x", P9, NEVER), Err(SendError::Full("x")));
    assert_eq!(q.send_batch([("x", P9)]), Err(SendError::Full(vec!["x"])));
    let _a = take(&mut c, "a");
    assert_eq!(q.send("b", P1).unwrap().to_string(), "2");
    assert_stats!(q, ready: 1, in_flight: 1);
}

#[test]
fn every_kind_of_waiting_message_takes_a_place() {
    let (q, _, _) = setup(|b| b.capacity(4));
    let _c = eager(&q, 1);
    send(&q, grouped(P4, "g"), ["buffered", "held"]);
    send(&q, delayed(P1, 5), ["delayed"]);
    send(&q, P7, ["ready"]);
    assert_eq!(q.try_send("x", P9), Err(SendError::Full("x")));
    assert_stats!(q, ready: 1, delayed: 1, held: 1, buffered: 1);
}

#[test]
fn a_timed_send_gives_up_and_leaves_the_line() {
    let (q, mut c, _) = setup(|b| b.capacity(1));
    q.send_timeout("a", P4, Duration::ZERO).unwrap();
    let start = Instant::now();
    assert_eq!(q.send_timeout("x", P9, MOMENT), Err(SendError::Full("x")));
    assert!(start.elapsed() >= MOMENT);
    assert_eq!(q.stats().blocked_senders, 0);
    assert_eq!(work_off(&mut c), ["a"]);
    assert_eq!(send(&q, P1, ["b"])[0].to_string(), "2");
}

#[test]
fn a_priority_may_use_the_largest_headroom_at_or_below_it() {
    let (q, _, _) = setup(|b| {
        rejecting(b, 2)
            .headroom(P4, 1)
            .headroom(P7, 4)
            .headroom(P9, 2)
    });
    let limits = Priority::ALL.map(|priority| {
        q.drain();
        (0..99)
            .take_while(|_| q.send("a", priority).is_ok())
            .count()
    });
    assert_eq!(limits, [2, 2, 2, 2, 3, 3, 3, 6, 6, 6]);
}

#[test]
fn a_batch_enters_whole_or_not_at_all() {
    let (q, _, _) = setup(|b| rejecting(b, 3));
    send(&q, P4, ["a"]);
    let refused = q.send_batch([("x", P1), ("y", P9), ("z", P4)]);
    assert_eq!(refused, Err(SendError::Full(vec!["x", "y", "z"])));
    q.send_batch([("b", P4), ("c", P4)]).unwrap();
    assert_eq!(waiting(&q), ["a", "b", "c"]);
}

#[test]
fn a_batch_fits_if_it_would_when_sent_lowest_first() {
    let (q, _, _) = setup(|b| rejecting(b, 1).headroom(P9, 2));
    let refused = q.send_batch([("x", P9), ("y", P1), ("z", P4)]);
    assert_eq!(refused, Err(SendError::Full(vec!["x", "y", "z"])));
    q.send_batch([("a", P9), ("b", P9), ("c", P1)]).unwrap();
    assert_stats!(q, ready: 3);
}

#[test]
fn a_batch_that_can_never_fit_is_refused_at_once_under_every_policy() {
    for policy in [
        Overflow::Block,
        Overflow::Reject,
        Overflow::EvictOldest,
        Overflow::EvictLowest,
    ] {
        let (q, _, _) = evicting(policy, 2);
        send(&q, P1, ["a"]);
        let handle = q.clone();
        let refused = spawn(move || handle.send_batch([("x", P9); 3])).join();
        assert_eq!(refused, Err(SendError::Full(vec!["x"; 3])));
        assert_stats!(q, ready: 1);
    }
}
