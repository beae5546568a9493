//! What an operator does to a queue: cancel, reprioritize, drain, close, stop and restore.

use std::time::Duration;

use super::{Change, State};
use crate::message::{Message, Stamp};
use crate::time::{Now, Time};
use crate::{Leftover, Leftovers, MessageId, Priority};

impl<T> State<T> {
    pub(crate) fn cancel(&mut self, id: MessageId) -> Option<T> {
        Some(self.take_out(id, 0)?.payload)
    }

    fn take_out(&mut self, id: MessageId, likely: usize) -> Option<Message<T>> {
        let message = self.withdraw(id, likely)?;
        self.stats.withdrawn += 1;
        self.journal(|| Change::Gone(id));
        self.retire(&message.envelope);
        Some(message)
    }

    pub(crate) fn reprioritize(&mut self, id: MessageId, priority: Priority, now: &Now) -> bool {
        let Some(old) = self.find(id, 0).map(|message| message.stamp.priority()) else {
            return false;
        };
        if old != priority {
            let mut message = self.withdraw(id, old.lane()).expect("it was just found");
            message.envelope.stamp = Stamp::new(id, priority);
            self.requeue(message, now);
        }
        true
    }

    /// Takes out every waiting message, in the order of the listing.
    pub(crate) fn drain<R>(&mut self, mut convert: impl FnMut(Message<T>) -> R) -> Vec<R> {
        let stamps: Vec<_> = self.listing().map(|message| message.stamp).collect();
        let messages = stamps
            .iter()
            .map(|s| self.take_out(s.id(), s.lane()).expect("it was listed"));
        messages.map(&mut convert).collect()
    }

    pub(crate) fn close(&mut self) {
        self.closed = true;
    }

    /// Nobody can send or resume any more.
    pub(crate) fn lose_last_handle(&mut self) {
        self.close();
        self.gate.resume(Time::ZERO);
    }

    /// Lets go of every payload of a queue that nobody can reach. Nothing must be journaled.
    pub(crate) fn discard_all(&mut self) {
        if std::mem::needs_drop::<T>() {
            let waiting = self.drain(|message| message.payload);
            let dead = self.take_dead_letters().into_iter().map(|it| it.payload);
            waiting
                .into_iter()
                .chain(dead)
                .for_each(|it| self.discard(it));
        }
    }

    pub(crate) fn pause_for(&mut self, span: Duration, now: &Now) {
        if !span.is_zero() {
            self.gate.pause_until(now.get().after(span));
            self.set_alarm(self.gate.reopens_at());
        }
    }

    pub(crate) fn resume(&mut self) {
        self.gate.resume(Time::NEVER);
    }

    pub(crate) fn is_paused(&mut self, now: &Now) -> bool {
        self.catch_up(now);
        self.gate.is_paused()
    }

    /// Closes, and stops delivering.
    pub(crate) fn stop(&mut self) {
        self.close();
        self.gate.stop();
    }

    pub(crate) fn take_leftovers(&mut self, now: &Now) -> Leftovers<T> {
        Leftovers {
            waiting: self.drain(|m| Leftover::new(&m.envelope, m.payload, now)),
            dead: self.take_dead_letters(),
            in_flight: self.stats.in_flight,
            next_id: self.next_id,
        }
    }

    /// Fills a new queue. The ids must be distinct and at most [`MessageId::LIMIT`].
    pub(crate) fn restore(&mut self, mut leftovers: Leftovers<T>, now: &Now) {
        let after_each = leftovers.ids().map(|id| id.plus(1));
        self.next_id = after_each
            .fold(leftovers.next_id, Ord::max)
            .max(self.next_id);
        for letter in leftovers.dead {
            self.stats.sent += 1;
            let (_, expires) = letter.kept.deadlines(now);
            self.lay_to_rest(letter, expires);
        }
        leftovers.waiting.sort_by_key(|message| message.id);
        for message in leftovers.waiting {
            let message = self.revive(message, now);
            self.enqueue(message, now);
        }
    }

    /// Takes on a message that was in flight when its process died.
    #[cfg(feature = "durable")]
    pub(crate) fn restore_interrupted(&mut self, message: Leftover<T>, now: &Now) {
        self.next_id = self.next_id.max(message.id.plus(1));
        let message = self.revive(message, now);
        // The restart stands in for the backoff.
        let text = "the process ended during this delivery";
        self.fail(
            message,
            crate::Failure::retry_after(text, Duration::ZERO),
            now,
        );
    }

    fn revive(&mut self, leftover: Leftover<T>, now: &Now) -> Message<T> {
        self.stats.sent += 1;
        let message = leftover.into_message(now);
        // Two that share a key were both accepted once, so both stay. The first holds the key.
        _ = self.hold_dedup_key(&message.envelope);
        message
    }
}
