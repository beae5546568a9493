//! What an operator does to a queue.

use std::time::Duration;

use overtake::Priority;

use super::{Dead, Id, Message, Model, Payload, Place};

impl Model {
    pub fn cancel(&mut self, id: Id) -> Option<Payload> {
        let payload = self.is_waiting(id).then(|| self.withdraw(id).payload);
        self.complete();
        payload
    }

    pub fn reprioritize(&mut self, id: Id, priority: Priority) -> bool {
        if !self.is_waiting(id) {
            return false;
        }
        let message = self.get(id);
        if message.priority != priority {
            message.priority = priority;
            message.place = Place::Queued;
            self.pulls.retain(|&(other, ..)| other != id);
        }
        self.complete();
        true
    }

    pub fn drain(&mut self) -> Vec<Payload> {
        let waiting = self.waiting();
        let payloads = waiting
            .iter()
            .map(|listed| self.withdraw(listed.id).payload)
            .collect();
        self.complete();
        payloads
    }

    pub fn take_dead_letters(&mut self) -> Vec<Dead> {
        let letters = self.dead_letters();
        self.messages.retain(|message| !message.is_dead());
        self.totals.dead_letters_taken += letters.len() as u64;
        letters
    }

    pub fn redrive(&mut self, chosen: impl Fn(Payload) -> bool) -> usize {
        let mut redriven = 0;
        for id in self.ids(|m| m.is_dead() && chosen(m.payload) && m.expires > self.now) {
            let Message {
                priority,
                dedup_key,
                ..
            } = *self.get(id);
            if dedup_key.and_then(|key| self.owner_of(key)).is_none()
                && self.has_room_for(&[priority])
            {
                let dead = self.take(id);
                let due = Duration::ZERO;
                self.enqueue(Message {
                    due,
                    failures: 0,
                    last_count: 0,
                    error: None,
                    ..dead
                });
                redriven += 1;
            }
        }
        self.totals.redriven += redriven as u64;
        self.complete();
        redriven
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn close(&mut self) {
        self.closed = true;
    }

    fn is_waiting(&self, id: Id) -> bool {
        self.ids(Message::is_waiting).contains(&id)
    }

    pub(super) fn withdraw(&mut self, id: Id) -> Message {
        self.totals.withdrawn += 1;
        self.take(id)
    }
}
