//! Converting a folder in format 1. `fixture.rs` checks each kind of message in such a folder.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::Instant;

use overtake::{OpenErrorKind, Priority, PriorityQueue};
use tempfile::TempDir;

use crate::child::{Child, assigned_folder, report, wait_for_the_kill};
use crate::support::{builder, copy_of, files, open, refusal, waiting};

/// Version 0.1 of the crate wrote this, and was then killed. It sent 300 messages and rejected the
/// first, and passed others through until all these were in tables only. Then it cancelled the last
/// ten, received the second, and sent those ten again, so that the journal overrides the tables.
const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/durable-v1-tables"
);
const JOURNAL: &str = "store/1.jnl";
const TABLE: &str = "store/keyspaces/1/tables/14";
const LAST_ID: u64 = 3650;

fn old_folder() -> TempDir {
    copy_of(FIXTURE)
}

fn texts() -> Vec<String> {
    (2..=300).map(|n| format!("message number {n}")).collect()
}

/// The kill counts as one failure of the message that was in flight, however often it is opened.
fn assert_whole(queue: &PriorityQueue<String>) {
    assert_eq!(waiting(queue), texts());
    queue.browse(|view| {
        let counts = view.waiting().map(|message| message.redelivery_count);
        assert!(counts.eq([1].into_iter().chain([0; 298])));
        let errors = view.dead_letters().map(|letter| letter.error.clone());
        assert!(errors.eq([Some("dead in a table".to_owned())]));
    });
}

fn assert_converted(folder: &Path) {
    let format = fs::read_to_string(folder.join("overtake.format")).unwrap();
    assert!(format.contains("format 2"), "{format}");
    assert!(!folder.join("overtake.confirmed").exists());
    let mut entries = folder.read_dir().unwrap();
    assert!(entries.all(|entry| entry.unwrap().path().is_file()));
}

fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let read = |file: &Path| (file.display().to_string(), fs::read(file).unwrap());
    files(folder).iter().map(|file| read(file)).collect()
}

/// Flips a bit in the first copy of `text` in a file of the old folder.
fn damaged(file: &str, text: &str) -> TempDir {
    let folder = old_folder();
    let path = folder.path().join(file);
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(text.len()).position(|w| w == text.as_bytes());
    bytes[at.unwrap()] ^= 1;
    fs::write(path, bytes).unwrap();
    folder
}

#[test]
fn a_folder_with_tables_that_a_kill_ended_is_converted_whole() {
    let folder = old_folder();
    // The fixture is kept without the zeros that padded its journal.
    let journal = File::options()
        .write(true)
        .open(folder.path().join(JOURNAL));
    journal.unwrap().set_len(64 << 20).unwrap();

    assert_whole(&open(&folder));
    assert_converted(folder.path());

    let queue = open(&folder);
    assert_whole(&queue);
    let id = queue.send(String::new(), Priority::LOW).unwrap();
    assert!(u64::from(id) > LAST_ID);
}

#[test]
fn a_kill_at_any_point_of_a_conversion_loses_nothing() {
    if let Some(folder) = assigned_folder() {
        report("opening");
        let _queue = open::<String>(folder);
        report("open");
        wait_for_the_kill();
    }
    let start_child = |folder: &TempDir| {
        let mut child = Child::spawn(folder.path());
        child.next_report().unwrap();
        child
    };
    let whole_conversion = {
        let folder = old_folder();
        let (mut child, start) = (start_child(&folder), Instant::now());
        child.next_report().unwrap();
        start.elapsed()
    };

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let folder = old_folder();
        // The second kill strikes whatever mends the work of the first.
        for _ in 0..2 {
            let child = start_child(&folder);
            thread::sleep(whole_conversion.mul_f64(random.f64()));
            child.kill();
        }
        assert_whole(&open(&folder));
        assert_converted(folder.path());
    }
}

#[test]
fn a_damaged_folder_is_refused_and_left_as_it_was() {
    for (file, text, named) in [
        (JOURNAL, "message number 295", JOURNAL),
        (TABLE, "message number 150", "store/keyspaces/1"),
        (TABLE, "TOC!", TABLE),
        ("store/keyspaces/1/v18", "TOC!", "store/keyspaces/1/v18"),
    ] {
        let folder = damaged(file, text);
        let before = contents(folder.path());
        let refusal = refusal::<String>(&folder);
        assert!(matches!(refusal, OpenErrorKind::Damaged(_)), "{refusal}");
        assert!(refusal.to_string().contains(named), "{refusal}");
        assert!(contents(folder.path()) == before, "{file}");
    }
}

#[test]
fn a_salvage_loses_only_the_damaged_block_of_a_table() {
    let folder = damaged(TABLE, "message number 150");
    let (queue, report) = builder::<String>().salvage(&folder).unwrap();
    assert!(report.to_string().contains("may be lost"), "{report}");
    let salvaged = waiting(&queue);
    drop(queue);

    let mut lost = texts();
    lost.retain(|text| !salvaged.contains(text));
    assert!(lost.contains(&"message number 150".to_owned()));
    assert!(lost.len() < 100, "a block holds 4 KiB");
    assert_eq!(salvaged.len() + lost.len(), texts().len());
    assert_eq!(waiting(&open::<String>(&folder)), salvaged);
}

#[test]
fn a_salvage_without_the_tables_gives_what_the_journal_holds() {
    let folder = old_folder();
    fs::remove_file(folder.path().join(TABLE)).unwrap();
    let (queue, report) = builder::<String>().salvage(&folder).unwrap();
    assert!(report.to_string().contains("journal"), "{report}");
    assert_eq!(waiting(&queue), texts()[289..]);
}

#[test]
fn payloads_that_do_not_decode_are_converted_too() {
    let folder = old_folder();
    let (queue, skipped) = builder::<u8>().open_skipping_undecodable(&folder).unwrap();
    assert_eq!((queue.len(), skipped.len()), (0, 300));
    drop(queue);
    assert_whole(&open(&folder));
}
