//! `AckMode::Cumulative`: acks that cover earlier deliveries, and deliveries that stay in flight
//! when they are dropped.

use super::{Slip, State};
use crate::Failure;
use crate::failure::Retry;
use crate::message::{ConsumerId, Message, Token};
use crate::time::Now;

impl<T> State<T> {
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

    pub(super) fn keep_in_flight(&mut self, slip: Slip, message: Message<T>) {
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
}
