//! How a delivery ends: in an ack, with its message given back, or by taking too long.

use std::time::Duration;

use crate::engine::consumers::Handler;
use crate::engine::counts::Total;
use crate::engine::filing::Place;
use crate::engine::messages::{Slot, Token};
use crate::engine::{ConsumerId, Engine, Event, Receipt};
use crate::types::failure::Retry;
use crate::types::time::{Now, Time};
use crate::{DeadReason, Failure, Outcome, SettleError};

/// How a message is given back.
pub(crate) enum Verdict {
    Fail(Failure),
    /// Its delivery was dropped, and not by a panic.
    Dropped,
}

impl<T> Engine<T> {
    /// Books the acks of plain messages, which change nothing but counts.
    pub(crate) fn credit_acks(&mut self, consumer: ConsumerId, count: usize) {
        self.credit_own_acks(consumer, count);
        self.update_consumer(consumer);
    }

    /// The same for a consumer that is receiving, and so is attached and awake.
    #[inline(always)]
    pub(crate) fn credit_own_acks(&mut self, consumer: ConsumerId, count: usize) {
        self.counts.end(Outcome::Acked, count);
        self.end_deliveries(consumer, count);
    }

    #[inline(always)]
    fn end_deliveries(&mut self, consumer: ConsumerId, count: usize) {
        self.counts.end_deliveries(count);
        self.consumers[consumer].end_deliveries(count);
    }

    /// The message for which a delivery's ack would count, and where that is.
    #[inline]
    fn find_delivered(&self, receipt: &Receipt) -> Option<(Slot, Place)> {
        let message = self.messages.get(receipt.slot?)?;
        (message.terms.token == receipt.token).then_some((receipt.slot?, message.place))
    }

    #[inline]
    fn find_in_flight(&self, receipt: &Receipt) -> Result<Slot, SettleError> {
        let found = self.find_delivered(receipt);
        let (slot, _) =
            (found.filter(|(_, place)| place.is_in_flight())).ok_or(SettleError::Stale)?;
        Ok(slot)
    }

    /// Acks one delivery alone.
    #[inline(always)]
    pub(crate) fn ack(
        &mut self,
        consumer: ConsumerId,
        receipt: &Receipt,
        now: &Now,
    ) -> Result<(), SettleError> {
        if receipt.is_plain() {
            self.credit_acks(consumer, 1);
            return Ok(());
        }
        match self.find_delivered(receipt).ok_or(SettleError::Stale)? {
            (slot, Place::InFlight { .. }) => self.ack_in_flight(slot, now),
            // The delivery has timed out, but the work is done: better not to do it twice.
            (slot, _) => {
                self.take_out(slot);
                self.finish(slot, Outcome::Acked, now);
            }
        }
        Ok(())
    }

    pub(super) fn ack_in_flight(&mut self, slot: Slot, now: &Now) {
        let consumer = self.land(slot);
        self.finish(slot, Outcome::Acked, now);
        self.update_consumer(consumer);
    }

    /// Acks all that a `Cumulative` consumer received up to a delivery, or else all of it. Says
    /// how many those were.
    pub(crate) fn ack_through(
        &mut self,
        consumer: ConsumerId,
        last: Option<&Receipt>,
        now: &Now,
    ) -> usize {
        let (last, mut count) = (last.map_or(Token::MAX, |receipt| receipt.token), 0);
        // If the id is another consumer's by now, all of that one's tokens are later.
        while let Some(account) = self.consumers.get(consumer)
            && let Some((_, slot)) = account.first_received().filter(|(token, _)| *token <= last)
        {
            self.ack_in_flight(slot, now);
            count += 1;
        }
        count
    }

    /// Ends a flight, and leaves the message nowhere. Its consumer is then to be updated.
    #[inline(always)]
    fn land(&mut self, slot: Slot) -> ConsumerId {
        let Place::InFlight { consumer, deadline } = self.messages[slot].place else {
            unreachable!("only what is in flight lands");
        };
        let place = Place::InFlight { consumer, deadline };
        self.move_from(place, slot, Place::Nowhere);
        self.end_deliveries(consumer, 1);
        consumer
    }

    /// The caller drops what is left in `payload`.
    pub(crate) fn give_back(
        &mut self,
        consumer: ConsumerId,
        receipt: &Receipt,
        payload: &mut Option<T>,
        verdict: &Verdict,
        now: &Now,
    ) -> Result<(), SettleError> {
        let failure = match verdict {
            Verdict::Fail(failure) => failure,
            Verdict::Dropped => &Failure::NACK,
        };
        if receipt.is_plain() {
            self.end_deliveries(consumer, 1);
            if let Retry::Uncounted(Duration::ZERO) = failure.retry {
                self.enter_plain(receipt.stamp, payload);
            } else {
                let slot = self.create_for_plain(receipt.stamp, payload);
                self.fail(slot, failure, now);
            }
            self.update_consumer(consumer);
            return Ok(());
        }
        let slot = self.find_in_flight(receipt)?;
        self.put_payload(slot, payload);
        let account = &self.consumers[consumer];
        if matches!(verdict, Verdict::Dropped) && account.is_cumulative() && account.is_attached() {
            self.keep_in_flight(consumer, slot, now);
        } else {
            self.fail_in_flight(slot, failure, 0, now);
        }
        Ok(())
    }

    /// A delivery that is dropped in `Cumulative` mode waits for a later ack to cover it.
    fn keep_in_flight(&mut self, consumer: ConsumerId, slot: Slot, now: &Now) {
        let message = &self.messages[slot];
        let (group, key) = (message.group, message.key);
        self.consumers
            .keep_dropped(consumer, message.terms.token, slot);
        if let Some(group) = group {
            self.groups[group].set_dropped(consumer);
            self.update_group(group, now);
        }
        if let Some(key) = key {
            self.keys[key].set_dropped(consumer);
            self.update_key(key);
        }
        self.update_consumer(consumer);
    }

    /// Fails all that a consumer has dropped, and says how many those were.
    pub(crate) fn recover(&mut self, consumer: ConsumerId, now: &Now) -> usize {
        let mut count = 0;
        while let Some(slot) = self.consumers[consumer].first_dropped() {
            self.fail_in_flight(slot, &Failure::NACK, 0, now);
            count += 1;
        }
        count
    }

    /// The ack of the delivery with token `late_ack` will still count, while the message waits.
    #[inline(never)]
    fn fail_in_flight(&mut self, slot: Slot, failure: &Failure, late_ack: Token, now: &Now) {
        let consumer = self.land(slot);
        self.messages[slot].terms.token = late_ack;
        self.fail(slot, failure, now);
        self.update_consumer(consumer);
    }

    /// Decides the fate of a message that is nowhere after a delivery.
    pub(super) fn fail(&mut self, slot: Slot, failure: &Failure, now: &Now) {
        let message = &mut self.messages[slot];
        if let Retry::Uncounted(wait) = failure.retry {
            self.requeue(slot, wait, now);
            return;
        }
        message.attempts.error.clone_from(&failure.text);
        let failures = message.attempts.failures;
        let wait = match failure.retry {
            Retry::Never => return self.die(slot, DeadReason::Rejected, now),
            _ if failures >= self.config.max_redeliveries => {
                return self.die(slot, DeadReason::TooManyRedeliveries, now);
            }
            Retry::After(wait) | Retry::Uncounted(wait) => wait,
            Retry::AfterBackoff => {
                let seed = self.surroundings.jitter_seed ^ message.terms.stamp.id().0 << 8;
                let random = || fastrand::Rng::with_seed(seed ^ u64::from(failures)).u64(..);
                self.config.backoff.wait(failures, random)
            }
        };
        self.retry(slot, wait, now);
    }

    /// Spends an attempt, and has the message wait again.
    pub(super) fn retry(&mut self, slot: Slot, wait: Duration, now: &Now) {
        let message = &mut self.messages[slot];
        if now.has_reached(message.terms.expires) {
            return self.die(slot, DeadReason::Expired, now);
        }
        message.attempts.failures = message.attempts.failures.saturating_add(1);
        message.attempts.just_failed = true;
        if self.requeue(slot, wait, now) {
            self.counts.add(Total::Retried, 1);
            let message = &self.messages[slot];
            let (stamp, attempts) = (message.terms.stamp, message.attempts.clone());
            self.trace(|| Event::Retry {
                stamp,
                failures: attempts.failures,
                wait,
                error: attempts.error,
            });
        }
    }

    /// Enqueues a message that has changed since it was stored, and says whether it now waits.
    pub(super) fn requeue(&mut self, slot: Slot, wait: Duration, now: &Now) -> bool {
        if !wait.is_zero() {
            self.messages[slot].terms.due = now.get().after(wait);
        }
        let waits = self.enqueue(slot, now);
        if waits {
            self.record_progress(slot);
        }
        waits
    }
}

/// # Ack timeouts
impl<T> Engine<T> {
    /// Starts the timeout of a delivery, with the copy that returns if it passes.
    pub(crate) fn arm(&mut self, receipt: &Receipt, copy: &mut Option<T>, now: &Now) {
        if let (Ok(slot), Some(timeout)) = (self.find_in_flight(receipt), self.config.ack_timeout) {
            self.put_payload(slot, copy);
            self.set_deadline(slot, now.get().after(timeout));
        }
    }

    /// Moves a delivery's deadline, if it has one, to `by` from now.
    pub(crate) fn extend(
        &mut self,
        receipt: &Receipt,
        by: Option<Duration>,
        now: &Now,
    ) -> Result<(), SettleError> {
        if receipt.is_plain() {
            return Ok(());
        }
        let slot = self.find_in_flight(receipt)?;
        match by {
            Some(Duration::ZERO) => self.time_out(slot, now),
            Some(by) => self.set_deadline(slot, now.get().after(by)),
            None => {}
        }
        Ok(())
    }

    fn set_deadline(&mut self, slot: Slot, at: Time) {
        if let Place::InFlight { consumer, deadline } = self.messages[slot].place {
            let flight = |deadline| Place::InFlight { consumer, deadline };
            self.move_from(flight(deadline), slot, flight(at));
        }
    }

    pub(super) fn time_out(&mut self, slot: Slot, now: &Now) {
        let message = &self.messages[slot];
        let (stamp, token, tenant) = (message.terms.stamp, message.terms.token, message.tenant);
        if let Place::InFlight { consumer, .. } = message.place
            && let Some(handler) = self.consumers[consumer].handler()
            && *handler == Handler::Running(token)
        {
            *handler = Handler::Overdue(tenant);
            self.gate.set_overdue(true);
            if let Some(tenant) = tenant {
                self.tenants.names_mut().retain(tenant);
                self.tenants[tenant].set_overdue(true);
            }
        }
        self.counts.add(Total::AckTimeouts, 1);
        self.trace(|| Event::AckTimeout(stamp));
        self.fail_in_flight(slot, &"the ack timeout passed".into(), token, now);
    }

    /// Says whether a delivery is still in time. If it is, and later is not, its handler keeps its
    /// place under `max_in_flight` until [`end_handler`](Self::end_handler).
    pub(crate) fn watch_handler(&mut self, consumer: ConsumerId, receipt: &Receipt) -> bool {
        let in_time = self.find_in_flight(receipt).is_ok();
        if in_time {
            *self.consumers[consumer].handler() = Some(Handler::Running(receipt.token));
        }
        in_time
    }

    pub(crate) fn end_handler(&mut self, consumer: ConsumerId) {
        if let Some(Handler::Overdue(tenant)) = self.consumers[consumer].handler().take() {
            self.gate.set_overdue(false);
            if let Some(tenant) = tenant {
                self.tenants[tenant].set_overdue(false);
                self.update_tenant(tenant);
                self.tenants.names_mut().release(tenant);
            }
        }
    }
}
