//! What a dead letter records, and where it goes.

use std::sync::mpsc;

use crate::support::*;

#[test]
fn a_reject_or_permanent_failure_dies_at_once_with_its_text() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    b.reject("no such number").unwrap();
    a.fail(Failure::permanent(404)).unwrap();
    assert_eq!(dead(&q), [("b", Rejected), ("a", Rejected)]);
    assert_stats!(q, dead_letters: 2, rejected: 2);
    let letters = q.take_dead_letters();
    let errors = Vec::from_iter(letters.iter().map(|d| d.error.as_deref()));
    assert_eq!(errors, [Some("no such number"), Some("404")]);
    assert_stats!(q, dead_letters_taken: 2, rejected: 2);
}

#[test]
fn the_error_is_that_of_the_very_last_failure() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(1));
    for last in [Some("second"), None] {
        send(&q, P4, ["a"]);
        take(&mut c, "a").fail("first").unwrap();
        let a = take(&mut c, "a");
        match last {
            Some(text) => a.fail(text).unwrap(),
            None => a.nack().unwrap(),
        }
        assert_eq!(only_dead_letter(&q).error.as_deref(), last);
    }
}

#[test]
fn long_error_text_is_cut_on_a_character_boundary() {
    let (q, mut c, _) = plain();
    let mut kept = |text: &str| {
        send(&q, P4, ["a"]);
        take(&mut c, "a").reject(text).unwrap();
        only_dead_letter(&q).error.unwrap()
    };
    assert_eq!(Failure::MAX_TEXT_LEN, 4096);
    assert_eq!(kept(&"x".repeat(4096)), "x".repeat(4096));
    assert_eq!(kept(&"x".repeat(4097)), "x".repeat(4093) + "…");
    assert_eq!(kept(&"🦀".repeat(2000)), "🦀".repeat(1023) + "…");
}

#[test]
fn past_the_limit_the_oldest_is_dropped_and_counted() {
    let (q, mut c, _) = setup(|b| b.dead_letter_limit(2).max_redeliveries(0));
    send(&q, P4, ["a", "b", "c"]);
    drop(take_all(&mut c, ["a", "b", "c"]));
    assert_eq!(
        dead(&q),
        [("b", TooManyRedeliveries), ("c", TooManyRedeliveries)]
    );
    assert_stats!(q, dead_letters: 2, dead_letters_dropped: 1, exhausted: 3);
}

#[test]
fn a_limit_of_zero_keeps_none() {
    let (q, _, _) = setup(|b| b.dead_letter_limit(0));
    send(&q, expiring(P4, 0), ["a"]);
    assert_stats!(q, dead_letters_dropped: 1, expired: 1);
}

#[test]
fn a_callback_takes_dead_letters_in_place_of_the_store() {
    let morgue = PriorityQueue::new();
    let sink = morgue.clone();
    let (q, mut c, clock) = setup(|b| {
        b.dead_letter_limit(0).on_dead_letter(move |d| {
            sink.send((d.payload, d.reason, d.error), P4).unwrap();
        })
    });
    send(&q, expiring(P4, 5), ["a", "b", "c"]);
    take(&mut c, "a").reject("bad").unwrap();
    clock.advance(secs(5));
    let rejected = ("a", Rejected, Some("bad".to_owned()));
    assert_eq!(
        morgue.drain(),
        [rejected, ("b", Expired, None), ("c", Expired, None)]
    );
    assert_stats!(q, dead_letters_taken: 3, rejected: 1, expired: 2);
}

#[test]
fn wait_idle_waits_for_the_callback() {
    let (entered, has_entered) = mpsc::channel();
    let (leave, may_leave) = crossbeam_channel::bounded(1);
    let (q, mut c, _) = setup(|b| {
        b.on_dead_letter(move |_| {
            entered.send(()).unwrap();
            may_leave.recv().unwrap()
        })
    });
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    let rejecting = spawn(move || a.reject("bad"));
    has_entered.recv_timeout(PATIENCE).unwrap();
    let handle = q.clone();
    let idle = spawn(move || handle.wait_idle());
    assert!(!q.wait_idle_timeout(MOMENT));
    leave.send(()).unwrap();
    idle.join();
    assert_eq!(rejecting.join(), Ok(()));
}

#[test]
fn one_letter_can_be_discarded_by_its_id() {
    let (q, _c, _) = plain();
    let [_, middle, _] = send(&q, expiring(P4, 0), ["1", "2", "3"]);
    let [alive] = send(&q, P4, ["alive"]);
    let discarded = [middle, middle, alive].map(|id| q.discard_dead_letter(id));
    assert_eq!(discarded, [true, false, false]);
    assert_eq!(dead(&q), [("1", Expired), ("3", Expired)]);
    assert_stats!(q, ready: 1, dead_letters: 2, dead_letters_taken: 1, expired: 3);
}
