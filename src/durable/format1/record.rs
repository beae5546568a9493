//! The values of format 1's records, and what they become today.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::Error as _;

use crate::types::key::{Key, Names};
use crate::types::record::{self, Attempts, Progress};
use crate::types::time::{Moment, Time};
use crate::{DeadReason, MessageId, Priority};

/// The record that every commit rewrote, to say what the store should hold.
#[derive(Default)]
pub(super) struct Head {
    /// How many commits have changed something.
    pub(super) commits: u64,
    pub(super) last_id: u64,
    /// The wrapping sum of the hashes of all other records.
    pub(super) digest: u32,
}

impl Head {
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (commits, rest) = bytes.split_first_chunk()?;
        let (last_id, digest) = rest.split_first_chunk()?;
        let head = Self {
            commits: u64::from_be_bytes(*commits),
            last_id: u64::from_be_bytes(*last_id),
            digest: u32::from_be_bytes(digest.try_into().ok()?),
        };
        (head.last_id <= MessageId::LIMIT.0).then_some(head)
    }
}

/// All of a message but its id and payload, as a MessagePack array.
#[derive(Deserialize)]
pub(super) struct Status {
    stage: Stage,
    #[serde(deserialize_with = "priority")]
    priority: Priority,
    redelivery_count: u32,
    just_failed: bool,
    error: Option<String>,
    group: Option<String>,
    dedup_key: Option<String>,
    /// A moment since the Unix epoch, and what was then left of the delay and until expiry.
    timing: Option<[Duration; 3]>,
}

#[derive(Deserialize)]
enum Stage {
    Waiting,
    InFlight,
    /// Received in `Auto` mode.
    Acked,
    /// The number grows with each death.
    Dead(u64, #[serde(with = "Reason")] DeadReason),
}

/// The stored names, which are not those that the public type serializes with.
#[derive(Deserialize)]
#[serde(remote = "DeadReason")]
enum Reason {
    TooManyRedeliveries,
    Rejected,
    Expired,
    Evicted,
}

fn priority<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Priority, D::Error> {
    Priority::new(u8::deserialize(from)?).map_err(D::Error::custom)
}

impl Status {
    /// Also gives what follows the status.
    pub(super) fn decode(mut value: &[u8]) -> Result<(Self, &[u8]), rmp_serde::decode::Error> {
        Ok((rmp_serde::from_read(&mut value)?, value))
    }

    /// Gives nothing for a message that is settled.
    pub(super) fn convert(self, clock: &mut WallClock) -> Option<(Names, Progress)> {
        let stage = match self.stage {
            Stage::Acked => return None,
            Stage::Waiting => record::Stage::Waiting,
            Stage::InFlight => record::Stage::InFlight,
            Stage::Dead(order, reason) => record::Stage::Dead {
                order,
                reason,
                offered: false,
            },
        };
        let (ready_since, due, expires) = match self.timing {
            // Format 1 did not keep a message's age, so that starts now.
            None => (Time::ZERO.after(clock.now), Time::ZERO, Time::NEVER),
            Some([as_of, due_in, expires_in]) => {
                let then = clock.time_of(as_of);
                let due = (!due_in.is_zero()).then(|| then.after(due_in));
                (then, due.unwrap_or(Time::ZERO), then.after(expires_in))
            }
        };
        let names = Names {
            group: self.group.as_deref().map(Key::new),
            key: self.dedup_key.as_deref().map(Key::new),
            ..Names::default()
        };
        let progress = Progress {
            stage,
            priority: self.priority,
            rank: 0,
            attempts: Attempts {
                failures: self.redelivery_count,
                just_failed: self.just_failed,
                crashes: 0,
                error: self.error.map(Arc::new),
            },
            due,
            expires,
            ready_since,
        };
        Some((names, progress))
    }
}

/// The clock of the converted queue. It starts out as the wall clock, by which format 1 timed each
/// message, so that a deadline can be converted without a look at any other.
pub(super) struct WallClock {
    now: Duration,
    /// The last moment at which the old queue is known to have run.
    latest: Option<Duration>,
}

impl WallClock {
    pub(super) fn at(now: Duration) -> Self {
        Self { now, latest: None }
    }

    /// A moment that lies ahead counts as now, so that no deadline grows longer because the wall
    /// clock was set back.
    fn time_of(&mut self, wall: Duration) -> Time {
        let wall = wall.min(self.now);
        self.latest = self.latest.max(Some(wall));
        Time::ZERO.after(wall)
    }

    /// All time after this moment is time spent down, which the queue's own clock measures.
    pub(super) fn moment(&self) -> Moment {
        let wall = self.latest.unwrap_or(self.now);
        Moment {
            time: Time::ZERO.after(wall),
            wall,
        }
    }
}
