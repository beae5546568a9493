//! A conversion leaves the old folder or the new one, whenever it is cut short.
//!
//! The importer reads a real copy of the fixture. The double holds the same names, and all that
//! the conversion writes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde::Deserialize;
use tempfile::TempDir;

use super::double::{Double, Image};
use super::harness::seeds;
use crate::durable::disk::Disk;
use crate::durable::open::{self, Tolerate};
use crate::durable::{OpenErrorKind, format1};
use crate::{MessageId, QueueConfig};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/durable-v1");

#[derive(Deserialize)]
struct Sms {
    text: String,
}

fn copy(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            fs::create_dir(&target).unwrap();
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

fn old_folder() -> (TempDir, Image) {
    let real = tempfile::tempdir().unwrap();
    copy(Path::new(FIXTURE), real.path());
    let names = format1::FILES.iter().chain(&["overtake.format"]);
    let bytes = |name: &str| fs::read(real.path().join(name)).unwrap_or_default();
    let image = names.map(|name| (name.to_string(), bytes(name))).collect();
    (real, image)
}

fn double(real: &TempDir, image: &Image) -> Double {
    let mut disk = Double::of(image);
    disk.path = real.path().to_owned();
    disk
}

fn texts(disk: &Double) -> Result<Vec<(MessageId, String)>, OpenErrorKind> {
    disk.close();
    let opened = open::open::<Sms>(&disk.shared(), &QueueConfig::default(), Tolerate::Nothing)?;
    let messages = opened.contents.messages.into_iter();
    Ok(messages.map(|m| (m.id, m.payload.unwrap().text)).collect())
}

/// Until the format file says otherwise, the old version must find its files.
fn assert_finishes(real: &TempDir, old: &Image, left: &Image, expected: &[(MessageId, String)]) {
    if left["overtake.format"] == old["overtake.format"] {
        assert!(
            old.iter()
                .all(|(name, bytes)| left.get(name) == Some(bytes))
        );
    }
    let disk = double(real, left);
    assert_eq!(texts(&disk).unwrap(), expected);
    let names: Vec<_> = disk.image().into_keys().collect();
    let segment = "overtake.0000000000000000.log";
    assert_eq!(names, [segment, "overtake.format", "overtake.head"]);
}

#[test]
fn a_power_cut_at_any_point_of_a_conversion_loses_nothing() {
    let (real, old) = old_folder();
    for seed in seeds(3) {
        let disk = double(&real, &old);
        disk.controls().cutter = Some(Rng::with_seed(seed));
        let expected = texts(&disk).unwrap();
        assert_eq!(expected.len(), 8);
        for left in std::mem::take(&mut disk.controls().cuts) {
            assert_finishes(&real, &old, &left, &expected);
        }
    }
}

#[test]
fn any_call_of_a_conversion_may_fail() {
    let (real, old) = old_folder();
    let rehearsal = double(&real, &old);
    let expected = texts(&rehearsal).unwrap();
    let calls = rehearsal.controls().calls;
    for call in 1..=calls {
        let disk = double(&real, &old);
        disk.controls().failing_call = Some(call);
        match texts(&disk) {
            Ok(found) => assert_eq!(found, expected),
            Err(error) => assert!(matches!(error, OpenErrorKind::Io(_)), "{call}: {error}"),
        }
        let left = disk.after_power_cut(&mut Rng::with_seed(call));
        assert_finishes(&real, &old, &left, &expected);
    }
}

#[test]
fn a_folder_whose_payloads_do_not_decode_stays_in_the_old_format() {
    let (real, old) = old_folder();
    let disk = double(&real, &old);
    let opened = open::open::<u8>(&disk.shared(), &QueueConfig::default(), Tolerate::Nothing);
    assert!(matches!(opened, Err(OpenErrorKind::Undecodable(_))));
    assert_eq!(disk.image(), old);
}
