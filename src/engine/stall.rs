//! A group or a key *stalls* a `Cumulative` consumer if messages wait behind a delivery that the
//! consumer has dropped. Only that consumer can end the wait, so it is told instead of hanging.

use super::consumers::ConsumerId;

/// Whom a group or a key no longer stalls, and whom it stalls now.
pub(super) type StallChange = [Option<ConsumerId>; 2];

#[derive(Default)]
pub(super) struct Stall {
    dropped_by: Option<ConsumerId>,
    /// As of the last [`update`](Self::update).
    stalled: Option<ConsumerId>,
}

impl Stall {
    /// Notes who has dropped the message in flight, if anyone has.
    #[inline]
    pub(super) fn set_dropped(&mut self, by: Option<ConsumerId>) {
        self.dropped_by = by;
    }

    #[inline]
    pub(super) fn update(&mut self, any_waits: bool) -> Option<StallChange> {
        let stalled = self.dropped_by.filter(|_| any_waits);
        let old = std::mem::replace(&mut self.stalled, stalled);
        (old != stalled).then_some([old, stalled])
    }
}
