//! Messages with a time to live.

use crate::support::*;

#[test]
fn a_message_expires_on_time_in_the_middle_of_its_lane_with_no_consumer() {
    let (q, _, clock) = plain();
    send(&q, P7, ["a"]);
    let [id] = send(&q, expiring(P7, 5), ["b"]);
    send(&q, P7, ["c"]);
    clock.advance(secs(5) - NANO);
    assert_stats!(q, ready: 3);
    clock.advance(NANO);
    assert_stats!(q, ready: 2, dead_letters: 1, expired: 1);
    let letter = only_dead_letter(&q);
    assert_eq!(
        (letter.id, letter.priority, letter.reason),
        (id, P7, Expired)
    );
    assert_eq!((letter.redelivery_count, letter.error), (0, None));
    assert_eq!(work_off(&mut q.consumer()), ["a", "c"]);
}

#[test]
fn the_ttl_runs_from_the_end_of_the_delay() {
    let (q, _, clock) = plain();
    send(&q, delayed(P4, 10).ttl(secs(5)), ["a"]);
    clock.advance(secs(15) - NANO);
    assert_stats!(q, ready: 1);
    clock.advance(NANO);
    assert_eq!(dead(&q), [("a", Expired)]);
}

#[test]
fn a_zero_ttl_dies_before_any_consumer_sees_it() {
    let (q, _, clock) = plain();
    let _c = eager(&q, 9);
    send(&q, expiring(P4, 0), ["a"]);
    send(&q, delayed(P4, 5).ttl(secs(0)), ["b"]);
    assert_stats!(q, delayed: 1, dead_letters: 1, expired: 1);
    clock.advance(secs(5));
    assert_stats!(q, dead_letters: 2, expired: 2);
}

#[test]
fn deaths_go_by_deadline_then_lowest_priority_then_id() {
    let (q, _, clock) = plain();
    send(&q, expiring(P9, 5), ["d"]);
    send(&q, expiring(P1, 5), ["b", "c"]);
    send(&q, expiring(P9, 4), ["a"]);
    clock.advance(secs(9));
    assert_eq!(dead(&q), ["a", "b", "c", "d"].map(|m| (m, Expired)));
}

#[test]
fn a_ttl_that_ends_during_handling_allows_an_ack_and_expires_a_return_once() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 5), ["a", "b", "c"]);
    let [acked, nacked, released] = take_all(&mut c, ["a", "b", "c"]);
    clock.advance(secs(5));
    assert_stats!(q, in_flight: 3);
    assert_eq!(acked.ack(), Ok("a"));
    assert_eq!(nacked.nack_after(secs(1)), Ok(()));
    assert_eq!(released.release(), Ok(()));
    assert_eq!(dead(&q), [("b", Expired), ("c", Expired)]);
    clock.advance(secs(60));
    assert_stats!(q, acked: 1, dead_letters: 2, expired: 2);
}

#[test]
fn a_reject_or_last_failure_names_the_death_even_past_the_ttl() {
    let (q, mut c, clock) = setup(|b| b.max_redeliveries(0));
    send(&q, expiring(P4, 5), ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    clock.advance(secs(5));
    a.nack().unwrap();
    b.reject("bad").unwrap();
    assert_eq!(dead(&q), [("a", TooManyRedeliveries), ("b", Rejected)]);
}

#[test]
fn a_message_expires_during_its_backoff_with_its_last_count_and_error() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::fixed(secs(9))));
    send(&q, expiring(P4, 5), ["a"]);
    take(&mut c, "a").fail("busy").unwrap();
    clock.advance(secs(5));
    let letter = only_dead_letter(&q);
    assert_eq!((letter.reason, letter.redelivery_count), (Expired, 0));
    assert_eq!(letter.error.as_deref(), Some("busy"));
    clock.advance(secs(60));
    assert_stats!(q, dead_letters_taken: 1, retried: 1, expired: 1);
}

#[test]
fn a_released_redelivery_expires_with_the_count_that_it_showed() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 5), ["a"]);
    take(&mut c, "a").nack().unwrap();
    take(&mut c, "a").release().unwrap();
    clock.advance(secs(5));
    assert_eq!(only_dead_letter(&q).redelivery_count, 1);
}

#[test]
fn a_message_that_left_does_not_expire() {
    let (q, mut c, clock) = plain();
    let [_, b, _] = send(&q, expiring(P4, 5), ["a", "b", "c"]);
    take(&mut c, "a").ack().unwrap();
    q.cancel(b).unwrap();
    assert_eq!(q.drain(), ["c"]);
    send(&q, P4, ["d"]);
    clock.advance(secs(9));
    assert_stats!(q, ready: 1, acked: 1, withdrawn: 2);
}
