//! Woken tasks that have yet to come. Nothing says whether they ever will, so they are relied on
//! only for a round of real time. Then the timer thread has others woken in their stead.

use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct Round {
    number: u64,
    expected: usize,
    /// `None` as long as nobody depends on them.
    end: Option<Instant>,
}

impl Round {
    #[inline]
    pub(super) fn expected(&self) -> usize {
        self.expected
    }

    #[inline]
    pub(super) fn end(&self) -> Option<Instant> {
        self.end
    }

    /// Expects one more, who stands for so many messages. Returns the number of the round.
    pub(super) fn expect(&mut self, messages: usize) -> u64 {
        self.expected += messages;
        self.number
    }

    /// One that was woken in the round with this number has come, or was dropped.
    pub(super) fn arrive(&mut self, number: u64, messages: usize) {
        if number == self.number {
            self.expected -= messages;
        }
    }

    /// Makes sure that the round ends, and says whether there is a thread that could see to it.
    #[inline]
    pub(super) fn end_after(&mut self, patience: Duration) -> bool {
        let has_timer = !cfg!(any(target_family = "wasm", overtake_loom));
        if has_timer {
            self.end.get_or_insert_with(|| Instant::now() + patience);
        }
        has_timer
    }

    /// Starts the next round if this one is over, and says whether any failed to come in it.
    pub(super) fn give_up_if_over(&mut self, now: Instant) -> bool {
        self.end.take_if(|end| *end <= now).is_some() && {
            self.number += 1;
            std::mem::take(&mut self.expected) > 0
        }
    }
}
