//! A full disk stops sends and nothing else, and disk use follows what is live.

use std::io::ErrorKind;
use std::sync::Arc;

use super::double::Double;
use super::harness::{self, Harness, Stored, waiting};
use crate::durable::log::check_limit;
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

#[test]
fn the_lowest_disk_limit_is_64_kib() {
    assert!(check_limit(Some(65_535)).is_err());
    assert!(check_limit(Some(65_536)).is_ok());
}

#[test]
fn the_room_that_long_messages_held_in_reserve_returns_when_they_go() {
    let limit = Some(256 << 10);
    let fresh = fill(&Harness::open(&Double::default(), limit), 3, 1000);
    let store = Harness::open(&Double::default(), limit);
    (1..=2).for_each(|id| store.send(id, "x".repeat(50_000)).unwrap());
    store.ack(1..=2);
    assert_eq!(fill(&store, 3, 1000), fresh);
}

#[test]
fn the_room_of_an_error_text_returns_when_it_is_cleared() {
    let limit = Some(256 << 10);
    let room_after = |error: Option<String>| {
        let store = Harness::open(&Double::default(), limit);
        let mut message = Stored::plain("x");
        message.progress.attempts.error = error.map(Arc::new);
        store.put(&[(MessageId(1), message)]).unwrap();
        store.record([Change::Progress(MessageId(1), waiting())]);
        fill(&store, 2, 1000)
    };
    assert_eq!(room_after(Some("e".repeat(3000))), room_after(None));
}

#[test]
fn a_coalescing_send_needs_room_for_one_more_copy() {
    let accepts = |len: usize, coalesces| {
        let mut message = Stored::plain("x".repeat(len));
        message.names.coalesces = coalesces;
        let store = Harness::open(&Double::default(), Some(256 << 10));
        store.put(&[(MessageId(1), message)]).is_ok()
    };
    assert!(accepts(90_000, false) && accepts(60_000, true));
    assert!(!accepts(90_000, true));
}

#[test]
fn a_nearly_full_disk_is_used_to_its_last_whole_block() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    let before = disk.size();
    disk.controls().capacity = Some(before + 3 * 4096 + 100);
    fill(&store, 1, 1000);
    assert_eq!(disk.size(), before + 3 * 4096);
}

#[test]
fn garbage_is_bounded_even_if_upkeep_only_runs_when_a_send_must_wait() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    for id in 1..=90 {
        store.send(id, "x".repeat(SIZE)).unwrap();
        store.ack([id]);
        assert!(disk.size() < 80 * SIZE, "{} at {id}", disk.size());
    }
}

#[test]
fn a_clean_end_deletes_the_segments_before_the_oldest_message() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    (1..=40).for_each(|id| store.send(id, "x".repeat(50_000)).unwrap());
    store.ack(1..=39);
    store.release().unwrap();
    assert!(!disk.image().contains_key("overtake.0000000000000000.log"));
    assert_eq!(harness::ids_in(&disk), [40]);
}

#[test]
fn the_clean_end_of_an_empty_queue_keeps_all_its_notes() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    store.record((1..=1000).map(delivery_note));
    store.release().unwrap();
    let (_, found) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    assert_eq!(found.held.notes.len(), 1000);
}

#[test]
fn an_open_under_a_lowered_limit_gives_back_the_unwritten_room() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    (1..=40).for_each(|id| store.send(id, "x".repeat(50_000)).unwrap());
    store.tend();
    store.release().unwrap();
    let before = disk.size();

    drop(Harness::open(&disk, Some(SIZE as u64)));
    assert!(disk.size() < before, "{} of {before}", disk.size());
}

#[test]
fn a_disk_that_is_full_for_sends_still_takes_an_error_text() {
    let disk = Double::default();
    disk.controls().capacity = Some(SIZE);
    let store = Harness::open(&disk, None);
    fill(&store, 1, 1000);
    store.record([failed(1)]);
    store.write().unwrap();
    let (_, found) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    let attempts = &found.held.messages[&MessageId(1)].progress.attempts;
    assert!(attempts.error.is_some());
}

#[test]
fn old_notes_move_along_as_a_folder_shrinks_to_a_lowered_limit() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    store.record((1..=3000).map(delivery_note));
    (1..=40).for_each(|id| store.send(id, "x".repeat(50_000)).unwrap());
    store.release().unwrap();

    let store = Harness::open(&disk, Some(256 << 10));
    store.ack(2..=40);
    store.tend();
    let (_, found) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    assert_eq!(
        (found.held.notes.len(), found.held.messages.len()),
        (3000, 1)
    );
}

#[test]
fn upkeep_comes_to_an_end_under_any_lowered_limit() {
    for seed in harness::seeds(10) {
        let (disk, mut rng) = (Double::default(), fastrand::Rng::with_seed(seed));
        let store = Harness::open(&disk, None);
        store.record((0..rng.u64(..2000)).map(delivery_note));
        let longest = [100, 5000, 60_000][rng.usize(..3)];
        let mut ids = Vec::from_iter(1..rng.u64(2..40));
        for &id in &ids {
            store.send(id, "x".repeat(rng.usize(..longest))).unwrap();
        }
        store.release().unwrap();

        let store = Harness::open(&disk, Some(rng.u64(64 << 10..512 << 10)));
        rng.shuffle(&mut ids);
        for id in ids {
            store.ack([id]);
            let is_done = |_| !store.committer.log.tend().unwrap();
            assert!((0..5000).any(is_done), "seed {seed}");
        }
        assert_eq!(harness::ids_in(&disk), [0; 0]);
    }
}

#[test]
fn a_long_send_waits_until_the_garbage_in_its_way_is_cleared() {
    let disk = Double::default();
    let store = Harness::open(&disk, Some(256 << 10));
    let end = fill(&store, 1, 1000);
    store.ack(2..end);
    store.send(end, "x".repeat(80_000)).unwrap();
    assert_eq!(harness::ids_in(&disk), [1, end]);
}

#[test]
fn a_full_folder_is_within_its_limit_when_counted_in_whole_blocks() {
    for limit in [64 << 10, 100_000, SIZE] {
        let disk = Double::default();
        let store = Harness::open(&disk, Some(limit as u64));
        fill(&store, 1, 1000);
        store.tend();
        let files = disk.image().into_values();
        let blocks_of_files: usize = files.map(|file| file.len().div_ceil(4096)).sum();
        // The folder itself takes one.
        assert_eq!(blocks_of_files + 1, limit / 4096);
    }
}

#[test]
fn the_reserve_is_about_an_eighth_of_the_limit() {
    let store = Harness::open(&Double::default(), Some(4 * SIZE as u64));
    let used = (fill(&store, 1, 4000) as usize - 1) * (4000 + 70);
    let percent = 100 * used / (4 * SIZE);
    assert!((86..=89).contains(&percent), "{percent}");
}

#[test]
fn even_the_smallest_queue_takes_an_error_text_when_it_is_full() {
    let disk = Double::default();
    let store = Harness::open(&disk, harness::TINY);
    fill(&store, 1, 100);
    let mut progress = waiting();
    progress.attempts.error = Some(Arc::new("e".repeat(3500)));
    store.record([Change::Progress(MessageId(1), progress.clone())]);
    store.write().unwrap();
    let found = harness::read(&disk.image(), Tolerate::Nothing).unwrap();
    assert_eq!(found.held.messages[&MessageId(1)].progress, progress);
}
