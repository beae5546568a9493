//! Within a lane, tenants take turns. A payload's letter names its tenant.

use crate::support::*;

#[test]
fn a_campaign_does_not_keep_other_tenants_waiting() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a1", "a2", "a3", "a4"]);
    send(&q, of_tenant(P4, "b"), ["b1", "b2"]);
    send(&q, of_tenant(P4, "c"), ["c1"]);
    assert_eq!(work_off(&mut c), ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]);
}

#[test]
fn priority_comes_before_turns_and_each_lane_has_its_own() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P1, "b"), ["low b"]);
    send(&q, of_tenant(P1, "a"), ["low a"]);
    send(&q, of_tenant(P9, "a"), ["a1", "a2", "a3"]);
    send(&q, of_tenant(P9, "b"), ["b1"]);
    assert_eq!(work_off(&mut c), ["a1", "b1", "a2", "a3", "low b", "low a"]);
}

#[test]
fn messages_without_a_tenant_share_one_turn() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["1", "2"]);
    send(&q, keyed(P4, "key"), ["3"]);
    send(&q, of_tenant(P4, "a"), ["a1", "a2", "a3", "a4"]);
    assert_eq!(work_off(&mut c), ["1", "a1", "2", "a2", "3", "a3", "a4"]);
}

#[test]
fn the_empty_name_is_a_tenant_like_any_other() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["1", "2"]);
    send(&q, of_tenant(P4, ""), ["nameless"]);
    assert_eq!(work_off(&mut c), ["1", "nameless", "2"]);
}

#[test]
fn a_weight_is_the_deliveries_in_a_turn() {
    let (q, mut c, _) = plain();
    limit(&q, "a", |it| it.weight(3));
    send(&q, of_tenant(P4, "a"), ["a"; 7]);
    send(&q, of_tenant(P4, "b"), ["b"; 3]);
    assert_eq!(work_off(&mut c).concat(), "aaabaaabab");
}

#[test]
fn the_default_weight_is_not_for_messages_without_a_tenant() {
    let (q, mut c, _) = setup(|b| b.tenant_limits(TenantLimits::new().weight(2)));
    send(&q, of_tenant(P4, "a"), ["a"; 4]);
    send(&q, P4, ["-"; 3]);
    assert_eq!(work_off(&mut c).concat(), "aa-aa--");
}

#[test]
fn a_newly_busy_tenant_waits_one_round_and_has_earned_no_credit() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a"; 5]);
    send(&q, of_tenant(P4, "b"), ["b"; 5]);
    let _held = take_all(&mut c, ["a", "b", "a", "b", "a"]);
    send(&q, of_tenant(P4, "c"), ["c"; 3]);
    assert_eq!(work_off(&mut c).concat(), "bacbacbc");
}

#[test]
fn a_tenant_that_runs_empty_loses_the_rest_of_its_turn() {
    let (q, mut c, _) = plain();
    limit(&q, "a", |it| it.weight(3));
    send(&q, of_tenant(P4, "a"), ["a"]);
    send(&q, of_tenant(P4, "b"), ["b"; 2]);
    take(&mut c, "a").ack().unwrap();
    send(&q, of_tenant(P4, "a"), ["a"; 4]);
    assert_eq!(work_off(&mut c).concat(), "baaaba");
}

#[test]
fn a_failing_tenant_spends_its_own_turns_on_its_retries() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    send(&q, of_tenant(P4, "b"), ["b1", "b2"]);
    take(&mut c, "a1").nack().unwrap();
    assert_eq!(work_off(&mut c), ["b1", "a1", "b2", "a2"]);
}

#[test]
fn a_batch_and_an_eager_buffer_are_filled_turn_by_turn() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a"; 5]);
    send(&q, of_tenant(P4, "b"), ["b"; 4]);
    assert_eq!(c.recv_batch(3).unwrap().ack().unwrap().concat(), "aba");
    assert_eq!(work_off(&mut eager(&q, 9)).concat(), "bababa");
}

#[test]
fn a_group_keeps_its_order_across_tenants() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a1"]);
    send(&q, of_tenant(P4, "a").group("g"), ["a2"]);
    send(&q, of_tenant(P4, "b").group("g"), ["b1"]);
    assert_eq!(work_off(&mut c), ["a1", "a2", "b1"]);
}

#[test]
fn fifo_order_ignores_turns() {
    let (q, mut c, _) = setup(|b| b.order(Order::Fifo));
    send(&q, of_tenant(P1, "a"), ["1", "2"]);
    send(&q, P1, ["3"]);
    send(&q, of_tenant(P9, "b"), ["4"]);
    send(&q, of_tenant(P1, "a"), ["5"]);
    assert_eq!(work_off(&mut c).concat(), "12345");
}

#[test]
fn browse_and_drain_ignore_turns() {
    let (q, _c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    send(&q, of_tenant(P4, "b"), ["b1"]);
    assert_eq!(waiting(&q), ["a1", "a2", "b1"]);
    assert_eq!(q.drain(), ["a1", "a2", "b1"]);
}

#[test]
fn a_name_has_the_limit_of_a_key() {
    let (q, _c, _) = plain();
    let longest = "x".repeat(SendOptions::MAX_KEY_LEN);
    send(&q, of_tenant(P4, &longest), ["fits"]);
    let refused = q.send("a", of_tenant(P4, &(longest + "x")));
    assert_eq!(refused, Err(SendError::KeyTooLong("a")));
}
