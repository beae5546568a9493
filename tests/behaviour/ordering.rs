//! Which message is next.

use crate::support::*;

#[test]
fn an_urgent_message_is_next_whatever_the_prefetch() {
    for prefetch in [2, 10, 1000] {
        let q = Queue::new();
        let mut c = attach(&q, |c| c.prefetch(prefetch));
        send(&q, P1, ["a", "b", "c", "d", "e"]);
        let _a = take(&mut c, "a");
        send(&q, P9, ["urgent"]);
        assert_eq!(work_off(&mut c), ["urgent", "b", "c", "d", "e"]);
    }
}

#[test]
fn a_stalled_consumer_hoards_nothing() {
    let (q, mut stalled, _) = plain();
    send(&q, P4, ["a", "b", "c", "d", "e"]);
    let _a = take(&mut stalled, "a");
    assert_eq!(work_off(&mut q.consumer()), ["b", "c", "d", "e"]);
    assert_stats!(q, in_flight: 1, acked: 4);
}

#[test]
fn equal_priorities_keep_their_send_order() {
    let q = PriorityQueue::new();
    let ids: Vec<_> = (0..5000).map(|n| q.send(n, P4).unwrap()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(work_off(&mut q.consumer()), Vec::from_iter(0..5000));
}

#[test]
fn all_ten_lanes_are_served_from_the_top() {
    let q = PriorityQueue::new();
    for n in [3, 9, 0, 5, 1, 8, 2, 7, 4, 6, 9] {
        q.send(n, Priority::new(n).unwrap()).unwrap();
    }
    assert_eq!(q.stats().depth, [1, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
    assert_eq!(
        work_off(&mut q.consumer()),
        [9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]
    );
    assert_eq!(q.stats().depth, [0; 10]);
}

#[test]
fn fifo_ignores_priority_but_reports_it() {
    let (q, mut c, _) = setup(|b| b.order(Order::Fifo));
    q.send_batch([("a", P1), ("b", P9), ("c", P0), ("d", P9)])
        .unwrap();
    assert_eq!(q.stats().depth, [1, 1, 0, 0, 0, 0, 0, 0, 0, 2]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    assert_eq!((a.priority(), b.priority()), (P1, P9));
    b.nack().unwrap();
    a.nack().unwrap();
    assert_eq!(work_off(&mut c), ["a", "b", "c", "d"]);
}

#[test]
fn released_messages_regain_their_places() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    b.release().unwrap();
    a.release().unwrap();
    assert_eq!(work_off(&mut c), ["a", "b", "c"]);
}

#[test]
fn a_backlog_returned_in_random_order_is_sorted_again() {
    let (q, _, _) = setup_for(|b| b);
    let mut c = attach(&q, |c| c.prefetch(2000));
    q.send_batch((0..3000).map(|n| (n, P4))).unwrap();
    let mut held = Vec::from_iter(c.recv_batch(2000).unwrap());
    fastrand::Rng::with_seed(1).shuffle(&mut held);
    drop(held);
    assert_eq!(work_off(&mut c), Vec::from_iter(0..3000));
}

#[test]
fn messages_with_and_without_options_share_one_order() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a"]);
    send(&q, delayed(P4, 1), ["b"]);
    send(&q, P4, ["c"]);
    send(&q, expiring(P4, 9), ["d"]);
    send(&q, grouped(P4, "g"), ["e"]);
    send(&q, P4, ["f"]);
    send(&q, keyed(P4, "k"), ["g"]);
    clock.advance(secs(1));
    assert_eq!(work_off(&mut c), ["a", "b", "c", "d", "e", "f", "g"]);
}

#[test]
fn a_reserved_worker_sees_its_own_priority_and_above() {
    for (order, expected) in [
        (Order::Priority, ["top", "high"]),
        (Order::Fifo, ["high", "top"]),
    ] {
        let (q, mut c, _) = setup(|b| b.order(order));
        let mut reserved = attach(&q, |c| c.min_priority(P5));
        q.send_batch([("low", P4), ("high", P5), ("top", P9)])
            .unwrap();
        assert_eq!(work_off(&mut reserved), expected);
        assert_eq!(refusal(&mut reserved), Empty);
        assert_eq!(work_off(&mut c), ["low"]);
    }
}

#[test]
fn fifo_order_holds_after_the_front_of_a_lane_is_cancelled() {
    let (q, mut c, _) = setup(|b| b.order(Order::Fifo));
    let sent = [("a", P1), ("b", P9), ("c", P4), ("d", P9)];
    let ids = q.send_batch(sent).unwrap();
    take(&mut c, "a").ack().unwrap();
    assert_eq!(q.cancel(ids[1]), Some("b"));
    assert_eq!(work_off(&mut c), ["c", "d"]);
}

#[test]
fn a_message_released_into_the_middle_of_its_lane_keeps_its_place() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c"]);
    for delivery in take_all(&mut c, ["a", "b"]) {
        delivery.release().unwrap();
    }
    assert_eq!(work_off(&mut c), ["a", "b", "c"]);
}
