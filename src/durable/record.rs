//! How a message is laid out in records. Any change here needs a new format version.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::kept::{Kept, Timing};
use crate::{DeadLetter, DeadReason, Leftover, MessageId, Priority};

/// A message's records sort together, `Sent` first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) id: u64,
    pub(super) part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// The first [`Status`] and then the payload. It is written once.
    Sent = 0,
    /// The latest [`Status`], if there has been another.
    Latest = 1,
}

impl Key {
    pub(super) fn new(id: MessageId, part: Part) -> Self {
        Self { id: id.0, part }
    }

    pub(super) fn all_of(id: MessageId) -> [Self; 2] {
        [Part::Sent, Part::Latest].map(|part| Self::new(id, part))
    }

    pub(super) fn to_bytes(self) -> [u8; 9] {
        let mut bytes = [self.part as u8; 9];
        bytes[..8].copy_from_slice(&self.id.to_be_bytes());
        bytes
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (id, part) = match bytes.split_first_chunk()? {
            (id, [0]) => (u64::from_be_bytes(*id), Part::Sent),
            (id, [1]) => (u64::from_be_bytes(*id), Part::Latest),
            _ => return None,
        };
        (id <= MessageId::LIMIT.0).then_some(Self { id, part })
    }
}

pub(super) enum Write {
    Put(Key, Vec<u8>),
    /// Deletes whichever records the message has.
    Delete(MessageId),
}

/// All but the id and the payload, as a MessagePack array.
#[derive(Serialize, Deserialize)]
pub(super) struct Status {
    pub(super) stage: Stage,
    #[serde(with = "priority_number")]
    priority: Priority,
    redelivery_count: u32,
    just_failed: bool,
    error: Option<String>,
    group: Option<String>,
    dedup_key: Option<String>,
    /// The fields of [`Timing`], in their order.
    timing: Option<[Duration; 3]>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Stage {
    Waiting,
    InFlight,
    /// Received in `Auto` mode.
    Acked,
    /// The number grows with each death.
    Dead(u64, #[serde(with = "Reason")] DeadReason),
}

/// The stored names, which do not follow those of the public type.
#[derive(Serialize, Deserialize)]
#[serde(remote = "DeadReason")]
enum Reason {
    TooManyRedeliveries,
    Rejected,
    Expired,
    Evicted,
}

mod priority_number {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Priority;

    pub fn serialize<S: Serializer>(priority: &Priority, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u8(priority.get())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Priority, D::Error> {
        Priority::new(u8::deserialize(from)?).map_err(D::Error::custom)
    }
}

impl Status {
    /// Takes a message apart.
    pub(super) fn of<P>(message: Leftover<P>, stage: Stage) -> (Self, P) {
        let Kept {
            group,
            dedup_key,
            timing,
        } = message.kept;
        let status = Self {
            stage,
            priority: message.priority,
            redelivery_count: message.redelivery_count,
            just_failed: message.just_failed,
            error: message.error,
            group,
            dedup_key,
            timing: timing.map(|timing| [timing.as_of, timing.due_in, timing.expires_in]),
        };
        (status, message.payload)
    }

    pub(super) fn into_message<T>(self, id: MessageId, payload: T) -> Leftover<T> {
        let timing = self.timing.map(|[as_of, due_in, expires_in]| Timing {
            as_of,
            due_in,
            expires_in,
        });
        Leftover {
            id,
            payload,
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            just_failed: self.just_failed,
            error: self.error,
            kept: Kept {
                group: self.group,
                dedup_key: self.dedup_key,
                timing,
            },
        }
    }

    /// A record's value: this status, and then `payload`.
    pub(super) fn encode(&self, payload: &[u8]) -> Vec<u8> {
        let mut value = Vec::with_capacity(32 + payload.len());
        rmp_serde::encode::write(&mut value, self).expect("plain data encodes into a Vec");
        value.extend_from_slice(payload);
        value
    }

    /// Also gives what follows the status.
    pub(super) fn decode(mut value: &[u8]) -> Result<(Self, &[u8]), rmp_serde::decode::Error> {
        Ok((rmp_serde::from_read(&mut value)?, value))
    }
}

/// A dead letter is stored as any message is, with the reason in its stage.
pub(super) fn without_reason<T>(letter: DeadLetter<T>) -> Leftover<T> {
    let DeadLetter {
        id,
        payload,
        priority,
        redelivery_count,
        error,
        kept,
        ..
    } = letter;
    Leftover {
        id,
        payload,
        priority,
        redelivery_count,
        just_failed: false,
        error,
        kept,
    }
}

pub(super) fn with_reason<T>(message: Leftover<T>, reason: DeadReason) -> DeadLetter<T> {
    let Leftover {
        id,
        payload,
        priority,
        redelivery_count,
        error,
        kept,
        ..
    } = message;
    DeadLetter {
        id,
        payload,
        priority,
        redelivery_count,
        reason,
        error,
        kept,
    }
}
