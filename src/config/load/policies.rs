//! The settings that have a short form as text, and a long one as a table.

use std::time::Duration;

use serde::Deserialize;
use serde::de::{MapAccess, SeqAccess};

use super::keys::{error, read_struct, spells, under};
use super::setting::{Given, Read, Setting, Unfit, wrong_form};
use super::values::{Word, one_of};
use crate::config::RateLimit;
use crate::types::priority::LANES;
use crate::{Backoff, Order, Priority};

#[derive(Default, Deserialize)]
#[serde(default)]
struct OrderKeys {
    weighted: Given<ByPriority<u32>>,
}

impl Setting for Order {
    const EXPECTED: &str = "priority, fifo or a table such as { weighted = { low = 1, high = 5 } }";

    fn from_text(text: &str) -> Result<Self, Unfit> {
        one_of(text, [("priority", Self::Priority), ("fifo", Self::Fifo)])
    }

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let keys: OrderKeys = read_struct(table)?;
        let Some(ByPriority(weights)) = keys.weighted.0 else {
            return Ok(Self::default());
        };
        // A priority that is left out must not fare worse than a lower one that is named.
        let mut last = 1;
        Ok(Self::Weighted(weights.map(|weight| {
            last = weight.unwrap_or(last);
            last
        })))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackoffKeys {
    fixed: Given<Option<Duration>>,
    first: Given<Option<Duration>>,
    max: Given<Option<Duration>>,
    jitter: Given<bool>,
}

impl Setting for Backoff {
    const EXPECTED: &str =
        r#"none, a duration with its unit, or a table such as { first = "1s", max = "1m" }"#;

    fn from_text(text: &str) -> Result<Self, Unfit> {
        Option::from_text(text).map(|wait| wait.map_or(Self::none(), Self::fixed))
    }

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let (keys, default): (BackoffKeys, _) = (read_struct(table)?, Self::default());
        let [fixed, first, max] = [keys.fixed, keys.first, keys.max].map(|wait| wait.or(None));
        if fixed.is_some() && first.or(max).is_some() {
            return Err(error("`fixed` cannot stand beside `first` or `max`"));
        }
        // As in code, whoever chooses the waits gets jitter only by asking for it.
        let has_own_waits = fixed.or(first).or(max).is_some();
        Ok(Self {
            first: fixed.or(first).unwrap_or(default.first),
            max: fixed.or(max).unwrap_or(default.max),
            jitter: keys.jitter.or(default.jitter && !has_own_waits),
        })
    }
}

/// A rate limit, or none.
pub(super) struct Rate(pub(super) Option<RateLimit>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct RateKeys {
    deliveries: Given<u32>,
    per: Given<Duration>,
}

impl Setting for Rate {
    const EXPECTED: &str = r#"a rate, such as "100 per 5m" or "10/s""#;

    fn from_text(text: &str) -> Result<Self, Unfit> {
        if spells(text, "none") {
            return Ok(Self(None));
        }
        let lowercase = text.to_ascii_lowercase();
        let split = |separator: &str| {
            let at = lowercase.find(separator)?;
            Some((text[..at].trim(), text[at + separator.len()..].trim()))
        };
        let (deliveries, span) = split("/").or(split("per")).ok_or(Unfit::WrongForm)?;
        // "per minute" is "per 1 minute".
        let one = span.starts_with(char::is_alphabetic).then_some("1");
        Ok(Self(Some(RateLimit {
            deliveries: u32::from_text(deliveries)?,
            per: Duration::from_text(&[one.unwrap_or_default(), span].concat())?,
        })))
    }

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let keys: RateKeys = read_struct(table)?;
        match (keys.deliveries.0, keys.per.0) {
            (Some(deliveries), Some(per)) => Ok(Self(Some(RateLimit { deliveries, per }))),
            (None, None) => Ok(Self(None)),
            _ => Err(error("expected both `deliveries` and `per`")),
        }
    }
}

/// Indexed by priority; `None` where the file names no value.
#[derive(Default)]
pub(super) struct ByPriority<T>([Option<T>; LANES]);

impl<T: Default> ByPriority<T> {
    pub(super) fn or_zero(self) -> [T; LANES] {
        self.0.map(Option::unwrap_or_default)
    }
}

impl<T: Setting + Default> Setting for ByPriority<T> {
    const EXPECTED: &str = "a table by priority, such as { high = 5 }, or a list of 10";

    fn from_table<'de, A: MapAccess<'de>>(mut table: A) -> Result<Self, A::Error> {
        let mut lanes = Self::default();
        while let Some(Read(Word(key))) = table.next_key()? {
            let priority: Priority = key.parse().map_err(error)?;
            let Read(value) = under(key, || table.next_value())?;
            if lanes.0[priority.lane()].replace(value).is_some() {
                return Err(error(format_args!("priority {priority} is given twice")));
            }
        }
        Ok(lanes)
    }

    fn from_list<'de, A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut values = Vec::new();
        while let Some(Read(value)) = under(values.len(), || list.next_element())? {
            values.push(Some(value));
        }
        let found = format!("a list of {}", values.len());
        (values.try_into().map(Self)).map_err(|_| wrong_form::<Self, _>(found))
    }
}
