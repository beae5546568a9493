//! Waiting a little for a fuller batch.

use std::time::Instant;

use crate::support::*;

fn lingering(q: &Queue, mut c: Consumer<Text>, max: usize) -> Background<Vec<Text>> {
    blocked_in(q, move || {
        c.recv_batch_within(max, NEVER).unwrap().ack().unwrap()
    })
}

#[test]
fn nothing_is_taken_until_the_batch_is_full() {
    let (q, c, _) = plain();
    send(&q, P1, ["a"]);
    let batch = lingering(&q, c, 3);
    send(&q, P1, ["b"]);
    assert_stats!(q, ready: 2);
    q.send_batch([("c", P1), ("urgent", P9)]).unwrap();
    assert_eq!(batch.join(), ["urgent", "a", "b"]);
}

#[test]
fn a_batch_that_is_already_full_does_not_wait() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    assert_eq!(
        spawn(move || c.recv_batch_within(2, NEVER).unwrap().len()).join(),
        2
    );
}

#[test]
fn the_linger_runs_out_in_real_time() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let start = Instant::now();
    let batch = spawn(move || c.recv_batch_within(9, MOMENT).unwrap().ack());
    assert_eq!(batch.join().unwrap(), ["a"]);
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn the_linger_starts_with_the_first_message() {
    let (q, mut c, _) = plain();
    let batch = blocked_in(&q, move || c.recv_batch_within(9, MOMENT).unwrap().ack());
    assert_eq!(q.consumer().recv_timeout(2 * MOMENT).unwrap_err(), Empty);
    let start = Instant::now();
    send(&q, P4, ["a"]);
    assert_eq!(batch.join().unwrap(), ["a"]);
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn a_close_ends_the_wait() {
    let (q, c, _) = plain();
    send(&q, P4, ["a"]);
    let batch = lingering(&q, c, 9);
    q.close();
    assert_eq!(batch.join(), ["a"]);
}

#[test]
fn a_full_queue_ends_the_wait() {
    let (q, c, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["a"]);
    let batch = lingering(&q, c, 9);
    send(&q, delayed(P4, 60), ["later"]);
    assert_eq!(batch.join(), ["a"]);
}

#[test]
fn a_sender_blocked_on_a_batch_ends_the_wait() {
    let (q, c, _) = setup(|b| b.capacity(3));
    send(&q, P4, ["a", "b"]);
    let batch = lingering(&q, c, 9);
    let sender = spawn(move || q.send_batch([("c", P4), ("d", P4)]));
    assert_eq!(batch.join(), ["a", "b"]);
    assert_eq!(sender.join().unwrap().len(), 2);
}

#[test]
fn a_batch_as_large_as_the_prefetch_ends_the_wait() {
    for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
        let (q, _, _) = plain();
        send(&q, P4, ["a"]);
        let batch = lingering(&q, attach(&q, |c| c.prefetch(2).dispatch(dispatch)), 9);
        send(&q, P4, ["b"]);
        assert_eq!(batch.join(), ["a", "b"]);
    }
}

#[test]
fn a_lingering_consumer_keeps_nothing_from_one_that_waits_behind_it() {
    let (q, c, _) = plain();
    let batch = lingering(&q, c, 2);
    let single = blocked_recv(&q, q.consumer());
    send(&q, P4, ["a"]);
    assert_eq!(single.join(), Ok("a"));
    send(&q, P4, ["b", "c"]);
    assert_eq!(batch.join(), ["b", "c"]);
}

#[test]
fn only_messages_that_the_consumer_may_take_fill_its_batch() {
    let (q, _, _) = plain();
    q.send_batch([("low", P1), ("a", P9)]).unwrap();
    let batch = lingering(&q, attach(&q, |c| c.min_priority(P7)), 2);
    send(&q, P7, ["b"]);
    assert_eq!(batch.join(), ["a", "b"]);
}

#[test]
fn a_sender_blocked_by_its_tenant_ends_the_wait() {
    let (q, c, _) = plain();
    limit(&q, "a", |limits| limits.capacity(1));
    send(&q, of_tenant(P4, "a"), ["first"]);
    let batch = lingering(&q, c, 9);
    let sender = spawn(move || q.send("second", of_tenant(P4, "a")));
    assert_eq!(batch.join(), ["first"]);
    sender.join().unwrap();
}
