//! The folder's size follows what is live, whatever has passed through.

use std::time::{Duration, Instant};

use overtake::Priority;

use crate::support::{MINUTE, folder, open, size, waiting};

const MIB: usize = 1 << 20;

#[test]
fn one_old_message_does_not_pin_a_backlog_that_was_worked_off() {
    let folder = folder();
    let queue = open(&folder);
    queue.send("old".to_owned(), Priority::LOWEST).unwrap();
    let mut consumer = queue.consumer();
    for _ in 0..10 {
        queue
            .send_batch((0..12).map(|_| ("x".repeat(MIB), Priority::HIGH)))
            .unwrap();
        consumer.recv_batch(12).unwrap().ack().unwrap();
    }
    // Compaction goes on in the background.
    let start = Instant::now();
    while size(folder.path()) > 50 * MIB as u64 {
        assert!(start.elapsed() < MINUTE, "{} bytes", size(folder.path()));
        std::thread::sleep(Duration::from_millis(5));
    }
    drop((queue, consumer));
    assert_eq!(waiting(&open::<String>(&folder)), ["old"]);
}

#[test]
fn a_shutdown_in_the_middle_of_compaction_loses_nothing() {
    let folder = folder();
    let queue = open(&folder);
    let message = |n: usize| ((n, "x".repeat(MIB / 8)), Priority::ALL[n % 8]);
    queue.send_batch((0..256).map(message)).unwrap();
    // This leaves enough garbage, with live messages all through it.
    queue.consumer().recv_batch(224).unwrap().ack().unwrap();
    assert_eq!(queue.shutdown(Duration::ZERO).storage_error, None);

    let left = open::<(usize, String)>(&folder).drain();
    assert!(
        left.into_iter()
            .eq((0..256).step_by(8).map(|n| message(n).0))
    );
}
