//! The stored form of a queue's notes. Their times are readings of the queue's own clock.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::unless_never;
use crate::config::{Limits, RateLimit};
use crate::types::key::Key;
use crate::types::leftovers::SavedNotes;
use crate::types::record::{Changed, Note};
use crate::types::time::{Moment, Time};
use crate::{ConfigError, Priority, QueueConfig, TenantLimits};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Notes", deny_unknown_fields)]
struct StoredNotes {
    /// The shutdown by the wall clock, and by the queue's.
    as_of: Duration,
    clock: Duration,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Entry {
    Delivery {
        at: Duration,
        lane: Priority,
        tenant: Option<Key>,
    },
    Pause {
        tenant: Key,
        /// `None` for never.
        until: Option<Duration>,
    },
    TenantLimits {
        tenant: Key,
        built: Option<Share>,
        current: Option<Share>,
    },
    QueueLimits {
        built: StoredLimits,
        current: StoredLimits,
    },
}

/// Not the form of a settings file, which only formats that describe themselves can hold.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Share {
    weight: u32,
    limits: StoredLimits,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Limits", deny_unknown_fields)]
struct StoredLimits {
    capacity: Option<usize>,
    max_in_flight: Option<usize>,
    rate_limit: Option<Rate>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    deliveries: u32,
    /// `None` for a span that never ends.
    per: Option<Duration>,
}

impl Serialize for SavedNotes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredNotes {
            as_of: self.as_of.wall,
            clock: Time::ZERO.until(self.as_of.time),
            entries: self.notes.iter().cloned().map(Entry::from).collect(),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SavedNotes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredNotes::deserialize(deserializer)?;
        let time = Time::ZERO.after(stored.clock);
        if time == Time::NEVER {
            let error = ConfigError::new("clock", stored.clock, "at most 584 years");
            return Err(de::Error::custom(error));
        }
        let notes = stored.entries.into_iter().map(|entry| entry.check(time));
        Ok(Self {
            as_of: Moment {
                time,
                wall: stored.as_of,
            },
            notes: notes.collect::<Result<_, _>>().map_err(de::Error::custom)?,
        })
    }
}

impl From<Note> for Entry {
    fn from(note: Note) -> Self {
        let share = |own: TenantLimits| Share {
            weight: own.weight,
            limits: own.limits.into(),
        };
        match note {
            Note::Delivery { at, lane, tenant } => Self::Delivery {
                at: Time::ZERO.until(at),
                lane,
                tenant,
            },
            Note::Pause { tenant, until } => Self::Pause {
                tenant,
                until: unless_never(Time::ZERO.until(until)),
            },
            Note::TenantLimits { tenant, limits } => Self::TenantLimits {
                tenant,
                built: limits.built.map(share),
                current: limits.current.map(share),
            },
            Note::QueueLimits(limits) => Self::QueueLimits {
                built: limits.built.into(),
                current: limits.current.into(),
            },
        }
    }
}

impl Entry {
    /// Refuses what no queue could have noted by the time of its `shutdown`.
    fn check(self, shutdown: Time) -> Result<Note, ConfigError> {
        Ok(match self {
            Self::Delivery { at, .. } if Time::ZERO.after(at) > shutdown => {
                return Err(ConfigError::new("delivery", at, "a time up to `clock`"));
            }
            Self::Delivery { at, lane, tenant } => Note::Delivery {
                at: Time::ZERO.after(at),
                lane,
                tenant,
            },
            Self::Pause { tenant, until } => Note::Pause {
                tenant,
                until: until.map_or(Time::NEVER, |until| Time::ZERO.after(until)),
            },
            Self::TenantLimits {
                tenant,
                built,
                current,
            } => {
                let check = |Share { weight, limits }| {
                    let limits = Limits::from(limits);
                    let own = TenantLimits { weight, limits };
                    own.check(Some(tenant.as_str())).map(|()| own)
                };
                let limits = Changed {
                    built: built.map(check).transpose()?,
                    current: current.map(check).transpose()?,
                };
                Note::TenantLimits { tenant, limits }
            }
            Self::QueueLimits { built, current } => {
                let [built, current] = [built, current].map(Limits::from);
                for limits in [&built, &current] {
                    QueueConfig::default().check_limits(limits)?;
                }
                Note::QueueLimits(Changed { built, current })
            }
        })
    }
}

impl From<Limits> for StoredLimits {
    fn from(limits: Limits) -> Self {
        Self {
            capacity: limits.capacity,
            max_in_flight: limits.max_in_flight,
            rate_limit: limits.rate_limit.map(|rate| Rate {
                deliveries: rate.deliveries,
                per: unless_never(rate.per),
            }),
        }
    }
}

impl From<StoredLimits> for Limits {
    fn from(limits: StoredLimits) -> Self {
        Self {
            capacity: limits.capacity,
            max_in_flight: limits.max_in_flight,
            rate_limit: limits.rate_limit.map(|rate| RateLimit {
                deliveries: rate.deliveries,
                per: rate.per.unwrap_or(Duration::MAX),
            }),
        }
    }
}
