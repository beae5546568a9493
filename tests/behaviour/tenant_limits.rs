//! A tenant's `max_in_flight` and rate limit hold back that tenant, and nobody else.

use crate::support::*;

fn one_at_a_time(builder: QueueBuilder<Text>) -> QueueBuilder<Text> {
    builder.tenant_limits(TenantLimits::new().max_in_flight(1))
}

fn two_a_minute(builder: QueueBuilder<Text>) -> QueueBuilder<Text> {
    builder.tenant_limits(TenantLimits::new().rate_limit(2, secs(60)))
}

#[test]
fn a_tenant_at_its_limit_is_skipped_in_every_lane() {
    let (q, mut c, _) = setup(one_at_a_time);
    send(&q, of_tenant(P9, "a"), ["a1", "a2"]);
    send(&q, of_tenant(P4, "a"), ["a3"]);
    send(&q, of_tenant(P1, "b"), ["b1"]);
    let _held = take_all(&mut c, ["a1", "b1"]);
    assert_eq!(refusal(&mut c), Empty);
    assert_stats!(q, ready: 2, in_flight: 2);
}

#[test]
fn its_next_place_goes_to_its_most_urgent_message() {
    let (q, mut c, _) = setup(one_at_a_time);
    send(&q, of_tenant(P1, "a"), ["first", "bulk"]);
    let first = take(&mut c, "first");
    send(&q, of_tenant(P9, "a"), ["urgent"]);
    first.ack().unwrap();
    assert_eq!(work_off(&mut c), ["urgent", "bulk"]);
}

#[test]
fn it_keeps_its_place_in_the_round_while_it_is_skipped() {
    let (q, mut c, _) = plain();
    limit(&q, "a", |it| it.max_in_flight(1));
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    send(&q, of_tenant(P4, "b"), ["b1", "b2", "b3"]);
    let [a1, _b1, _b2] = take_all(&mut c, ["a1", "b1", "b2"]);
    a1.ack().unwrap();
    assert_eq!(work_off(&mut c), ["a2", "b3"]);
}

#[test]
fn messages_without_a_tenant_have_no_tenant_limits() {
    let limits = TenantLimits::new().max_in_flight(1).capacity(1);
    let (q, mut c, _) = setup(|b| b.tenant_limits(limits.rate_limit(1, secs(60))));
    send(&q, P4, ["free"; 3]);
    let _held = take_all(&mut c, ["free"; 3]);
}

#[test]
fn every_end_of_a_delivery_frees_the_place_for_a_waiting_receiver() {
    let ends: [fn(Delivery<Text>); 4] = [
        |it| drop(it.ack()),
        |it| it.reject("bad").unwrap(),
        |it| it.nack_after(secs(9)).unwrap(),
        |it| it.release_after(secs(9)).unwrap(),
    ];
    for end in ends {
        let (q, mut c, _) = setup(one_at_a_time);
        send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
        let first = take(&mut c, "a1");
        let receiver = blocked_recv(&q, q.consumer());
        end(first);
        assert_eq!(receiver.join(), Ok("a2"));
    }
}

#[test]
fn so_does_an_ack_timeout() {
    let (q, mut c, clock) = setup(|b| one_at_a_time(b).ack_timeout(secs(5)));
    send(&q, of_tenant(P4, "a"), ["a"]);
    let _hung = take(&mut c, "a");
    let receiver = blocked_recv(&q, q.consumer());
    clock.advance(secs(5));
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn a_batch_takes_no_more_than_each_tenant_may_have() {
    let (q, mut c, _) = setup(two_a_minute);
    limit(&q, "b", |it| it.max_in_flight(1));
    send(&q, of_tenant(P9, "a"), ["a"; 4]);
    send(&q, of_tenant(P4, "b"), ["b"; 4]);
    send(&q, P1, ["-"]);
    assert_eq!(c.recv_batch(99).unwrap().ack().unwrap().concat(), "aab-");
}

#[test]
fn an_eager_buffer_takes_only_what_may_go() {
    for limits in [one_at_a_time, two_a_minute] {
        let (q, _c, _) = setup(limits);
        let mut broker_style = eager(&q, 3);
        send(&q, of_tenant(P9, "a"), ["a"; 9]);
        send(&q, of_tenant(P1, "b"), ["b"]);
        let batch = broker_style.recv_batch(3).unwrap();
        assert_eq!(batch.iter().last(), Some(&"b"));
    }
}

#[test]
fn a_rate_limit_slides_and_is_each_tenants_own() {
    let (q, mut c, clock) = setup(two_a_minute);
    send(&q, of_tenant(P9, "a"), ["a1", "a2", "a3", "a4"]);
    take(&mut c, "a1").ack().unwrap();
    clock.advance(secs(20));
    send(&q, of_tenant(P1, "b"), ["b1", "b2"]);
    assert_eq!(work_off(&mut c), ["a2", "b1", "b2"]);
    let _a3 = take_after(&mut c, &clock, secs(40), "a3");
    let _a4 = take_after(&mut c, &clock, secs(20), "a4");
}

#[test]
fn running_empty_does_not_reset_a_rate_limit_and_redeliveries_count() {
    let (q, mut c, clock) = setup(two_a_minute);
    send(&q, of_tenant(P4, "a"), ["a1"]);
    take(&mut c, "a1").release().unwrap();
    take(&mut c, "a1").ack().unwrap();
    send(&q, of_tenant(P4, "a"), ["a2"]);
    let _a2 = take_after(&mut c, &clock, secs(60), "a2");
}

#[test]
fn a_rate_limit_opens_by_itself_on_the_real_clock() {
    let limits = TenantLimits::new().rate_limit(1, MOMENT);
    let q = Queue::builder().tenant_limits(limits).build().unwrap();
    let (mut c, start) = (q.consumer(), std::time::Instant::now());
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    take(&mut c, "a1").ack().unwrap();
    assert_eq!(spawn(move || c.recv().unwrap().ack()).join(), Ok("a2"));
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn limits_apply_under_every_order() {
    for order in [Order::Fifo, Order::Weighted([1; 10])] {
        let (q, mut c, _) = setup(|b| one_at_a_time(b).order(order));
        send(&q, of_tenant(P9, "a"), ["a1", "a2"]);
        let _a1 = take(&mut c, "a1");
        send(&q, of_tenant(P1, "b"), ["b1", "b2"]);
        assert_eq!(work_off(&mut c), ["b1", "b2"]);
    }
}

#[test]
fn a_message_behind_a_limit_still_expires_and_keeps_a_closed_queue_going() {
    let (q, mut c, clock) = setup(two_a_minute);
    send(&q, of_tenant(P4, "a").ttl(secs(9)), ["a1", "a2", "a3"]);
    q.close();
    assert_eq!(work_off(&mut c), ["a1", "a2"]);
    assert_eq!(refusal(&mut c), Empty);
    clock.advance(secs(9));
    assert_eq!(refusal(&mut c), Closed);
    assert_eq!(dead(&q), [("a3", Expired)]);
}

#[test]
fn a_senseless_limit_is_refused_by_name() {
    let new = TenantLimits::new;
    for (limits, setting) in [
        (new().weight(0), "weight"),
        (new().capacity(0), "capacity"),
        (new().max_in_flight(0), "max_in_flight"),
        (new().rate_limit(0, secs(1)), "rate_limit"),
        (new().rate_limit(1, secs(0)), "rate_limit"),
    ] {
        let error = Queue::builder().tenant_limits(limits).build().unwrap_err();
        assert_eq!(error.setting(), setting);
        let error = Queue::new().tenant("acme").set_limits(Some(limits));
        let error = error.unwrap_err();
        assert_eq!(error.setting(), setting);
        assert!(error.to_string().contains("acme"), "{error}");
    }
}

#[test]
fn cumulative_acks_and_a_tenants_max_in_flight_exclude_each_other() {
    let (q, _c, _) = plain();
    let config = || ConsumerConfig::new().ack_mode(AckMode::Cumulative);
    let limits = Some(TenantLimits::new().max_in_flight(1));
    let consumer = q.consumer_with(config()).unwrap();
    assert!(q.tenant("a").set_limits(limits).is_err());

    drop(consumer);
    q.tenant("a").set_limits(limits).unwrap();
    assert!(q.consumer_with(config()).is_err());
    q.tenant("a").set_limits(None).unwrap();
    assert!(q.consumer_with(config()).is_ok());
}
