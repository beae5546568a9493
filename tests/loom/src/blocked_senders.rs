//! A sender that waits for room.

use loom::future::block_on;
use overtake::{Priority, SendError};

use crate::support::*;

fn full_queue() -> Queue {
    holding(builder().capacity(1), &[1])
}

#[test]
fn a_sender_and_a_receiver_take_turns() {
    model(|| {
        let queue = full_queue();
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| {
            send(queue, 2);
            block_on(queue.send_async(3, Priority::NORMAL)).unwrap();
        });

        assert_eq!([(); 3].map(|()| take(&mut consumer)), [1, 2, 3]);
    });
}

#[test]
fn a_newcomer_and_a_blocked_sender_never_both_get_one_place() {
    model(|| {
        let queue = full_queue();
        let mut consumer = queue.consumer();
        let other = spawn_with(&queue, |queue| queue.try_send(2, Priority::NORMAL));
        let blocked = spawn_with(&queue, |queue| send(queue, 3));

        assert_eq!(take(&mut consumer), 1);
        if other.join().unwrap().is_ok() {
            assert!(queue.len() <= 1);
            take(&mut consumer);
        }

        blocked.join().unwrap();
        assert_eq!(queue.len(), 1);
    });
}

#[test]
fn close_refuses_a_blocked_sender_unless_its_message_is_received() {
    model(|| {
        let queue = full_queue();
        let mut consumer = queue.consumer();
        let sender = spawn_with(&queue, |queue| queue.send(2, Priority::NORMAL));
        assert_eq!(take(&mut consumer), 1);

        queue.close();

        let rest = take_all(&mut consumer);
        match sender.join().unwrap() {
            Ok(_) => assert_eq!(rest, [2]),
            Err(error) => assert_eq!((error, rest), (SendError::Closed(2), vec![])),
        }
    });
}

#[test]
fn close_wakes_a_blocked_sender() {
    model(|| {
        let queue = full_queue();
        spawn_with(&queue, Queue::close);

        assert_eq!(queue.send(2, Priority::NORMAL), Err(SendError::Closed(2)));
    });
}
