//! Payloads and the timer thread go when their queue does.

use std::cell::OnceCell;
use std::sync::{Arc, mpsc};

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
    let payload = Arc::new(());
    let q = PriorityQueue::new();
    q.send(Arc::clone(&payload), delayed(P4, 3600)).unwrap();
    drop(q);
    until(|| Arc::strong_count(&payload) == 1);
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
