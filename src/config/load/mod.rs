//! Feature `serde`: settings from a file. The manual is docs/configuration.md.
//!
//! Only the form of a value is judged here. Whether it makes sense is checked when the queue or
//! the consumer is built, the same as for a setting made in code.
//!
//! | Module | Job |
//! |---|---|
//! | [`tables`] | the keys of a queue, a consumer and a tenant, as derived structs |
//! | [`policies`] | the forms of an order, a backoff, a rate and a table by priority |
//! | [`values`] | the forms of numbers, durations, sizes and names |
//! | [`setting`] | the visitor that finds out which form a value has |
//! | [`keys`] | the spelling of keys, and their path in an error |

mod keys;
mod policies;
mod setting;
mod tables;
mod values;

use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer};

use self::setting::read;
use crate::{
    AckMode, Backoff, ConsumerConfig, Dispatch, Order, Overflow, Priority, QueueConfig,
    TenantLimits,
};

macro_rules! deserialize_as_setting {
    ($($type:ty),+) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                read(deserializer)
            }
        }
    )+};
}

deserialize_as_setting!(QueueConfig, ConsumerConfig, TenantLimits);
deserialize_as_setting!(AckMode, Backoff, Dispatch, Order, Overflow);

/// Takes a number or a name.
impl<'de> Deserialize<'de> for Priority {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return read(deserializer);
        }
        // A compact format may be unable to say what type comes next.
        Self::new(u8::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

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
    read(deserializer)
}
