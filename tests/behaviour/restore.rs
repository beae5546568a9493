//! Starting a queue from another's leftovers.

use crate::support::*;

/// Shuts `old` down and starts a new queue from it on the same clock, `down` later.
fn restart(old: &Queue, clock: &ManualClock, down: Duration) -> (Queue, Consumer<Text>) {
    let left = old.shutdown(Duration::ZERO);
    clock.advance(down);
    let (q, c, _) = setup(|b| b.clock(clock.clone()).restore(left));
    (q, c)
}

fn leftovers_with_two_dead() -> Leftovers<Text> {
    let (q, _, _) = plain();
    send(&q, expiring(P4, 0), ["a", "b"]);
    q.shutdown(NEVER)
}

#[test]
fn order_ids_and_counts_survive_and_ids_go_on_growing() {
    let (q, mut c, clock) = plain();
    let [a, _] = send(&q, P4, ["a", "b"]);
    let [last] = send(&q, P9, ["acked"]);
    take(&mut c, "acked").ack().unwrap();
    take(&mut c, "a").nack().unwrap();
    let (q, mut c) = restart(&q, &clock, secs(0));
    assert_stats!(q, ready: 2);
    assert!(send(&q, P4, ["c"])[0] > last);
    let [first, ..] = take_all(&mut c, ["a", "b", "c"]);
    assert_eq!(
        (first.id(), first.priority(), first.redelivery_count()),
        (a, P4, 1)
    );
}

#[test]
fn groups_and_dedup_keys_survive() {
    let (q, _, clock) = plain();
    let [first] = send(&q, grouped(P1, "g").dedup_key("k"), ["g1"]);
    send(&q, P5, ["other"]);
    send(&q, grouped(P9, "g"), ["g2"]);
    let (q, mut c) = restart(&q, &clock, secs(0));
    assert_stats!(q, ready: 2, held: 1);
    assert_eq!(
        q.send("x", keyed(P4, "k")),
        Err(SendError::Duplicate {
            payload: "x",
            first
        })
    );
    assert_eq!(work_off(&mut c), ["g1", "g2", "other"]);
}

#[test]
fn time_spent_down_counts_against_delays_and_ttls() {
    let (q, _, clock) = plain();
    clock.advance(secs(100));
    send(&q, delayed(P4, 5), ["due"]);
    send(&q, delayed(P4, 15), ["later"]);
    send(&q, expiring(P4, 10), ["expired"]);
    send(&q, expiring(P1, 16), ["expiring"]);
    let (q, _) = restart(&q, &clock, secs(10));
    assert_stats!(q, ready: 2, delayed: 1, dead_letters: 1, expired: 1);
    let mut c = attach(&q, |c| c.min_priority(P4));
    assert_eq!(work_off(&mut c), ["due"]);
    take_after(&mut c, &clock, secs(5), "later").ack().unwrap();
    assert_eq!(waiting(&q), ["expiring"]);
    clock.advance(secs(1));
    assert_eq!(dead(&q), [("expired", Expired), ("expiring", Expired)]);
}

#[test]
fn never_survives_as_never() {
    let (q, _, clock) = plain();
    send(&q, SendOptions::new(P4).delay(NEVER), ["a"]);
    send(&q, SendOptions::new(P4).ttl(NEVER), ["b"]);
    let (q, _) = restart(&q, &clock, secs(10));
    clock.advance(NEVER);
    assert_stats!(q, ready: 1, delayed: 1);
}

#[test]
fn dead_letters_survive_and_can_be_redriven_into_their_group() {
    let (q, mut c, clock) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    take(&mut c, "g1").reject("bad").unwrap();
    let (q, mut c) = restart(&q, &clock, secs(0));
    assert_stats!(q, ready: 1, dead_letters: 1);
    assert_eq!(q.redrive(|d| d.error.as_deref() == Some("bad")), 1);
    let _g1 = take(&mut c, "g1");
    assert_eq!(refusal(&mut c), Empty);
}

#[test]
fn all_is_restored_whatever_the_capacity() {
    let (old, _, _) = plain();
    send(&old, P4, ["a", "b", "c"]);
    let (q, mut c, _) = setup(|b| b.capacity(1).restore(old.shutdown(NEVER)));
    assert_eq!(q.try_send("x", P9), Err(SendError::Full("x")));
    assert_eq!(work_off(&mut c), ["a", "b", "c"]);
}

#[test]
fn restored_dead_letters_obey_the_limit_or_the_callback() {
    let (q, _, _) = setup(|b| b.restore(leftovers_with_two_dead()).dead_letter_limit(1));
    assert_eq!(dead(&q), [("b", Expired)]);
    assert_stats!(q, dead_letters: 1, dead_letters_dropped: 1);

    let (sink, forwarded) = std::sync::mpsc::channel();
    let forward = move |d: DeadLetter<Text>| sink.send(d.payload).unwrap();
    let (q, _, _) = setup(|b| b.restore(leftovers_with_two_dead()).on_dead_letter(forward));
    assert_eq!(Vec::from_iter(forwarded.try_iter()), ["a", "b"]);
    assert_stats!(q, dead_letters_taken: 2);
}

#[test]
fn two_shutdowns_of_one_queue_merge_in_the_old_order() {
    let (old, mut c, _) = plain();
    send(&old, grouped(P4, "g"), ["g1", "g2"]);
    let g1 = take(&mut c, "g1");
    let first = old.shutdown(Duration::ZERO);
    drop(g1);
    let (q, mut c, _) = setup(|b| b.restore(first).restore(old.shutdown(NEVER)));
    assert_stats!(q, ready: 1, held: 1);
    assert_eq!(work_off(&mut c), ["g1", "g2"]);
}

#[test]
fn a_repeated_id_is_refused() {
    let twice = Queue::builder()
        .restore(leftovers_with_two_dead())
        .restore(leftovers_with_two_dead());
    assert_eq!(twice.build().unwrap_err().setting(), "restore");
}

#[test]
fn a_count_beyond_the_new_limit_gets_one_last_attempt() {
    let (old, mut c, _) = plain();
    send(&old, P4, ["a"]);
    take(&mut c, "a").nack().unwrap();
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0).restore(old.shutdown(NEVER)));
    assert!(take(&mut c, "a").is_last_attempt());
    assert_eq!(dead(&q), [("a", TooManyRedeliveries)]);
}

#[test]
fn a_wall_clock_that_was_set_back_does_not_lengthen_a_delay() {
    let (old, _, an_hour_ahead) = plain();
    an_hour_ahead.advance(secs(3600));
    send(&old, delayed(P4, 10), ["a"]);
    let (_q, mut c, clock) = setup(|b| b.restore(old.shutdown(NEVER)));
    let _a = take_after(&mut c, &clock, secs(10), "a");
}

#[test]
fn the_last_failure_survives_for_a_later_death() {
    let (q, mut c, clock) = plain();
    send(&q, expiring(P4, 5), ["a"]);
    take(&mut c, "a").fail("busy").unwrap();
    let (q, _) = restart(&q, &clock, secs(5));
    let letter = only_dead_letter(&q);
    assert_eq!(
        (letter.redelivery_count, letter.error.as_deref()),
        (0, Some("busy"))
    );
}

#[test]
fn a_dead_letters_ttl_survives() {
    let (q, mut c, clock) = plain();
    q.send_batch([("a", expiring(P4, 5)), ("b", expiring(P4, 6))])
        .unwrap();
    for delivery in c.recv_batch(2).unwrap() {
        delivery.reject("bad").unwrap();
    }
    let (q, _) = restart(&q, &clock, secs(5));
    assert_eq!((q.redrive(|_| true), waiting(&q)), (1, vec!["b"]));
}
