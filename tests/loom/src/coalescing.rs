//! A coalescing message waits behind the one in flight with its key.

use loom::thread;
use overtake::{Priority, SendOptions};

use crate::support::*;

fn update(queue: &Queue, payload: u8) {
    let options = SendOptions::new(Priority::NORMAL).coalesce_key("key");
    queue.send(payload, options).unwrap();
}

#[test]
fn an_ack_releases_it_whether_it_was_sent_before_or_after() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        update(&queue, 1);
        spawn_ack(consumer.recv().unwrap());
        spawn_with(&queue, |queue| update(queue, 2));

        assert_eq!(take(&mut consumer), 2);
    });
}

#[test]
fn the_newest_wins_whenever_the_old_one_comes_back() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        update(&queue, 1);
        let old = consumer.recv().unwrap();
        thread::spawn(move || old.release().unwrap());

        update(&queue, 2);
        queue.close();

        assert_eq!(take_all(&mut consumer), [2]);
        assert_eq!(queue.stats().replaced, 1);
    });
}
