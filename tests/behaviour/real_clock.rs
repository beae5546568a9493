//! Timers fire by themselves, and never early, on the monotonic clock.

use std::sync::mpsc;
use std::time::Instant;

use crate::support::*;

/// Checks that the message that `prepare` holds back arrives, and no sooner than a moment after.
#[track_caller]
fn assert_arrives_after_a_moment<K>(
    builder: QueueBuilder<Text>,
    prepare: impl FnOnce(&Queue, &mut Consumer<Text>) -> K,
) {
    let q = builder.build().unwrap();
    let mut c = q.consumer();
    // The timer is already asleep for an hour when the shorter wait begins.
    send(&q, delayed(P9, 3600), ["much later"]);
    let start = Instant::now();
    let _kept = prepare(&q, &mut c);
    drop(q);
    assert_eq!(spawn(move || c.recv().unwrap().ack()).join(), Ok("a"));
    assert!(start.elapsed() >= MOMENT);
}

fn send_and_take(q: &Queue, c: &mut Consumer<Text>) -> Delivery<Text> {
    send(q, P4, ["a"]);
    take(c, "a")
}

#[test]
fn a_delay_ends() {
    let options = SendOptions::new(P4).delay(MOMENT);
    assert_arrives_after_a_moment(Queue::builder(), |q, _| send(q, options, ["a"]));
}

#[test]
fn a_backoff_ends() {
    let builder = Queue::builder().backoff(Backoff::fixed(MOMENT));
    assert_arrives_after_a_moment(builder, |q, c| send_and_take(q, c).nack());
}

#[test]
fn an_ack_timeout_strikes() {
    let builder = Queue::builder()
        .backoff(Backoff::none())
        .ack_timeout(secs(3600));
    assert_arrives_after_a_moment(builder, |q, c| {
        let a = send_and_take(q, c);
        a.extend(MOMENT).unwrap();
        a
    });
}

#[test]
fn a_rate_limit_opens() {
    let builder = Queue::builder().rate_limit(1, MOMENT);
    assert_arrives_after_a_moment(builder, |q, c| send_and_take(q, c).release());
}

#[test]
fn messages_expire_while_nobody_touches_the_queue() {
    let (sink, deaths) = mpsc::channel();
    let report = move |letter: DeadLetter<Text>| sink.send(letter.reason).unwrap();
    let q = Queue::builder().on_dead_letter(report).build().unwrap();
    for _ in 0..2 {
        let start = Instant::now();
        send(&q, SendOptions::new(P4).ttl(MOMENT), ["a"]);
        assert_eq!(deaths.recv_timeout(PATIENCE), Ok(Expired));
        assert!(start.elapsed() >= MOMENT);
    }
}

#[test]
fn an_expired_message_is_not_delivered_ahead_of_the_timer() {
    let q = Queue::new();
    let mut c = q.consumer();
    for _ in 0..100 {
        send(&q, SendOptions::new(P4).ttl(NANO), ["a"]);
        let sent = Instant::now();
        until(|| sent.elapsed() > NANO);
        assert_eq!(refusal(&mut c), Empty);
    }
}

#[test]
fn a_consumer_outliving_the_last_handle_can_still_start_a_timer() {
    let q = Queue::builder()
        .backoff(Backoff::fixed(MOMENT))
        .build()
        .unwrap();
    let mut c = q.consumer();
    let a = send_and_take(&q, &mut c);
    drop(q);
    a.nack().unwrap();
    assert_eq!(spawn(move || c.recv().unwrap().ack()).join(), Ok("a"));
}
