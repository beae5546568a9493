//! What becomes of a delivery, by its holder's word or by the clock.

use std::time::Duration;

use overtake::{AckMode, DeadReason, SettleError};

use super::{Id, Message, Model, Place, Serial, Ticket};
use crate::scenario::{NEVER, Settlement, TICK, Wait};

/// The error that a message carries after its ack timeout.
const TIMED_OUT: &str = "the ack timeout passed";

impl Model {
    /// Settles every ticket that can be, as one operation.
    pub fn settle(&mut self, tickets: &[Ticket], how: Settlement) -> Result<(), SettleError> {
        let results: Vec<_> = tickets
            .iter()
            .map(|ticket| self.settle_one(ticket, how))
            .collect();
        self.complete();
        results.into_iter().collect()
    }

    pub fn extend(&mut self, ticket: &Ticket, span: Duration) -> Result<(), SettleError> {
        let id = self.in_flight_as(ticket)?;
        if self.settings.ack_timeout.is_some() {
            let deadline = self.after(span);
            self.get(id).place = Place::InFlight {
                consumer: ticket.consumer,
                deadline,
                dropped: false,
            };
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
        let dropped = self.ids(|m| Self::is_with(m, consumer) && m.is_dropped());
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
        let expired = self.all(|message| message.is_waiting() && message.expires <= now);
        let mut expired: Vec<_> = expired
            .map(|message| (message.priority, message.id))
            .collect();
        expired.sort();
        for (_, id) in expired {
            let message = self.take(id);
            self.kill(message, DeadReason::Expired);
        }

        let is_late =
            |m: &Message| matches!(m.place, Place::InFlight { deadline, .. } if deadline <= now);
        for id in self.ids(is_late) {
            self.totals.ack_timeouts += 1;
            self.fail(id, Some(TIMED_OUT), None);
        }
        self.complete();
    }

    /// Acks what the consumer has received, up to and including that delivery.
    pub(super) fn cover(&mut self, consumer: Serial, last: Serial) -> usize {
        let covered = self.ids(|m| Self::is_with(m, consumer) && m.delivery <= Some(last));
        for &id in &covered {
            let message = self.take(id);
            self.covered.extend(message.delivery);
            self.totals.acked += 1;
        }
        covered.len()
    }

    fn settle_one(&mut self, ticket: &Ticket, how: Settlement) -> Result<(), SettleError> {
        if how == Settlement::Ack {
            return self.ack(ticket);
        }
        let id = self.in_flight_as(ticket)?;
        let Ticket {
            consumer, ack_mode, ..
        } = *ticket;
        let keeps_dropped = ack_mode == AckMode::Cumulative && self.consumer(consumer).is_some();
        match how {
            Settlement::Ack => unreachable!("handled above"),
            Settlement::Drop if keeps_dropped => {
                self.get(id).place = Place::InFlight {
                    consumer,
                    deadline: NEVER,
                    dropped: true,
                };
            }
            Settlement::Nack | Settlement::Drop | Settlement::DropInPanic => {
                self.fail(id, None, None);
            }
            Settlement::NackAfter(wait) => self.fail(id, None, Some(wait)),
            Settlement::Fail(error) => self.fail(id, Some(error), None),
            Settlement::RetryAfter(error, wait) => self.fail(id, Some(error), Some(wait)),
            Settlement::Permanent(error) | Settlement::Reject(error) => {
                let message = Message {
                    error: Some(error.to_owned()),
                    ..self.take(id)
                };
                self.kill(message, DeadReason::Rejected);
            }
            Settlement::Release => {
                let message = self.take(id);
                self.enqueue(message);
            }
        }
        Ok(())
    }

    fn ack(&mut self, ticket: &Ticket) -> Result<(), SettleError> {
        if ticket.ack_mode == AckMode::Cumulative {
            self.cover(ticket.consumer, ticket.serial);
        }
        if self.covered.contains(&ticket.serial) {
            return Ok(());
        }
        // In flight, or waiting again after an ack timeout.
        let id = self
            .ids(|m| m.delivery == Some(ticket.serial))
            .pop()
            .ok_or(SettleError::Stale)?;
        self.take(id);
        self.totals.acked += 1;
        Ok(())
    }

    fn in_flight_as(&self, ticket: &Ticket) -> Result<Id, SettleError> {
        let mut found = self.ids(|m| m.is_in_flight() && m.delivery == Some(ticket.serial));
        found.pop().ok_or(SettleError::Stale)
    }

    pub(super) fn fail(&mut self, id: Id, error: Option<&str>, wait: Option<Duration>) {
        let mut message = Message {
            error: error.map(str::to_owned),
            ..self.take(id)
        };
        if message.failures >= self.settings.max_redeliveries {
            return self.kill(message, DeadReason::TooManyRedeliveries);
        }
        if message.expires <= self.now {
            return self.kill(message, DeadReason::Expired);
        }
        message.due = self.after(wait.unwrap_or(match self.settings.backoff {
            Wait::None => Duration::ZERO,
            Wait::Fixed(wait) => wait,
            Wait::Exponential { first, max } => max.min(first * 2u32.pow(message.failures)),
        }));
        message.failures += 1;
        self.totals.retried += 1;
        self.enqueue(message);
    }
}
