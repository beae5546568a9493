//! When room or file descriptors run out, sends fail and all else carries on.

use std::io::ErrorKind;
use std::path::Path;

use overtake::{OpenErrorKind, Outcome, Priority, PriorityQueue, SendError, StorageError};

use crate::support::{builder, folder, normal, open, size, take_ready, waiting};

const LIMIT: u64 = 256 << 10;

type Numbered = (usize, String);

fn numbered(number: usize) -> Numbered {
    (number, "x".repeat(1000))
}

fn open_limited(folder: impl AsRef<Path>) -> PriorityQueue<Numbered> {
    let settings = builder().disk_limit(LIMIT).memory_limit(16 << 10);
    settings.open(folder).unwrap()
}

/// Sends until not even one message is accepted, and says how many were, and why no more.
fn fill(queue: &PriorityQueue<Numbered>) -> (usize, StorageError) {
    let mut sent = 0;
    let batch = |first| (first..first + 16).map(|n| (numbered(n), Priority::NORMAL));
    while queue.send_batch(batch(sent)).is_ok() {
        sent += 16;
    }
    loop {
        match queue.send(numbered(sent), Priority::NORMAL) {
            Ok(_) => sent += 1,
            Err(SendError::Storage { payload, cause }) => {
                assert_eq!((payload, queue.storage_error()), (numbered(sent), None));
                return (sent, cause);
            }
            Err(other) => panic!("{other}"),
        }
    }
}

#[track_caller]
fn assert_numbered(found: Vec<Numbered>, count: usize) {
    assert_eq!(found.len(), count);
    assert!(found.into_iter().eq((0..count).map(numbered)));
}

#[test]
fn a_queue_at_its_disk_limit_drains_and_takes_sends_again() {
    let folder = folder();
    let queue = open_limited(&folder);
    for _ in 0..3 {
        let (sent, cause) = fill(&queue);
        assert_eq!(cause.kind(), ErrorKind::StorageFull);
        assert!(cause.to_string().contains("disk_limit"), "{cause}");
        assert!(sent as u64 * 1000 > LIMIT / 2);
        assert_numbered(take_ready(&queue), sent);
    }
    fill(&queue);
    drop(queue);
    assert!(size(folder.path()) <= LIMIT);
}

#[test]
fn a_full_queue_still_fails_rejects_redrives_and_reopens() {
    let folder = folder();
    let queue = open_limited(&folder);
    let (sent, _) = fill(&queue);
    let (mut consumer, text) = (queue.consumer(), "the provider is down ".repeat(40));
    for _ in 0..3 {
        consumer.recv_batch(sent).unwrap().fail(&*text).unwrap();
    }
    for delivery in consumer.recv_batch(sent).unwrap() {
        delivery.reject(&text).unwrap();
    }
    queue.flush().unwrap();
    drop((queue, consumer));
    assert!(size(folder.path()) <= LIMIT);

    let queue = open_limited(&folder);
    assert_eq!(queue.redrive(|letter| letter.redelivery_count == 3), sent);
    assert_numbered(take_ready(&queue), sent);
    assert!(fill(&queue).0 >= sent - 1);
}

#[test]
fn a_send_that_finds_no_room_leaves_no_trace() {
    let folder = folder();
    let queue = open_limited(&folder);
    let newest = || normal().coalesce_key("newest");
    queue.send(numbered(0), newest()).unwrap();

    let huge = || (1, "x".repeat(LIMIT as usize));
    let (options, ticket) = normal().group("group").dedup_key("once").tracked();
    let refusal = queue.send_batch([(huge(), options), (numbered(9), newest())]);
    assert!(matches!(refusal, Err(SendError::Storage { .. })));
    assert_eq!(ticket.wait(), Outcome::NotSent);

    let again = normal().group("group").dedup_key("once");
    queue.send(numbered(1), again).unwrap();
    assert_eq!((queue.stats().ready, queue.stats().sent), (2, 2));
    drop(queue);
    assert_numbered(waiting(&open(&folder)), 2);
}

#[test]
fn a_disk_limit_too_low_for_any_queue_is_refused() {
    let refusal = builder::<u32>().disk_limit(100).open(folder()).unwrap_err();
    assert!(matches!(refusal.kind(), OpenErrorKind::Config(bad) if bad.setting() == "disk_limit"));
}

#[cfg(unix)]
mod unix {
    use std::fs::File;

    use super::*;
    use crate::child::{Child, assigned_folder, report};

    #[test]
    fn a_disk_that_refuses_a_file_gives_the_payload_back_and_loses_nothing() {
        if let Some(folder) = assigned_folder() {
            let (sent, cause) = fill(&open(folder));
            assert_eq!(cause.kind(), ErrorKind::FileTooLarge);
            return report(sent);
        }
        let folder = folder();
        // No file can grow past 128 KiB, and the log's later ones are longer.
        let run = Child::spawn_after("trap '' XFSZ; ulimit -f 256", folder.path()).finish();
        let sent = run.reports[0].parse().unwrap();
        assert!(sent > 0);
        assert_numbered(waiting(&open(&folder)), sent);
    }

    /// Runs `test` in a child that has few file descriptors.
    fn with_few_descriptors(test: impl FnOnce(&Path)) {
        match assigned_folder() {
            Some(folder) => test(&folder),
            None => drop(Child::spawn_after("ulimit -n 64", folder().path()).finish()),
        }
    }

    fn take_all_descriptors() -> Vec<File> {
        std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
    }

    #[test]
    fn a_send_that_finds_no_descriptor_fails_with_the_cause_and_the_next_works() {
        with_few_descriptors(|folder| {
            let queue = open(folder);
            let taken = take_all_descriptors();
            let (sent, cause) = fill(&queue);
            assert!(cause.to_string().contains("open files"), "{cause}");
            drop(taken);
            queue.send(numbered(sent), Priority::NORMAL).unwrap();
            drop(queue);
            assert_numbered(waiting(&open(folder)), sent + 1);
        });
    }

    #[test]
    fn payloads_on_disk_can_be_taken_out_while_no_descriptor_is_free() {
        with_few_descriptors(|folder| {
            let queue = builder().memory_limit(1).open(folder).unwrap();
            let messages = (0..3000).map(|n| (numbered(n), Priority::NORMAL));
            let ids = queue.send_batch(messages).unwrap();
            let _taken = take_all_descriptors();
            assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(numbered(0)));
            assert_eq!(queue.cancel(ids[500]), Some(numbered(500)));
            assert_eq!(queue.drain().len(), 2998);
            assert_eq!(queue.storage_error(), None);
        });
    }

    #[test]
    fn an_open_that_finds_no_descriptor_says_so_and_the_next_works() {
        with_few_descriptors(|folder| {
            open(folder).send(numbered(0), Priority::NORMAL).unwrap();
            let mut taken = take_all_descriptors();
            while let Err(refusal) = builder::<Numbered>().open(folder) {
                assert!(matches!(refusal.kind(), OpenErrorKind::Io(_)), "{refusal}");
                taken.pop().unwrap();
            }
            drop(taken);
            assert_numbered(waiting(&open(folder)), 1);
        });
    }
}
