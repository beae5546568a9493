//! Payloads and the timer thread go when their queue does.

use std::cell::OnceCell;
use std::sync::{Arc, Barrier, mpsc};

use crate::support::*;

#[test]
fn payloads_go_with_the_last_handle_consumer_or_delivery() {
    for last in 0..3 {
        let payload = Arc::new(());
        let (q, mut c, _clock) = setup_for(|b| b.ack_timeout(secs(5)));
        let group = || grouped(P4, "g");
        let options = [group(), group(), delayed(P4, 5), expiring(P4, 0), P1.into()];
        q.send_batch(options.map(|options| (Arc::clone(&payload), options)))
            .unwrap();
        let delivery = c.recv().unwrap();
        let mut owners: Vec<Box<dyn Send>> = vec![Box::new(q), Box::new(c), Box::new(delivery)];
        let survivor = owners.remove(last);
        drop(owners);
        assert!(Arc::strong_count(&payload) > 1);
        drop(survivor);
        assert_eq!(Arc::strong_count(&payload), 1);
    }
}

#[test]
fn a_pending_real_timer_does_not_keep_payloads_alive() {
    // Each round is another chance for the timer thread to be at work during the last drop.
    for round in 0..900 {
        let payload = Arc::new(());
        let q = PriorityQueue::new();
        let mut c = q.consumer();
        let options = [P4.into(), expiring(P4, 0), delayed(P4, 3600)];
        q.send_batch(options.map(|options| (Arc::clone(&payload), options)))
            .unwrap();
        let delivery = c.recv().unwrap();
        let mut owners: Vec<Box<dyn Send>> = vec![Box::new(q), Box::new(c), Box::new(delivery)];
        owners.rotate_left(round % 3);
        (0..round % 7).for_each(|_| std::thread::yield_now());
        drop(owners);
        assert_eq!(Arc::strong_count(&payload), 1, "round {round}");
    }
}

#[test]
fn payloads_go_with_the_last_handle_while_the_timer_thread_is_in_a_callback() {
    let (called, is_called) = mpsc::channel();
    let gate = Arc::new(Barrier::new(2));
    let callback_gate = Arc::clone(&gate);
    let builder = PriorityQueue::builder().on_dead_letter(move |_| {
        called.send(()).unwrap();
        callback_gate.wait();
    });
    let (q, payload) = (builder.build().unwrap(), Arc::new(()));
    q.send(Arc::clone(&payload), delayed(P4, 3600)).unwrap();
    let expires_soon = SendOptions::new(P4).ttl(10 * MOMENT);
    q.send(Arc::new(()), expires_soon).unwrap();
    is_called.recv_timeout(PATIENCE).unwrap();

    drop(q);

    assert_eq!(Arc::strong_count(&payload), 1);
    gate.wait();
}

#[test]
fn a_consumer_keeps_no_payload_that_was_acked() {
    let payload = Arc::new(());
    let (q, mut c, _) = setup_for(|b| b.ack_timeout(secs(5)));
    q.send(Arc::clone(&payload), expiring(P4, 9)).unwrap();
    c.recv().unwrap().ack().unwrap();
    assert_eq!(Arc::strong_count(&payload), 1);
}

#[test]
fn the_timer_thread_ends_with_its_queue() {
    thread_local!(static UNTIL_EXIT: OnceCell<mpsc::Sender<()>> = const { OnceCell::new() });
    let (alive, timer) = mpsc::channel();
    let mark_thread = move |_| {
        UNTIL_EXIT.with(|slot| slot.get_or_init(|| alive.clone()).send(()).unwrap());
    };
    let q = Queue::builder()
        .on_dead_letter(mark_thread)
        .build()
        .unwrap();
    send(&q, delayed(P4, 3600), ["pending"]);
    send(&q, SendOptions::new(P4).ttl(10 * MOMENT), ["expires"]);
    assert_eq!(timer.recv_timeout(PATIENCE), Ok(()));
    drop(q);
    assert_eq!(
        timer.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}
