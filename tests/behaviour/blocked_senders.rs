//! Senders that wait for room.

use crate::support::*;

fn full_with_a() -> (Queue, Consumer<Text>, ManualClock) {
    let (q, c, clock) = setup(|b| b.capacity(1));
    send(&q, P4, ["a"]);
    (q, c, clock)
}

#[test]
fn they_enter_by_priority_then_arrival_and_get_their_ids_then() {
    let (q, mut c, _) = full_with_a();
    let line = [("d", P1), ("b", P9), ("e", P1), ("c", P9)];
    let senders = line.map(|(payload, priority)| blocked_send(&q, priority, payload));
    assert_eq!(q.stats().blocked_senders, 4);
    assert_stats!(q, ready: 1);
    for expected in ["a", "b", "c", "d", "e"] {
        assert_eq!(c.recv_timeout(PATIENCE).unwrap().ack(), Ok(expected));
    }
    assert_eq!(
        senders.map(|s| s.join().unwrap().to_string()),
        ["4", "2", "5", "3"]
    );
    assert_eq!(q.stats().blocked_senders, 0);
}

#[test]
fn a_nack_into_a_full_queue_neither_blocks_nor_fails() {
    let (q, mut c, _) = full_with_a();
    let a = take(&mut c, "a");
    send(&q, P4, ["b"]);
    let sender = blocked_send(&q, P4, "c");
    assert_eq!(a.nack(), Ok(()));
    assert_stats!(q, ready: 2, retried: 1);
    let _a = take(&mut c, "a");
    assert_eq!(q.stats().blocked_senders, 1);
    let _b = take(&mut c, "b");
    sender.join().unwrap();
    assert_eq!(waiting(&q), ["c"]);
}

#[test]
fn however_a_place_is_freed_a_sender_gets_it() {
    let ways: [fn(&Queue, MessageId, &ManualClock); 4] = [
        |q, _, _| assert_eq!(q.consumer().recv_batch(1).unwrap().ack(), Ok(vec!["a"])),
        |q, id, _| assert_eq!(q.cancel(id), Some("a")),
        |q, _, _| assert_eq!(q.drain(), ["a"]),
        |_, _, clock| clock.advance(secs(5)),
    ];
    for free in ways {
        let (q, _, clock) = setup(|b| b.capacity(1));
        let [id] = send(&q, expiring(P4, 5), ["a"]);
        let sender = blocked_with(&q, |q| q.send_timeout("b", P4, NEVER));
        free(&q, id, &clock);
        sender.join().unwrap();
        assert_eq!(waiting(&q), ["b"]);
    }
}

#[test]
fn a_late_ack_frees_the_place_of_its_copy() {
    let (q, mut c, clock) = setup(|b| b.capacity(1).ack_timeout(secs(5)));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    clock.advance(secs(5));
    let sender = blocked_send(&q, P4, "b");
    a.ack().unwrap();
    sender.join().unwrap();
}

#[test]
fn a_freed_place_cannot_be_stolen() {
    let (q, mut c, _) = full_with_a();
    let sender = blocked_send(&q, P4, "b");
    let _a = take(&mut c, "a");
    assert_eq!(q.try_send("x", P4), Err(SendError::Full("x")));
    sender.join().unwrap();
}

#[test]
fn a_close_refuses_them_all_with_their_payloads() {
    let (q, _, _) = full_with_a();
    let single = blocked_send(&q, P4, "b");
    let batch = blocked_with(&q, |q| q.send_batch([("c", P9)]));
    q.close();
    assert_eq!(single.join(), Err(SendError::Closed("b")));
    assert_eq!(batch.join(), Err(SendError::Closed(vec!["c"])));
    assert_eq!(q.stats().blocked_senders, 0);
    assert_stats!(q, ready: 1);
}

#[test]
fn a_sender_that_was_granted_a_place_just_before_the_close_loses_nothing() {
    for _ in 0..50 {
        let (q, mut c, _) = full_with_a();
        let sender = blocked_send(&q, P4, "b");
        take(&mut c, "a").ack().unwrap();
        q.close();
        let received = spawn(move || c.recv().map(Delivery::ack)).join();
        assert_eq!(received.is_ok(), sender.join().is_ok());
    }
}

#[test]
fn only_a_higher_priority_passes_a_batch_which_stands_at_its_lowest() {
    let (q, mut c, _) = setup(|b| b.capacity(3));
    send(&q, P4, ["a"]);
    let batch = blocked_with(&q, |q| q.send_batch([("c", P9), ("d", P4), ("e", P4)]));
    assert_eq!(q.try_send("x", P4), Err(SendError::Full("x")));
    assert_eq!(q.try_send("x", P1), Err(SendError::Full("x")));
    send(&q, P5, ["b"]);
    let _held = take_all(&mut c, ["b", "a"]);
    assert_eq!(batch.join().unwrap().len(), 3);
    assert_eq!(work_off(&mut c), ["c", "d", "e"]);
}

#[test]
fn room_for_several_admits_several() {
    let (q, _, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["a", "b"]);
    let [c, d, _e] = ["c", "d", "e"].map(|payload| blocked_send(&q, P4, payload));
    q.drain();
    assert!(c.join().unwrap() < d.join().unwrap());
    assert_eq!(
        (waiting(&q), q.stats().blocked_senders),
        (vec!["c", "d"], 1)
    );
    q.close();
}

#[test]
fn a_sender_that_gave_up_is_granted_no_place() {
    let (q, _, _) = setup(|b| b.capacity(1));
    send(&q, P4, ["a"]);
    let patient = blocked_send(&q, P1, "b");
    assert_eq!(q.send_timeout("x", P9, MOMENT), Err(SendError::Full("x")));
    q.drain();
    patient.join().unwrap();
}

#[test]
fn headroom_admits_an_urgent_message_past_the_line() {
    let (q, mut c, _) = setup(|b| b.capacity(1).headroom(P9, 1));
    send(&q, P1, ["a"]);
    let low = blocked_send(&q, P1, "b");
    send(&q, P9, ["first"]);
    let urgent = blocked_send(&q, P9, "second");
    let _first = take(&mut c, "first");
    urgent.join().unwrap();
    let _second = take(&mut c, "second");
    assert_eq!(q.stats().blocked_senders, 1);
    let _a = take(&mut c, "a");
    low.join().unwrap();
}

#[test]
fn a_key_taken_during_the_wait_is_a_duplicate_and_the_place_goes_on() {
    let (q, mut c, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["a", "b"]);
    let winner = blocked_send(&q, keyed(P4, "k"), "c");
    let loser = blocked_send(&q, keyed(P4, "k"), "d");
    let last = blocked_send(&q, P4, "e");
    let _a = take(&mut c, "a");
    let first = winner.join().unwrap();
    let _b = take(&mut c, "b");
    assert_eq!(
        loser.join(),
        Err(SendError::Duplicate {
            payload: "d",
            first
        })
    );
    last.join().unwrap();
    assert_eq!(waiting(&q), ["c", "e"]);
}

#[test]
fn a_delay_runs_from_when_the_message_enters() {
    let (q, mut c, clock) = full_with_a();
    let sender = blocked_send(&q, delayed(P4, 5), "b");
    clock.advance(secs(60));
    take(&mut c, "a").ack().unwrap();
    sender.join().unwrap();
    let _b = take_after(&mut c, &clock, secs(5), "b");
}
