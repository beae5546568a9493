//! What an operator does to messages.

use std::mem::replace;
use std::time::Duration;

use overtake::{Outcome, Priority};

use super::room::{Demand, Verdict};
use super::{Dead, Id, Message, Model, Payload, Place, Scope};

impl Model {
    pub fn cancel(&mut self, id: Id) -> Option<Payload> {
        let payload = self.is_waiting(id).then(|| self.withdraw(id));
        self.complete();
        payload
    }

    pub fn reprioritize(&mut self, id: Id, priority: Priority) -> bool {
        self.revise(id, |message| {
            replace(&mut message.priority, priority) != priority
        })
    }

    pub fn rerank(&mut self, id: Id, rank: i64) -> bool {
        self.revise(id, |message| replace(&mut message.rank, rank) != rank)
    }

    /// `edit` says whether it changed anything. If so, the message leaves an eager buffer.
    fn revise(&mut self, id: Id, edit: impl FnOnce(&mut Message) -> bool) -> bool {
        if !self.is_waiting(id) {
            return false;
        }
        let message = self.get(id);
        if edit(message) && message.is_buffered() {
            message.place = Place::Queued;
        }
        self.line_up(None);
        self.complete();
        true
    }

    pub fn drain(&mut self, scope: Scope) -> Vec<Payload> {
        let mut waiting = self.waiting();
        waiting.retain(|listed| scope.covers(listed.info.labels.tenant));
        let payloads = waiting.iter().map(|listed| listed.payload).collect();
        // Others in their groups move up in this order.
        waiting.sort_by_key(|listed| listed.id);
        for listed in waiting {
            self.withdraw(listed.id);
        }
        self.complete();
        payloads
    }

    pub fn take_dead_letters(&mut self) -> Vec<Dead> {
        let letters = self.dead_letters();
        for letter in &letters {
            self.discard_dead_letter(letter.id);
        }
        letters
    }

    pub fn discard_dead_letter(&mut self, id: Id) -> bool {
        let is_dead = self.any(|m| m.id == id && m.is_dead());
        if is_dead {
            self.take(id);
            self.totals.dead_letters_taken += 1;
        }
        is_dead
    }

    pub fn redrive(&mut self, chosen: impl Fn(Payload) -> bool) -> usize {
        let mut redriven = 0;
        for id in self.ids(|m| m.is_dead() && chosen(m.payload) && m.expires > self.now) {
            let letter = &self.messages[self.position(id)];
            if letter.key.and_then(|key| self.id_of(key)).is_none()
                && self.judge(&Demand::of(letter), self.senders.len()) == Verdict::Fits
            {
                let letter = self.take(id);
                self.enqueue(Message {
                    due: Duration::ZERO,
                    failures: 0,
                    last_count: 0,
                    error: None,
                    interruptions: 0,
                    ..letter
                });
                redriven += 1;
            }
        }
        self.totals.redriven += redriven as u64;
        self.complete();
        redriven
    }

    pub(super) fn is_waiting(&self, id: Id) -> bool {
        self.any(|message| message.id == id && message.is_waiting())
    }

    pub(super) fn withdraw(&mut self, id: Id) -> Payload {
        let message = self.take(id);
        let payload = message.payload;
        self.end(message, Outcome::Withdrawn);
        payload
    }
}
