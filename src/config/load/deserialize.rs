//! Where serde comes in: the public side of reading settings.

use std::time::Duration;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer};

use super::scalar::Setting;
use super::table::Table;
use super::value::Judge;
use crate::{AckMode, Backoff, ConsumerConfig, Dispatch, Order, Overflow, Priority, QueueConfig};

impl<'de> Deserialize<'de> for QueueConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_file(deserializer)
    }
}

impl<'de> Deserialize<'de> for ConsumerConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_file(deserializer)
    }
}

/// Lets a single setting be a field of a program's own settings.
macro_rules! deserialize_as_setting {
    ($($type:ty),+) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Judge(Self::read).deserialize(deserializer)
            }
        }
    )+};
}

deserialize_as_setting!(AckMode, Backoff, Dispatch, Order, Overflow);

/// Reads a duration in the forms that a [`QueueConfig`] takes, such as `"1m 30s"` or `"never"`,
/// for the delays, TTLs and graces among a program's own settings.
///
/// ```
/// use std::time::Duration;
///
/// #[derive(serde::Deserialize)]
/// struct Settings {
///     #[serde(deserialize_with = "overtake::deserialize_duration")]
///     ttl: Duration,
/// }
///
/// let settings: Settings = toml::from_str(r#"ttl = "1m 30s""#)?;
/// assert_eq!(settings.ttl, Duration::from_secs(90));
/// # Ok::<(), toml::de::Error>(())
/// ```
///
/// # Errors
///
/// If the value is not a duration. A number other than 0 needs its unit.
pub fn deserialize_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    Judge(Duration::read).deserialize(deserializer)
}

/// Takes a number or a name.
impl<'de> Deserialize<'de> for Priority {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Judge(Self::read).deserialize(deserializer);
        }
        // A compact format may be unable to say what type comes next.
        Self::new(u8::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
