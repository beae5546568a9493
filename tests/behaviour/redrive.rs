//! Putting dead letters back.

use crate::support::*;

#[track_caller]
fn kill(consumer: &mut Consumer<Text>, payload: Text) {
    take(consumer, payload).reject("bad").unwrap();
}

#[test]
fn the_chosen_return_to_their_old_places_with_count_zero() {
    let (q, mut c, _) = plain();
    let [a, ..] = send(&q, P4, ["a", "b", "c", "d"]);
    take(&mut c, "a").nack().unwrap();
    for delivery in take_all(&mut c, ["a", "b", "c"]).into_iter().rev() {
        delivery.reject("bad").unwrap();
    }
    let mut offered = Vec::new();
    let redriven = q.redrive(|letter| {
        offered.push(letter.payload);
        letter.payload != "b"
    });
    assert_eq!((redriven, offered), (2, vec!["c", "b", "a"]));
    assert_stats!(q, ready: 3, dead_letters: 1, retried: 1, rejected: 3, redriven: 2);
    let again = take(&mut c, "a");
    assert_eq!((again.id(), again.redelivery_count()), (a, 0));
    assert_eq!(work_off(&mut c), ["c", "d"]);
    assert_eq!(dead(&q), [("b", Rejected)]);
}

#[test]
fn those_left_dead_keep_their_order_and_text() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    kill(&mut c, "a");
    kill(&mut c, "b");
    assert_eq!(q.redrive(|_| false), 0);
    assert_eq!(dead(&q), [("a", Rejected), ("b", Rejected)]);
    assert_eq!(q.take_dead_letters()[0].error.as_deref(), Some("bad"));
}

#[test]
fn the_expiry_is_kept_and_the_error_is_not() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 10), ["a"]);
    kill(&mut c, "a");
    clock.advance(secs(10) - NANO);
    assert_eq!(q.redrive(|_| true), 1);
    clock.advance(NANO);
    assert_eq!(q.redrive(|_| true), 0);
    let letter = only_dead_letter(&q);
    assert_eq!((letter.reason, letter.error), (Expired, None));
}

#[test]
fn a_letter_that_outlived_its_ttl_stays_dead_as_it_was() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 10), ["a"]);
    kill(&mut c, "a");
    clock.advance(secs(10));
    assert_eq!(q.redrive(|_| true), 0);
    assert_stats!(q, dead_letters: 1, rejected: 1);
}

#[test]
fn a_bounded_queue_takes_the_oldest_deaths_that_fit_and_evicts_nothing() {
    let (q, _, _) = evicting(Overflow::EvictOldest, 2);
    let [.., d] = send(&q, P4, ["a", "b", "c", "d"]);
    q.cancel(d).unwrap();
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(
        (waiting(&q), dead(&q)),
        (vec!["a", "c"], vec![("b", Evicted)])
    );
}

#[test]
fn an_urgent_letter_may_use_headroom() {
    let (q, mut c, _) = setup(|b| b.capacity(1).headroom(P9, 1));
    q.send_batch([("low", P1), ("urgent", P9)]).unwrap();
    let [urgent, low] = take_all(&mut c, ["urgent", "low"]);
    low.reject("bad").unwrap();
    urgent.reject("bad").unwrap();
    send(&q, P4, ["filler"]);
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(waiting(&q), ["urgent", "filler"]);
}

#[test]
fn a_letter_needs_its_dedup_key_and_takes_it_again() {
    let (q, mut c, _) = plain();
    let [first] = send(&q, keyed(P4, "k"), ["a"]);
    kill(&mut c, "a");
    send(&q, keyed(P4, "k"), ["b"]);
    assert_eq!(q.redrive(|_| true), 0);
    kill(&mut c, "b");
    assert_eq!(q.redrive(|_| true), 1);
    let duplicate = SendError::Duplicate {
        payload: "c",
        first,
    };
    assert_eq!(q.send("c", keyed(P4, "k")), Err(duplicate));
}

#[test]
fn an_unfinished_delay_is_not_kept() {
    let (q, mut c, _) = evicting(Overflow::EvictOldest, 1);
    send(&q, delayed(P4, 60), ["a"]);
    send(&q, P4, ["b"]);
    assert_eq!(work_off(&mut c), ["b"]);
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(work_off(&mut c), ["a"]);
}

#[test]
fn a_letter_redriven_after_the_end_can_be_received() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    q.close();
    kill(&mut c, "a");
    assert_eq!(refusal(&mut c), Closed);
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(work_off(&mut c), ["a"]);
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn an_earlier_group_member_becomes_first_again() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    kill(&mut c, "g1");
    q.redrive(|_| true);
    assert_stats!(q, ready: 1, held: 1, rejected: 1, redriven: 1);
    assert_eq!(work_off(&mut c), ["g1", "g2"]);
}

#[test]
fn an_earlier_group_member_waits_for_one_in_flight() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2", "g3"]);
    kill(&mut c, "g1");
    let g2 = take(&mut c, "g2");
    q.redrive(|_| true);
    assert_eq!(refusal(&mut c), Empty);
    g2.nack().unwrap();
    assert_eq!(work_off(&mut c), ["g1", "g2", "g3"]);
}

#[test]
fn an_earlier_group_member_waits_for_one_in_a_buffer() {
    let (q, _, _) = plain();
    let mut c = eager(&q, 9);
    send(&q, grouped(P4, "g"), ["g1", "g2", "g3"]);
    kill(&mut c, "g1");
    q.redrive(|_| true);
    assert_eq!(work_off(&mut c), ["g2", "g1", "g3"]);
}

#[test]
fn a_retry_displaced_by_an_earlier_group_member_still_waits_out_its_delay() {
    let (q, mut c, clock) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    kill(&mut c, "g1");
    take(&mut c, "g2").nack_after(secs(5)).unwrap();
    q.redrive(|_| true);
    assert_eq!(work_off(&mut c), ["g1"]);
    assert_eq!(
        take_after(&mut c, &clock, secs(5), "g2").redelivery_count(),
        1
    );
}

#[test]
fn a_letter_does_not_pass_a_blocked_sender() {
    let (q, mut c, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["a", "b"]);
    kill(&mut c, "a");
    let sender = blocked_with(&q, |q| q.send_batch([("c", P4), ("d", P4)]));
    assert_eq!(q.redrive(|_| true), 0);
    let _b = take(&mut c, "b");
    sender.join().unwrap();
}
