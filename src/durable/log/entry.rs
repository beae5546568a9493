//! What a record says, and its bytes: a [`Stored`] in postcard, and then any payload.
//!
//! The `Stored` types are the format. They mirror the queue's own, so that those are free to change.

use std::sync::Arc;
use std::time::Duration;

use postcard::fixint;
use serde::{Deserialize, Serialize};

use super::frame::HEADER_LEN;
use crate::config::{Limits, RateLimit};
use crate::types::key::{Key, Names};
use crate::types::record::{Attempts, Change, Changed, Note, NoteId, Progress, Stage};
use crate::types::time::Time;
use crate::{DeadReason, MessageId, Priority, TenantLimits};

pub(super) enum Entry<'a> {
    Message(Message<'a>),
    Change(Change),
    /// Stands where `salvage` found damage.
    Padding,
}

/// A whole message, as it was sent or as it was copied forward.
pub(in crate::durable) struct Message<'a> {
    pub(in crate::durable) id: MessageId,
    pub(in crate::durable) names: Names,
    pub(in crate::durable) progress: Progress,
    pub(in crate::durable) payload: &'a [u8],
}

#[derive(Serialize, Deserialize)]
enum Stored<'a> {
    Padding,
    Message(u64, #[serde(borrow)] StoredNames<'a>, StoredProgress<'a>),
    Received(u64),
    Progress(u64, StoredProgress<'a>),
    Replaced(u64, u64, StoredProgress<'a>),
    Gone(u64),
    Note(u64, StoredNote<'a>),
    Forget(u64),
}

#[derive(Serialize, Deserialize)]
struct StoredNames<'a> {
    tenant: Option<&'a str>,
    group: Option<&'a str>,
    key: Option<&'a str>,
    coalesces: bool,
}

/// Its numbers have fixed lengths, so that a message needs no more room as it goes through life.
#[derive(Serialize, Deserialize)]
struct StoredProgress<'a> {
    stage: StoredStage,
    #[serde(with = "fixint::le")]
    death_order: u64,
    offered: bool,
    priority: u8,
    #[serde(with = "fixint::le")]
    rank: i64,
    #[serde(with = "fixint::le")]
    failures: u32,
    just_failed: bool,
    crashes: u8,
    #[serde(with = "fixint::le")]
    due: u64,
    #[serde(with = "fixint::le")]
    expires: u64,
    #[serde(with = "fixint::le")]
    ready_since: u64,
    error: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
enum StoredStage {
    Waiting,
    InFlight,
    TooManyRedeliveries,
    Rejected,
    Expired,
    Evicted,
}

#[derive(Serialize, Deserialize)]
enum StoredNote<'a> {
    Delivery(u64, u8, Option<&'a str>),
    Pause(&'a str, u64),
    TenantLimits(&'a str, [Option<(u32, StoredLimits)>; 2]),
    QueueLimits([StoredLimits; 2]),
}

type StoredLimits = (Option<usize>, Option<usize>, Option<(u32, Duration)>);

// The most bytes that each part takes.
const ID_LEN: usize = 10;
const BARE_LEN: usize = HEADER_LEN + 1 + ID_LEN;
const PROGRESS_LEN: usize = 50;
const LIMITS_LEN: usize = 49;
const TEXT_PREFIX_LEN: usize = 4;

/// The most bytes that the record of a message takes.
pub(super) fn message_len(names: &Names, progress: &Progress, payload_len: usize) -> u64 {
    let names: usize = [&names.tenant, &names.group, &names.key]
        .into_iter()
        .flatten()
        .map(key_len)
        .sum();
    (BARE_LEN + 4 + names + PROGRESS_LEN + error_len(progress) + payload_len) as u64
}

/// The most bytes that the record of a change takes.
pub(super) fn change_len(change: &Change) -> u64 {
    let rest = match change {
        Change::Received(_) | Change::Gone(_) | Change::Forget(_) => 0,
        Change::Progress(_, progress) | Change::Replaced { progress, .. } => {
            ID_LEN + PROGRESS_LEN + error_len(progress)
        }
        Change::Note(_, Note::Delivery { tenant, .. }) => 13 + tenant.as_ref().map_or(0, key_len),
        Change::Note(_, Note::Pause { tenant, .. }) => 11 + key_len(tenant),
        Change::Note(_, Note::TenantLimits { tenant, .. }) => 1 + key_len(tenant) + 2 * LIMITS_LEN,
        Change::Note(_, Note::QueueLimits(_)) => 1 + 2 * LIMITS_LEN,
    };
    (BARE_LEN + rest) as u64
}

/// The most bytes that the error text adds to a record.
pub(super) fn error_len(progress: &Progress) -> usize {
    let error = progress.attempts.error.as_ref();
    error.map_or(0, |text| TEXT_PREFIX_LEN + text.len())
}

fn key_len(key: &Key) -> usize {
    TEXT_PREFIX_LEN + key.as_str().len()
}

pub(super) fn write_message(message: &Message, bytes: &mut Vec<u8>) {
    let names = &message.names;
    let names = StoredNames {
        tenant: names.tenant.as_ref().map(Key::as_str),
        group: names.group.as_ref().map(Key::as_str),
        key: names.key.as_ref().map(Key::as_str),
        coalesces: names.coalesces,
    };
    let progress = store_progress(&message.progress);
    write(&Stored::Message(message.id.0, names, progress), bytes);
    bytes.extend_from_slice(message.payload);
}

pub(super) fn write_change(change: &Change, bytes: &mut Vec<u8>) {
    let stored = match change {
        Change::Received(id) => Stored::Received(id.0),
        Change::Progress(id, progress) => Stored::Progress(id.0, store_progress(progress)),
        Change::Replaced { id, from, progress } => {
            Stored::Replaced(id.0, from.0, store_progress(progress))
        }
        Change::Gone(id) => Stored::Gone(id.0),
        Change::Note(id, note) => Stored::Note(id.0, store_note(note)),
        Change::Forget(id) => Stored::Forget(id.0),
    };
    write(&stored, bytes);
}

/// Appends exactly `len` bytes, at least one.
pub(super) fn write_padding(len: usize, bytes: &mut Vec<u8>) {
    let end = bytes.len() + len;
    write(&Stored::Padding, bytes);
    bytes.resize(end, 0);
}

pub(super) fn write(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_io(value, bytes).expect("numbers and strings encode into memory");
}

pub(super) fn parse(body: &[u8]) -> Option<Entry<'_>> {
    let (stored, payload) = postcard::take_from_bytes(body).ok()?;
    let change = match stored {
        Stored::Padding => return Some(Entry::Padding),
        Stored::Message(id, names, progress) => {
            return Some(Entry::Message(Message {
                id: load_id(id)?,
                names: Names {
                    tenant: names.tenant.map(Key::new),
                    group: names.group.map(Key::new),
                    key: names.key.map(Key::new),
                    coalesces: names.coalesces,
                },
                progress: load_progress(progress)?,
                payload,
            }));
        }
        Stored::Received(id) => Change::Received(load_id(id)?),
        Stored::Progress(id, progress) => Change::Progress(load_id(id)?, load_progress(progress)?),
        Stored::Replaced(id, from, progress) => Change::Replaced {
            id: load_id(id)?,
            from: load_id(from)?,
            progress: load_progress(progress)?,
        },
        Stored::Gone(id) => Change::Gone(load_id(id)?),
        Stored::Note(id, note) => Change::Note(NoteId(id), load_note(note)?),
        Stored::Forget(id) => Change::Forget(NoteId(id)),
    };
    Some(Entry::Change(change))
}

/// What a damaged record seems to have been about, judged from its first bytes.
pub(super) fn guess_subject(body: &[u8]) -> Option<String> {
    let (variant, id): (u32, u64) = postcard::from_bytes(body).ok()?;
    match variant {
        1 => Some(format!("message {id}")),
        2..=5 => Some(format!("a change to message {id}")),
        6 | 7 => Some("a note on a limit or a pause".to_owned()),
        _ => None,
    }
}

pub(super) fn load_id(id: u64) -> Option<MessageId> {
    let id = MessageId(id);
    (MessageId::FIRST..=MessageId::LIMIT)
        .contains(&id)
        .then_some(id)
}

fn store_progress(progress: &Progress) -> StoredProgress<'_> {
    let (stage, death_order, offered) = match progress.stage {
        Stage::Waiting => (StoredStage::Waiting, 0, false),
        Stage::InFlight => (StoredStage::InFlight, 0, false),
        Stage::Dead {
            order,
            reason,
            offered,
        } => {
            let stage = match reason {
                DeadReason::TooManyRedeliveries => StoredStage::TooManyRedeliveries,
                DeadReason::Rejected => StoredStage::Rejected,
                DeadReason::Expired => StoredStage::Expired,
                DeadReason::Evicted => StoredStage::Evicted,
            };
            (stage, order, offered)
        }
    };
    StoredProgress {
        stage,
        death_order,
        offered,
        priority: progress.priority.get(),
        rank: progress.rank,
        failures: progress.attempts.failures,
        just_failed: progress.attempts.just_failed,
        crashes: progress.attempts.crashes,
        due: progress.due.0,
        expires: progress.expires.0,
        ready_since: progress.ready_since.0,
        error: progress.attempts.error.as_deref().map(String::as_str),
    }
}

fn load_progress(stored: StoredProgress) -> Option<Progress> {
    let dead = |reason| Stage::Dead {
        order: stored.death_order,
        reason,
        offered: stored.offered,
    };
    Some(Progress {
        stage: match stored.stage {
            StoredStage::Waiting => Stage::Waiting,
            StoredStage::InFlight => Stage::InFlight,
            StoredStage::TooManyRedeliveries => dead(DeadReason::TooManyRedeliveries),
            StoredStage::Rejected => dead(DeadReason::Rejected),
            StoredStage::Expired => dead(DeadReason::Expired),
            StoredStage::Evicted => dead(DeadReason::Evicted),
        },
        priority: Priority::new(stored.priority).ok()?,
        rank: stored.rank,
        attempts: Attempts {
            failures: stored.failures,
            just_failed: stored.just_failed,
            crashes: stored.crashes,
            error: stored.error.map(|text| Arc::new(text.to_owned())),
        },
        due: Time(stored.due),
        expires: Time(stored.expires),
        ready_since: Time(stored.ready_since),
    })
}

fn store_note(note: &Note) -> StoredNote<'_> {
    let store = |limits: Limits| {
        let rate = limits.rate_limit.map(|rate| (rate.deliveries, rate.per));
        (limits.capacity, limits.max_in_flight, rate)
    };
    match note {
        Note::Delivery { at, lane, tenant } => {
            StoredNote::Delivery(at.0, lane.get(), tenant.as_ref().map(Key::as_str))
        }
        Note::Pause { tenant, until } => StoredNote::Pause(tenant.as_str(), until.0),
        Note::TenantLimits { tenant, limits } => {
            let store = |own: TenantLimits| (own.weight, store(own.limits));
            let both = [limits.built, limits.current];
            StoredNote::TenantLimits(tenant.as_str(), both.map(|own| own.map(store)))
        }
        Note::QueueLimits(limits) => {
            StoredNote::QueueLimits([limits.built, limits.current].map(store))
        }
    }
}

fn load_note(stored: StoredNote) -> Option<Note> {
    let load = |(capacity, max_in_flight, rate): StoredLimits| Limits {
        capacity,
        max_in_flight,
        rate_limit: rate.map(|(deliveries, per)| RateLimit { deliveries, per }),
    };
    Some(match stored {
        StoredNote::Delivery(at, lane, tenant) => Note::Delivery {
            at: Time(at),
            lane: Priority::new(lane).ok()?,
            tenant: tenant.map(Key::new),
        },
        StoredNote::Pause(tenant, until) => Note::Pause {
            tenant: Key::new(tenant),
            until: Time(until),
        },
        StoredNote::TenantLimits(tenant, both) => {
            let load = |(weight, limits)| TenantLimits {
                weight,
                limits: load(limits),
            };
            let [built, current] = both.map(|own| own.map(load));
            Note::TenantLimits {
                tenant: Key::new(tenant),
                limits: Changed { built, current },
            }
        }
        StoredNote::QueueLimits(both) => {
            let [built, current] = both.map(load);
            Note::QueueLimits(Changed { built, current })
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks the estimate for a record whose numbers are all as long as can be.
    #[track_caller]
    fn assert_tight(estimate: u64, write: impl FnOnce(&mut Vec<u8>)) {
        let mut record = vec![0; HEADER_LEN];
        write(&mut record);
        let len = record.len() as u64;
        // The margin is for targets where a `usize` is shorter.
        assert!((len..len + 48).contains(&estimate), "{estimate} for {len}");
    }

    #[test]
    fn no_record_is_longer_than_its_estimate_or_much_shorter() {
        let (id, note_id, at) = (MessageId(u64::MAX), NoteId(u64::MAX), Time::NEVER);
        let (text, priority) = ("x".repeat(64 << 10), Priority::HIGHEST);
        let key = || Key::new(&text);
        let progress = Progress {
            stage: Stage::Waiting,
            priority,
            rank: 0,
            attempts: Attempts {
                error: Some(Arc::new(text.clone())),
                ..Attempts::default()
            },
            due: at,
            expires: at,
            ready_since: at,
        };
        let message = Message {
            id,
            names: Names {
                tenant: Some(key()),
                group: Some(key()),
                key: Some(key()),
                coalesces: true,
            },
            progress: progress.clone(),
            payload: &[0; 100],
        };
        let estimate = message_len(&message.names, &progress, 100);
        assert_tight(estimate, |bytes| write_message(&message, bytes));

        let (deliveries, per, weight) = (u32::MAX, Duration::MAX, u32::MAX);
        let limits = Limits {
            capacity: Some(usize::MAX),
            max_in_flight: Some(usize::MAX),
            rate_limit: Some(RateLimit { deliveries, per }),
        };
        let own = Some(TenantLimits { weight, limits });
        let notes = [
            Note::Delivery {
                at,
                lane: priority,
                tenant: Some(key()),
            },
            Note::Pause {
                tenant: key(),
                until: at,
            },
            Note::TenantLimits {
                tenant: key(),
                limits: Changed {
                    built: own,
                    current: own,
                },
            },
            Note::QueueLimits(Changed {
                built: limits,
                current: limits,
            }),
        ];
        let others = [
            Change::Gone(id),
            Change::Replaced {
                id,
                from: id,
                progress,
            },
        ];
        for change in notes
            .map(|note| Change::Note(note_id, note))
            .iter()
            .chain(&others)
        {
            assert_tight(change_len(change), |bytes| write_change(change, bytes));
        }
    }
}
