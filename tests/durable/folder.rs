//! Which folders open, and when they are free again.

use std::fs;
use std::time::Duration;

use overtake::{OpenErrorKind, Priority};

use crate::support::{builder, files, folder, open, refusal, waiting};

#[test]
fn a_missing_folder_is_created_with_its_parents() {
    let root = folder();
    let path = root.path().join("spool/größe 1");
    open(&path).send(1, Priority::NORMAL).unwrap();
    assert_eq!(waiting(&open::<u32>(&path)), [1]);
}

#[test]
fn the_root_of_a_fresh_volume_counts_as_empty() {
    let folder = folder();
    fs::create_dir(folder.path().join("lost+found")).unwrap();
    assert!(open::<u32>(&folder).is_empty());
}

#[test]
fn a_folder_that_holds_something_else_is_refused_and_untouched() {
    let folder = folder();
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();

    let error = builder::<u32>().open(&folder).unwrap_err();
    assert!(matches!(error.kind(), OpenErrorKind::NotAQueue(name) if name == "notes.txt"));
    assert_eq!(error.folder(), folder.path());
    assert!(error.to_string().contains("notes.txt"), "{error}");
    assert_eq!(files(folder.path()), [notes]);
}

#[test]
fn a_file_in_place_of_the_folder_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(refusal::<u32>(&file), OpenErrorKind::Io(_)));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = folder();
    drop(open::<u32>(&folder));
    fs::write(
        folder.path().join("overtake.format"),
        "overtake queue, format 2\n",
    )
    .unwrap();
    assert!(matches!(
        refusal::<u32>(&folder),
        OpenErrorKind::NewerFormat(2)
    ));
}

#[test]
fn a_bad_setting_is_refused_before_the_folder_is_touched() {
    let folder = folder();
    let error = builder::<u32>().capacity(0).open(&folder).unwrap_err();
    assert!(matches!(error.kind(), OpenErrorKind::Config(bad) if bad.setting() == "capacity"));
    assert!(files(folder.path()).is_empty());
}

#[test]
fn a_creation_that_was_cut_short_starts_again() {
    let folder = folder();
    fs::write(folder.path().join("overtake.unfinished"), "").unwrap();
    fs::create_dir(folder.path().join("store")).unwrap();
    fs::write(folder.path().join("store/0.jnl"), "").unwrap();

    open(&folder).send(1, Priority::NORMAL).unwrap();
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn a_second_opener_is_refused_and_the_first_carries_on() {
    let folder = folder();
    let first = open(&folder);
    assert!(matches!(refusal::<u32>(&folder), OpenErrorKind::InUse));
    first.send(1, Priority::NORMAL).unwrap();
    drop(first);
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn shutdown_keeps_the_messages_on_disk_and_frees_the_folder() {
    let folder = folder();
    let queue = open(&folder);
    queue
        .send_batch([1, 2, 3].map(|n| (n, Priority::NORMAL)))
        .unwrap();
    let mut consumer = queue.consumer();
    consumer.recv().unwrap().ack().unwrap();
    consumer.recv().unwrap().reject("no").unwrap();

    let leftovers = queue.shutdown(Duration::ZERO);
    assert!(leftovers.waiting.is_empty() && leftovers.dead.is_empty());
    let reopened = open::<u32>(&folder);
    assert_eq!(waiting(&reopened), [3]);
    assert_eq!(reopened.stats().dead_letters, 1);
}

#[test]
fn a_consumer_that_outlives_the_queue_handle_still_acks_to_disk() {
    let folder = folder();
    let queue = open(&folder);
    queue
        .send_batch([1, 2].map(|n| (n, Priority::NORMAL)))
        .unwrap();
    let mut consumer = queue.consumer();
    drop(queue);
    let delivery = consumer.recv().unwrap();
    drop(consumer);
    delivery.ack().unwrap();
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}
