//! Messages that go out one at a time, in send order.

use crate::support::*;

#[test]
fn a_group_has_one_message_out_over_all_consumers() {
    let (q, mut c, _) = plain();
    let mut other = q.consumer();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    send(
        &q,
        SendOptions::new(P4).group(String::from("h")),
        ["h1", "h2"],
    );
    assert_stats!(q, ready: 2, held: 2);
    let g1 = take(&mut c, "g1");
    assert_eq!(work_off(&mut other), ["h1", "h2"]);
    send(&q, P4, ["later"]);
    g1.ack().unwrap();
    assert_eq!(work_off(&mut other), ["g2", "later"]);
}

#[test]
fn a_message_sent_while_its_group_is_in_flight_is_held() {
    let (q, mut c, _) = plain();
    for _ in 0..2 {
        send(&q, grouped(P4, ""), ["g1"]);
        let g1 = take(&mut c, "g1");
        send(&q, grouped(P9, ""), ["g2"]);
        assert_eq!(refusal(&mut c), Empty);
        g1.ack().unwrap();
        assert_eq!(work_off(&mut c), ["g2"]);
    }
}

#[test]
fn a_batch_holds_one_message_of_each_group() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    send(&q, grouped(P4, "h"), ["h1", "h2"]);
    assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), ["g1", "h1"]);
    assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), ["g2", "h2"]);
}

#[test]
fn a_retry_holds_its_group_until_it_is_acked_or_dead() {
    let (q, mut c, clock) = setup(|b| b.max_redeliveries(1));
    send(&q, grouped(P4, "g"), ["g1", "g2", "g3"]);
    take(&mut c, "g1").nack_after(secs(5)).unwrap();
    assert_stats!(q, delayed: 1, held: 2, retried: 1);
    take_after(&mut c, &clock, secs(5), "g1").ack().unwrap();
    take(&mut c, "g2").nack_after(secs(5)).unwrap();
    take_after(&mut c, &clock, secs(5), "g2").nack().unwrap();
    assert_eq!(work_off(&mut c), ["g3"]);
}

#[test]
fn a_delay_holds_only_those_behind_it_and_runs_while_it_is_held() {
    let (q, mut c, clock) = plain();
    send(&q, grouped(P4, "g"), ["g1"]);
    send(&q, delayed(P4, 5).group("g"), ["g2"]);
    send(&q, delayed(P4, 1).group("g"), ["g3"]);
    clock.advance(secs(2));
    let g1 = take(&mut c, "g1");
    assert_eq!(refusal(&mut c), Empty);
    g1.ack().unwrap();
    let g2 = take_after(&mut c, &clock, secs(3), "g2");
    assert_stats!(q, held: 1, in_flight: 1, acked: 1);
    g2.ack().unwrap();
    assert_eq!(work_off(&mut c), ["g3"]);
}

#[test]
fn an_urgent_member_pulls_its_predecessors_forward() {
    let (q, mut c, _) = plain();
    send(&q, P5, ["other"]);
    send(&q, grouped(P1, "g"), ["g1", "g2"]);
    send(&q, P9, ["urgent"]);
    send(&q, grouped(P9, "g"), ["g3"]);
    send(&q, grouped(P1, "g"), ["g4"]);
    assert_eq!(q.stats().depth, [0, 3, 0, 0, 0, 1, 0, 0, 0, 2]);
    let [urgent, g1] = take_all(&mut attach(&q, |c| c.min_priority(P9)), ["urgent", "g1"]);
    urgent.release().unwrap();
    assert_eq!(g1.priority(), P1);
    g1.nack().unwrap();
    assert_eq!(
        work_off(&mut c),
        ["urgent", "g1", "g2", "g3", "other", "g4"]
    );
}

#[test]
fn the_pull_lasts_as_long_as_the_urgent_member_even_a_delayed_one() {
    let ways: [fn(&Queue, MessageId, &ManualClock); 3] = [
        |q, id, _| assert_eq!(q.cancel(id), Some("g2")),
        |q, id, _| assert!(q.reprioritize(id, P1)),
        |_, _, clock| clock.advance(secs(6)),
    ];
    for end_pull in ways {
        let (q, mut c, clock) = plain();
        send(&q, P5, ["other"]);
        send(&q, grouped(P1, "g"), ["g1"]);
        let [id] = send(&q, delayed(P9, 1).ttl(secs(5)).group("g"), ["g2"]);
        take(&mut c, "g1").release().unwrap();
        end_pull(&q, id, &clock);
        assert_eq!(work_off(&mut c), ["other", "g1"]);
    }
}

#[test]
fn raising_a_held_member_pulls_but_does_not_reorder_its_group() {
    let (q, mut c, _) = plain();
    send(&q, P5, ["other"]);
    let [_, g2, _] = send(&q, grouped(P1, "g"), ["g1", "g2", "g3"]);
    assert!(q.reprioritize(g2, P9));
    assert_eq!(work_off(&mut c), ["g1", "g2", "other", "g3"]);
}

#[test]
fn a_lowered_first_message_still_stands_with_its_followers() {
    let (q, mut c, _) = plain();
    let [g1, _] = send(&q, grouped(P7, "g"), ["g1", "g2"]);
    send(&q, P5, ["other"]);
    assert!(q.reprioritize(g1, P0));
    assert_eq!(work_off(&mut c), ["g1", "g2", "other"]);
}

#[test]
fn fifo_order_keeps_groups_but_has_no_pull() {
    let (q, mut c, _) = setup(|b| b.order(Order::Fifo));
    send(&q, P1, ["other"]);
    q.send_batch([("g1", grouped(P1, "g")), ("g2", grouped(P9, "g"))])
        .unwrap();
    let _held = take_all(&mut c, ["other", "g1"]);
    assert_eq!(refusal(&mut c), Empty);
}

#[test]
fn cancelling_frees_the_next_only_if_it_was_the_first() {
    let (q, mut c, _) = plain();
    let [g1, g2, g3, _] = send(&q, grouped(P4, "g"), ["g1", "g2", "g3", "g4"]);
    assert_eq!(q.cancel(g1), Some("g1"));
    let second = take(&mut c, "g2");
    assert_eq!((q.cancel(g2), q.cancel(g3)), (None, Some("g3")));
    assert_stats!(q, held: 1, in_flight: 1, withdrawn: 2);
    second.ack().unwrap();
    assert_eq!(work_off(&mut c), ["g4"]);
}

#[test]
fn members_expire_wherever_they_stand() {
    let (q, mut c, clock) = plain();
    for (payload, ttl) in [("g1", 2), ("g2", 9), ("g3", 1), ("g4", 9)] {
        send(&q, expiring(P4, ttl).group("g"), [payload]);
    }
    clock.advance(secs(2));
    assert_eq!(dead(&q), [("g3", Expired), ("g1", Expired)]);
    assert_eq!(work_off(&mut c), ["g2", "g4"]);
}

#[test]
fn a_drain_leaves_the_group_held_by_its_message_in_flight() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    let g1 = take(&mut c, "g1");
    assert_eq!(q.drain(), ["g2"]);
    send(&q, grouped(P4, "g"), ["g3"]);
    assert_eq!(refusal(&mut c), Empty);
    g1.release().unwrap();
    assert_eq!(work_off(&mut c), ["g1", "g3"]);
}

#[test]
fn a_buffered_member_holds_its_group() {
    let (q, mut c, _) = plain();
    let (first, second) = (eager(&q, 9), eager(&q, 9));
    let [g1, ..] = send(&q, grouped(P4, "g"), ["g1", "g2", "g3"]);
    assert_stats!(q, buffered: 1, held: 2);
    assert_eq!(q.cancel(g1), Some("g1"));
    assert_stats!(q, buffered: 1, held: 1, withdrawn: 1);
    drop((second, first));
    assert_eq!(work_off(&mut c), ["g2", "g3"]);
}

#[test]
fn a_timed_out_member_holds_its_group_until_its_late_ack() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)).backoff(Backoff::fixed(secs(9))));
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    let g1 = take(&mut c, "g1");
    clock.advance(secs(5));
    assert_eq!(refusal(&mut c), Empty);
    g1.ack().unwrap();
    assert_eq!(work_off(&mut c), ["g2"]);
}

#[test]
fn a_cumulative_ack_frees_the_groups_that_it_covers() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    send(&q, grouped(P4, "h"), ["h1", "h2"]);
    let _covered = take_all(&mut c, ["g1", "h1"]);
    assert_eq!(c.ack_all(), Ok(2));
    assert_eq!(work_off(&mut c), ["g2", "h2"]);
}
