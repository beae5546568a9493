//! Fetching messages into the cache before their turn.
//!
//! In a large backlog, the next message lies far from the last, and waiting for memory takes longer
//! than all else that a receive does. The processor can wait for many reads at once. So now and then
//! the next few messages are read together, and nothing is done with what was read.

use std::hint::black_box;

use crate::Priority;
use crate::engine::Engine;
use crate::engine::messages::Slot;

/// How many messages are read at once.
const STRIDE: usize = 24;

/// A backlog that fits in the cache anyway.
const SMALL: usize = 8192;

/// Counts the messages that leave, to tell when the next ones are to be read.
#[derive(Default)]
pub(in crate::engine) struct Countdown(usize);

impl Countdown {
    /// Counts one, and starts again if that was the last.
    #[inline(always)]
    fn is_over(&mut self) -> bool {
        self.0 = self.0.checked_sub(1).unwrap_or(STRIDE - 1);
        self.0 == STRIDE - 1
    }
}

impl<T> Engine<T> {
    /// Comes before a message leaves a lane.
    #[inline(always)]
    pub(super) fn read_ahead_in(&mut self, lane: Priority) {
        if self.counts.waiting() > SMALL && self.countdown.is_over() {
            self.read(|| self.lanes.upcoming(lane, STRIDE));
        }
    }

    /// Comes before a timer of this lane fires.
    #[inline(always)]
    pub(super) fn read_ahead_of_timers(&mut self, lane: Priority) {
        if self.counts.waiting() > SMALL && self.countdown.is_over() {
            self.read(|| self.timers.upcoming(lane).take(STRIDE));
        }
    }

    /// Each loop reads only what the one before has led to, so that its reads overlap.
    #[inline(never)]
    fn read<I: Iterator<Item = Slot>>(&self, upcoming: impl FnOnce() -> I) {
        let mut messages = Vec::with_capacity(2 * STRIDE);
        upcoming().for_each(|slot| messages.push(&self.messages[slot]));
        messages.iter().for_each(|message| message.touch());
        for message in &messages {
            self.messages.touch_index_of(message);
            if let Some(key) = message.key {
                black_box((self.keys.name(key).hash(), self.keys[key].is_running()));
            }
            message.group.inspect(|it| self.groups[*it].touch());
            message.tenant.inspect(|it| self.tenants[*it].touch());
        }
        for message in &messages {
            message.key.inspect(|it| self.keys.touch_index_of(*it));
            let successor = message.group.and_then(|it| self.groups[it].second());
            successor.inspect(|slot| self.messages[*slot].touch());
        }
    }
}
