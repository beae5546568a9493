//! What becomes of a delivery by its holder's word, and of any message by the clock.

use std::cmp::Reverse;
use std::time::Duration;

use overtake::{AckMode, DeadReason, Outcome, SettleError};

use super::{Flight, Id, Lease, Message, Model, Place, Serial};
use crate::scenario::{NEVER, Settlement, TICK, Wait};

/// The error that a message carries after its ack timeout.
const TIMED_OUT: &str = "the ack timeout passed";

impl Model {
    /// Settles every lease that can be, as one operation.
    pub fn settle(&mut self, leases: &[Lease], how: Settlement) -> Result<(), SettleError> {
        let results: Vec<_> = leases.iter().map(|it| self.settle_one(it, how)).collect();
        self.complete();
        results.into_iter().collect()
    }

    pub fn extend(&mut self, lease: &Lease, span: Duration) -> Result<(), SettleError> {
        let id = self.in_flight_as(lease)?;
        if self.settings.ack_timeout.is_some() && lease.ack_mode != AckMode::Cumulative {
            self.flight_of(id).deadline = self.after(span);
        }
        self.fall_due();
        Ok(())
    }

    pub fn ack_all(&mut self, consumer: Serial) -> usize {
        let ack_mode = self.consumer(consumer).map(|settings| settings.ack_mode);
        if ack_mode != Some(AckMode::Cumulative) {
            return 0;
        }
        let acked = self.cover(consumer, Serial::MAX);
        self.complete();
        acked
    }

    pub fn recover(&mut self, consumer: Serial) -> usize {
        let dropped = self.ids(|m| m.is_with(consumer) && m.is_dropped());
        for &id in &dropped {
            self.fail(id, None, None);
        }
        self.complete();
        dropped.len()
    }

    pub fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.now += TICK;
            self.fall_due();
        }
    }

    fn fall_due(&mut self) {
        let now = self.now;
        let expired = self.all(|m| m.is_waiting() && m.expires <= now);
        let mut expired: Vec<_> = expired.map(|m| (m.priority, m.id)).collect();
        expired.sort();
        for (_, id) in expired {
            let message = self.take(id);
            self.kill(message, DeadReason::Expired);
        }

        for id in self.ids(|m| m.flight().is_some_and(|flight| flight.deadline <= now)) {
            self.totals.ack_timeouts += 1;
            self.fail(id, Some(TIMED_OUT), None);
        }

        let due = self.all(|m| m.place == Place::Delayed && m.due <= now);
        let mut due: Vec<_> = due.map(|m| (Reverse(m.priority), m.id)).collect();
        due.sort();
        for (_, id) in due {
            let message = self.take(id);
            self.enqueue(message);
        }
        self.complete();
    }

    /// Acks what the consumer has received, up to and including that delivery.
    pub(super) fn cover(&mut self, consumer: Serial, last: Serial) -> usize {
        let covered = self.ids(|m| m.is_with(consumer) && m.delivery <= Some(last));
        for &id in &covered {
            let message = self.take(id);
            self.covered.extend(message.delivery);
            self.end(message, Outcome::Acked);
        }
        covered.len()
    }

    fn settle_one(&mut self, lease: &Lease, how: Settlement) -> Result<(), SettleError> {
        if how == Settlement::Ack {
            return self.ack(lease);
        }
        let id = self.in_flight_as(lease)?;
        let keeps_dropped =
            lease.ack_mode == AckMode::Cumulative && self.consumer(lease.consumer).is_some();
        match how {
            Settlement::Ack => unreachable!("handled above"),
            Settlement::Drop if keeps_dropped => {
                let flight = self.flight_of(id);
                (flight.dropped, flight.deadline) = (true, NEVER);
            }
            Settlement::Nack | Settlement::Drop | Settlement::DropInPanic => {
                self.fail(id, None, None);
            }
            Settlement::NackAfter(wait) => self.fail(id, None, Some(wait)),
            Settlement::Fail(error) => self.fail(id, Some(error), None),
            Settlement::RetryAfter(error, wait) => self.fail(id, Some(error), Some(wait)),
            Settlement::Permanent(error) | Settlement::Reject(error) => {
                let mut message = self.take(id);
                message.error = Some(error.to_owned());
                self.kill(message, DeadReason::Rejected);
            }
            Settlement::Release => self.release(id, Duration::ZERO),
            Settlement::ReleaseAfter(wait) | Settlement::Postpone(wait) => self.release(id, wait),
        }
        Ok(())
    }

    fn ack(&mut self, lease: &Lease) -> Result<(), SettleError> {
        if lease.ack_mode == AckMode::Cumulative {
            self.cover(lease.consumer, lease.serial);
        }
        if self.covered.contains(&lease.serial) {
            return Ok(());
        }
        // In flight, or waiting again after an ack timeout.
        let id = self.find(|m| m.delivery == Some(lease.serial));
        let message = self.take(id.ok_or(SettleError::Stale)?);
        self.end(message, Outcome::Acked);
        Ok(())
    }

    fn in_flight_as(&self, lease: &Lease) -> Result<Id, SettleError> {
        self.find(|m| m.is_in_flight() && m.delivery == Some(lease.serial))
            .ok_or(SettleError::Stale)
    }

    fn flight_of(&mut self, id: Id) -> &mut Flight {
        match &mut self.get(id).place {
            Place::InFlight(flight) => flight,
            place => unreachable!("{id} is {place:?}"),
        }
    }

    /// Leaves the count and the last error as they are.
    fn release(&mut self, id: Id, wait: Duration) {
        let message = self.take(id);
        self.come_back(message, wait, 0);
    }

    fn fail(&mut self, id: Id, error: Option<&str>, wait: Option<Duration>) {
        let mut message = self.take(id);
        message.error = error.map(str::to_owned);
        if message.failures >= self.settings.max_redeliveries {
            return self.kill(message, DeadReason::TooManyRedeliveries);
        }
        let wait = wait.unwrap_or(match self.settings.backoff {
            Wait::None => Duration::ZERO,
            Wait::Fixed(wait) => wait,
            Wait::Exponential { first, max } => max.min(first * 2u32.pow(message.failures)),
        });
        self.come_back(message, wait, 1);
    }

    /// Returns a message from a consumer, with this many more failures to its name.
    pub(super) fn come_back(&mut self, mut message: Message, wait: Duration, failures: u32) {
        if message.expires <= self.now {
            self.kill(message, DeadReason::Expired);
        } else if self.any(|m| m.is_waiting() && m.shares_key_with(&message)) {
            self.end(message, Outcome::Replaced);
        } else {
            message.due = self.after(wait);
            message.failures += failures;
            self.totals.retried += u64::from(failures);
            self.enqueue(message);
        }
    }
}
