//! Stopping a queue and handing over what is left.

use crate::support::*;

fn payloads(leftovers: &Leftovers<Text>) -> Vec<Text> {
    leftovers.waiting.iter().map(|m| m.payload).collect()
}

fn shutting_down(q: &Queue) -> Background<Leftovers<Text>> {
    let handle = q.clone();
    let shutdown = spawn(move || handle.shutdown(NEVER));
    until(|| q.is_closed());
    shutdown
}

#[test]
fn all_that_waits_or_is_dead_is_handed_over() {
    let (q, mut c, _) = plain();
    send(&q, expiring(P4, 0), ["dead"]);
    let [retried] = send(&q, P7, ["retried"]);
    take(&mut c, "retried").nack_after(secs(5)).unwrap();
    let mut buffering = eager(&q, 1);
    send(&q, grouped(P1, "g"), ["buffered", "held"]);
    send(&q, P4, ["ready"]);
    let left = q.shutdown(NEVER);
    assert_eq!(payloads(&left), ["retried", "ready", "buffered", "held"]);
    let first = &left.waiting[0];
    assert_eq!(
        (first.id, first.priority, first.redelivery_count),
        (retried, P7, 1)
    );
    assert_eq!(
        (left.dead.len(), left.dead[0].payload, left.in_flight),
        (1, "dead", 0)
    );
    assert_eq!((refusal(&mut c), refusal(&mut buffering)), (Closed, Closed));
    assert_eq!(q.send("x", P4), Err(SendError::Closed("x")));
    assert_stats!(q, withdrawn: 4, dead_letters_taken: 1, retried: 1, expired: 1);
}

#[test]
fn nothing_is_delivered_during_the_grace_and_what_returns_is_handed_over() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    let shutdown = shutting_down(&q);
    assert_eq!(refusal(&mut c), Closed);
    b.nack().unwrap();
    assert_eq!(refusal(&mut c), Closed);
    a.ack().unwrap();
    let left = shutdown.join();
    assert_eq!((payloads(&left), left.in_flight), (vec!["b", "c"], 0));
}

#[test]
fn what_returns_after_the_grace_stays_for_a_second_call() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    let mut buffering = eager(&q, 9);
    let left = q.shutdown(MOMENT);
    assert_eq!((left.waiting.len(), left.in_flight), (0, 2));
    a.release().unwrap();
    b.reject("bad").unwrap();
    q.resume();
    assert_eq!(refusal(&mut buffering), Closed);
    assert_stats!(q, ready: 1, dead_letters: 1, rejected: 1);
    let left = q.shutdown(NEVER);
    assert_eq!(
        (payloads(&left), left.dead.len(), left.in_flight),
        (vec!["a"], 1, 0)
    );
}

#[test]
fn blocked_senders_and_receivers_are_turned_away_at_once() {
    let (q, mut c, _) = setup(|b| b.capacity(1));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    send(&q, delayed(P4, 5), ["b"]);
    let (sender, receiver) = (blocked_send(&q, P4, "x"), blocked_recv(&q, c));
    let shutdown = shutting_down(&q);
    assert_eq!(sender.join(), Err(SendError::Closed("x")));
    assert_eq!(receiver.join(), Err(Closed));
    a.ack().unwrap();
    assert_eq!(payloads(&shutdown.join()), ["b"]);
}

#[test]
fn a_lingering_batch_gets_nothing() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let batch = blocked_in(&q, move || c.recv_batch_within(9, NEVER).map(Batch::ack));
    assert_eq!(payloads(&q.shutdown(NEVER)), ["a"]);
    assert_eq!(batch.join(), Err(Closed));
}

#[test]
fn an_ack_timeout_ends_the_grace_and_the_late_ack_is_stale() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    let shutdown = shutting_down(&q);
    clock.advance(secs(5));
    assert_eq!(payloads(&shutdown.join()), ["a"]);
    assert_eq!(a.ack(), Err(Stale));
}

#[test]
fn dropped_cumulative_deliveries_are_still_in_flight() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a"]);
    drop(take(&mut c, "a"));
    assert_eq!(q.shutdown(Duration::ZERO).in_flight, 1);
    drop(c);
    assert_eq!(payloads(&q.shutdown(NEVER)), ["a"]);
}

#[test]
fn dead_letters_that_a_redrive_is_looking_at_are_not_left_behind() {
    let (q, _, _) = plain();
    send(&q, expiring(P4, 0), ["a"]);
    let mut shutdown = None;
    q.redrive(|_| {
        shutdown = Some(shutting_down(&q));
        assert_eq!(q.consumer().recv().unwrap_err(), Closed);
        false
    });
    assert_eq!(shutdown.unwrap().join().dead.len(), 1);
}

#[test]
fn leftovers_are_empty_only_if_nothing_is_waiting_dead_or_in_flight() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    let mut all = q.shutdown(Duration::ZERO);
    assert!(!all.is_empty());
    a.release().unwrap();
    b.reject("bad").unwrap();
    all.append(q.shutdown(NEVER));
    assert_eq!(
        (payloads(&all), all.dead.len(), all.in_flight),
        (vec!["a"], 1, 0)
    );
    let (mut only_waiting, mut only_dead) = (all.clone(), all);
    only_waiting.dead.clear();
    only_dead.waiting.clear();
    assert!(!only_waiting.is_empty() && !only_dead.is_empty());
    assert!(q.shutdown(NEVER).is_empty());
}

#[test]
fn a_second_call_with_an_earlier_end_ends_the_grace_of_the_first() {
    for grace in [Duration::ZERO, MOMENT] {
        let (q, mut c, _) = plain();
        send(&q, P4, ["stuck", "waiting"]);
        let _stuck = take(&mut c, "stuck");
        let first = shutting_down(&q);

        let (second, first) = (q.shutdown(grace), first.join());

        assert_eq!((first.in_flight, second.in_flight), (1, 1));
        assert_eq!([payloads(&first), payloads(&second)].concat(), ["waiting"]);
    }
}

#[test]
fn a_call_that_has_returned_does_not_shorten_the_next() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["slow"]);
    let slow = take(&mut c, "slow");
    assert_eq!(q.shutdown(Duration::ZERO).in_flight, 1);

    let start = std::time::Instant::now();
    assert_eq!(q.shutdown(MOMENT).in_flight, 1);
    assert!(start.elapsed() >= MOMENT);

    slow.release().unwrap();
    assert_eq!(payloads(&q.shutdown(NEVER)), ["slow"]);
}
