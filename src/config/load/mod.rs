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

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess};

use self::policies::Rate;
use self::setting::{Setting, read};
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

/// Reads a rate limit in the forms that a [`QueueConfig`] takes, such as `"100 per 1m"` or
/// `"none"`, for [`set_rate_limit`](crate::PriorityQueue::set_rate_limit).
///
/// ```
/// let limit = overtake::deserialize_rate_limit(serde_json::json!("10/s"))?;
/// assert_eq!(limit, Some((10, std::time::Duration::from_secs(1))));
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// # Errors
///
/// If the value is not a rate.
pub fn deserialize_rate_limit<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<(u32, Duration)>, D::Error> {
    let Rate(limit) = read(deserializer)?;
    Ok(limit.map(|limit| (limit.deliveries, limit.per)))
}

/// Reads a struct of a program's own settings as a [`QueueConfig`] is read: its keys may be in any
/// letter case, with their words joined in any way. For a struct inside it, name this function in
/// `deserialize_with`. A struct with a `flatten` field is read as usual.
///
/// ```
/// #[derive(serde::Deserialize)]
/// struct Settings {
///     admin_port: u16,
///     queue: overtake::QueueConfig,
/// }
///
/// let file = toml::Deserializer::parse("Admin-Port = 8080\n QUEUE.Capacity = 600")?;
/// let settings: Settings = overtake::deserialize_settings(file)?;
/// assert_eq!(settings.admin_port, 8080);
/// # Ok::<(), toml::de::Error>(())
/// ```
///
/// # Errors
///
/// If a key is unknown, repeated or missing, or a value does not fit its field.
pub fn deserialize_settings<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Own<T>(T);

    impl<T: DeserializeOwned> Setting for Own<T> {
        const EXPECTED: &str = "a table of settings";

        fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
            keys::read_struct(table).map(Self)
        }
    }

    read(deserializer).map(|Own(settings)| settings)
}
