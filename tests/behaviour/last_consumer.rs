//! `close_with_last_consumer`: a queue that disconnects as a channel does.

use crate::support::*;

fn channel_like(capacity: usize) -> (Queue, Consumer<Text>, ManualClock) {
    setup(|b| b.capacity(capacity).close_with_last_consumer())
}

#[test]
fn it_is_open_until_there_has_been_a_consumer() {
    let q = Queue::builder().close_with_last_consumer().build().unwrap();
    assert!(q.consumer_with(ConsumerConfig::new().prefetch(0)).is_err());
    drop(q.clone());
    send(&q, P4, ["early"]);
    assert_eq!(work_off(&mut q.consumer()), ["early"]);
    assert!(q.is_closed());
}

#[test]
fn only_the_last_consumer_closes_and_then_every_send_gets_its_payload_back() {
    let (q, first, _) = channel_like(9);
    let second = q.consumer();
    drop(first);
    send(&q, P4, ["a"]);

    drop(second);

    assert_eq!(q.send("b", P9), Err(SendError::Closed("b")));
    assert_eq!(q.try_send("b", P9), Err(SendError::Closed("b")));
    assert_eq!(q.send_batch([("b", P9)]), Err(SendError::Closed(vec!["b"])));
    assert_eq!(q.drain(), ["a"]);
}

#[test]
fn blocked_senders_get_their_payloads_back() {
    let (q, c, _) = channel_like(2);
    send(&q, P4, ["a", "b"]);
    let single = blocked_send(&q, P4, "c");
    let batch = blocked_with(&q, |q| q.send_batch([("d", P9), ("e", P9)]));
    let timed = blocked_with(&q, |q| q.send_timeout("f", P1, secs(3600)));

    drop(c);

    assert_eq!(single.join(), Err(SendError::Closed("c")));
    assert_eq!(batch.join(), Err(SendError::Closed(vec!["d", "e"])));
    assert_eq!(timed.join(), Err(SendError::Closed("f")));
    assert_stats!(q, ready: 2);
}

#[test]
fn a_worker_that_panics_closes_it_too() {
    let (q, mut c, _) = channel_like(9);
    send(&q, P4, ["a"]);
    assert!(panics(move || {
        let _a = c.recv();
        std::panic::resume_unwind(Box::new(()))
    }));
    assert!(q.is_closed());
    assert_stats!(q, ready: 1, retried: 1);
}

#[test]
fn a_delivery_does_not_keep_it_open_and_what_returns_stays_for_a_shutdown() {
    let (q, mut c, _) = channel_like(9);
    send(&q, P4, ["acked", "released", "buffered"]);
    let [acked, released] = take_all(&mut c, ["acked", "released"]);
    drop((eager(&q, 1), c));
    assert!(q.is_closed());

    assert_eq!(acked.ack(), Ok("acked"));
    released.release().unwrap();

    let left = q.shutdown(NEVER).waiting;
    let payloads = Vec::from_iter(left.iter().map(|it| it.payload));
    assert_eq!(payloads, ["released", "buffered"]);
}

#[test]
fn a_later_consumer_finishes_the_work_but_does_not_reopen() {
    let (q, c, _) = channel_like(9);
    send(&q, P4, ["a"]);
    drop(c);
    let mut later = q.consumer();
    assert_eq!(q.send("b", P4), Err(SendError::Closed("b")));
    assert_eq!(work_off(&mut later), ["a"]);
    assert_eq!(refusal(&mut later), Closed);
}

#[test]
fn settings_from_a_file_do_not_switch_it_off() {
    let (q, c, _) = setup(|b| b.close_with_last_consumer().config(QueueConfig::default()));
    drop(c);
    assert!(q.is_closed());
}

#[test]
fn without_it_a_full_queue_waits_for_the_next_consumer() {
    let (q, c, _) = setup(|b| b.capacity(1));
    send(&q, P4, ["a"]);
    let sender = blocked_send(&q, P4, "b");
    drop(c);
    assert_eq!((q.is_closed(), q.stats().blocked_senders), (false, 1));

    take(&mut q.consumer(), "a").ack().unwrap();
    assert!(sender.join().is_ok());
}
