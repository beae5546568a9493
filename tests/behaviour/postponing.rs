//! Waiting without blame: `release_after` and `Failure::postpone`.

use crate::support::*;

type Postpone = fn(Delivery<Text>, Duration) -> Result<(), SettleError>;

const BOTH_WAYS: [Postpone; 2] = [Delivery::release_after, |delivery, wait| {
    delivery.fail(Failure::postpone(wait))
}];

#[test]
fn ten_minutes_of_try_again_spend_not_even_the_only_attempt() {
    for postpone in BOTH_WAYS {
        let (q, mut c, clock) = setup(|b| b.max_redeliveries(0));
        let [id] = send(&q, P4, ["a"]);
        let mut a = take(&mut c, "a");
        for _ in 0..20 {
            postpone(a, secs(30)).unwrap();
            assert_stats!(q, delayed: 1);
            a = take_after(&mut c, &clock, secs(30), "a");
            assert_eq!((a.id(), a.redelivery_count()), (id, 0));
        }
    }
}

#[test]
fn others_flow_meanwhile_and_it_returns_to_its_old_place() {
    let (q, _, clock) = plain();
    let mut c = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a", "b", "c"]);
    take(&mut c, "a").release_after(secs(5)).unwrap();
    take(&mut c, "b").ack().unwrap();
    clock.advance(secs(5));
    assert_eq!(work_off(&mut c), ["a", "c"]);
}

#[test]
fn no_wait_is_a_release_and_the_longest_is_for_ever() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::fixed(secs(9))));
    send(&q, P4, ["a"]);
    take(&mut c, "a").release_after(Duration::ZERO).unwrap();
    take(&mut c, "a").release_after(NEVER).unwrap();
    clock.advance(NEVER);
    assert_stats!(q, delayed: 1);
}

#[test]
fn the_ttl_still_runs_and_the_count_and_last_error_stay() {
    for postpone in BOTH_WAYS {
        let (q, mut c, clock) = plain();
        send(&q, expiring(P4, 20), ["a"]);
        take(&mut c, "a").fail("no signal").unwrap();
        postpone(take(&mut c, "a"), secs(30)).unwrap();
        clock.advance(secs(20) - NANO);
        assert_stats!(q, delayed: 1, retried: 1);

        clock.advance(NANO);

        let letter = only_dead_letter(&q);
        assert_eq!((letter.reason, letter.redelivery_count), (Expired, 1));
        assert_eq!(letter.error.as_deref(), Some("no signal"));
    }
}

#[test]
fn past_its_ttl_it_expires_at_once() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 5), ["a"]);
    let a = take(&mut c, "a");
    clock.advance(secs(5));
    assert_eq!(a.release_after(secs(1)), Ok(()));
    assert_eq!(dead(&q), [("a", Expired)]);
}

#[test]
fn the_backoff_goes_on_where_it_was() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::exponential(secs(1), secs(60))));
    send(&q, P4, ["a"]);
    take(&mut c, "a").nack().unwrap();
    let a = take_after(&mut c, &clock, secs(1), "a");
    a.release_after(secs(30)).unwrap();
    take_after(&mut c, &clock, secs(30), "a").nack().unwrap();
    let a = take_after(&mut c, &clock, secs(2), "a");
    assert_eq!(a.redelivery_count(), 2);
}

#[test]
fn it_keeps_its_group_and_its_key_and_gets_into_a_full_queue() {
    let (q, mut c, clock) = setup(|b| b.capacity(1));
    let [first] = send(&q, keyed(P4, "k").group("g"), ["g1"]);
    let g1 = take(&mut c, "g1");
    send(&q, grouped(P4, "g"), ["g2"]);

    g1.release_after(secs(5)).unwrap();

    assert_stats!(q, delayed: 1, held: 1);
    let payload = "twin";
    let twin = q.try_send(payload, keyed(P4, "k"));
    assert_eq!(twin, Err(SendError::Duplicate { payload, first }));
    drop(take_after(&mut c, &clock, secs(5), "g1"));
}

#[test]
fn a_closed_queue_waits_for_it() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a"]);
    q.close();
    take(&mut c, "a").release_after(secs(5)).unwrap();
    take_after(&mut c, &clock, secs(5), "a").ack().unwrap();
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn it_ends_the_ack_timeout_and_is_stale_after_one() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["a"]);
    take(&mut c, "a").release_after(secs(30)).unwrap();
    let late = take_after(&mut c, &clock, secs(30), "a");
    clock.advance(secs(5));
    assert_eq!(late.release_after(secs(30)), Err(Stale));
    assert_stats!(q, ready: 1, retried: 1, ack_timeouts: 1);
}

#[test]
fn a_later_cumulative_ack_does_not_cover_it_and_an_earlier_one_makes_it_stale() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["postponed", "covered", "acked"]);
    let [postponed, covered, acked] = take_all(&mut c, ["postponed", "covered", "acked"]);
    postponed.release_after(secs(5)).unwrap();
    acked.ack().unwrap();
    assert_eq!(covered.release_after(secs(5)), Err(Stale));
    assert_stats!(q, delayed: 1, acked: 2);
}

#[test]
fn the_rest_of_the_wait_survives_a_restore() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a"]);
    take(&mut c, "a").release_after(secs(30)).unwrap();
    let builder = Queue::builder().restore(q.shutdown(NEVER));
    clock.advance(secs(10));
    let q = builder.clock(clock.clone()).build().unwrap();
    let a = take_after(&mut q.consumer(), &clock, secs(20), "a");
    assert_eq!(a.redelivery_count(), 0);
}

#[test]
fn a_handler_can_postpone_again_and_again() {
    let q = Queue::builder().max_redeliveries(0).build().unwrap();
    send(&q, P4, ["a"]);
    q.close();
    let mut answers = [429; 20].into_iter();
    let end = q.consumer().run(|_| match answers.next() {
        Some(_) => Err(Failure::postpone(NANO)),
        None => Ok(()),
    });
    assert_eq!((end, answers.len()), (Ok(()), 0));
    assert_stats!(q, acked: 1);
}
