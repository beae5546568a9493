//! What becomes of the messages that a crash interrupted. [`quarantine`](crate::engine::quarantine)
//! explains how the one that caused it is found.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::Engine;
use crate::engine::messages::Slot;
use crate::engine::quarantine::SUSPECT;
use crate::types::time::Now;
use crate::{DeadReason, MessageId};

impl<T> Engine<T> {
    /// The last step of a restore. Each of the `interrupted` is nowhere, and has failed once more.
    pub(super) fn blame(&mut self, interrupted: &[Slot], now: &Now) {
        let last_accused = self.crashed().map(|(crashes, ..)| crashes).max();
        let newly_accused = last_accused.unwrap_or(0).max(SUSPECT).saturating_add(1);
        let mut is_cause_known = false;
        for &slot in interrupted {
            let attempts = &mut self.messages[slot].attempts;
            let was_last_attempt = attempts.failures >= self.config.max_redeliveries;
            attempts.error = Some(Arc::new("the process ended during this delivery".into()));
            attempts.crashes = match attempts.crashes {
                SUSPECT.. if was_last_attempt => newly_accused,
                SUSPECT.. => SUSPECT,
                crashes => crashes + 1,
            };
            if was_last_attempt && interrupted.len() == 1 {
                is_cause_known = true;
                self.die(slot, DeadReason::TooManyRedeliveries, now);
            } else {
                // The restart stands in for the backoff.
                self.retry(slot, Duration::ZERO, now);
            }
        }

        let (mut accused, others): (Vec<_>, Vec<_>) =
            self.crashed().partition(|(crashes, ..)| *crashes > SUSPECT);
        accused.sort_unstable();
        let accused: Vec<_> = accused.into_iter().map(|(_, id, _)| id).collect();
        if is_cause_known {
            accused.into_iter().for_each(|id| self.acquit(id, now));
        } else if !accused.is_empty() {
            // One that is not ready could be waiting for an accused.
            let witnesses = others
                .into_iter()
                .filter_map(|(_, id, is_ready)| is_ready.then_some(id));
            self.quarantine.begin_trial(accused, witnesses.collect());
        }
    }

    /// For each message that a crash has interrupted: its count, its id, and whether it is ready.
    fn crashed(&self) -> impl Iterator<Item = (u8, MessageId, bool)> {
        let messages = self
            .messages
            .iter()
            .filter(|(_, it)| it.attempts.crashes > 0);
        messages.map(|(_, it)| {
            (
                it.attempts.crashes,
                it.terms.stamp.id(),
                it.place.is_ready_or_buffered(),
            )
        })
    }

    /// The last of them dies. The others may only have been in flight beside it.
    #[cold]
    pub(super) fn judge_accused(&mut self, accused: Vec<MessageId>, now: &Now) {
        if let Some(slot) = accused.last().and_then(|id| self.find_waiting(*id))
            // It may have been replaced meanwhile, or this run may allow more attempts.
            && self.messages[slot].attempts.failures > self.config.max_redeliveries
        {
            self.take_out(slot);
            self.die(slot, DeadReason::TooManyRedeliveries, now);
        }
        accused.into_iter().for_each(|id| self.acquit(id, now));
    }

    /// Makes it an ordinary suspect again.
    fn acquit(&mut self, id: MessageId, now: &Now) {
        if let Some(slot) = self.find_waiting(id) {
            self.messages[slot].attempts.crashes = SUSPECT;
            self.rearrange(slot, now);
            self.record_progress(slot);
        }
    }
}
