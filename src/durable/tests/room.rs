//! A full disk stops sends and nothing else, and disk use follows what is live.

use std::io::ErrorKind;
use std::sync::Arc;

use super::double::Double;
use super::harness::{self, Harness, Stored, waiting};
use crate::durable::open::Tolerate;
use crate::types::record::{Change, Note, NoteId};
use crate::types::time::Time;
use crate::{Failure, MessageId, Priority};

const SIZE: usize = 1 << 20;

/// Sends from id `first` until there is no room, and returns the first id that was refused.
fn fill(store: &Harness, first: u64, len: usize) -> u64 {
    let refusal = |id| Some((id, store.send(id, "x".repeat(len)).err()?));
    let (id, error) = (first..).find_map(refusal).unwrap();
    assert_eq!(error.kind(), ErrorKind::StorageFull, "{error}");
    assert!(!store.has_failed());
    id
}

fn failed(id: u64) -> Change {
    let mut progress = waiting();
    progress.attempts.failures = 1;
    progress.attempts.error = Some(Arc::new("e".repeat(Failure::MAX_TEXT_LEN)));
    Change::Progress(MessageId(id), progress)
}

fn delivery_note(id: u64) -> Change {
    let (at, lane, tenant) = (Time(id), Priority::NORMAL, None);
    Change::Note(NoteId(id), Note::Delivery { at, lane, tenant })
}

/// Fills the store, and works it off from the newest message on, which frees nothing by itself.
fn assert_drains(disk: &Double, disk_limit: Option<u64>, len: usize) {
    let store = Harness::open(disk, disk_limit);
    let end = fill(&store, 1, len);
    assert!((end as usize - 1) * (len + 70) > SIZE / 2, "{end}");
    if disk_limit.is_none() {
        // Another program takes every byte that is given back.
        disk.controls().capacity = Some(0);
    }

    for id in (1..end).rev() {
        store.record([Change::Received(MessageId(id)), delivery_note(id)]);
        store.write().unwrap();
        store.record([failed(id)]);
    }
    store.flush().unwrap();
    let found = harness::open_log(&Double::of(&disk.image()), None, Tolerate::Nothing);
    let messages = found.unwrap().1.held.messages;
    assert_eq!(messages.len() as u64, end - 1);
    assert!(messages.values().all(|m| m.progress.attempts.failures == 1));

    for id in (end / 2..end).rev() {
        assert_eq!(store.load(MessageId(id)).unwrap().len(), len);
        store.record([Change::Gone(MessageId(id)), Change::Forget(NoteId(id))]);
        store.write().unwrap();
        assert!(disk.size() <= SIZE);
    }
    let again = fill(&store, end, len) - end;
    assert!(again > end * 4 / 10, "{again} of {end}");
}

#[test]
fn at_the_disk_limit_a_queue_drains_and_takes_sends_again() {
    for len in [200, 20_000] {
        assert_drains(&Double::default(), Some(SIZE as u64), len);
    }
}

#[test]
fn on_a_full_disk_a_queue_drains_and_takes_sends_again() {
    for len in [200, 20_000] {
        let disk = Double::default();
        disk.controls().capacity = Some(SIZE);
        assert_drains(&disk, None, len);
    }
}

#[test]
fn at_the_disk_limit_each_ack_makes_room_for_one_send() {
    let store = Harness::open(&Double::default(), Some(256 << 10));
    let end = fill(&store, 1000, 1000);
    for id in end..end + 300 {
        store.record([Change::Gone(MessageId(id - 1))]);
        assert_eq!(fill(&store, id, 1000), id + 1);
    }
}

#[test]
fn one_change_to_every_message_fits_in_a_full_queue() {
    let disk = Double::default();
    let store = Harness::open(&disk, harness::TINY);
    let end = fill(&store, 1, 1);
    store.record((1..end).map(failed));
    store.record((1..end).map(|id| Change::Gone(MessageId(id))));
    store.flush().unwrap();
    assert!(Some(disk.size() as u64) <= harness::TINY);
    let found = harness::read(&disk.image(), Tolerate::Nothing).unwrap();
    assert_eq!(found.held.messages.len(), 0);
}

#[test]
fn error_texts_are_kept_while_the_disk_has_room() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    (1..=100).for_each(|id| store.send(id, "x").unwrap());
    store.record((1..=100).map(failed));
    store.write().unwrap();
    let (_, found) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    let messages = found.held.messages.values();
    assert_eq!(
        messages.flat_map(|m| &m.progress.attempts.error).count(),
        100
    );
}

#[test]
fn a_send_that_finds_no_descriptor_fails_alone() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    disk.controls().has_no_descriptors = true;
    store.send(1, "needs no new file").unwrap();
    let error = store.send(2, "x".repeat(SIZE)).unwrap_err();
    assert!(error.to_string().contains("too many open files"), "{error}");

    disk.controls().has_no_descriptors = false;
    store.send(3, "x".repeat(SIZE)).unwrap();
    let (_, found) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    assert!(found.held.messages.into_keys().eq([1, 3].map(MessageId)));
}

#[test]
fn one_old_message_pins_nothing() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    store.send(1, "old").unwrap();
    for id in 2..700 {
        store.send(id, "x".repeat(100_000)).unwrap();
        store.record([Change::Gone(MessageId(id))]);
        store.tend();
        assert!(disk.size() < 32 * SIZE, "{} at {id}", disk.size());
    }
    assert_eq!(store.load(MessageId(1)).unwrap(), "old");
}

#[test]
fn a_folder_shrinks_to_a_lowered_limit_as_it_is_worked_off() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    (1..=40).for_each(|id| store.send(id, "x".repeat(50_000)).unwrap());
    store.release().unwrap();

    let limit = 256 << 10;
    let store = Harness::open(&disk, Some(limit));
    assert_eq!(fill(&store, 41, 10), 41);
    store.record((2..=40).map(|id| Change::Gone(MessageId(id))));
    store.send(41, "fits again").unwrap();
    store.tend();
    assert!(disk.size() as u64 <= limit, "{}", disk.size());
    assert_eq!(store.load(MessageId(1)).unwrap().len(), 50_000);
}

#[test]
fn a_queue_opens_and_drains_on_a_disk_with_no_room_left() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    (1..=100).for_each(|id| store.send(id, "x".repeat(1000)).unwrap());
    disk.controls().capacity = Some(0);

    let store = Harness::open(&disk, None);
    store.record((1..=100).map(|id| Change::Gone(MessageId(id))));
    store.send(101, "fits").unwrap();
    store.release().unwrap();
}

#[test]
fn a_short_send_does_not_wait_while_room_is_made_for_a_huge_one() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    let huge = [(MessageId(1), Stored::plain("x".repeat(5 * SIZE)))];
    let (messages, payloads) = harness::encode(&huge);
    let job = store.committer.put(messages, payloads);

    store.send(2, "urgent").unwrap();
    assert!(disk.size() < SIZE);
    let image = disk.after_power_cut(&mut fastrand::Rng::with_seed(0));
    let found = harness::read(&image, Tolerate::Nothing).unwrap();
    assert!(found.held.messages.into_keys().eq([MessageId(2)]));

    store.committer.wait(job).unwrap();
    assert_eq!(store.load(MessageId(1)).unwrap().len(), 5 * SIZE);
}
