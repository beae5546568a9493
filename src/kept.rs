//! A message's keys and deadlines in a form that outlives its queue and its clock.

use std::time::Duration;

use crate::key::Key;
use crate::message::Terms;
#[cfg(feature = "serde")]
use crate::serde_support::stored::or_never;
use crate::time::{Now, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub(crate) struct Kept {
    pub(crate) group: Option<String>,
    pub(crate) dedup_key: Option<String>,
    pub(crate) timing: Option<Timing>,
}

/// What was left of a delay and a TTL at one moment. Unlike two wall-clock deadlines, these do
/// not grow longer if the wall clock is set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub(crate) struct Timing {
    /// The moment, since the Unix epoch.
    pub(crate) as_of: Duration,
    /// `Duration::MAX` for never, here and below.
    #[cfg_attr(
        feature = "serde",
        serde(with = "or_never", default = "or_never::never")
    )]
    pub(crate) due_in: Duration,
    #[cfg_attr(
        feature = "serde",
        serde(with = "or_never", default = "or_never::never")
    )]
    pub(crate) expires_in: Duration,
}

impl Kept {
    pub(crate) fn of(terms: &Terms, now: &Now) -> Self {
        let text = |key: &Key| key.as_str().to_owned();
        Self {
            group: terms.group.as_ref().map(text),
            dedup_key: terms.dedup_key.as_ref().map(text),
            timing: terms.is_timed().then(|| Timing {
                as_of: now.wall(),
                due_in: now.get().until(terms.due),
                expires_in: now.get().until(terms.expires),
            }),
        }
    }

    /// Terms with these keys and no deadlines.
    pub(crate) fn keys(&self) -> Terms {
        Terms {
            group: self.group.as_deref().map(Key::new),
            dedup_key: self.dedup_key.as_deref().map(Key::new),
            ..Terms::NONE
        }
    }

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
}
