//! Deliveries that fail by taking too long.

use std::time::Duration;

use super::{Effect, Event, Slip, State, Tracking};
use crate::SettleError;
use crate::message::{ConsumerId, Token};
use crate::time::Now;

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

    /// Frees the place of an overdue handler, and says whether the consumer's next delivery goes
    /// to an async loop.
    pub(crate) fn supervise(&mut self, consumer: ConsumerId, supervised: bool) {
        let account = &mut self.accounts[consumer];
        self.overdue -= usize::from(std::mem::take(&mut account.overdue));
        account.supervised_from = supervised.then_some(self.next_token);
    }

    pub(crate) fn is_overdue(&self, consumer: ConsumerId) -> bool {
        self.accounts[consumer].overdue
    }

    pub(super) fn time_out(&mut self, consumer: ConsumerId, token: Token, now: &Now) {
        let mut copy = self.seize(consumer, token);
        copy.envelope.terms_mut().timed_out = Some(token);
        self.stats.ack_timeouts += 1;
        self.trace(|| Event::AckTimeout(copy.envelope.stamp));
        let account = &mut self.accounts[consumer];
        if account.supervised_from.is_some_and(|first| first <= token) {
            account.overdue = true;
            self.overdue += 1;
            self.effects.push(Effect::Overdue(consumer));
        }
        self.land(consumer, &copy.envelope);
        self.fail(copy, "the ack timeout passed".into(), now);
    }
}
