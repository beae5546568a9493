//! The forms that each setting can take in a file.

use std::time::Duration;

use super::scalar::{Setting, one_of};
use super::table::{Field, Table, table};
use super::value::{Invalid, Value};
use crate::config::RateLimit;
use crate::priority::LANES;
use crate::{AckMode, Backoff, ConsumerConfig, Dispatch, Order, Overflow, Priority, QueueConfig};

table!(QueueConfig {
    order,
    max_redeliveries,
    backoff,
    dead_letter_limit,
    ack_timeout,
    capacity,
    headroom,
    overflow,
    max_in_flight,
    rate_limit,
});

table!(ConsumerConfig {
    prefetch,
    dispatch,
    ack_mode,
    min_priority
});

impl Setting for Overflow {
    fn read(value: &Value) -> Result<Self, Invalid> {
        one_of(
            value,
            [
                ("block", Self::Block),
                ("reject", Self::Reject),
                ("evict_oldest", Self::EvictOldest),
                ("evict_lowest", Self::EvictLowest),
            ],
        )
    }
}

impl Setting for Dispatch {
    fn read(value: &Value) -> Result<Self, Invalid> {
        one_of(
            value,
            [("on_demand", Self::OnDemand), ("eager", Self::Eager)],
        )
    }
}

impl Setting for AckMode {
    fn read(value: &Value) -> Result<Self, Invalid> {
        value.parse()
    }
}

impl Setting for Order {
    fn read(value: &Value) -> Result<Self, Invalid> {
        #[derive(Default)]
        struct Form {
            weighted: Option<PerPriority<u32>>,
        }
        table!(Form { weighted });

        if let Value::Table(entries) = value
            && let Some(PerPriority(weights)) = Form::from_entries(entries)?.weighted
        {
            // A priority that is left out must not fare worse than a lower one that is named.
            let mut last = 1;
            return Ok(Self::Weighted(weights.map(|weight| {
                last = weight.unwrap_or(last);
                last
            })));
        }
        one_of(value, [("priority", Self::Priority), ("fifo", Self::Fifo)]).map_err(|_| {
            value.is_not("priority, fifo or a table such as { weighted = { low = 1, high = 5 } }")
        })
    }
}

/// Headroom.
impl Setting for [usize; LANES] {
    fn read(value: &Value) -> Result<Self, Invalid> {
        let given: Option<PerPriority<usize>> = Setting::read(value)?;
        Ok(given.map_or([0; LANES], |PerPriority(places)| {
            places.map(Option::unwrap_or_default)
        }))
    }
}

/// Indexed by priority; `None` where the file names no value.
struct PerPriority<T>([Option<T>; LANES]);

impl<T: Setting> Setting for PerPriority<T> {
    fn read(value: &Value) -> Result<Self, Invalid> {
        let mut lanes = [const { None }; LANES];
        match value {
            Value::List(items) if items.len() == LANES => {
                for (lane, item) in items.iter().enumerate() {
                    lanes[lane] = Some(T::read(item).map_err(|invalid| invalid.under(lane))?);
                }
            }
            Value::Table(entries) => {
                for (key, item) in entries {
                    let priority = Priority::read(key)?;
                    let item = T::read(item).map_err(|invalid| invalid.under(key.text()))?;
                    if lanes[priority.lane()].replace(item).is_some() {
                        return Err(Invalid::new(format_args!(
                            "priority {priority} is given twice"
                        )));
                    }
                }
            }
            _ => {
                return Err(
                    value.is_not("a table by priority, such as { high = 5 }, or a list of 10")
                );
            }
        }
        Ok(Self(lanes))
    }
}

impl Setting for Backoff {
    fn read(value: &Value) -> Result<Self, Invalid> {
        #[derive(Default)]
        struct Form {
            fixed: Option<Duration>,
            first: Option<Duration>,
            max: Option<Duration>,
            jitter: bool,
        }
        table!(Form {
            fixed,
            first,
            max,
            jitter
        });

        let Value::Table(entries) = value else {
            return Option::read(value)
                .map(|wait| wait.map_or(Self::none(), Self::fixed))
                .map_err(|invalid| {
                    invalid.or(r#"none, or a table such as { first = "1s", max = "1m" }"#)
                });
        };
        let Form {
            fixed,
            first,
            max,
            jitter,
        } = Form::from_entries(entries)?;
        if fixed.is_some() && first.or(max).is_some() {
            return Err(Invalid::new("`fixed` cannot stand beside `first` or `max`"));
        }
        let default = Self::default();
        Ok(Self {
            first: fixed.or(first).unwrap_or(default.first),
            max: fixed.or(max).unwrap_or(default.max),
            jitter,
        })
    }
}

impl Setting for RateLimit {
    fn read(value: &Value) -> Result<Self, Invalid> {
        #[derive(Default)]
        struct Form {
            deliveries: Option<u32>,
            per: Option<Duration>,
        }
        table!(Form { deliveries, per });

        match value {
            Value::Table(entries) => match Form::from_entries(entries)? {
                Form {
                    deliveries: Some(deliveries),
                    per: Some(per),
                } => Ok(Self { deliveries, per }),
                _ => Err(Invalid::new("expected both `deliveries` and `per`")),
            },
            Value::Text(text) if let Some((deliveries, span)) = split_rate(text) => {
                // "per minute" is "per 1 minute".
                let one = if span.starts_with(char::is_alphabetic) {
                    "1"
                } else {
                    ""
                };
                Ok(Self {
                    deliveries: u32::read(&Value::Text(deliveries.to_owned()))?,
                    per: Duration::read(&Value::Text(format!("{one}{span}")))?,
                })
            }
            _ => Err(value.is_not(r#"a rate, such as "100 per 5m" or "10/s""#)),
        }
    }
}

fn split_rate(text: &str) -> Option<(&str, &str)> {
    let lowercase = text.to_ascii_lowercase();
    ["/", "per"].iter().find_map(|separator| {
        let at = lowercase.find(separator)?;
        Some((text[..at].trim(), text[at + separator.len()..].trim()))
    })
}
