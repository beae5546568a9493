//! `queue.tenant(name)`: one tenant's limits, pause, drain and figures.

use crate::support::*;

fn waiting_and_in_flight(queue: &Queue, tenant: &str) -> (usize, usize) {
    let stats = queue.tenant(tenant).stats();
    (stats.waiting, stats.in_flight)
}

#[test]
fn stats_count_every_way_to_wait() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P9, "a").group("g"), ["in flight", "held"]);
    send(&q, of_tenant(P4, "a").delay(secs(9)), ["delayed"]);
    send(&q, of_tenant(P4, "a"), ["buffered", "ready"]);
    send(&q, of_tenant(P1, "b"), ["b"]);
    let _held = take(&mut c, "in flight");
    let _buffer = eager(&q, 1);
    assert_eq!(waiting_and_in_flight(&q, "a"), (4, 1));
    assert_eq!(waiting_and_in_flight(&q, "b"), (1, 0));
    assert_eq!(waiting_and_in_flight(&q, "unknown"), (0, 0));
}

#[test]
fn drain_takes_its_waiting_messages_by_lane_and_then_in_send_order() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P9, "a"), ["in flight"]);
    let _held = take(&mut c, "in flight");
    send(&q, of_tenant(P1, "a").dedup_key("key"), ["3"]);
    send(&q, of_tenant(P7, "a").delay(secs(9)), ["1"]);
    send(&q, of_tenant(P7, "a").rank(5), ["2"]);
    send(&q, of_tenant(P4, "b"), ["b"]);
    send(&q, P4, ["nobody's"]);
    assert_eq!(q.tenant("a").drain(), ["1", "2", "3"]);
    assert_eq!(q.tenant("a").drain(), NOTHING);
    assert_eq!(q.id_of("key"), None);
    assert_stats!(q, ready: 2, in_flight: 1, withdrawn: 3);
}

#[test]
fn a_pause_holds_back_one_tenant_and_the_latest_end_wins() {
    let (q, mut c, clock) = plain();
    q.tenant("a").pause_for(secs(30));
    q.tenant("a").pause_for(secs(10));
    send(&q, of_tenant(P9, "a"), ["a"]);
    send(&q, of_tenant(P1, "b"), ["b"]);
    assert_eq!(work_off(&mut c), ["b"]);
    assert!(!q.is_paused());
    let _a = take_after(&mut c, &clock, secs(30), "a");
}

#[test]
fn resume_ends_its_own_pauses_and_wakes_a_receiver() {
    let (q, c, _) = plain();
    let tenant = q.tenant("a");
    tenant.pause_for(NEVER);
    tenant.pause_for(secs(30));
    send(&q, of_tenant(P4, "a"), ["a"]);
    q.resume();
    q.tenant("b").resume();
    let receiver = blocked_recv(&q, c);
    tenant.resume();
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn a_pause_ends_by_itself_on_the_real_clock() {
    let q = Queue::new();
    let mut c = q.consumer();
    q.tenant("a").pause_for(MOMENT);
    send(&q, of_tenant(P4, "a"), ["a"]);
    assert_eq!(spawn(move || c.recv().unwrap().ack()).join(), Ok("a"));
}

#[test]
fn a_pause_takes_its_messages_out_of_eager_buffers() {
    let (q, _c, _) = plain();
    let mut broker_style = eager(&q, 2);
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    send(&q, of_tenant(P4, "b"), ["b1"]);
    q.tenant("a").pause_for(NEVER);
    assert_eq!(work_off(&mut broker_style), ["b1"]);
    q.tenant("a").resume();
    assert_eq!(work_off(&mut broker_style), ["a1", "a2"]);
}

#[test]
fn the_handle_keeps_the_queue_open_and_the_last_one_ends_an_open_ended_pause() {
    let (q, mut c, _) = plain();
    let tenant = q.tenant("a");
    tenant.pause_for(NEVER);
    send(&q, of_tenant(P4, "a"), ["a"]);
    drop(q);
    assert_eq!(refusal(&mut c), Empty);
    drop(tenant);
    assert_eq!(work_off(&mut c), ["a"]);
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn new_limits_apply_to_the_backlog_at_once_and_recall_nothing() {
    let (q, mut c, _) = plain();
    send(&q, of_tenant(P4, "a"), ["a1", "a2", "a3", "a4"]);
    let [a1, _a2] = take_all(&mut c, ["a1", "a2"]);
    limit(&q, "a", |it| it.max_in_flight(1).capacity(1));
    assert_eq!(waiting_and_in_flight(&q, "a"), (2, 2));
    a1.ack().unwrap();
    let receiver = blocked_recv(&q, c);
    limit(&q, "a", |it| it.max_in_flight(2));
    assert_eq!(receiver.join(), Ok("a3"));
}

#[test]
fn its_own_limits_replace_the_defaults_whole_until_they_are_removed() {
    let (q, mut c, _) = setup(|b| b.tenant_limits(TenantLimits::new().max_in_flight(1)));
    limit(&q, "a", |it| it.weight(2));
    send(&q, of_tenant(P4, "a"), ["a"; 3]);
    let _held = take_all(&mut c, ["a"; 2]);
    q.tenant("a").set_limits(None).unwrap();
    assert_eq!(refusal(&mut c), Empty);
}

#[test]
fn a_changed_rate_limit_judges_the_deliveries_that_still_count() {
    let (q, mut c, clock) = plain();
    limit(&q, "a", |it| it.rate_limit(2, secs(10)));
    send(&q, of_tenant(P4, "a"), ["a"; 4]);
    assert_eq!(work_off(&mut c).len(), 2);
    limit(&q, "a", |it| it.rate_limit(3, secs(60)));
    assert_eq!(work_off(&mut c).len(), 1);
    let _last = take_after(&mut c, &clock, secs(60), "a");
}

#[test]
fn a_name_that_no_message_can_have_gets_no_limits() {
    let tenant = Queue::new().tenant("x".repeat(SendOptions::MAX_KEY_LEN + 1));
    let error = tenant.set_limits(Some(TenantLimits::new())).unwrap_err();
    assert_eq!(error.setting(), "tenant");
}
