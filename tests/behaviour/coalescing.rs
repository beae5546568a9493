//! A coalescing key: the newest wins, and at most one message waits while at most one is in flight.

use std::sync::Arc;

use crate::support::*;

#[test]
fn the_newest_payload_takes_the_id_and_the_place_of_the_one_that_waits() {
    let (q, mut c, _) = plain();
    let [old] = send(&q, coalescing(P4, "k"), ["old"]);
    send(&q, P4, ["other"]);
    assert_eq!(send(&q, coalescing(P4, "k"), ["newer", "newest"]), [old; 2]);
    assert_stats!(q, ready: 2, replaced: 2);
    assert_eq!(work_off(&mut c), ["newest", "other"]);
}

#[test]
fn the_higher_priority_and_the_new_rank_hold() {
    for (first, second) in [(P1, P7), (P7, P1)] {
        let (q, mut c, _) = plain();
        send(&q, P4, ["other"]);
        send(&q, coalescing(first, "k").rank(9), ["old"]);
        send(&q, coalescing(second, "k").rank(-3), ["new"]);
        let new = take(&mut c, "new");
        assert_eq!((new.priority(), new.info().rank()), (P7, -3));
    }
}

#[test]
fn the_earlier_due_time_holds_and_the_new_ttl_runs_from_it() {
    for (first, second) in [(10, 60), (60, 10)] {
        let (q, mut c, clock) = plain();
        let options = |delay, ttl| coalescing(P4, "k").delay(secs(delay)).ttl(secs(ttl));
        send(&q, options(first, 1), ["old"]);
        send(&q, options(second, 5), ["new"]);
        let new = take_after(&mut c, &clock, secs(10), "new");
        assert_eq!(new.info().ttl_left(), Some(secs(5)));
    }
}

#[test]
fn a_send_without_a_ttl_removes_the_old_one() {
    let (q, mut c, clock) = plain();
    send(&q, coalescing(P4, "k").ttl(secs(1)), ["old"]);
    send(&q, coalescing(P4, "k"), ["new"]);
    clock.advance(secs(9));
    assert_eq!(work_off(&mut c), ["new"]);
}

#[test]
fn it_ends_a_backoff_and_starts_the_count_afresh() {
    let (q, mut c, _) = plain();
    send(&q, coalescing(P4, "k"), ["old"]);
    take(&mut c, "old").nack_after(secs(60)).unwrap();
    send(&q, coalescing(P4, "k"), ["new"]);
    assert_eq!(take(&mut c, "new").redelivery_count(), 0);
}

#[test]
fn the_message_keeps_its_tenant_and_its_group() {
    let (q, mut c, _) = plain();
    send(&q, coalescing(P4, "k").tenant("a").group("g"), ["old"]);
    send(&q, coalescing(P4, "k").tenant("b"), ["new"]);
    let info = take(&mut c, "new").info();
    assert_eq!((info.tenant(), info.group()), (Some("a"), Some("g")));
}

#[test]
fn it_needs_no_room_and_passes_blocked_senders() {
    let (q, _c, _) = setup(|b| b.capacity(1));
    send(&q, coalescing(P1, "k"), ["old"]);
    let blocked = blocked_send(&q, P9, "blocked");
    send(&q, coalescing(P1, "k"), ["new"]);
    assert_eq!(q.drain(), ["new"]);
    blocked.join().unwrap();
}

#[test]
fn it_evicts_nothing() {
    let (q, _c, _) = evicting(Overflow::EvictOldest, 2);
    send(&q, P4, ["other"]);
    send(&q, coalescing(P4, "k"), ["old", "new"]);
    assert_stats!(q, ready: 2, replaced: 1);
}

#[test]
fn a_new_message_waits_until_the_one_in_flight_is_settled() {
    let (q, mut c, _) = plain();
    send(&q, coalescing(P4, "k"), ["running"]);
    let running = take(&mut c, "running");
    let [next, same] = send(&q, coalescing(P9, "k"), ["new", "newest"]);
    assert!(next == same && next != running.id());
    assert_stats!(q, held: 1, in_flight: 1, replaced: 1);
    let receiver = blocked_recv(&q, c);
    running.ack().unwrap();
    assert_eq!(receiver.join(), Ok("newest"));
}

#[test]
fn an_old_one_that_comes_back_gives_way() {
    let returns: [fn(Delivery<Text>, &ManualClock); 4] = [
        |it, _| it.nack_after(secs(1)).unwrap(),
        |it, _| it.release().unwrap(),
        |it, _| drop(it),
        |it, clock| {
            clock.advance(secs(5));
            assert_eq!(it.ack(), Err(Stale));
        },
    ];
    for come_back in returns {
        let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
        send(&q, coalescing(P9, "k"), ["old"]);
        let old = take(&mut c, "old");
        send(&q, coalescing(P1, "k"), ["new"]);
        come_back(old, &clock);
        let counts = counts(&q);
        assert_eq!((counts.ready, counts.replaced, counts.retried), (1, 1, 0));
        assert_eq!(take(&mut c, "new").priority(), P1);
    }
}

#[test]
fn an_old_one_that_dies_is_a_dead_letter_and_is_not_redriven_past_the_new() {
    let (q, mut c, _) = plain();
    send(&q, coalescing(P4, "k"), ["old"]);
    let old = take(&mut c, "old");
    send(&q, coalescing(P4, "k"), ["new"]);
    old.reject("bad").unwrap();
    assert_eq!(q.redrive(|_| true), 0);
    assert_eq!(work_off(&mut c), ["new"]);
    assert_eq!(q.redrive(|_| true), 1);
}

#[test]
fn a_late_ack_does_not_count_for_the_payload_that_replaced_its_own() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, coalescing(P4, "k"), ["old"]);
    let late = take(&mut c, "old");
    clock.advance(secs(5));
    send(&q, coalescing(P4, "k"), ["new"]);
    assert_eq!(late.ack(), Err(Stale));
    assert_eq!(work_off(&mut c), ["new"]);
}

#[test]
fn a_late_ack_stays_stale_when_the_new_payload_has_timed_out_too() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    let [id] = send(&q, coalescing(P4, "k"), ["old"]);
    let late = take(&mut c, "old");
    clock.advance(secs(5));
    let (options, ticket) = coalescing(P4, "k").tracked();
    assert_eq!(q.send("new", options), Ok(id));
    let also_late = take(&mut c, "new");
    clock.advance(secs(5));

    assert_eq!(late.ack(), Err(Stale));
    assert_eq!(waiting(&q), ["new"]);
    assert_eq!(ticket.wait_timeout(secs(0)), None);
    assert_eq!(also_late.ack(), Ok("new"));
    assert_eq!(ticket.wait(), overtake::Outcome::Acked);
}

#[test]
fn a_handler_can_send_its_own_next_run() {
    let (q, mut c, clock) = plain();
    send(&q, coalescing(P4, "job"), ["tick"]);
    let mut run = take(&mut c, "tick");
    for _ in 0..3 {
        send(&q, coalescing(P4, "job").delay(secs(60)), ["tick"]);
        run.ack().unwrap();
        run = take_after(&mut c, &clock, secs(60), "tick");
    }
}

#[test]
fn the_send_picks_the_policy_for_a_shared_key() {
    let (q, _c, _) = plain();
    let [first] = send(&q, keyed(P4, "k"), ["dedup"]);
    assert_eq!(send(&q, keyed(P4, "x").coalesce_key("k"), ["new"]), [first]);
    let payload = "refused";
    let refused = q.send(payload, coalescing(P4, "x").dedup_key("k"));
    assert_eq!(refused, Err(SendError::Duplicate { payload, first }));
    assert_eq!(waiting(&q), ["new"]);
}

#[test]
fn the_members_of_a_batch_coalesce_with_each_other() {
    let (q, _c, _) = setup(|b| b.capacity(2));
    let batch = [("k", "k1"), ("j", "j1"), ("k", "k2")];
    let ids = q.send_batch(batch.map(|(key, payload)| (payload, coalescing(P4, key))));
    let ids = ids.unwrap();
    assert!(ids[0] == ids[2] && ids[0] != ids[1]);
    assert_eq!(waiting(&q), ["k2", "j1"]);
}

#[test]
fn a_buffered_message_is_replaced_too() {
    let (q, _c, _) = plain();
    let mut broker_style = eager(&q, 9);
    send(&q, coalescing(P4, "k"), ["old", "new"]);
    assert_eq!(work_off(&mut broker_style), ["new"]);
}

#[test]
fn id_of_names_the_waiting_message_and_else_the_one_in_flight() {
    let (q, mut c, _) = plain();
    assert_eq!(q.id_of("k"), None);
    let [old] = send(&q, keyed(P4, "k"), ["old"]);
    let running = take(&mut c, "old");
    let [new] = send(&q, coalescing(P4, "k"), ["new"]);
    assert_eq!(q.id_of("k"), Some(new));
    q.cancel(new).unwrap();
    assert_eq!(q.id_of("k"), Some(old));
    running.ack().unwrap();
    assert_eq!(q.id_of("k"), None);
}

#[test]
fn a_displaced_payload_is_dropped_at_once_and_may_use_the_queue() {
    struct Payload(Arc<PriorityQueue<Option<Payload>>>);
    impl Drop for Payload {
        fn drop(&mut self) {
            assert!(self.0.send(None, P4).is_ok());
        }
    }
    let sent = spawn(|| {
        let q = Arc::new(PriorityQueue::new());
        let mut c = q.consumer();
        let send = |payload| q.send(payload, coalescing(P9, "k")).unwrap();
        send(Some(Payload(q.clone())));
        send(Some(Payload(q.clone())));
        let running = c.try_recv().unwrap();
        send(None);
        running.release().unwrap();
        q.stats().depth[4]
    });
    assert_eq!(sent.join(), 2);
}
