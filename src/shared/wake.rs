//! Whom to wake after an operation: only those who can go on, and no more than there is work for.

use super::Core;
use super::waiters::{List, Need};

impl<T> Core<T> {
    #[inline]
    pub(super) fn wake_those_who_can_go_on(&mut self) {
        if self.state.is_finished() {
            List::of_receivers().for_each(|list| self.waiters.wake_all(list));
        }
        if let Some((ready, highest)) = self.state.ready() {
            let takeable = ready.min(self.state.allowance());
            while !self.waiters.covers(takeable)
                && let Some(list) = self.waiters.list_for(highest.lane())
            {
                self.waiters.wake_newest(list);
            }
        }
        if self.waiters.has_other_needs() {
            self.wake_for_other_needs();
        }
    }

    fn wake_for_other_needs(&mut self) {
        let Self { state, waiters, .. } = self;
        while waiters.has(List::GATE) && !waiters.covers(state.allowance()) {
            waiters.wake_newest(List::GATE);
        }
        if waiters.has(List::BATCH) {
            if state.is_closed() || state.is_full() {
                waiters.wake_all(List::BATCH);
            }
            waiters.wake_where(
                List::BATCH,
                0..=state.waiting() as u64,
                |need| matches!(need, Need::Batch(id, count) if state.on_offer(id) >= count),
            );
        }
        if state.is_closed() {
            waiters.wake_all(List::PLACE);
        }
        if state.is_all_at_hand() {
            waiters.wake_all(List::SETTLED);
        }
        if state.is_idle() {
            waiters.wake_all(List::IDLE);
        }
    }
}
