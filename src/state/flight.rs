//! How a delivery ends: in an ack, or with its message given back.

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
        if copy.terms.timed_out != Some(slip.token) {
            return Err(SettleError::Stale);
        }
        let copy = self.withdraw(id, lane).expect("it was just found");
        self.finish(&copy.envelope);
        self.discard(copy.payload);
        Ok(())
    }

    pub(super) fn finish(&mut self, envelope: &Envelope) {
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

    /// Puts back messages that were received together, but that no caller was given.
    pub(crate) fn release_unseen(
        &mut self,
        consumer: ConsumerId,
        first_token: Token,
        messages: Vec<Message<T>>,
        now: &Now,
    ) {
        let tracking = self.accounts[consumer].tracking;
        for (message, token) in messages.into_iter().zip(first_token..) {
            let slip = Slip {
                consumer,
                tracking,
                token,
            };
            _ = self.give_back(slip, message, Verdict::Release, now);
        }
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

    pub(super) fn land(&mut self, consumer: ConsumerId, envelope: &Envelope) {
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

    pub(super) fn receipt(&mut self, slip: Slip) -> Option<&mut Receipt<T>> {
        self.accounts.receipts(slip.consumer)?.get_mut(slip.token)
    }

    /// Makes a message of a receipt that holds a payload.
    pub(super) fn seize(&mut self, consumer: ConsumerId, token: Token) -> Message<T> {
        let receipt = self.accounts[consumer]
            .receipts
            .remove(token)
            .expect("it is in flight");
        Message {
            envelope: receipt.envelope,
            payload: receipt.payload.expect("the receipt holds a payload"),
        }
    }

    pub(super) fn fail(&mut self, mut message: Message<T>, failure: Failure, now: &Now) {
        let stamp = message.envelope.stamp;
        let terms = message.envelope.terms_mut();
        if !matches!(failure.retry, Retry::Postponed(_)) {
            terms.error = failure.text;
        }
        let wait = match failure.retry {
            Retry::Postponed(wait) => {
                if !wait.is_zero() {
                    terms.due = now.get().after(wait);
                }
                return self.requeue(message, now);
            }
            Retry::Never => return self.bury(message, DeadReason::Rejected, now),
            _ if terms.failures >= self.config.max_redeliveries => {
                return self.bury(message, DeadReason::TooManyRedeliveries, now);
            }
            _ if terms.is_expired(now) => return self.bury(message, DeadReason::Expired, now),
            Retry::After(wait) => wait,
            Retry::AfterBackoff => {
                let random = || {
                    scramble(scramble(self.jitter_seed ^ stamp.id().0) ^ u64::from(terms.failures))
                };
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

/// One step of SplitMix64. Unlike the standard hasher's, its results are the same in every build.
fn scramble(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
