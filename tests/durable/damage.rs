//! Files that were torn, altered or lost, and the way past that.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use overtake::{OpenErrorKind, Priority};
use tempfile::TempDir;

use crate::support::{
    builder, copy_of, damage, files, folder, open, places_of, refusal, send_all, waiting,
};

fn log(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join("overtake.0000000000000000.log")
}

fn edit_log(folder: &TempDir, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(log(folder)).unwrap();
    edit(&mut bytes);
    fs::write(log(folder), bytes).unwrap();
}

fn texts(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("message {n:03}")).collect()
}

/// Each message in a send of its own: as a clean end leaves them, and as a kill does.
fn folders_with(messages: &[String]) -> [TempDir; 2] {
    let folder = folder();
    let queue = open(&folder);
    for message in messages {
        queue.send(message.clone(), Priority::NORMAL).unwrap();
    }
    let killed = copy_of(&folder);
    [folder, killed]
}

/// Where the whole record of a message lies, but for the first. A payload ends its record.
fn record_of(index: usize, messages: &[String], folder: &TempDir) -> Range<usize> {
    let end = |text: &String| places_of(text, folder.path())[0].1 + text.len();
    end(&messages[index - 1])..end(&messages[index])
}

fn contents(folder: &TempDir) -> Vec<(PathBuf, Vec<u8>)> {
    let files = files(folder.path()).into_iter();
    // Any opener may make the lock file, which holds nothing.
    let files = files.filter(|file| !file.ends_with("overtake.lock"));
    files
        .map(|file| (file.clone(), fs::read(file).unwrap()))
        .collect()
}

#[track_caller]
fn assert_refused_and_untouched(folder: &TempDir) {
    let before = contents(folder);
    let refusal = refusal::<String>(folder);
    assert!(matches!(refusal, OpenErrorKind::Damaged(_)), "{refusal}");
    assert!(contents(folder) == before);
}

/// What a salvage finds, having checked that it reports a loss and that `open` then works.
#[track_caller]
fn salvage(folder: &TempDir) -> Vec<String> {
    let (queue, report) = builder::<String>().salvage(folder).unwrap();
    assert!(!report.lost.is_empty());
    let found = waiting(&queue);
    drop(queue);
    assert_eq!(waiting(&open::<String>(folder)), found);
    found
}

/// Adds to the log of a killed queue what `tear` leaves of a send that was never confirmed.
fn assert_repaired(tear: impl Fn(&mut [u8])) {
    let mut messages = texts(2);
    messages.push("torn".repeat(1000));
    let later = folder();
    let queue = open(&later);
    send_all(&queue, messages[..2].to_vec());
    let folder = copy_of(&later);
    send_all(&queue, [messages[2].clone()]);

    let record = record_of(2, &messages, &later);
    edit_log(&folder, |bytes| {
        *bytes = fs::read(log(&later)).unwrap();
        tear(&mut bytes[record]);
    });
    messages[2] = "after".into();
    send_all(&open(&folder), [messages[2].clone()]);
    assert_eq!(waiting(&open::<String>(&folder)), messages);
}

#[test]
fn a_last_write_without_its_end_is_repaired() {
    for kept in [1, 11, 13, 30, 2000] {
        assert_repaired(|write| write[kept..].fill(0));
    }
    assert_repaired(|write| write[write.len() - 1] = 0);
}

#[test]
fn a_last_write_without_its_start_or_its_middle_is_repaired() {
    assert_repaired(|write| write[..512].fill(0));
    assert_repaired(|write| write[1024..1536].fill(0));
}

#[test]
fn one_flipped_bit_costs_one_message_of_a_hundred() {
    let mut messages = texts(100);
    let folder = folder();
    let ids = send_all(&open(&folder), messages.clone());
    let file = damage(&messages.remove(40), folder.path());
    let (name, as_found) = (file.file_name().unwrap(), fs::read(&file).unwrap());

    let error = builder::<String>().open(&folder).unwrap_err().to_string();
    assert!(
        error.contains(name.to_str().unwrap()) && error.contains("`salvage`"),
        "{error}"
    );

    let (queue, report) = builder::<String>().salvage(&folder).unwrap();
    assert_eq!(waiting(&queue), messages);
    assert_eq!(report.lost.len(), 1);
    assert!(
        report.to_string().contains(&format!("message {}", ids[40])),
        "{report}"
    );
    assert!(fs::read(report.kept_in.unwrap().join(name)).unwrap() == as_found);

    messages.push("new".into());
    assert!(send_all(&queue, ["new".into()])[0] > ids[99]);
    drop(queue);
    assert_eq!(waiting(&open::<String>(&folder)), messages);
}

#[test]
fn no_altered_byte_of_a_send_gives_a_shorter_queue() {
    let messages = texts(3);
    for original in folders_with(&messages) {
        for offset in record_of(1, &messages, &original) {
            let folder = copy_of(&original);
            edit_log(&folder, |bytes| bytes[offset] ^= 0x10);
            assert_refused_and_untouched(&folder);
        }
    }
}

#[test]
fn damage_in_the_last_confirmed_send_is_not_taken_for_a_torn_write() {
    let messages = texts(2);
    for folder in folders_with(&messages) {
        let last = record_of(1, &messages, &folder);
        edit_log(&folder, |bytes| bytes[last].fill(0));
        assert_refused_and_untouched(&folder);
        assert_eq!(salvage(&folder), messages[..1]);
    }
}

#[test]
fn a_send_missing_from_the_middle_is_noticed() {
    let messages = texts(3);
    for folder in folders_with(&messages) {
        let middle = record_of(1, &messages, &folder);
        edit_log(&folder, |bytes| drop(bytes.drain(middle)));
        assert_refused_and_untouched(&folder);
        assert_eq!(salvage(&folder)[0], messages[0]);
    }
}

#[test]
fn no_lost_or_garbled_file_gives_a_shorter_queue_or_defeats_a_salvage() {
    let messages = texts(3);
    let [original, _] = folders_with(&messages);
    for index in 0..files(original.path()).len() {
        for harm in ["deleted", "emptied", "garbled"] {
            let folder = copy_of(&original);
            let file = &files(folder.path())[index];
            match harm {
                "deleted" => fs::remove_file(file),
                "emptied" => fs::write(file, ""),
                _ => fs::write(file, vec![0x5A; fs::read(file).unwrap().len()]),
            }
            .unwrap();
            let found = match builder::<String>().open(copy_of(&folder)) {
                Ok(queue) => waiting(&queue),
                Err(_) => {
                    assert_refused_and_untouched(&folder);
                    salvage(&folder)
                }
            };
            let expected = if *file == log(&folder) {
                &[]
            } else {
                &messages[..]
            };
            assert_eq!(found, expected, "{file:?} {harm}");
        }
    }
}

#[test]
fn a_second_salvage_keeps_the_files_of_the_first() {
    let messages = texts(3);
    let [folder, _] = folders_with(&messages);
    let kept = [0, 1].map(|index| {
        damage(&messages[index], folder.path());
        builder::<String>()
            .salvage(&folder)
            .unwrap()
            .1
            .kept_in
            .unwrap()
    });
    assert!(kept[0] != kept[1] && kept.iter().all(|it| log(it).exists()));
    assert_eq!(waiting(&open::<String>(&folder)), messages[2..]);
}

#[test]
fn a_salvage_does_not_take_a_folder_that_is_in_use() {
    let folder = folder();
    let _queue = open::<u32>(&folder);
    let refusal = builder::<u32>().salvage(&folder).unwrap_err();
    assert!(matches!(refusal.kind(), OpenErrorKind::InUse));
}
