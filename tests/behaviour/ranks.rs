//! A rank is a finer priority inside a lane.

use crate::support::*;

#[test]
fn the_highest_rank_goes_first_and_equals_go_in_send_order() {
    let (q, mut c, _) = plain();
    send(&q, ranked(P4, i64::MIN), ["7"]);
    send(&q, ranked(P4, -1), ["6"]);
    send(&q, P4, ["3"]);
    send(&q, ranked(P4, 0), ["4"]);
    send(&q, P4, ["5"]);
    send(&q, ranked(P4, i64::MAX), ["1", "2"]);
    assert_eq!(work_off(&mut c).concat(), "1234567");
}

#[test]
fn priority_and_turns_come_before_rank() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a").rank(8), ["a second"]);
    send(&q, of_tenant(P4, "a").rank(9), ["a first"]);
    send(&q, of_tenant(P4, "b").rank(-9), ["b"]);
    send(&q, ranked(P5, i64::MIN), ["urgent"]);
    assert_eq!(work_off(&mut c), ["urgent", "a first", "b", "a second"]);
}

#[test]
fn a_groups_order_still_holds() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g").rank(1), ["g1"]);
    send(&q, grouped(P4, "g").rank(9), ["g2"]);
    send(&q, ranked(P4, 5), ["other"]);
    assert_eq!(work_off(&mut c), ["other", "g1", "g2"]);
}

#[test]
fn a_rank_outlasts_a_retry_a_new_priority_and_a_redrive() {
    let (q, mut c, _) = plain();
    send(&q, P7, ["plain"]);
    let [id] = send(&q, ranked(P1, 1), ["ranked"]);
    assert!(q.reprioritize(id, P7));
    take(&mut c, "ranked").nack().unwrap();
    take(&mut c, "ranked").reject("bad").unwrap();
    q.redrive(|_| true);
    assert_eq!(work_off(&mut c), ["ranked", "plain"]);
}

#[test]
fn rerank_moves_any_waiting_message() {
    let (q, mut c, clock) = plain();
    let [last, _, first] = send(&q, P4, ["4", "3", "1"]);
    let [second] = send(&q, delayed(P4, 1), ["2"]);
    assert!(q.rerank(last, -1) && q.rerank(first, 2) && q.rerank(second, 1));
    assert_stats!(q, ready: 3, delayed: 1);
    clock.advance(secs(1));
    assert_eq!(work_off(&mut c).concat(), "1234");
}

#[test]
fn rerank_refuses_what_does_not_wait() {
    let (q, mut c, _) = plain();
    let ids = send(&q, ranked(P4, 1), ["acked", "dead", "in flight"]);
    let [acked, dead, _held] = take_all(&mut c, ["acked", "dead", "in flight"]);
    acked.ack().unwrap();
    dead.reject("bad").unwrap();
    assert_eq!(ids.map(|id| q.rerank(id, 2)), [false; 3]);
}

#[test]
fn rerank_does_not_cost_a_tenant_its_turn() {
    let (q, mut c, _) = plain();
    let [nobodys] = send(&q, P4, ["-"]);
    let [a] = send(&q, of_tenant(P4, "a"), ["a"]);
    send(&q, of_tenant(P4, "b"), ["b"]);
    assert!(q.rerank(a, -1) && q.rerank(nobodys, -1));
    assert_eq!(work_off(&mut c).concat(), "-ab");
}

#[test]
fn fifo_order_and_drain_ignore_ranks() {
    let (fifo, mut c, _) = setup(|b| b.order(Order::Fifo));
    let (q, _c, _) = plain();
    for queue in [&fifo, &q] {
        send(queue, ranked(P4, -1), ["1"]);
        send(queue, P4, ["2"]);
        send(queue, ranked(P4, 1), ["3"]);
    }
    assert_eq!(work_off(&mut c).concat(), "123");
    assert_eq!(q.drain().concat(), "123");
}
