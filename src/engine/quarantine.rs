//! Finding the message that kills the process.
//!
//! A crash counts against everything in flight, although at most one message caused it. Those that
//! two crashes have interrupted are *suspects*, and go out one at a time, so that the innocent ones
//! finish. All other messages flow meanwhile.
//!
//! One of those may be a killer too. So a suspect whose last attempt ends in a crash, with others in
//! flight, is only *accused*. It is held until the *witnesses*, all other messages that a crash has
//! interrupted, have each got through a delivery. A witness that is a killer is accused in its turn,
//! so the one that was accused last is then known to be one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::filing::{Filing, Place};
use super::messages::Slot;
use crate::collections::Ordered;
use crate::{MessageId, Priority};

/// The count of crashes that makes a suspect. It goes higher only to put the accused in order.
pub(super) const SUSPECT: u8 = 2;

#[derive(Default)]
pub(super) struct Quarantine {
    /// Whether a suspect is in flight or in an eager buffer.
    one_is_out: bool,
    /// Whether the next suspect may be made ready.
    has_vacancy: bool,
    held: Ordered<(Reverse<Priority>, MessageId), Slot>,
    /// In the order in which they were accused.
    accused: Vec<MessageId>,
    witnesses: BTreeSet<MessageId>,
}

impl Quarantine {
    /// Follows a message that a crash has interrupted from one place to another.
    #[cold]
    pub(super) fn follow(&mut self, old: Filing, new: Filing, crashes: u8) {
        if new.place == Place::Nowhere {
            self.witnesses.remove(&new.terms.stamp.id());
        }
        if crashes < SUSPECT {
            return;
        }
        let key = |filing: Filing| {
            (
                Reverse(filing.terms.stamp.priority()),
                filing.terms.stamp.id(),
            )
        };
        if old.place == Place::Quarantined {
            self.held.remove(key(old));
        }
        if new.place == Place::Quarantined && crashes == SUSPECT {
            self.held.insert(key(new), new.slot);
        }
        if old.place.is_out() != new.place.is_out() {
            self.one_is_out = new.place.is_out();
        }
        let takes_the_vacancy = old.place == Place::Quarantined && new.place.is_ready_or_buffered();
        self.has_vacancy = !self.one_is_out && !takes_the_vacancy;
    }

    /// Whether a message with this count of crashes must wait here instead of going out.
    #[inline]
    pub(super) fn must_hold(&self, crashes: u8) -> bool {
        crashes > SUSPECT || crashes == SUSPECT && self.one_is_out
    }

    /// Whether there is a vacancy to fill, or a trial to end.
    #[inline]
    pub(super) fn needs_follow_up(&self) -> bool {
        self.has_vacancy | self.is_trial_over()
    }

    pub(super) fn begin_trial(&mut self, accused: Vec<MessageId>, witnesses: BTreeSet<MessageId>) {
        (self.accused, self.witnesses) = (accused, witnesses);
    }

    /// The accused, once no witness is left.
    #[inline]
    pub(super) fn end_trial(&mut self) -> Option<Vec<MessageId>> {
        self.is_trial_over()
            .then(|| std::mem::take(&mut self.accused))
    }

    #[inline]
    fn is_trial_over(&self) -> bool {
        !self.accused.is_empty() && self.witnesses.is_empty()
    }

    pub(super) fn reopen_vacancy(&mut self) {
        self.has_vacancy = true;
    }

    /// The suspect to make ready now, if there is a vacancy.
    pub(super) fn fill_vacancy(&mut self) -> Option<Slot> {
        let first = self.held.first().filter(|_| self.has_vacancy);
        self.has_vacancy = false;
        first.map(|(_, slot)| *slot)
    }
}
