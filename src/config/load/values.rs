//! Numbers, durations, sizes and names, as people write them.

use std::fmt::Display;
use std::panic::catch_unwind;
use std::str::FromStr;
use std::time::Duration;

use super::keys::spells;
use super::setting::{Setting, Unfit};
use crate::{AckMode, Dispatch, Overflow, Priority};

/// The choice that `text` names.
pub(super) fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Result<T, Unfit> {
    let chosen = choices.into_iter().find(|(name, _)| spells(text, name));
    chosen.map(|(_, choice)| choice).ok_or(Unfit::WrongForm)
}

/// Implements [`Setting`] for types whose only form is a word or a number.
macro_rules! scalars {
    ($($type:ty, $expected:literal, $parse:expr;)+) => {$(
        impl Setting for $type {
            const EXPECTED: &str = $expected;

            fn from_text(text: &str) -> Result<Self, Unfit> {
                $parse(text)
            }
        }
    )+};
}

scalars! {
    u32, "a whole number from 0 to 4294967295", number;
    usize, "a whole number that is not negative", number;
    bool, "true or false", |text| one_of(text, [("true", true), ("false", false)]);
    Duration, r#"a duration with its unit, such as "250ms" or "1m 30s", or "never""#, duration;
    Priority, "a priority from 0 to 9, or its name", own_names;
    AckMode, "individual, cumulative or auto", own_names;
    Dispatch, "on_demand or eager", dispatch;
    Overflow, "block, reject, evict_oldest or evict_lowest", overflow;
}

fn number<T: FromStr>(text: &str) -> Result<T, Unfit> {
    text.parse().map_err(|_| Unfit::WrongForm)
}

/// For a type that knows its own names, and has an error that lists them.
fn own_names<T: FromStr<Err: Display>>(text: &str) -> Result<T, Unfit> {
    text.parse().map_err(Unfit::because)
}

fn duration(text: &str) -> Result<Duration, Unfit> {
    if spells(text, "never") {
        return Ok(Duration::MAX);
    }
    // humantime takes `M` for months, where most who type it mean minutes.
    if (text.split(|c: char| !c.is_alphabetic())).any(|unit| unit == "M") {
        return Err(Unfit::because(format_args!(
            "expected `min` or `months` in place of `M`, which could mean either, found {text:?}"
        )));
    }
    // humantime panics on a sum of exactly 2^64 seconds; other overflows it reports.
    match catch_unwind(|| humantime::parse_duration(&text.to_lowercase())) {
        Ok(Ok(duration)) => Ok(duration),
        _ => Err(Unfit::WrongForm),
    }
}

fn dispatch(text: &str) -> Result<Dispatch, Unfit> {
    use Dispatch::{Eager, OnDemand};
    one_of(text, [("on_demand", OnDemand), ("eager", Eager)])
}

fn overflow(text: &str) -> Result<Overflow, Unfit> {
    let choices = [
        ("block", Overflow::Block),
        ("reject", Overflow::Reject),
        ("evict_oldest", Overflow::EvictOldest),
        ("evict_lowest", Overflow::EvictLowest),
    ];
    one_of(text, choices)
}

/// A key, which a format may also give as a number.
pub(super) struct Word(pub(super) String);

impl Setting for Word {
    const EXPECTED: &str = "a key";

    fn from_text(text: &str) -> Result<Self, Unfit> {
        Ok(Self(text.to_owned()))
    }
}

/// A name that the user chose.
impl Setting for String {
    const EXPECTED: &str = "a name";
    const IS_VERBATIM: bool = true;

    fn from_text(text: &str) -> Result<Self, Unfit> {
        Ok(text.to_owned())
    }
}

/// A number of bytes.
pub(super) struct Size<T>(pub(super) T);

impl<T: TryFrom<u64>> Setting for Size<T> {
    const EXPECTED: &str = r#"a whole number of bytes, or a size such as "64 MiB" or "1.5 GB""#;

    fn from_text(text: &str) -> Result<Self, Unfit> {
        // A fraction without a unit would be rounded to bytes, which nobody means.
        let bytes = if text.ends_with(char::is_alphabetic) {
            let compact: String = text.split_whitespace().collect();
            parse_size::parse_size(compact).map_err(|_| Unfit::WrongForm)?
        } else {
            number(text)?
        };
        bytes.try_into().map(Self).map_err(|_| Unfit::WrongForm)
    }
}
