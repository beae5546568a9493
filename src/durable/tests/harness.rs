//! A store without a queue or a thread, so that every call to the disk comes in a fixed order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::double::{Double, Image};
use crate::durable::committer::Committer;
use crate::durable::disk::Disk;
use crate::durable::jobs::JobResult;
use crate::durable::log::Log;
use crate::durable::open::{self, Opened, Tolerate};
use crate::durable::{OpenErrorKind, Salvaged, payload};
use crate::runtime::store::NewMessage;
use crate::types::key::Names;
use crate::types::record::{Attempts, Change, Note, NoteId, Progress, Stage};
use crate::types::time::{Clock, Time};
use crate::{MessageId, Priority, QueueConfig};

/// The lowest `disk_limit`. Under it, segments are short and compaction is frequent.
pub(super) const TINY: Option<u64> = Some(64 << 10);

/// How many seeds a random test tries. `OVERTAKE_SEEDS` asks for more.
pub(super) fn seeds(by_default: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("OVERTAKE_SEEDS").ok();
    0..asked.map_or(by_default, |count| count.parse().unwrap())
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stored {
    pub(super) names: Names,
    pub(super) progress: Progress,
    pub(super) payload: String,
}

impl Stored {
    pub(super) fn plain(payload: impl Into<String>) -> Self {
        Self {
            names: Names::default(),
            progress: waiting(),
            payload: payload.into(),
        }
    }
}

pub(in crate::durable) fn waiting() -> Progress {
    Progress {
        stage: Stage::Waiting,
        priority: Priority::NORMAL,
        rank: 0,
        attempts: Attempts::default(),
        due: Time::ZERO,
        expires: Time::NEVER,
        ready_since: Time::ZERO,
    }
}

/// All that a store holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Held {
    pub(super) messages: BTreeMap<MessageId, Stored>,
    pub(super) notes: BTreeMap<NoteId, Note>,
}

impl Held {
    pub(super) fn apply(&mut self, change: &Change) {
        match change {
            Change::Received(id) => {
                let progress = &mut self.messages.get_mut(id).unwrap().progress;
                (progress.stage, progress.due) = (Stage::InFlight, Time::ZERO);
                progress.attempts.just_failed = false;
            }
            Change::Progress(id, progress) => {
                self.messages.get_mut(id).unwrap().progress = progress.clone();
            }
            Change::Replaced { id, from, progress } => {
                let payload = self.messages.remove(from).unwrap().payload;
                let message = self.messages.get_mut(id).unwrap();
                (message.payload, message.progress) = (payload, progress.clone());
            }
            Change::Gone(id) => drop(self.messages.remove(id)),
            Change::Note(id, note) => drop(self.notes.insert(*id, note.clone())),
            Change::Forget(id) => drop(self.notes.remove(id)),
        }
    }
}

struct StoppedClock;

impl Clock for StoppedClock {
    fn time(&self) -> Time {
        Time(1)
    }

    fn wall(&self) -> Duration {
        Duration::from_secs(1)
    }
}

/// What an open found.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) held: Held,
    pub(super) next_id: MessageId,
    pub(super) report: Salvaged,
}

pub(super) fn open_log(
    disk: &Double,
    disk_limit: Option<u64>,
    tolerate: Tolerate,
) -> Result<(Log, Found), OpenErrorKind> {
    // Whoever had it open was killed.
    disk.close();
    let settings = QueueConfig {
        disk_limit,
        ..QueueConfig::default()
    };
    let Opened {
        replay,
        contents,
        report,
    } = open::open::<String>(&disk.shared(), &settings, tolerate)?;
    let messages = contents.messages.into_iter().map(|record| {
        let stored = Stored {
            names: record.names,
            progress: record.progress,
            payload: record.payload.unwrap(),
        };
        (record.id, stored)
    });
    let found = Found {
        held: Held {
            messages: messages.collect(),
            notes: contents.notes.into_iter().collect(),
        },
        next_id: contents.next_id,
        report,
    };
    Ok((replay.into_log(disk_limit, Arc::new(StoppedClock))?, found))
}

pub(super) fn read(image: &Image, tolerate: Tolerate) -> Result<Found, OpenErrorKind> {
    open_log(&Double::of(image), TINY, tolerate).map(|(_, found)| found)
}

/// The messages that a kill would leave now.
pub(super) fn ids_in(disk: &Double) -> Vec<u64> {
    let (_, found) = open_log(&Double::of(&disk.image()), None, Tolerate::Nothing).unwrap();
    found.held.messages.keys().map(|id| id.0).collect()
}

pub(super) fn encode(messages: &[(MessageId, Stored)]) -> (Vec<NewMessage>, Vec<u8>) {
    let mut payloads = Vec::new();
    let messages = messages.iter().map(|(id, message)| {
        let start = payloads.len();
        payload::encode(&message.payload, &mut payloads).unwrap();
        NewMessage {
            id: *id,
            names: message.names.clone(),
            progress: message.progress.clone(),
            size: (payloads.len() - start) as u32,
        }
    });
    (messages.collect(), payloads)
}

pub(super) struct Harness {
    pub(super) committer: Committer,
}

impl Harness {
    pub(super) fn new(log: Log) -> Self {
        let committer = Committer::new(log);
        Self { committer }
    }

    pub(super) fn open(disk: &Double, disk_limit: Option<u64>) -> Self {
        Self::new(open_log(disk, disk_limit, Tolerate::Nothing).unwrap().0)
    }

    pub(super) fn put(&self, messages: &[(MessageId, Stored)]) -> JobResult {
        let (messages, payloads) = encode(messages);
        self.finish(self.committer.put(messages, payloads))
    }

    pub(super) fn send(&self, id: u64, payload: impl Into<String>) -> JobResult {
        self.put(&[(MessageId(id), Stored::plain(payload))])
    }

    pub(super) fn record(&self, changes: impl IntoIterator<Item = Change>) {
        let mut changes = changes.into_iter().collect();
        self.committer.log.record(&mut changes);
    }

    pub(super) fn ack(&self, ids: impl IntoIterator<Item = u64>) {
        self.record(ids.into_iter().map(|id| Change::Gone(MessageId(id))));
        self.write().unwrap();
    }

    pub(super) fn write(&self) -> JobResult {
        self.committer.write(None)
    }

    pub(super) fn load(&self, id: MessageId) -> Result<String, crate::StorageError> {
        let decode = |bytes: &[u8]| payload::decode(bytes).ok().unwrap();
        self.committer.log.load(id, decode)
    }

    pub(super) fn flush(&self) -> JobResult {
        self.finish(self.committer.flush())
    }

    pub(super) fn release(&self) -> JobResult {
        self.finish(self.committer.release())
    }

    /// Does all upkeep that is due.
    pub(super) fn tend(&self) {
        while self.committer.log.tend().unwrap() {}
    }

    pub(super) fn has_failed(&self) -> bool {
        self.committer.log.failure().is_some()
    }

    fn finish(&self, job: u64) -> JobResult {
        let result = self.committer.wait(job);
        self.committer.forget(job);
        result
    }
}
