//! The stored form of [`Leftovers`]. Files outlive programs, so it changes only with its version,
//! and tests/fixtures keeps a file of each version. docs/configuration.md describes it.
//!
//! No field is flattened or skipped, so that formats without field names can hold it too. Such a
//! format cannot show that a field is missing, so there the version decides which fields follow.

mod message;
mod notes;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::message::LeftoverV1;
use super::leftovers::SavedNotes;
use crate::{DeadLetter, Leftover, Leftovers, MessageId};

/// Generic, so that one definition writes borrowed parts and reads owned ones. Unknown fields are
/// allowed here, lest one that sorts before `version` hide that the file is a newer one.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Leftovers")]
struct Stored<Waiting, Dead, Notes> {
    /// First, so that a newer file fails on this and not on what has changed in it.
    version: Version,
    next_id: MessageId,
    in_flight: usize,
    waiting: Waiting,
    dead: Dead,
    notes: Option<Notes>,
}

const FIELDS: &[&str] = &[
    "version",
    "next_id",
    "in_flight",
    "waiting",
    "dead",
    "notes",
];

impl<T: Serialize> Serialize for Leftovers<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Stored {
            version: Version::CURRENT,
            next_id: self.next_id,
            in_flight: self.in_flight,
            waiting: &self.waiting,
            dead: &self.dead,
            notes: self.notes.as_ref(),
        };
        stored.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Leftovers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored =
            deserializer.deserialize_struct("Leftovers", FIELDS, AnyVersion(PhantomData))?;
        Ok(Self {
            waiting: stored.waiting,
            dead: stored.dead,
            in_flight: stored.in_flight,
            storage_error: None,
            next_id: stored.next_id,
            notes: stored.notes,
        })
    }
}

struct AnyVersion<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AnyVersion<T> {
    type Value = Stored<Vec<Leftover<T>>, Vec<DeadLetter<T>>, SavedNotes>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a queue's leftovers")
    }

    /// Every field that version 2 added has a default.
    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        Stored::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let fields = &mut fields;
        let version = next(fields, "version")?;
        let is_first = matches!(version, Version(1));
        Ok(Stored {
            version,
            next_id: next(fields, "next_id")?,
            in_flight: next(fields, "in_flight")?,
            waiting: if is_first {
                let waiting: Vec<LeftoverV1<T>> = next(fields, "waiting")?;
                waiting.into_iter().map(Leftover::from).collect()
            } else {
                next(fields, "waiting")?
            },
            dead: next(fields, "dead")?,
            notes: if is_first {
                None
            } else {
                next(fields, "notes")?
            },
        })
    }
}

fn next<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(
    fields: &mut A,
    name: &'static str,
) -> Result<T, A::Error> {
    (fields.next_element()?).ok_or_else(|| de::Error::missing_field(name))
}

/// A version that can be read.
#[derive(Serialize)]
#[serde(transparent)]
struct Version(u32);

impl Version {
    const CURRENT: Self = Self(2);
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Self(current) = Self::CURRENT;
        match u32::deserialize(deserializer)? {
            0 => Err(de::Error::custom("leftovers have no format version 0")),
            known if known <= current => Ok(Self(known)),
            newer => Err(de::Error::custom(format_args!(
                "these leftovers have format version {newer} and need a newer overtake: \
                 this one reads up to version {current}"
            ))),
        }
    }
}

/// Never is stored as null. As a number it is more than TOML and many JSON tools can hold.
fn unless_never(span: Duration) -> Option<Duration> {
    (span != Duration::MAX).then_some(span)
}

/// Stores [`Stats::oldest_ready`](crate::Stats::oldest_ready) as a table of the priorities that
/// have an age. TOML has no null to stand for the others in a list, and its keys are text.
pub(crate) mod ages {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::Priority;
    use crate::types::priority::LANES;

    type Ages = [Option<Duration>; LANES];

    pub(crate) fn serialize<S: Serializer>(ages: &Ages, serializer: S) -> Result<S::Ok, S::Error> {
        let lanes = ages.iter().enumerate();
        let known = lanes.filter_map(|(lane, &age)| Some((lane.to_string(), age?)));
        known.collect::<BTreeMap<_, _>>().serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Ages, D::Error> {
        let mut ages = Ages::default();
        for (priority, age) in BTreeMap::<String, Duration>::deserialize(from)? {
            let priority: Priority = priority.parse().map_err(de::Error::custom)?;
            ages[priority.lane()] = Some(age);
        }
        Ok(ages)
    }
}
