//! What a durable queue has put in its journal, but not yet told the caller of: sends that have
//! not entered, and receives that no code has seen.
//!
//! Either can still be undone, by its caller or by a shutdown. So until then a send only keeps
//! its places, and a receive's messages stay here.

use std::collections::BTreeMap;
use std::mem;

use super::gate::Turn;
use super::{Change, State};
use crate::message::{ConsumerId, Message, Token};
use crate::time::Now;
use crate::{Leftover, MessageId, SendError};

pub(super) struct Pending<T> {
    /// How many messages each send has, by its first id.
    sends: BTreeMap<MessageId, usize>,
    receives: BTreeMap<ConsumerId, Unseen<T>>,
}

struct Unseen<T> {
    messages: Vec<Message<T>>,
    first_token: Token,
    last_turn: Option<Turn>,
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self {
            sends: BTreeMap::new(),
            receives: BTreeMap::new(),
        }
    }
}

impl<T> State<T> {
    /// Journals one or more admitted messages.
    pub(crate) fn stage(&mut self, messages: &[Message<T>], encoded: Vec<Vec<u8>>, now: &Now) {
        let first_id = messages[0].envelope.id();
        self.pending.sends.insert(first_id, messages.len());
        self.line.stage(messages.len());
        for (message, payload) in messages.iter().zip(encoded) {
            self.journal(|| Change::Sent(Leftover::new(&message.envelope, payload, now)));
        }
    }

    /// Says whether staged messages may now [`enter`](Self::enter). Other sends may have taken
    /// their keys meanwhile, or filled the queue with what they may not evict.
    pub(crate) fn confirm(&mut self, messages: &[Message<T>]) -> Result<(), SendError<()>> {
        let first_id = messages[0].envelope.id();
        if !self.pending.sends.contains_key(&first_id) {
            return Err(SendError::Closed(()));
        }
        self.check_dedup_keys(messages)?;
        if self.config.overflow.evicts()
            && !(self.line.demand(messages)).is_some_and(|demand| self.can_evict_for(demand))
        {
            return Err(SendError::Full(()));
        }
        self.unstage(first_id);
        Ok(())
    }

    /// Undoes a send, if it is still staged.
    pub(crate) fn revoke(&mut self, first_id: MessageId) {
        for index in 0..self.unstage(first_id) {
            self.journal(|| Change::Gone(first_id.plus(index)));
        }
    }

    fn unstage(&mut self, first_id: MessageId) -> usize {
        let count = self.pending.sends.remove(&first_id).unwrap_or(0);
        self.line.unstage(count);
        count
    }

    /// Keeps what a consumer has just received, until the journal has it.
    pub(crate) fn withhold(&mut self, id: ConsumerId, hand: &mut Vec<Message<T>>, token: Token) {
        let unseen = Unseen {
            messages: mem::take(hand),
            first_token: token,
            last_turn: self.gate.last_turn(),
        };
        self.pending.receives.insert(id, unseen);
    }

    /// The messages that were withheld, unless a shutdown has put them back.
    pub(crate) fn show(&mut self, id: ConsumerId) -> Option<Vec<Message<T>>> {
        Some(self.pending.receives.remove(&id)?.messages)
    }

    /// Undoes a receive, if its messages are still withheld.
    pub(crate) fn put_back(&mut self, consumer: ConsumerId, now: &Now) {
        let Some(unseen) = self.pending.receives.remove(&consumer) else {
            return;
        };
        if let Some(last) = unseen.last_turn {
            self.gate.refund(last, unseen.messages.len());
        }
        self.release_unseen(consumer, unseen.first_token, unseen.messages, now);
    }

    /// For a shutdown. Once the store is released, a dropped future could undo nothing there.
    pub(crate) fn undo_pending(&mut self, now: &Now) {
        while let Some(&first_id) = self.pending.sends.keys().next() {
            self.revoke(first_id);
        }
        while let Some(&consumer) = self.pending.receives.keys().next() {
            self.put_back(consumer, now);
        }
    }
}
