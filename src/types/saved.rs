//! A message's options in a form that outlives its queue and its clock.

use std::time::Duration;

use super::key::Names;
use super::time::{Now, Time};
use crate::MessageInfo;

/// What a dead letter or a leftover keeps of its [`SendOptions`](crate::SendOptions).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SavedOptions {
    pub(crate) names: Names,
    pub(crate) rank: i64,
    /// `None` for a message with no delay, backoff or TTL.
    pub(crate) timing: Option<Timing>,
}

/// What was left of a delay and a TTL at one moment. Unlike two wall-clock deadlines, these do
/// not grow longer if the wall clock is set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timing {
    /// The moment, since the Unix epoch.
    pub(crate) as_of: Duration,
    /// `Duration::MAX` for never, here and below.
    pub(crate) due_in: Duration,
    pub(crate) expires_in: Duration,
}

impl Timing {
    pub(crate) fn of(due: Time, expires: Time, now: &Now) -> Option<Self> {
        (due != Time::ZERO || expires != Time::NEVER).then(|| Self {
            as_of: now.wall(),
            due_in: now.get().until(due),
            expires_in: now.get().until(expires),
        })
    }
}

impl SavedOptions {
    /// When the delay and the TTL end on this queue's clock, less the time spent down.
    pub(crate) fn deadlines(&self, now: &Now) -> (Time, Time) {
        let Some(timing) = self.timing else {
            return (Time::ZERO, Time::NEVER);
        };
        let down = now.wall().saturating_sub(timing.as_of);
        let deadline = |left: Duration| match left {
            Duration::MAX => Time::NEVER,
            _ => now.get().after(left.saturating_sub(down)),
        };
        (deadline(timing.due_in), deadline(timing.expires_in))
    }

    pub(crate) fn info(&self) -> MessageInfo {
        MessageInfo {
            names: self.names.clone(),
            rank: self.rank,
            delay_left: self.timing.map_or(Duration::ZERO, |timing| timing.due_in),
            ttl_left: self
                .timing
                .map_or(Duration::MAX, |timing| timing.expires_in),
            waited: None,
        }
    }
}
