//! Whom to wake after an operation: only those who can go on, and no more than there is work for.

use super::Core;
use super::waiters::List;
use crate::Priority;

impl<T> Core<T> {
    #[inline]
    pub(super) fn wake_those_who_can_go_on(&mut self) {
        if !self.waiters.any_sleeps() {
            return;
        }
        if self.engine.is_finished() {
            self.waiters.wake_all_receivers();
        }
        if let Some(highest) = self.engine.highest_offered() {
            self.wake_for_messages(highest);
        }
        if self.waiters.has_any_from(List::Gate) {
            self.wake_for_other_needs();
        }
        self.waiters.check_on_futures();
    }

    fn wake_for_messages(&mut self, highest: Priority) {
        let Self {
            engine, waiters, ..
        } = self;
        let (gate_floor, allowance) = (engine.gate_floor(), engine.allowance());
        // With a thread on its way, there is no need even to count.
        if waiters.unexpected(allowance) > 0 {
            let takeable = engine.offered_from(gate_floor).min(allowance);
            while waiters.unexpected(takeable) > 0
                && let Some(floor) = waiters.floor_for(List::Message, highest)
                && let Some((_, id)) = waiters.last(List::Message(floor))
            {
                waiters.wake_and_expect(id, None);
            }
            while let Some(floor) = waiters.floor_for(List::Stream, highest)
                && !waiters.expects_streams_for(waiters.unexpected(takeable))
                && let Some((_, id)) = waiters.last(List::Stream(floor))
            {
                waiters.wake_and_expect(id, None);
            }
        }
        if waiters.floor_for(List::BatchSize, highest).is_some() {
            for floor in Priority::ALL.into_iter().rev() {
                if self.waiters.has(List::BatchSize(floor)) {
                    self.wake_for_batches(floor);
                }
            }
        }
    }

    fn wake_for_batches(&mut self, floor: Priority) {
        let Self {
            engine, waiters, ..
        } = self;
        let offered = engine.offered_from(floor);
        // A close or a full queue ends a linger, since no more would come.
        let least = |size| if engine.is_full() { 1 } else { size };
        while let Some((size, id)) = waiters.first(List::BatchSize(floor))
            && offered.saturating_sub(waiters.expected_in_batches()) >= least(size as usize)
        {
            waiters.wake_and_expect(id, Some(offered.min(size as usize)));
        }
        // Only the shortest linger has to begin. The others would find nothing left at their ends.
        if let Some((key, id)) = waiters.first(List::BatchLinger(floor))
            && key & NOT_BEGUN != 0
            && offered > 0
            && waiters.expected_in_batches() == 0
        {
            waiters.wake_and_expect(id, Some(1));
        }
    }

    fn wake_for_other_needs(&mut self) {
        let Self {
            engine, waiters, ..
        } = self;
        while waiters.has(List::Gate)
            && waiters.unexpected(engine.allowance()) > 0
            && let Some((priority, id)) = waiters.last(List::Gate)
            && priority >= engine.gate_floor().get().into()
        {
            waiters.wake_and_expect(id, None);
        }
        if waiters.has(List::EagerBatch) && engine.is_full() {
            waiters.wake_all(List::EagerBatch);
        }
        if engine.is_closed() {
            waiters.wake_all(List::Room);
        }
        if engine.is_all_at_hand() {
            waiters.wake_all(List::Settled);
        }
        if engine.is_idle() || engine.is_released() {
            waiters.wake_all(List::Idle);
        }
    }
}

/// The bit of a key in [`List::BatchLinger`] that says that the waiter has seen no message yet.
pub(super) const NOT_BEGUN: u64 = 1;
