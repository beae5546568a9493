//! Where a group's message stands in a lane above its own: at the back.

use crate::support::*;

#[test]
fn a_long_group_does_not_hold_up_another_urgent_message() {
    for other_is_sent_first in [true, false] {
        let (q, mut c, _) = plain();
        q.send_batch((0..20_000).map(|_| ("bulk", grouped(P1, "g"))))
            .unwrap();
        let mut urgent = [("other", P9.into()), ("member", grouped(P9, "g"))];
        urgent.rotate_left(usize::from(!other_is_sent_first));
        for (payload, options) in urgent {
            send(&q, options, [payload]);
        }

        let order = work_off(&mut c);

        assert_eq!(order[usize::from(!other_is_sent_first)], "other");
        assert_eq!((order.len(), order.last()), (20_002, Some(&"member")));
    }
}

#[test]
fn it_stands_behind_earlier_sends_and_before_later_ones() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P1, "g"), ["g1"]);
    send(&q, P9, ["plain before"]);
    send(&q, expiring(P9, 60), ["timed before"]);
    send(&q, grouped(P9, "g"), ["g2"]);
    send(&q, P9, ["after"]);
    // In its own lane, `g2` stands by its id.
    let expected = ["plain before", "timed before", "g1", "g2", "after"];
    assert_eq!(work_off(&mut c), expected);
}

#[test]
fn it_stands_behind_the_whole_batch_that_pulled_it() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P1, "g"), ["g1"]);
    q.send_batch([("g2", grouped(P9, "g")), ("other", P9.into())])
        .unwrap();
    assert_eq!(work_off(&mut c), ["other", "g1", "g2"]);
}

#[test]
fn pulled_groups_take_turns_in_the_order_of_their_pulls() {
    let (q, mut c, _) = plain();
    let [.., a3] = send(&q, grouped(P1, "a"), ["a1", "a2", "a3"]);
    let [.., b3] = send(&q, grouped(P1, "b"), ["b1", "b2", "b3"]);
    assert!(q.reprioritize(b3, P9) && q.reprioritize(a3, P9));
    assert_eq!(work_off(&mut c), ["b1", "a1", "b2", "b3", "a2", "a3"]);
}

#[test]
fn it_joins_the_back_again_whenever_it_returns() {
    let returns: [fn(Delivery<Text>); 4] = [
        |it| it.release().unwrap(),
        |it| it.nack().unwrap(),
        |it| it.nack_after(secs(1)).unwrap(),
        |it| it.release_after(secs(1)).unwrap(),
    ];
    for give_back in returns {
        let (q, mut c, clock) = plain();
        send(&q, grouped(P1, "g"), ["g1"]);
        send(&q, grouped(P9, "g"), ["g2"]);
        send(&q, P9, ["other"]);
        give_back(take(&mut c, "g1"));
        clock.advance(secs(1));
        assert_eq!(work_off(&mut c), ["other", "g1", "g2"]);
    }
}

#[test]
fn more_sends_to_its_group_do_not_cost_it_its_place() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P1, "g"), ["g1"]);
    send(&q, grouped(P9, "g"), ["g2"]);
    send(&q, P9, ["other"]);
    send(&q, grouped(P9, "g"), ["g3"]);
    assert_eq!(work_off(&mut c), ["g1", "g2", "other", "g3"]);
}

#[test]
fn a_new_priority_below_the_pull_does_not_cost_it_its_place() {
    let (q, mut c, _) = plain();
    let [g1] = send(&q, grouped(P1, "g"), ["g1"]);
    send(&q, grouped(P9, "g"), ["g2"]);
    send(&q, P9, ["other"]);
    assert!(q.reprioritize(g1, P5));
    assert_eq!(work_off(&mut c), ["g1", "g2", "other"]);
}

#[test]
fn as_the_pull_weakens_it_joins_the_back_of_a_middle_lane_but_the_old_place_in_its_own() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P1, "g"), ["g1"]);
    let [middle] = send(&q, grouped(P5, "g"), ["g2"]);
    let [top] = send(&q, grouped(P9, "g"), ["g3"]);
    send(&q, P5, ["middle"]);
    send(&q, P1, ["low"]);

    assert_eq!(q.cancel(top), Some("g3"));
    take(&mut c, "middle").ack().unwrap();
    assert_eq!(q.cancel(middle), Some("g2"));
    assert_eq!(work_off(&mut c), ["g1", "low"]);
}

#[test]
fn batches_eager_buffers_and_weighted_lanes_see_the_same_order() {
    let scene = |order| {
        let (q, c, _) = setup(|b| b.order(order));
        send(&q, grouped(P1, "g"), ["g1"]);
        send(&q, P9, ["before"]);
        send(&q, grouped(P9, "g"), ["g2"]);
        send(&q, P9, ["after"]);
        (q, c)
    };
    let expected = ["before", "g1", "after"];
    for order in [Order::Priority, Order::Weighted([1; 10])] {
        let (_q, mut c) = scene(order);
        assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), expected);
        let (q, _c) = scene(order);
        drop(take_all(&mut eager(&q, 9), expected));
    }
    let (_q, mut c) = scene(Order::Fifo);
    assert_eq!(work_off(&mut c), ["g1", "before", "g2", "after"]);
}

#[test]
fn listing_and_eviction_go_by_send_order_and_it_can_still_be_cancelled_or_expire() {
    let (q, mut c, clock) = evicting(Overflow::EvictOldest, 5);
    send(&q, grouped(P1, "g"), ["g1"]);
    let [g2] = send(&q, grouped(P1, "g"), ["g2"]);
    send(&q, expiring(P1, 5).group("g"), ["g3"]);
    send(&q, P9, ["other"]);
    send(&q, grouped(P9, "g"), ["g4"]);
    assert_eq!(waiting(&q), ["g1", "other", "g4", "g2", "g3"]);

    send(&q, P0, ["newcomer"]);
    assert_eq!(q.cancel(g2), Some("g2"));
    clock.advance(secs(5));

    assert_eq!(dead(&q), [("g1", Evicted), ("g3", Expired)]);
    assert_eq!(work_off(&mut c), ["other", "g4", "newcomer"]);
}
