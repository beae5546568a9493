//! Segments come, go and are reused under a running log, and few of them are open at a time.

use std::sync::Arc;

use fastrand::Rng;

use super::double::Double;
use super::harness::{Harness, Stored, TINY, ids_in, waiting};
use crate::MessageId;
use crate::durable::disk::Disk;
use crate::durable::log::{Message, NewLog, Replay, parse_segment_name};
use crate::types::key::Names;
use crate::types::record::Change;

const FIRST_SEGMENT: &str = "overtake.0000000000000000.log";

/// Its segments take 16 KiB.
const SMALL: Option<u64> = Some(256 << 10);

/// Messages 1 to 80 in eight segments, and some more that are still empty.
fn long_log() -> (Double, Harness) {
    let disk = Double::default();
    let store = Harness::open(&disk, SMALL);
    (1..=80).for_each(|id| store.send(id, "x".repeat(1500)).unwrap());
    store.tend();
    (disk, store)
}

#[test]
fn only_a_name_that_the_log_would_give_is_a_segment_s() {
    let start = |name: &str| parse_segment_name(name.as_ref());
    assert_eq!(start("overtake.000000000000a000.log"), Some(0xA000));
    assert_eq!(start("overtake.000000000000A000.log"), None);
    assert_eq!(start("overtake.1.log"), None);
    assert_eq!(start("overtake.4000000000000000.log"), None);
}

#[test]
fn a_new_log_of_many_segments_survives_a_power_cut() {
    let disk = Double::default();
    let payload = |id: u64| vec![id as u8; 500];
    let mut log = NewLog::new(&disk, TINY);
    for id in 1..=300 {
        let message = Message {
            id: MessageId(id),
            names: Names::default(),
            progress: waiting(),
            payload: &payload(id),
        };
        log.push(&message).unwrap();
    }
    log.finish(MessageId(301), None).unwrap();
    disk.sync().unwrap();

    let image = disk.after_power_cut(&mut Rng::with_seed(0));
    assert!(image == disk.image());
    assert_eq!(image.values().map(Vec::len).max(), Some(4096));
    let (replay, mut found) = (Replay::read(Double::of(&image).shared()), Vec::new());
    let each = |message: Message| found.push((message.id.0, message.payload.to_vec()));
    replay.unwrap().messages(each).unwrap();
    assert!(found.into_iter().eq((1..=300).map(|id| (id, payload(id)))));
}

#[test]
fn a_payload_is_found_again_if_compaction_moves_it_during_the_read() {
    let disk = Double::default();
    let store = Arc::new(Harness::open(&disk, TINY));
    store.send(1, "moved").unwrap();
    let other_thread = store.clone();
    disk.controls().before_read = Some(Box::new(move || {
        for id in 2..200 {
            other_thread.send(id, "x".repeat(1000)).unwrap();
            other_thread.ack([id]);
        }
    }));
    assert_eq!(store.load(MessageId(1)).unwrap(), "moved");
    assert!(!disk.image().contains_key(FIRST_SEGMENT));
}

#[test]
fn a_half_filled_segment_keeps_its_place_when_the_backlog_goes() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    let send = |id| store.send(id, "x".repeat(1 << 20)).unwrap();
    (1..=18).for_each(send);
    store.tend();
    // By now, a new segment takes more than one step to fill.
    let begins_a_segment = |&id: &u64| {
        send(id);
        let before = disk.size();
        store.committer.log.tend().unwrap();
        disk.size() > before
    };
    let last = (19..40).find(begins_a_segment).unwrap();
    store.ack(1..=last);
    store.tend();

    let later = last + 1..last + 13;
    later.clone().for_each(send);
    assert_eq!(ids_in(&disk), Vec::from_iter(later));
}

#[test]
fn few_files_stay_open_and_none_after_the_release() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    for id in 1..=100 {
        store.send(id, "x".repeat(50_000)).unwrap();
    }
    assert!(disk.image().len() > 12);
    for id in 1..=100 {
        store.load(MessageId(id)).unwrap();
        assert!(disk.open_files() <= 8, "{} at {id}", disk.open_files());
    }
    store.release().unwrap();
    assert_eq!(disk.open_files(), 0);
}

#[test]
fn a_reopened_log_needs_no_new_descriptor_to_write_and_sync() {
    let (disk, store) = long_log();
    store.release().unwrap();
    let store = Harness::open(&disk, SMALL);
    (1..=60).for_each(|id| drop(store.load(MessageId(id)).unwrap()));

    disk.controls().has_no_descriptors = true;
    // This closes every file that may be closed.
    store.load(MessageId(1)).unwrap_err();
    for _ in 0..1300 {
        store.record([Change::Received(MessageId(80))]);
    }
    store.ack(1..=79);
    store.flush().unwrap();
    assert_eq!(ids_in(&disk), [80]);
}

#[test]
fn a_segment_that_is_deleted_while_the_queue_runs_stops_it() {
    let (disk, store) = long_log();
    (1..=80).for_each(|id| drop(store.load(MessageId(id)).unwrap()));
    disk.remove(FIRST_SEGMENT).unwrap();

    let error = store.load(MessageId(1)).unwrap_err();
    assert!(error.to_string().contains(FIRST_SEGMENT), "{error}");
    assert!(store.has_failed());
}

#[test]
fn a_long_batch_goes_to_the_disk_in_pieces() {
    let disk = Double::default();
    let store = Harness::open(&disk, None);
    let batch = (1..=4000).map(|id| (MessageId(id), Stored::plain("x".repeat(1000))));
    store.put(&Vec::from_iter(batch)).unwrap();
    let longest = disk.controls().longest_write;
    assert!((200_000..300_000).contains(&longest), "{longest}");
}
