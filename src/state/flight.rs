//! How a delivery ends: in an ack, or with its message given back.

use std::hash::BuildHasher;
use std::time::Duration;

use super::account::{Receipt, Tracking};
use super::{Change, Event, State};
use crate::failure::Retry;
use crate::message::{ConsumerId, Envelope, Message, Token};
use crate::time::Now;
use crate::{DeadReason, Failure, Leftover, SettleError};

/// Says which delivery is meant.
#[derive(Clone, Copy)]
pub(crate) struct Slip {
    pub(crate) consumer: ConsumerId,
    pub(crate) tracking: Tracking,
    pub(crate) token: Token,
}

/// How a message is given back.
#[derive(Clone)]
pub(crate) enum Verdict {
    Release,
    Fail(Failure),
    /// Its delivery was dropped, and not by a panic.
    Dropped,
}

impl Verdict {
    pub(crate) const NACK: Self = Self::Fail(Failure::unexplained(Retry::AfterBackoff));
}

impl<T> State<T> {
    /// Books acks for which [`acks_can_wait`](Self::acks_can_wait) held.
    pub(crate) fn credit_acks(&mut self, consumer: ConsumerId, count: usize) {
        self.credit_own_acks(consumer, count);
        self.account_changed(consumer);
    }

    /// The same for a consumer that is receiving, and so is attached and awake.
    #[inline(always)]
    pub(crate) fn credit_own_acks(&mut self, consumer: ConsumerId, count: usize) {
        self.stats.acked += count as u64;
        self.free_slots(consumer, count);
    }

    pub(crate) fn ack(&mut self, slip: Slip, envelope: &Envelope) -> Result<(), SettleError> {
        if slip.tracking == Tracking::Cumulative {
            self.ack_through(slip.consumer, slip.token);
            return Ok(());
        }
        if self.reclaim(slip, envelope) {
            self.finish(envelope);
            return Ok(());
        }
        // The delivery has timed out, but the work is done: better not to do it twice.
        let (id, lane) = (envelope.id(), envelope.stamp.lane());
        let copy = self.find(id, lane).ok_or(SettleError::Stale)?;
        if copy.envelope.terms().timed_out != Some(slip.token) {
            return Err(SettleError::Stale);
        }
        let copy = self.withdraw(id, lane).expect("it was just found");
        self.finish(&copy.envelope);
        self.discard(copy.payload);
        Ok(())
    }

    /// Acks all that a `Cumulative` consumer received up to `last`, and says how many those were.
    pub(crate) fn ack_through(&mut self, consumer: ConsumerId, last: Token) -> usize {
        let mut count = 0;
        while let Some(receipts) = self.accounts.receipts(consumer)
            && let Some(receipt) = receipts.pop_first_if(|receipt| receipt.token <= last)
        {
            if let Some(payload) = receipt.payload {
                self.count_undropped(consumer);
                self.discard(payload);
            }
            self.land(consumer, &receipt.envelope);
            self.finish(&receipt.envelope);
            count += 1;
        }
        count
    }

    fn finish(&mut self, envelope: &Envelope) {
        self.stats.acked += 1;
        self.journal(|| Change::Gone(envelope.id()));
        self.retire(envelope);
    }

    pub(crate) fn give_back(
        &mut self,
        slip: Slip,
        message: Message<T>,
        verdict: Verdict,
        now: &Now,
    ) -> Result<(), SettleError> {
        if let (Verdict::Dropped, Tracking::Cumulative) = (&verdict, slip.tracking)
            && self.receipt(slip).is_some()
            && self.accounts[slip.consumer].attached
        {
            self.keep_in_flight(slip, message);
            return Ok(());
        }
        if !self.reclaim(slip, &message.envelope) {
            self.discard(message.payload);
            return Err(SettleError::Stale);
        }
        match verdict {
            Verdict::Release => self.requeue(message, now),
            Verdict::Fail(failure) => self.fail(message, failure, now),
            Verdict::Dropped => self.fail(message, Failure::unexplained(Retry::AfterBackoff), now),
        }
        Ok(())
    }

    /// Ends a delivery's flight, unless it has already ended without the delivery.
    fn reclaim(&mut self, slip: Slip, envelope: &Envelope) -> bool {
        if slip.tracking != Tracking::Counted {
            let receipts = self.accounts.receipts(slip.consumer);
            let Some(receipt) = receipts.and_then(|receipts| receipts.remove(slip.token)) else {
                return false;
            };
            if let Some(copy) = receipt.payload {
                self.schedule
                    .cancel_ack_timeout(receipt.deadline, slip.token, slip.consumer);
                self.discard(copy);
            }
        }
        self.land(slip.consumer, envelope);
        true
    }

    fn land(&mut self, consumer: ConsumerId, envelope: &Envelope) {
        if let Some(group) = &envelope.terms().group {
            self.group_lands(group);
        }
        self.free_slots(consumer, 1);
        self.account_changed(consumer);
    }

    #[inline]
    fn free_slots(&mut self, consumer: ConsumerId, count: usize) {
        self.stats.in_flight -= count;
        self.accounts[consumer].in_flight -= count;
    }

    fn receipt(&mut self, slip: Slip) -> Option<&mut Receipt<T>> {
        self.accounts.receipts(slip.consumer)?.get_mut(slip.token)
    }

    pub(super) fn fail(&mut self, mut message: Message<T>, failure: Failure, now: &Now) {
        let stamp = message.envelope.stamp;
        let terms = message.envelope.terms_mut();
        terms.error = failure.text;
        let wait = match failure.retry {
            Retry::Never => return self.bury(message, DeadReason::Rejected, now),
            _ if terms.failures >= self.config.max_redeliveries => {
                return self.bury(message, DeadReason::TooManyRedeliveries, now);
            }
            _ if terms.is_expired(now) => return self.bury(message, DeadReason::Expired, now),
            Retry::After(wait) => wait,
            Retry::AfterBackoff => {
                let random = || self.jitter.hash_one((stamp.id(), terms.failures));
                self.config.backoff.wait(terms.failures, random)
            }
        };
        terms.failures += 1;
        terms.just_failed = true;
        if !wait.is_zero() {
            terms.due = now.get().after(wait);
        }
        self.stats.retried += 1;
        self.trace(|| Event::Retry {
            stamp,
            failures: terms.failures,
            wait,
            error: terms.error.clone(),
        });
        self.requeue(message, now);
    }

    /// Puts back a message that has changed since it was last journaled.
    pub(super) fn requeue(&mut self, message: Message<T>, now: &Now) {
        self.journal(|| Change::Waiting(Leftover::new(&message.envelope, (), now)));
        self.enqueue(message, now);
    }
}

/// Deliveries that were dropped in `Cumulative` mode.
impl<T> State<T> {
    fn keep_in_flight(&mut self, slip: Slip, message: Message<T>) {
        self.receipt(slip).expect("it is in flight").payload = Some(message.payload);
        self.dropped += 1;
        self.accounts[slip.consumer].dropped += 1;
        if let Some(group) = &message.envelope.terms().group {
            self.group_is_dropped(group, slip.consumer);
        }
        self.account_changed(slip.consumer);
    }

    fn count_undropped(&mut self, consumer: ConsumerId) {
        self.dropped -= 1;
        self.accounts[consumer].dropped -= 1;
    }

    /// Fails them all, and says how many those were.
    pub(crate) fn recover(&mut self, consumer: ConsumerId, now: &Now) -> usize {
        let account = &self.accounts[consumer];
        let dropped = account
            .receipts
            .iter()
            .filter(|receipt| receipt.payload.is_some());
        let tokens: Vec<_> = dropped
            .take(account.dropped)
            .map(|receipt| receipt.token)
            .collect();
        for &token in &tokens {
            let message = self.seize(consumer, token);
            self.count_undropped(consumer);
            self.land(consumer, &message.envelope);
            self.fail(message, Failure::unexplained(Retry::AfterBackoff), now);
        }
        tokens.len()
    }

    /// Makes a message of a receipt that holds a payload.
    fn seize(&mut self, consumer: ConsumerId, token: Token) -> Message<T> {
        let receipt = self.accounts[consumer]
            .receipts
            .remove(token)
            .expect("it is in flight");
        Message {
            envelope: receipt.envelope,
            payload: receipt.payload.expect("the receipt holds a payload"),
        }
    }
}

/// Ack timeouts.
impl<T> State<T> {
    /// Starts the timeout of a delivery, with the copy that returns if it passes.
    pub(crate) fn arm(&mut self, slip: Slip, copy: T, now: &Now) {
        self.receipt(slip)
            .expect("no deadline has passed yet")
            .payload = Some(copy);
        self.extend(slip, self.config.ack_timeout.unwrap_or(Duration::MAX), now)
            .expect("it has a receipt");
    }

    pub(crate) fn extend(
        &mut self,
        slip: Slip,
        by: Duration,
        now: &Now,
    ) -> Result<(), SettleError> {
        if slip.tracking == Tracking::Counted {
            return Ok(());
        }
        let receipt = self.receipt(slip).ok_or(SettleError::Stale)?;
        if slip.tracking == Tracking::Timed {
            let deadline = now.get().after(by);
            let old = std::mem::replace(&mut receipt.deadline, deadline);
            self.schedule
                .cancel_ack_timeout(old, slip.token, slip.consumer);
            self.schedule_ack_timeout(deadline, slip.token, slip.consumer);
        }
        Ok(())
    }

    pub(super) fn time_out(&mut self, consumer: ConsumerId, token: Token, now: &Now) {
        let mut copy = self.seize(consumer, token);
        copy.envelope.terms_mut().timed_out = Some(token);
        self.stats.ack_timeouts += 1;
        self.trace(|| Event::AckTimeout(copy.envelope.stamp));
        self.land(consumer, &copy.envelope);
        self.fail(copy, "the ack timeout passed".into(), now);
    }
}
