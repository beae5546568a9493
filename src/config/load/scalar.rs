//! Numbers, durations, priorities and names, as people write them.

use std::panic::catch_unwind;
use std::time::Duration;

use humantime::parse_duration;

use super::value::{Invalid, Value};
use crate::Priority;

/// What a value in a settings file can stand for.
///
/// Only the form is judged here. Whether a setting makes sense is checked when the queue or the
/// consumer is built, the same as for one made in code.
pub(super) trait Setting: Sized {
    fn read(value: &Value) -> Result<Self, Invalid>;
}

impl<T: Setting> Setting for Option<T> {
    fn read(value: &Value) -> Result<Self, Invalid> {
        if matches!(value, Value::Null) || value.is("none") {
            return Ok(None);
        }
        T::read(value).map(Some)
    }
}

impl Setting for bool {
    fn read(value: &Value) -> Result<Self, Invalid> {
        match value {
            Value::Bool(flag) => Ok(*flag),
            _ => one_of(value, [("true", true), ("false", false)]),
        }
    }
}

impl Setting for u32 {
    fn read(value: &Value) -> Result<Self, Invalid> {
        whole(value)
            .ok_or_else(|| value.is_not(format_args!("a whole number from 0 to {}", Self::MAX)))
    }
}

impl Setting for usize {
    fn read(value: &Value) -> Result<Self, Invalid> {
        whole(value)
            .ok_or_else(|| value.is_not(format_args!("a whole number from 0 to {}", Self::MAX)))
    }
}

/// Templates and environment variables put numbers in quotes, and some tools write `5.0`.
fn whole<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let number = match value {
        Value::Integer(number) => *number,
        Value::Float(number) if number.fract() == 0.0 => *number as i128,
        Value::Text(text) => text.parse().ok()?,
        _ => return None,
    };
    number.try_into().ok()
}

impl Setting for Priority {
    fn read(value: &Value) -> Result<Self, Invalid> {
        match whole(value) {
            Some(level) => Self::new(level).map_err(Invalid::new),
            None => value.parse(),
        }
    }
}

impl Setting for Duration {
    fn read(value: &Value) -> Result<Self, Invalid> {
        let invalid =
            || value.is_not(r#"a duration with its unit, such as "250ms" or "1m 30s", or "never""#);
        match value {
            Value::Integer(0) => Ok(Self::ZERO),
            _ if value.is("never") => Ok(Self::MAX),
            // humantime takes `M` for months, where most who type it mean minutes.
            Value::Text(text)
                if text
                    .split(|c: char| !c.is_alphabetic())
                    .any(|unit| unit == "M") =>
            {
                Err(value.is_not("`min` or `months` in place of `M`, which could mean either"))
            }
            // humantime panics on a sum of exactly 2^64 seconds; other overflows it reports.
            Value::Text(text) => match catch_unwind(|| parse_duration(&text.to_lowercase())) {
                Ok(Ok(duration)) => Ok(duration),
                _ => Err(invalid()),
            },
            _ => Err(invalid()),
        }
    }
}

/// The choice that `value` names.
pub(super) fn one_of<T, const N: usize>(
    value: &Value,
    choices: [(&str, T); N],
) -> Result<T, Invalid> {
    let names = choices.each_ref().map(|(name, _)| *name);
    let chosen = choices.into_iter().find(|(name, _)| value.is(name));
    chosen
        .map(|(_, choice)| choice)
        .ok_or_else(|| value.is_not(format_args!("one of {}", names.join(", "))))
}
