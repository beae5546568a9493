//! Altered and lost files give the right data or an error, and `salvage` gets past them.

use fastrand::Rng;

use super::double::{Double, Image};
use super::harness::{self, Harness, Held, Stored, TINY, seeds};
use crate::MessageId;
use crate::durable::OpenErrorKind;
use crate::durable::log::{Damage, HEAD, Replay};
use crate::durable::open::Tolerate;
use crate::types::record::{Change, NoteId};
use crate::types::time::Time;

/// A folder with one batch and some single sends, and what it holds.
fn example(count: u64, len: usize, ends_cleanly: bool) -> (Image, Held) {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    let message = |id| (MessageId(id), Stored::plain(format!("{id:x<len$}")));
    let messages: Vec<_> = (1..=count).map(message).collect();
    let (batch, singles) = messages.split_at(messages.len() / 2);
    store.put(batch).unwrap();
    singles.chunks(1).for_each(|one| store.put(one).unwrap());
    if ends_cleanly {
        store.release().unwrap();
    }
    let held = Held {
        messages: messages.into_iter().collect(),
        ..Held::default()
    };
    (disk.image(), held)
}

/// Returns how many messages `salvage` lost, or `None` if a plain open had them all.
fn loss(image: &Image, held: &Held, file: &str) -> Option<usize> {
    let disk = Double::of(image);
    match harness::open_log(&disk, TINY, Tolerate::Nothing) {
        Ok((_, found)) => {
            assert_eq!(found.held, *held);
            return None;
        }
        Err(OpenErrorKind::NewerFormat(_)) if file == "overtake.format" => return Some(0),
        Err(error @ OpenErrorKind::Damaged(_)) => {
            let text = error.to_string();
            assert!(
                text.contains(file) && text.contains("salvage"),
                "{file}: {text}"
            );
            assert!(disk.image() == *image, "a refused open changed the folder");
        }
        Err(other) => panic!("{file}: {other}"),
    }

    let (_, salvaged) = harness::open_log(&disk, TINY, Tolerate::Damage).unwrap();
    assert!(!salvaged.report.lost.is_empty());
    let messages = &salvaged.held.messages;
    assert!(
        messages
            .iter()
            .all(|(id, found)| held.messages[id] == *found)
    );
    if file != "overtake.format" {
        let kept = format!("overtake.damaged-1/{file}");
        assert!(disk.image().get(&kept) == image.get(file) || image[file].is_empty());
    }
    let reopened = harness::read(&disk.image(), Tolerate::Nothing).unwrap();
    assert_eq!(reopened.held, salvaged.held);
    Some(held.messages.len() - messages.len())
}

#[test]
fn any_altered_byte_costs_at_most_the_message_that_it_is_in() {
    for ends_cleanly in [true, false] {
        let (image, held) = example(4, 8, ends_cleanly);
        let mut refused = 0;
        for (name, bytes) in &image {
            // Of the zeros that fill a segment, the first few stand for all.
            let used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
            for offset in 0..bytes.len().min(used + 80) {
                let mut altered = image.clone();
                altered.get_mut(name).unwrap()[offset] ^= 1 << (offset % 8);
                let lost = loss(&altered, &held, name);
                assert!(lost <= Some(1), "{name} at {offset}");
                refused += usize::from(lost == Some(1));
            }
        }
        // Each record takes 77 bytes, the last one too: it does not pass for a torn write.
        assert_eq!(refused, 4 * 77);
    }
}

#[test]
fn a_lost_or_garbled_file_costs_only_the_messages_in_it() {
    let (image, held) = example(40, 400, true);
    for name in image.keys() {
        let len = image[name].len();
        let half = image[name][..len / 2].to_vec();
        for harmed in [None, Some(Vec::new()), Some(half), Some(vec![0x5A; len])] {
            let mut image = image.clone();
            match harmed {
                Some(bytes) => image.insert(name.clone(), bytes),
                None => image.remove(name),
            };
            // A segment holds eight messages, and parts of two more.
            assert!(loss(&image, &held, name) <= Some(10), "{name}");
        }
    }
}

#[test]
fn a_salvage_survives_a_power_cut_at_any_point() {
    let (mut image, held) = example(40, 400, true);
    image.get_mut("overtake.0000000000000000.log").unwrap()[100] ^= 1;
    image.remove("overtake.0000000000002000.log").unwrap();
    let expected = harness::read(&image, Tolerate::Damage).unwrap().held;
    assert!((29..held.messages.len() - 8).contains(&expected.messages.len()));

    for seed in seeds(4) {
        let disk = Double::of(&image);
        disk.controls().cutter = Some(Rng::with_seed(seed));
        harness::open_log(&disk, TINY, Tolerate::Damage).unwrap();
        for cut in std::mem::take(&mut disk.controls().cuts) {
            assert_eq!(
                harness::read(&cut, Tolerate::Damage).unwrap().held,
                expected
            );
        }
    }
}

#[test]
fn a_salvage_of_a_sound_folder_reports_nothing() {
    let (image, held) = example(4, 8, false);
    let found = harness::read(&image, Tolerate::Damage).unwrap();
    assert_eq!((found.held, found.report), (held, Default::default()));
}

#[test]
fn a_payload_that_is_damaged_while_the_queue_runs_stops_it() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    store.send(1, "x".repeat(200)).unwrap();
    let name = "overtake.0000000000000000.log";
    disk.shared().open(name).unwrap().write(150, b"y").unwrap();

    let error = store.load(MessageId(1)).unwrap_err();
    assert!(error.to_string().contains(name), "{error}");
    assert_eq!(store.send(2, "next"), Err(error.clone()));
    assert_eq!(store.release(), Err(error));
}

fn segment(number: usize) -> String {
    format!("overtake.{:016x}.log", number * 4096)
}

/// Salvages `image` with one byte altered, and returns the report and the files that were kept.
fn salvage_with_bad_byte(image: &Image, position: usize) -> (Vec<String>, Vec<String>) {
    let mut image = image.clone();
    image.get_mut(&segment(position / 4096)).unwrap()[position % 4096] ^= 1;
    let disk = Double::of(&image);
    let (_, found) = harness::open_log(&disk, TINY, Tolerate::Damage).unwrap();
    let names = disk.image().into_keys();
    let kept = names.filter_map(|name| Some(name.strip_prefix("overtake.damaged-1/")?.to_owned()));
    (found.report.lost, kept.collect())
}

#[test]
fn a_salvage_names_and_keeps_only_the_file_that_was_hit() {
    // Each record takes 512 bytes, so that eight fill a segment.
    let (image, _) = example(24, 441, true);
    for (offset, id) in [(0, 9), (3584, 16)] {
        let (lost, kept) = salvage_with_bad_byte(&image, 4096 + offset + 100);
        let place = format!("{} has a bad record at byte {offset}", segment(1));
        let expected = format!("{place}: lost 512 bytes, which held message {id}");
        assert_eq!((lost, kept), (vec![expected], vec![segment(1)]));
    }
}

#[test]
fn a_salvage_tells_a_lost_change_from_a_lost_note() {
    let changes = [
        (Change::Gone(MessageId(1)), "a change to message"),
        (Change::Forget(NoteId(1)), "a note on a limit or a pause"),
    ];
    for (change, subject) in changes {
        let disk = Double::default();
        let store = Harness::open(&disk, TINY);
        store.send(1, "x".repeat(441)).unwrap();
        store.record([change]);
        store.flush().unwrap();
        let (lost, _) = salvage_with_bad_byte(&disk.image(), 512 + 13);
        assert!(lost[0].contains(subject), "{lost:?}");
    }
}

#[test]
fn a_bad_record_of_any_length_can_be_padded_over() {
    // Padding is written in pieces of 64 KiB, and none can be shorter than a header.
    for len in (65_460..65_480).step_by(4) {
        let disk = Double::default();
        let store = Harness::open(&disk, None);
        store.send(1, "x".repeat(len)).unwrap();
        store.send(2, "kept").unwrap();
        let mut image = disk.image();
        image.get_mut(&segment(0)).unwrap()[100] ^= 1;

        let disk = Double::of(&image);
        harness::open_log(&disk, None, Tolerate::Damage).unwrap();
        assert_eq!(harness::ids_in(&disk), [2]);
    }
}

#[test]
fn without_its_head_a_log_reuses_no_id_and_its_clock_does_not_go_back() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    let mut old = Stored::plain("x".repeat(441));
    old.progress.ready_since = Time(77);
    store.put(&[(MessageId(1), old)]).unwrap();
    store.send(2, "x".repeat(441)).unwrap();
    store.ack([2]);
    // Only its ack still tells of message 2.
    let mut image = disk.image();
    image.remove(HEAD);
    image.get_mut(&segment(0)).unwrap()[600] ^= 1;

    let disk = Double::of(&image);
    Damage::find(disk.shared()).unwrap().repair().unwrap();
    let replay = Replay::read(disk.shared()).unwrap();
    assert_eq!(replay.next_id(), MessageId(3));
    assert_eq!(replay.moment().unwrap().time, Time(77));
}
