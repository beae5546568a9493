//! What holds deliveries back, for the whole queue and for one tenant alike: a pause, and the
//! deliveries that count against a rate limit.

use std::time::Duration;

use super::journal::Journal;
use crate::Priority;
use crate::collections::Ordered;
use crate::config::RateLimit;
use crate::types::record::NoteId;
use crate::types::time::{Now, Time};

/// Of several pauses the latest end wins. An open-ended one is kept apart, as it can end alone.
#[derive(Clone, Copy, Default)]
pub(super) struct Pause {
    open_ended: bool,
    /// [`Time::ZERO`] if there is no timed pause.
    until: Time,
}

impl Pause {
    pub(super) fn extend_by(&mut self, span: Duration, now: &Now) {
        match span {
            Duration::ZERO => {}
            // This needs no clock, which some targets lack.
            Duration::MAX => self.extend_to(Time::NEVER),
            span => self.extend_to(now.get().after(span)),
        }
    }

    pub(super) fn extend_to(&mut self, end: Time) {
        match end {
            Time::NEVER => self.open_ended = true,
            end => self.until = self.until.max(end),
        }
    }

    pub(super) fn end_if_open_ended(&mut self) {
        self.open_ended = false;
    }

    pub(super) fn catch_up(&mut self, now: &Now) {
        if now.has_reached(self.until) {
            self.until = Time::ZERO;
        }
    }

    #[inline]
    pub(super) fn is_on(self) -> bool {
        self.open_ended || self.until != Time::ZERO
    }

    /// When it ends, if it is on.
    pub(super) fn end(self) -> Option<Time> {
        let end = if self.open_ended {
            Time::NEVER
        } else {
            self.until
        };
        self.is_on().then_some(end)
    }

    /// When [`catch_up`](Self::catch_up) has something to do.
    pub(super) fn alarm(self) -> Time {
        match self.until {
            Time::ZERO => Time::NEVER,
            until => until,
        }
    }
}

/// The deliveries of the last span. A token bucket would be smaller, but lets twice the limit
/// through in one span.
#[derive(Default)]
pub(super) struct RecentDeliveries(Ordered<NoteId, (Time, Priority)>);

impl RecentDeliveries {
    /// Forgetting more at once would be a pause. What is left sets off the alarm again.
    const MOST_TO_FORGET: usize = 4096;

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Time, Priority)> {
        self.0.iter().map(|(_, delivery)| *delivery)
    }

    pub(super) fn count(&mut self, note: NoteId, at: Time, lane: Priority) {
        self.0.insert(note, (at, lane));
    }

    /// How many more deliveries `limit` allows now.
    #[inline]
    pub(super) fn places(&self, limit: Option<RateLimit>) -> usize {
        limit.map_or(usize::MAX, |limit| {
            (limit.deliveries as usize).saturating_sub(self.len())
        })
    }

    /// When the first delivery stops counting. Without a limit, none counts at all.
    pub(super) fn first_end(&self, limit: Option<RateLimit>) -> Time {
        self.0.first().map_or(Time::NEVER, |(_, (at, _))| {
            limit.map_or(Time::ZERO, |limit| at.after(limit.per))
        })
    }

    /// Forgets the deliveries that no longer count, and tells `forgotten` the lane of each.
    pub(super) fn catch_up(
        &mut self,
        limit: Option<RateLimit>,
        now: &Now,
        journal: &mut Journal,
        mut forgotten: impl FnMut(Priority),
    ) {
        for _ in 0..Self::MOST_TO_FORGET {
            if !now.has_reached(self.first_end(limit)) {
                return;
            }
            if let Some((note, (_, lane))) = self.0.pop_first() {
                journal.forget(note);
                forgotten(lane);
            }
        }
    }
}
