//! The reader on the fixture. `tests/durable/format1` tests whole conversions, and larger folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::types::record::Stage;
use crate::types::time::Time;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/durable-v1");
const JOURNAL: &str = "store/0.jnl";
const ACKED: u64 = 9;
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

type Files = BTreeMap<PathBuf, Vec<u8>>;
type Messages = BTreeMap<u64, (Names, Progress, Vec<u8>)>;

fn files_in(folder: &Path) -> Files {
    let (mut files, mut paths) = (Files::new(), vec![folder.to_owned()]);
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
        } else {
            let name = path.strip_prefix(folder).unwrap();
            files.insert(name.into(), fs::read(&path).unwrap());
        }
    }
    files
}

/// Reads the fixture as `alter` leaves it, and checks that the reading changes no file.
fn read_altered(
    salvage: bool,
    alter: impl FnOnce(&mut Files),
) -> Result<(Messages, Imported), OpenErrorKind> {
    let mut files = files_in(FIXTURE.as_ref());
    alter(&mut files);
    let [folder, scratch] = [(); 2].map(|()| TempDir::new().unwrap());
    for (name, bytes) in &files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let mut messages = Messages::new();
    let mut keep = |id: MessageId, names, progress, payload: &[u8]| {
        // The age of a message starts at the reading, and so differs from one to the next.
        let progress = Progress {
            ready_since: Time::ZERO,
            ..progress
        };
        messages.insert(id.0, (names, progress, payload.to_vec()));
        Ok(())
    };
    let imported = read(folder.path(), scratch.path(), salvage, &mut keep);
    assert!(files_in(folder.path()) == files);
    Ok((messages, imported?))
}

fn whole() -> Messages {
    read_altered(false, |_| ()).unwrap().0
}

/// The payloads of the messages that were not settled. An unsynced settlement may be lost.
fn payloads(messages: Messages) -> BTreeMap<u64, Vec<u8>> {
    let unsettled = messages.into_iter().filter(|(id, _)| *id != ACKED);
    unsettled
        .map(|(id, (_, _, payload))| (id, payload))
        .collect()
}

fn flip(name: impl AsRef<Path>, at: usize) -> impl FnOnce(&mut Files) {
    move |files| files.get_mut(name.as_ref()).unwrap()[at] ^= 0x80
}

#[test]
fn every_stage_and_name_is_read() {
    let (messages, imported) = read_altered(false, |_| ()).unwrap();
    assert_eq!((imported.next_id, imported.lost), (MessageId(10), vec![]));
    assert!(messages.keys().copied().eq(1..ACKED));

    let (_, progress, payload) = &messages[&1];
    assert!(matches!(progress.stage, Stage::Dead { order: 2, .. }));
    assert_eq!(progress.attempts.error.as_deref().unwrap(), "blocked");
    assert_eq!(payload, b"\x81\xA4text\xADsecond to die");
    assert_eq!(messages[&3].1.stage, Stage::InFlight);
    assert_eq!(messages[&4].1.attempts.failures, 1);

    let (names, progress, _) = &messages[&5];
    let texts = [&names.tenant, &names.group, &names.key].map(|it| Some(it.as_ref()?.as_str()));
    assert_eq!(texts, [None, Some("customer 7"), Some("welcome")]);
    assert_eq!((progress.due, progress.expires), (Time::ZERO, Time::NEVER));
}

#[test]
fn deadlines_count_the_time_spent_down() {
    let (messages, Imported { moment, .. }) = read_altered(false, |_| ()).unwrap();
    for deadline in [messages[&6].1.expires, messages[&7].1.due] {
        let left = moment.resumed_at(moment.wall + CENTURY / 4).until(deadline);
        assert!(left.abs_diff(CENTURY * 3 / 4) < Duration::from_secs(1));
        let left = moment.resumed_at(Duration::ZERO).until(deadline);
        assert!(left <= CENTURY, "the wall clock was set back");
    }
}

#[test]
fn an_altered_byte_gives_the_right_messages_or_an_error() {
    let whole = payloads(whole());
    for (name, bytes) in files_in(FIXTURE.as_ref()) {
        // Each reading syncs a new database, so this takes a sample.
        for at in (0..bytes.len()).step_by(bytes.len() / 12 + 1) {
            match read_altered(false, flip(&name, at)) {
                Ok((messages, _)) => assert_eq!(payloads(messages), whole, "{name:?} at {at}"),
                Err(OpenErrorKind::Damaged(_)) => {
                    let (_, imported) = read_altered(true, flip(&name, at)).unwrap();
                    assert!(!imported.lost.is_empty(), "{name:?} at {at}");
                }
                Err(other) => panic!("{name:?} at {at}: {other}"),
            }
        }
    }
}

#[test]
fn a_salvage_reads_on_behind_a_damaged_commit() {
    let journal = fs::read(Path::new(FIXTURE).join(JOURNAL)).unwrap();
    let at = journal.windows(9).position(|text| text == b"in flight");
    let error = read_altered(false, flip(JOURNAL, at.unwrap())).unwrap_err();
    assert!(error.to_string().contains(JOURNAL), "{error}");

    let (messages, imported) = read_altered(true, flip(JOURNAL, at.unwrap())).unwrap();
    let mut others = payloads(whole());
    others.remove(&3);
    assert_eq!(payloads(messages), others);
    assert!(imported.lost[0].contains(JOURNAL), "{:?}", imported.lost);
}

#[test]
fn a_torn_last_write_is_no_damage() {
    for salvage in [false, true] {
        let (messages, imported) = read_altered(salvage, |files| {
            let journal = files.get_mut(Path::new(JOURNAL)).unwrap();
            journal.extend_from_within(..40);
            journal.extend([0; 10_000]);
        })
        .unwrap();
        assert_eq!((messages, imported.lost), (whole(), vec![]));
    }
}

#[test]
fn files_of_other_programs_are_ignored() {
    let (messages, _) = read_altered(false, |files| {
        for name in ["._0.jnl", "keyspaces/.DS_Store", "keyspaces/1/tables/.nfs1"] {
            files.insert(Path::new(STORE).join(name), vec![1]);
        }
    })
    .unwrap();
    assert_eq!(messages, whole());
}

#[test]
fn a_missing_store_is_damage() {
    let remove = |files: &mut Files| files.retain(|name, _| !name.starts_with(STORE));
    let error = read_altered(false, remove).unwrap_err();
    assert!(matches!(error, OpenErrorKind::Damaged(_)), "{error}");
    let (messages, imported) = read_altered(true, remove).unwrap();
    assert!(messages.is_empty() && !imported.lost.is_empty());
}
