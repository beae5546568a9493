//! The stored form of [`Leftovers`]. Files outlive programs, so it changes only with its version,
//! and tests/fixtures keeps a file of each version.
//!
//! The messages inside take their form from the serde attributes on their own types. None is
//! flattened or skipped, so that formats without field names can hold them too.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Leftovers, MessageId};

/// Generic, so that one definition writes borrowed lists and reads owned ones. Unknown fields are
/// allowed here, lest one that sorts before `version` hide that the file is a newer one.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Leftovers", expecting = "a queue's leftovers")]
struct Stored<Waiting, Dead> {
    /// First, so that a newer file fails on this and not on what has changed in it.
    version: Version,
    next_id: MessageId,
    in_flight: usize,
    waiting: Waiting,
    dead: Dead,
}

impl<T: Serialize> Serialize for Leftovers<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Stored {
            version: Version,
            next_id: self.next_id,
            in_flight: self.in_flight,
            waiting: &self.waiting,
            dead: &self.dead,
        };
        stored.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Leftovers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored {
            version: Version,
            next_id,
            in_flight,
            waiting,
            dead,
        } = Stored::deserialize(deserializer)?;
        Ok(Self {
            waiting,
            dead,
            in_flight,
            next_id,
        })
    }
}

/// The one version that there is.
struct Version;

impl Version {
    const NUMBER: u32 = 1;
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::NUMBER.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            Self::NUMBER => Ok(Self),
            0 => Err(de::Error::custom("leftovers have no format version 0")),
            newer => Err(de::Error::custom(format_args!(
                "these leftovers have format version {newer} and need a newer overtake: \
                 this one reads version {}",
                Self::NUMBER
            ))),
        }
    }
}

/// Stores `Duration::MAX` as null. As a number it is more than TOML and many JSON tools can hold.
pub(crate) mod or_never {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    /// For formats that leave a null out.
    pub(crate) fn never() -> Duration {
        Duration::MAX
    }

    pub(crate) fn serialize<S: Serializer>(
        left: &Duration,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        (*left != never()).then_some(left).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Duration, D::Error> {
        Option::deserialize(deserializer).map(|left| left.unwrap_or_else(never))
    }
}
