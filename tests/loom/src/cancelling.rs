//! A waiter that gives up against the wake-up that is meant for it.

use std::future::poll_fn;
use std::pin::{Pin, pin};

use futures_core::Stream;
use overtake::Priority;

use crate::support::*;

#[test]
fn a_cancelled_receive_passes_its_wake_up_on() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        let other = spawn_take(queue.consumer());
        let mut receive = Box::pin(consumer.recv_async());
        assert!(poll_once(&mut receive).is_pending());

        let sender = spawn_with(&queue, |queue| send(queue, 1));
        drop(receive);

        assert_eq!(other.join().unwrap(), 1);
        sender.join().unwrap();
    });
}

#[test]
fn an_abandoned_stream_swallows_no_wake_up() {
    model(|| {
        let queue = queue(&[]);
        let mut stream = queue.consumer();
        let other = spawn_take(queue.consumer());
        let next = poll_fn(|context| Pin::new(&mut stream).poll_next(context));
        assert!(poll_once(next).is_pending());

        send(&queue, 1);

        assert_eq!(other.join().unwrap(), 1);
    });
}

#[test]
fn a_cancelled_send_passes_its_place_on() {
    model(|| {
        let queue = holding(builder().capacity(1), &[1]);
        let mut consumer = queue.consumer();
        let (receiver, sender);
        {
            let mut cancelled = pin!(queue.send_async(2, Priority::NORMAL));
            assert!(poll_once(&mut cancelled).is_pending());
            sender = spawn_with(&queue, |queue| send(queue, 3));
            receiver = loom::thread::spawn(move || (take(&mut consumer), consumer));
        }

        sender.join().unwrap();

        assert_eq!(receiver.join().unwrap().0, 1);
        assert_eq!(queue.drain(), [3]);
    });
}
