//! The stored form of a waiting message and of a dead letter.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::unless_never;
use crate::types::key::{Key, Names};
use crate::types::saved::{SavedOptions, Timing};
use crate::{DeadLetter, DeadReason, Leftover, MessageId, Priority};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Leftover", deny_unknown_fields)]
pub(super) struct Waiting<Payload, Terms> {
    id: MessageId,
    payload: Payload,
    priority: Priority,
    redelivery_count: u32,
    just_failed: bool,
    error: Option<String>,
    terms: Terms,
}

pub(super) type LeftoverV1<T> = Waiting<T, TermsV1>;

impl<T: Serialize> Serialize for Leftover<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Waiting {
            id: self.id,
            payload: &self.payload,
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            just_failed: self.just_failed,
            error: self.error.clone(),
            terms: Terms::from(&self.options),
        };
        stored.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Leftover<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Waiting::<T, Terms>::deserialize(deserializer).map(Self::from)
    }
}

impl<T, V: Into<SavedOptions>> From<Waiting<T, V>> for Leftover<T> {
    fn from(stored: Waiting<T, V>) -> Self {
        Self {
            id: stored.id,
            payload: stored.payload,
            priority: stored.priority,
            redelivery_count: stored.redelivery_count,
            just_failed: stored.just_failed,
            error: stored.error,
            options: stored.terms.into(),
        }
    }
}

/// A dead letter can be saved alone, with no version beside it. So one that needs nothing of
/// version 2 is still written as in version 1, and any other shows by itself that it has more.
#[derive(Serialize, Deserialize)]
#[serde(rename = "DeadLetter", deny_unknown_fields)]
struct Dead<Payload, Terms: Default> {
    id: MessageId,
    payload: Payload,
    priority: Priority,
    redelivery_count: u32,
    reason: Reason,
    error: Option<String>,
    #[serde(default)]
    terms: Terms,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "DeadReason", rename_all = "snake_case")]
enum Reason {
    TooManyRedeliveries,
    Rejected,
    Expired,
    Evicted,
    /// A binary format may have no way to show a further field, but each can show a new variant.
    WithTerms(DeadReason, Box<Terms>),
}

impl From<DeadReason> for Reason {
    fn from(reason: DeadReason) -> Self {
        match reason {
            DeadReason::TooManyRedeliveries => Self::TooManyRedeliveries,
            DeadReason::Rejected => Self::Rejected,
            DeadReason::Expired => Self::Expired,
            DeadReason::Evicted => Self::Evicted,
        }
    }
}

impl<T: Serialize> Serialize for DeadLetter<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Terms::from(&self.options).into_v1() {
            Ok(terms) => Dead::new(self, self.reason.into(), terms).serialize(serializer),
            Err(terms) if serializer.is_human_readable() => {
                Dead::new(self, self.reason.into(), terms).serialize(serializer)
            }
            Err(terms) => {
                let reason = Reason::WithTerms(self.reason, terms);
                Dead::new(self, reason, TermsV1::default()).serialize(serializer)
            }
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for DeadLetter<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Dead::<T, Terms>::deserialize(deserializer).map(Dead::into_letter)
        } else {
            Dead::<T, TermsV1>::deserialize(deserializer).map(Dead::into_letter)
        }
    }
}

impl<'a, T, V: Default> Dead<&'a T, V> {
    fn new(letter: &'a DeadLetter<T>, reason: Reason, terms: V) -> Self {
        Self {
            id: letter.id,
            payload: &letter.payload,
            priority: letter.priority,
            redelivery_count: letter.redelivery_count,
            reason,
            error: letter.error.clone(),
            terms,
        }
    }
}

impl<T, V: Default + Into<SavedOptions>> Dead<T, V> {
    fn into_letter(self) -> DeadLetter<T> {
        let (reason, options) = match self.reason {
            Reason::TooManyRedeliveries => (DeadReason::TooManyRedeliveries, self.terms.into()),
            Reason::Rejected => (DeadReason::Rejected, self.terms.into()),
            Reason::Expired => (DeadReason::Expired, self.terms.into()),
            Reason::Evicted => (DeadReason::Evicted, self.terms.into()),
            Reason::WithTerms(reason, terms) => (reason, (*terms).into()),
        };
        DeadLetter {
            id: self.id,
            payload: self.payload,
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            reason,
            error: self.error,
            options,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "Kept", default, deny_unknown_fields)]
struct Terms {
    group: Option<Key>,
    /// A coalescing key too, if `coalesces`.
    dedup_key: Option<Key>,
    timing: Option<StoredTiming>,
    tenant: Option<Key>,
    rank: i64,
    coalesces: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "Kept", deny_unknown_fields)]
pub(super) struct TermsV1 {
    group: Option<Key>,
    dedup_key: Option<Key>,
    timing: Option<StoredTiming>,
}

impl Terms {
    fn into_v1(self) -> Result<TermsV1, Box<Self>> {
        if self.tenant.is_some() || self.rank != 0 || self.coalesces {
            return Err(self.into());
        }
        Ok(TermsV1 {
            group: self.group,
            dedup_key: self.dedup_key,
            timing: self.timing,
        })
    }
}

impl From<&SavedOptions> for Terms {
    fn from(options: &SavedOptions) -> Self {
        let names = options.names.clone();
        Self {
            group: names.group,
            dedup_key: names.key,
            timing: options.timing.map(|timing| StoredTiming {
                as_of: timing.as_of,
                due_in: unless_never(timing.due_in),
                expires_in: unless_never(timing.expires_in),
            }),
            tenant: names.tenant,
            rank: options.rank,
            coalesces: names.coalesces,
        }
    }
}

impl From<Terms> for SavedOptions {
    fn from(terms: Terms) -> Self {
        Self {
            names: Names {
                tenant: terms.tenant,
                group: terms.group,
                coalesces: terms.coalesces && terms.dedup_key.is_some(),
                key: terms.dedup_key,
            },
            rank: terms.rank,
            timing: terms.timing.map(|timing| Timing {
                as_of: timing.as_of,
                due_in: timing.due_in.unwrap_or(Duration::MAX),
                expires_in: timing.expires_in.unwrap_or(Duration::MAX),
            }),
        }
    }
}

impl From<TermsV1> for SavedOptions {
    fn from(terms: TermsV1) -> Self {
        Self::from(Terms {
            group: terms.group,
            dedup_key: terms.dedup_key,
            timing: terms.timing,
            ..Terms::default()
        })
    }
}

/// `None` stands for never.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Timing", deny_unknown_fields)]
struct StoredTiming {
    as_of: Duration,
    due_in: Option<Duration>,
    expires_in: Option<Duration>,
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::new(&text))
    }
}
