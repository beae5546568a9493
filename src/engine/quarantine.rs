//! Finding the message that kills the process.
//!
//! A crash counts against everything in flight, although at most one message caused it. Those that
//! two crashes have interrupted are *suspects*, and go out one at a time, so that the innocent ones
//! finish. All other messages flow meanwhile.

use std::cmp::Reverse;

use super::messages::{Filing, Place, Slot};
use crate::collections::Ordered;
use crate::{MessageId, Priority};

#[derive(Default)]
pub(super) struct Quarantine {
    /// Whether a suspect is in flight or in an eager buffer.
    one_is_out: bool,
    /// Whether the next suspect may be made ready.
    has_vacancy: bool,
    held: Ordered<(Reverse<Priority>, MessageId), Slot>,
}

impl Quarantine {
    /// Follows a suspect from one place to another.
    #[cold]
    pub(super) fn follow(&mut self, old: Filing, new: Filing) {
        let key = |filing: Filing| (Reverse(filing.stamp.priority()), filing.stamp.id());
        if old.place == Place::Quarantined {
            self.held.remove(key(old));
        }
        if new.place == Place::Quarantined {
            self.held.insert(key(new), new.slot);
        }
        if old.place.is_out() != new.place.is_out() {
            self.one_is_out = new.place.is_out();
        }
        let takes_the_vacancy = old.place == Place::Quarantined && new.place.is_ready_or_buffered();
        self.has_vacancy = !self.one_is_out && !takes_the_vacancy;
    }

    #[inline]
    pub(super) fn one_is_out(&self) -> bool {
        self.one_is_out
    }

    #[inline]
    pub(super) fn has_vacancy(&self) -> bool {
        self.has_vacancy
    }

    /// The suspect to make ready now, if there is a vacancy.
    pub(super) fn fill_vacancy(&mut self) -> Option<Slot> {
        let first = self.held.first().filter(|_| self.has_vacancy);
        self.has_vacancy = false;
        first.map(|(_, slot)| *slot)
    }
}
