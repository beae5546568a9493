//! Files that were torn, altered or lost, and a disk that is full.

use std::fs;
use std::path::{Path, PathBuf};

use overtake::{OpenErrorKind, Priority};
use tempfile::TempDir;

use crate::support::{builder, copy_of, files, folder, open, refusal, waiting};

fn journal(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join("store/0.jnl")
}

fn texts(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("message number {n}")).collect()
}

/// A closed queue with each message in a commit of its own.
fn folder_with(messages: &[String]) -> TempDir {
    let folder = folder();
    // The second open trims the journal's padding, which makes it cheap to copy.
    drop(open::<String>(&folder));
    let queue = open(&folder);
    for message in messages {
        queue.send(message.clone(), Priority::NORMAL).unwrap();
    }
    folder
}

fn position(bytes: &[u8], text: &str) -> usize {
    bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes())
        .unwrap()
}

fn assert_damaged(folder: &TempDir) {
    let refusal = refusal::<String>(folder);
    assert!(matches!(refusal, OpenErrorKind::Damaged(_)), "{refusal}");
}

/// The folder opens with every message, or is refused, twice, with its journal as it was.
/// Returns whether it was refused.
fn assert_whole_or_refused(folder: &TempDir, messages: &[String], case: &str) -> bool {
    let read_journal = || {
        let bytes = fs::read(journal(folder)).unwrap_or_default();
        let end = bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        bytes[..end].to_vec()
    };
    let before = read_journal();
    if let Ok(queue) = builder::<String>().open(folder) {
        assert_eq!(waiting(&queue), messages, "{case}");
        return false;
    }
    assert!(builder::<String>().open(folder).is_err(), "{case}");
    assert!(read_journal().starts_with(&before), "{case}");
    true
}

/// Appends to a folder's journal what `tear` leaves of a send that was never confirmed.
fn assert_repaired(tear: impl Fn(&mut Vec<u8>)) {
    let mut messages = texts(2);
    let folder = folder_with(&messages);
    let later = copy_of(&folder);
    let queue = open(&later);
    let start = fs::read(journal(&later)).unwrap().len();
    queue.send("torn".repeat(1000), Priority::NORMAL).unwrap();
    let mut write = fs::read(journal(&later)).unwrap().split_off(start);
    tear(&mut write);
    fs::write(
        journal(&folder),
        [fs::read(journal(&folder)).unwrap(), write].concat(),
    )
    .unwrap();

    open(&folder)
        .send("after".to_owned(), Priority::NORMAL)
        .unwrap();
    messages.push("after".into());
    assert_eq!(waiting(&open::<String>(&folder)), messages);
}

#[test]
fn a_last_write_without_its_end_is_repaired() {
    for kept in [1, 13, 30, 2000] {
        assert_repaired(|write| write.truncate(kept));
    }
    assert_repaired(|write| write.truncate(write.len() - 1));
}

#[test]
fn a_last_write_that_ends_in_zeros_is_repaired() {
    for kept in [1, 20, 28, 2000] {
        assert_repaired(|write| write[kept..].fill(0));
    }
}

#[test]
fn a_last_write_without_its_middle_is_repaired() {
    assert_repaired(|write| write[1024..1536].fill(0));
}

#[test]
fn no_altered_byte_of_a_commit_gives_a_shorter_queue() {
    let messages = texts(3);
    let original = folder_with(&messages);
    let bytes = fs::read(journal(&original)).unwrap();

    // From one payload to the next is one whole commit.
    let commit = position(&bytes, &messages[0])..position(&bytes, &messages[1]);
    let mut refused = 0;
    for offset in commit.clone() {
        let folder = copy_of(&original);
        let mut altered = bytes.clone();
        altered[offset] ^= 0x10;
        fs::write(journal(&folder), altered).unwrap();
        let case = format!("byte {offset}");
        refused += usize::from(assert_whole_or_refused(&folder, &messages, &case));
    }
    assert!(refused > commit.len() / 2);
}

#[test]
fn damage_in_the_last_confirmed_send_is_not_taken_for_a_torn_write() {
    let messages = texts(2);
    let folder = folder_with(&messages);
    let bytes = fs::read(journal(&folder)).unwrap();
    fs::write(journal(&folder), &bytes[..position(&bytes, &messages[1])]).unwrap();
    assert_damaged(&folder);
}

#[test]
fn a_commit_missing_from_the_middle_is_noticed() {
    let messages = texts(3);
    let folder = folder_with(&messages);
    let mut bytes = fs::read(journal(&folder)).unwrap();
    // What follows the first payload is swapped for what follows the second.
    let [first, second] = [0, 1].map(|n| position(&bytes, &messages[n]));
    let trailer = |from| from + position(&bytes[from..], "FJL");
    bytes.drain(trailer(first)..trailer(second));
    fs::write(journal(&folder), bytes).unwrap();
    assert_damaged(&folder);
}

#[test]
fn no_lost_or_garbled_file_gives_a_shorter_queue() {
    let messages = texts(3);
    let original = folder_with(&messages);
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
            assert_whole_or_refused(&folder, &messages, &format!("{file:?} {harm}"));
        }
    }
}

#[test]
fn deleting_the_confirmed_file_accepts_the_loss() {
    let messages = texts(3);
    let folder = folder_with(&messages);
    let mut bytes = fs::read(journal(&folder)).unwrap();
    let hole = position(&bytes, &messages[1]);
    bytes[hole..hole + 100].fill(0);
    fs::write(journal(&folder), bytes).unwrap();
    assert_damaged(&folder);

    fs::remove_file(folder.path().join("overtake.confirmed")).unwrap();
    for _ in 0..2 {
        assert_eq!(waiting(&open::<String>(&folder)), messages[..1]);
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_gives_the_payload_back_and_loses_nothing() {
    use std::error::Error;

    use overtake::SendError;

    use crate::child::{Child, assigned_folder, report};

    if let Some(folder) = assigned_folder() {
        let queue = open(folder);
        for (sent, text) in texts(1000).into_iter().enumerate() {
            if let Err(error) = queue.send(text.clone(), Priority::NORMAL) {
                assert!(matches!(error, SendError::Storage { .. }));
                let cause = error.source().map(ToString::to_string).unwrap_or_default();
                assert!(
                    format!("{error} {cause}").contains("File too large"),
                    "{error}"
                );
                assert_eq!(error.into_inner(), text);
                assert_eq!(queue.len(), sent);
                drop(queue);
                return report(sent);
            }
        }
        return;
    }
    let folder = folder_with(&[]);
    let sent = Child::spawn_with_file_limit(folder.path(), 16)
        .next_report()
        .unwrap();
    let sent = sent.parse().unwrap();
    assert!(sent > 0);
    assert_eq!(waiting(&open::<String>(&folder)), texts(sent));
}
