//! A folder in format 2 with every kind of record and every field, which every later version must
//! read in the same way.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use super::double::{Double, Image};
use super::harness::{self, Harness, Held, Stored, TINY, waiting};
use crate::config::{Limits, RateLimit};
use crate::durable::open::Tolerate;
use crate::types::key::{Key, Names};
use crate::types::record::{Attempts, Change, Changed, Note, NoteId, Progress, Stage};
use crate::types::time::Time;
use crate::{DeadReason, MessageId, Priority, TenantLimits};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/durable-v2");
/// This message is damaged and then salvaged, which leaves padding.
const LOST: MessageId = MessageId(1);

fn messages() -> Vec<(MessageId, Stored)> {
    let keyed = |payload, key, coalesces| Stored {
        names: Names {
            tenant: Some(Key::new("acme")),
            group: Some(Key::new("größe")),
            key: Some(Key::new(key)),
            coalesces,
        },
        ..Stored::plain(payload)
    };
    let messages = [
        Stored::plain("lost"),
        Stored::plain("plain"),
        keyed("with a dedup key", "welcome", false),
        keyed("replaced", "status", true),
        keyed("replacing", "status", true),
        Stored::plain("in flight"),
        Stored::plain("backing off"),
        Stored::plain("out of attempts"),
        Stored::plain("rejected"),
        Stored::plain("expired"),
        Stored::plain("evicted"),
        Stored::plain("in two segments ".repeat(256)),
        Stored::plain("acked"),
    ];
    (1..).map(MessageId).zip(messages).collect()
}

fn changes() -> Vec<Change> {
    use DeadReason::{Evicted, Expired, Rejected, TooManyRedeliveries};

    let backing_off = Progress {
        stage: Stage::Waiting,
        priority: Priority::HIGH,
        rank: -5,
        attempts: Attempts {
            failures: 3,
            just_failed: true,
            crashes: 2,
            error: Some(Arc::new("timed out".to_owned())),
        },
        due: Time(1 << 61),
        expires: Time(1 << 62),
        ready_since: Time(1),
    };
    let mut changes = vec![
        Change::Replaced {
            id: MessageId(4),
            from: MessageId(5),
            progress: waiting(),
        },
        Change::Received(MessageId(6)),
        Change::Progress(MessageId(7), backing_off),
        Change::Gone(MessageId(13)),
    ];
    for (id, reason) in (8..).zip([TooManyRedeliveries, Rejected, Expired, Evicted]) {
        let mut progress = waiting();
        progress.stage = Stage::Dead {
            order: 20 - id,
            reason,
            offered: reason == Rejected,
        };
        changes.push(Change::Progress(MessageId(id), progress));
    }
    changes.extend(
        (1..)
            .zip(notes())
            .map(|(id, note)| Change::Note(NoteId(id), note)),
    );
    changes.push(Change::Forget(NoteId(1)));
    changes
}

fn notes() -> [Note; 6] {
    let delivery = |at, tenant| Note::Delivery {
        at: Time(at),
        lane: Priority::LOW,
        tenant,
    };
    let limits = Limits {
        capacity: Some(1000),
        max_in_flight: Some(4),
        rate_limit: Some(RateLimit {
            deliveries: 10,
            per: Duration::from_millis(1500),
        }),
    };
    [
        delivery(0, None),
        delivery(1, None),
        delivery(1, Some(Key::new("acme"))),
        Note::Pause {
            tenant: Key::new("globex"),
            until: Time(1 << 61),
        },
        Note::TenantLimits {
            tenant: Key::new("acme"),
            limits: Changed {
                built: None,
                current: Some(TenantLimits { weight: 3, limits }),
            },
        },
        Note::QueueLimits(Changed {
            built: Limits::default(),
            current: limits,
        }),
    ]
}

/// The folder as a kill leaves it, with the changes written and not synced.
fn write_example() -> Image {
    let disk = Double::default();
    Harness::open(&disk, TINY).put(&messages()).unwrap();
    let first = disk.shared().open("overtake.0000000000000000.log").unwrap();
    first.write(20, b"damage").unwrap();
    let store = Harness::new(harness::open_log(&disk, TINY, Tolerate::Damage).unwrap().0);
    store.record(changes());
    store.write().unwrap();

    let mut image = disk.image();
    image.retain(|name, bytes| !name.contains("damaged") && bytes.iter().any(|&byte| byte != 0));
    image
}

fn stored_example() -> Image {
    let entries = fs::read_dir(FIXTURE).unwrap().map(Result::unwrap);
    let files = entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap()));
    let files = files.map(|(name, bytes)| (name.into_string().unwrap(), bytes));
    files.filter(|(name, _)| !name.starts_with('.')).collect()
}

#[test]
fn the_stored_folder_holds_what_was_written() {
    let mut expected = Held::default();
    expected.messages.extend(messages());
    expected.messages.remove(&LOST);
    changes().iter().for_each(|change| expected.apply(change));

    let found = harness::read(&stored_example(), Tolerate::Nothing).unwrap();
    assert_eq!((found.held, found.next_id), (expected, MessageId(14)));
}

#[test]
fn a_folder_written_today_has_the_same_bytes() {
    assert!(write_example() == stored_example());
}
