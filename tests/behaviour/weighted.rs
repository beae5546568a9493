//! Lanes that share deliveries by weight.

use crate::support::*;

/// A queue in which priority 9 weighs `top` and every other weighs 1.
fn weighted(top: u32) -> (Queue, Consumer<Text>, ManualClock) {
    setup(|b| b.order(Order::Weighted([1, 1, 1, 1, 1, 1, 1, 1, 1, top])))
}

#[test]
fn endless_urgent_traffic_does_not_starve_the_lowest_lane() {
    let (q, mut c, _) = weighted(9);
    send(&q, P0, ["low"]);
    let position = (0..10).position(|_| {
        send(&q, P9, ["urgent"]);
        c.try_recv().unwrap().ack() == Ok("low")
    });
    assert_eq!(position, Some(5));
}

#[test]
fn busy_lanes_interleave_smoothly() {
    let (q, mut c, _) = weighted(5);
    send(&q, P0, ["c"; 3]);
    send(&q, P4, ["b"; 3]);
    send(&q, P9, ["a"; 15]);
    assert_eq!(work_off(&mut c)[..14].concat(), "aabacaa".repeat(2));
}

#[test]
fn equal_weights_take_turns_from_the_top_and_keep_send_order() {
    let (q, mut c, _) = weighted(1);
    send(&q, P1, ["x", "y", "z"]);
    send(&q, P9, ["a", "b"]);
    assert_eq!(work_off(&mut c), ["a", "x", "b", "y", "z"]);
}

#[test]
fn credit_outlasts_an_empty_lane() {
    let (q, mut c, _) = weighted(1);
    q.send_batch([("a", P9), ("x", P1)]).unwrap();
    assert_eq!(work_off(&mut c), ["a", "x"]);
    q.send_batch([("b", P9), ("y", P1)]).unwrap();
    assert_eq!(work_off(&mut c), ["y", "b"]);
}

#[test]
fn a_lane_gains_no_credit_from_a_worker_that_cannot_use_it() {
    let (q, mut c, _) = weighted(1);
    send(&q, P1, ["x", "y"]);
    send(&q, P9, ["a", "b", "c"]);
    let mut reserved = attach(&q, |c| c.min_priority(P5));
    assert_eq!(work_off(&mut reserved), ["a", "b", "c"]);
    send(&q, P9, ["d", "e"]);
    assert_eq!(work_off(&mut c), ["d", "x", "e", "y"]);
}

#[test]
fn batches_and_eager_buffers_follow_the_weights() {
    let (q, mut c, _) = weighted(2);
    send(&q, P1, ["b"; 4]);
    send(&q, P9, ["a"; 8]);
    assert_eq!(c.recv_batch(6).unwrap().ack().unwrap().concat(), "abaaba");
    assert_eq!(work_off(&mut eager(&q, 9)).concat(), "abaaba");
}

#[test]
fn the_largest_weights_do_not_overflow() {
    let (q, mut c, _) = setup(|b| b.order(Order::Weighted([u32::MAX; 10])));
    for _ in 0..2 {
        q.send_batch([("c", P0), ("b", P4), ("a", P9)]).unwrap();
    }
    assert_eq!(work_off(&mut c).concat(), "abcabc");
}

#[test]
fn credit_earned_beside_a_heavy_lane_does_not_come_out_in_a_burst() {
    let (q, mut c, _) = weighted(1000);
    send(&q, P0, ["c"; 20]);
    send(&q, P9, ["a"; 501]);
    let beside_heavy = c.recv_batch(502).unwrap().ack().unwrap();
    assert_eq!(beside_heavy.iter().filter(|it| **it == "c").count(), 1);

    send(&q, P1, ["b"; 20]);
    assert_eq!(work_off(&mut c)[..9].concat(), "bbbcbcbcb");
}
