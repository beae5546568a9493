//! Broker-style dispatch: ready messages move to private buffers, consumer by consumer.

use std::collections::BTreeMap;

use super::State;
use crate::message::{ConsumerId, Parked, Stamp};
use crate::time::Now;

/// The eager consumers that have room, in the order in which they are served.
#[derive(Default)]
pub(super) struct Rota {
    with_room: BTreeMap<u64, ConsumerId>,
    turns: u64,
}

impl Rota {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.with_room.is_empty()
    }

    /// A place at the back.
    pub(super) fn next_turn(&mut self) -> u64 {
        self.turns += 1;
        self.turns
    }
}

impl<T> State<T> {
    /// A consumer without room keeps its turn for when it has some.
    pub(super) fn update_rota(&mut self, id: ConsumerId) {
        let account = &self.accounts[id];
        if account.attached && account.buffer.len() < account.room() {
            self.rota.with_room.insert(account.turn, id);
        } else {
            self.rota.with_room.remove(&account.turn);
        }
    }

    pub(super) fn fill_buffers(&mut self) {
        while !self.is_stopped()
            && let Some(highest) = self.lanes.highest_busy()
            && let Some(&id) = (self.rota.with_room.values())
                .find(|id| self.accounts[**id].config.min_priority <= highest)
        {
            let account = &mut self.accounts[id];
            let message = self
                .lanes
                .pop(account.config.min_priority)
                .expect("a lane is busy");
            self.rota.with_room.remove(&account.turn);
            let turn = self.rota.next_turn();
            account.turn = turn;
            account.buffer.insert((turn, message.envelope.stamp));
            self.park(message, Parked::Buffered { consumer: id, turn });
            self.account_changed(id);
        }
    }

    pub(super) fn unbuffer(&mut self, id: ConsumerId, turn: u64, stamp: Stamp) {
        self.accounts[id].buffer.remove((turn, stamp));
        self.account_changed(id);
    }

    /// No code has seen these messages, so they return uncounted.
    pub(super) fn return_buffer(&mut self, id: ConsumerId, now: &Now) {
        while let Some(&(_, stamp)) = self.accounts[id].buffer.first() {
            let message = self
                .withdraw(stamp.id(), stamp.lane())
                .expect("a buffered message waits");
            self.enqueue(message, now);
        }
    }
}
