//! The folder's size follows what is live, whatever has passed through.

use std::path::Path;

use overtake::Priority;

use crate::support::{files, folder, open, waiting};

const MIB: usize = 1 << 20;

fn size(folder: &Path) -> usize {
    let sizes = files(folder)
        .into_iter()
        .map(|file| file.metadata().unwrap().len());
    sizes.sum::<u64>() as usize
}

#[test]
fn one_old_message_does_not_pin_a_backlog_that_was_worked_off() {
    let folder = folder();
    let queue = open(&folder);
    queue.send("old".to_owned(), Priority::LOWEST).unwrap();
    for _ in 0..50 {
        queue
            .send_batch((0..4).map(|_| ("x".repeat(MIB), Priority::HIGH)))
            .unwrap();
    }
    let mut consumer = queue.consumer();
    for _ in 0..200 {
        consumer.recv().unwrap().ack().unwrap();
    }
    drop((queue, consumer));

    // A journal of 64 MiB, and at most 32 MiB that is not swept yet.
    let size = size(folder.path());
    assert!(size < 110 * MIB, "{} MiB", size / MIB);
    assert_eq!(waiting(&open::<String>(&folder)), ["old"]);
}
