//! Dedup keys, and the length of keys.

use crate::support::*;

#[track_caller]
fn assert_held_by(q: &Queue, first: MessageId) {
    let duplicate = SendError::Duplicate {
        payload: "x",
        first,
    };
    assert_eq!(q.send("x", keyed(P9, "k")), Err(duplicate));
}

#[test]
fn a_key_is_held_while_its_message_is_delayed_ready_in_flight_or_retried() {
    let (q, mut c, clock) = plain();
    let [id] = send(&q, delayed(P4, 5).dedup_key(String::from("k")), ["a"]);
    assert_held_by(&q, id);
    clock.advance(secs(5));
    assert_held_by(&q, id);
    let a = take(&mut c, "a");
    q.drain();
    assert_held_by(&q, id);
    a.nack().unwrap();
    assert_held_by(&q, id);
    assert_stats!(q, ready: 1, retried: 1);
}

#[test]
fn a_key_is_free_once_its_message_is_acked_dead_or_taken_out() {
    let ends: [fn(&Queue, MessageId, &ManualClock); 7] = [
        |q, _, _| assert_eq!(work_off(&mut q.consumer()), ["a"]),
        |q, _, _| take(&mut q.consumer(), "a").reject("bad").unwrap(),
        |q, _, _| assert_eq!(q.cancel(q.send("b", P9).unwrap()), Some("b")),
        |q, id, _| assert_eq!(q.cancel(id), Some("a")),
        |q, _, _| assert_eq!(q.drain(), ["a"]),
        |_, _, clock| clock.advance(secs(5)),
        |q, _, _| {
            let mut c = cumulative(q, 1);
            drop(take(&mut c, "a"));
            assert_eq!(c.ack_all(), Ok(1));
        },
    ];
    for end in ends {
        let (q, _, clock) = evicting(Overflow::EvictOldest, 1);
        let [id] = send(&q, keyed(P4, "k").ttl(secs(5)), ["a"]);
        end(&q, id, &clock);
        let [next] = send(&q, keyed(P4, "k"), ["b"]);
        q.take_dead_letters();
        assert_held_by(&q, next);
    }
}

#[test]
fn keys_are_exact_and_apart_from_group_names() {
    let (q, _, _) = plain();
    send(&q, grouped(P4, "k"), ["a"]);
    for key in ["k", "K", "k ", ""] {
        send(&q, keyed(P4, key), ["b"]);
    }
    assert_stats!(q, ready: 5);
}

#[test]
fn a_batch_with_a_taken_key_is_refused_whole_and_holds_none() {
    let (q, _, _) = plain();
    let [first] = send(&q, keyed(P4, "k"), ["a"]);
    let refused = q.send_batch([("x", keyed(P4, "new")), ("y", keyed(P4, "k"))]);
    assert_eq!(
        refused,
        Err(SendError::Duplicate {
            payload: vec!["x", "y"],
            first
        })
    );
    assert_eq!(send(&q, keyed(P4, "new"), ["b"])[0].to_string(), "2");
}

#[test]
fn a_key_twice_in_one_batch_names_an_id_that_no_message_gets() {
    let (q, _, _) = plain();
    let refused = q.send_batch([("x", keyed(P4, "k")), ("y", keyed(P4, "k"))]);
    let Err(SendError::Duplicate { payload, first }) = refused else {
        panic!("{refused:?}");
    };
    assert_eq!(payload, ["x", "y"]);
    assert!(send(&q, keyed(P4, "k"), ["a"])[0] > first);
    assert_stats!(q, ready: 1);
}

#[test]
fn a_key_may_be_as_long_as_the_limit_and_no_longer() {
    assert_eq!(SendOptions::MAX_KEY_LEN, 65_536);
    let longest = "é".repeat(32_768);
    let too_long = longest.clone() + "x";
    for with_key in [grouped, keyed] {
        let (q, _, _) = plain();
        assert_eq!(
            q.send("x", with_key(P4, &too_long)),
            Err(SendError::KeyTooLong("x"))
        );
        let refused = q.send_batch([("x", P4.into()), ("y", with_key(P4, &too_long))]);
        assert_eq!(refused, Err(SendError::KeyTooLong(vec!["x", "y"])));
        send(&q, with_key(P4, &longest), ["a"]);
        assert_stats!(q, ready: 1);
    }
}

#[test]
fn a_send_checks_key_length_then_closed_then_duplicate_then_room() {
    let (q, _, _) = setup(|b| b.capacity(1).overflow(Overflow::Reject));
    let [id] = send(&q, keyed(P4, "k"), ["a"]);
    assert_held_by(&q, id);
    q.close();
    assert_eq!(q.send("x", keyed(P4, "k")), Err(SendError::Closed("x")));
    let too_long = keyed(P4, "k").group("x".repeat(70_000));
    assert_eq!(q.send("x", too_long), Err(SendError::KeyTooLong("x")));
}

#[test]
fn a_key_twice_in_one_batch_is_a_duplicate_even_if_there_is_no_room() {
    let (q, _, _) = setup(|b| b.capacity(2).overflow(Overflow::Reject));
    send(&q, P4, ["a"]);
    let refused = q.send_batch([("x", keyed(P4, "k")), ("y", keyed(P4, "k"))]);
    assert!(
        matches!(refused, Err(SendError::Duplicate { .. })),
        "{refused:?}"
    );
}
