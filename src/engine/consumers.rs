//! What the queue knows of each consumer, and whose turn it is among the eager ones.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use super::filing::{Filing, Place};
use super::messages::{Slot, Token};
use super::tenants::TenantId;
use crate::collections::{Handle, Ordered, Slab};
use crate::{AckMode, ConsumerConfig, Dispatch, Priority};

pub(crate) type ConsumerId = Handle<Account>;

/// Lasts until the consumer is dropped and the last of its deliveries is settled.
pub(crate) struct Account {
    config: ConsumerConfig,
    /// Whether a receive has nothing to do for a plain message but count it.
    takes_plain: bool,
    in_flight: usize,
    attached: bool,
    /// Whether the consumer sleeps, and needs waking when this account changes.
    asleep: bool,
    /// In `Cumulative` mode, its messages in flight, and those of them that were dropped.
    received: Ordered<Token, Slot>,
    dropped: Ordered<Token, Slot>,
    /// How many groups and keys have messages waiting behind a dropped one.
    stalls: usize,
    /// Its eager buffer, and its own place in the eager round. Both go by turn.
    buffer: Ordered<u64, Slot>,
    turn: u64,
    handler: Option<Handler>,
}

/// An async handler that is to be dropped at its ack timeout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handler {
    Running(Token),
    /// Its time is up, and it keeps its place, and its tenant's, until it is dropped.
    Overdue(Option<TenantId>),
}

impl Account {
    #[inline(always)]
    pub(super) fn config(&self) -> &ConsumerConfig {
        &self.config
    }

    #[inline(always)]
    pub(super) fn takes_plain(&self) -> bool {
        self.takes_plain
    }

    #[inline]
    pub(super) fn is_eager(&self) -> bool {
        self.config.dispatch == Dispatch::Eager
    }

    #[inline]
    pub(super) fn is_cumulative(&self) -> bool {
        self.config.ack_mode == AckMode::Cumulative
    }

    pub(super) fn is_attached(&self) -> bool {
        self.attached
    }

    #[inline(always)]
    pub(super) fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// How many more deliveries the prefetch limit allows.
    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.config.prefetch - self.in_flight
    }

    #[inline(always)]
    pub(super) fn begin_deliveries(&mut self, count: usize) {
        self.in_flight += count;
    }

    #[inline(always)]
    pub(super) fn end_deliveries(&mut self, count: usize) {
        self.in_flight -= count;
    }

    pub(super) fn buffer(&self) -> &Ordered<u64, Slot> {
        &self.buffer
    }

    pub(super) fn first_received(&self) -> Option<(Token, Slot)> {
        self.received.first().copied()
    }

    pub(super) fn first_dropped(&self) -> Option<Slot> {
        self.dropped.first().map(|(_, slot)| *slot)
    }

    /// Whether it has a delivery that could still be settled.
    pub(super) fn has_live_deliveries(&self) -> bool {
        self.in_flight > self.dropped.len()
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalls > 0
    }

    pub(super) fn set_stalled(&mut self, is_stalled: bool) {
        self.stalls = self.stalls + usize::from(is_stalled) - usize::from(!is_stalled);
    }

    pub(super) fn set_asleep(&mut self, asleep: bool) {
        self.asleep = asleep;
    }

    pub(super) fn handler(&mut self) -> &mut Option<Handler> {
        &mut self.handler
    }
}

/// What a change to an account calls for.
#[derive(Default)]
pub(super) struct Consequence {
    pub(super) must_wake: bool,
    pub(super) has_left: bool,
}

#[derive(Default)]
pub(super) struct Consumers {
    accounts: Slab<Account>,
    attached: usize,
    /// How many accounts are in `Cumulative` mode, attached or not.
    cumulative: usize,
    /// Deliveries in flight that were dropped in `Cumulative` mode.
    dropped: usize,
    /// The eager consumers that have room, by turn.
    hungry: BTreeMap<u64, ConsumerId>,
    last_turn: u64,
}

impl Consumers {
    pub(super) fn attach(&mut self, config: ConsumerConfig, takes_plain: bool) -> ConsumerId {
        self.attached += 1;
        self.cumulative += usize::from(config.ack_mode == AckMode::Cumulative);
        self.last_turn += 1;
        self.accounts.insert(Account {
            config,
            takes_plain,
            in_flight: 0,
            attached: true,
            asleep: false,
            received: Ordered::default(),
            dropped: Ordered::default(),
            stalls: 0,
            buffer: Ordered::default(),
            turn: self.last_turn,
            handler: None,
        })
    }

    pub(super) fn detach(&mut self, id: ConsumerId) {
        self.attached -= 1;
        self.accounts[id].attached = false;
    }

    pub(super) fn attached(&self) -> usize {
        self.attached
    }

    pub(super) fn any_is_cumulative(&self) -> bool {
        let is_one = |(_, account): (_, &Account)| account.attached && account.is_cumulative();
        self.cumulative > 0 && self.accounts.iter().any(is_one)
    }

    pub(super) fn dropped(&self) -> usize {
        self.dropped
    }

    /// For a delivery, which may have outlived its account.
    pub(super) fn get(&self, id: ConsumerId) -> Option<&Account> {
        self.accounts.get(id)
    }

    /// Every message in an eager buffer.
    pub(super) fn buffered(&self) -> impl Iterator<Item = Slot> {
        let buffers = self.accounts.iter().map(|(_, account)| &account.buffer);
        buffers.flat_map(Ordered::iter).map(|(_, slot)| *slot)
    }

    /// Whether any account lists its messages in flight.
    #[inline(always)]
    pub(super) fn any_keeps_receipts(&self) -> bool {
        self.cumulative > 0
    }

    /// Follows a message into or out of a consumer's buffer and its receipts.
    pub(super) fn follow(&mut self, old: Filing, new: Filing) {
        match old.place {
            Place::Buffered { consumer, turn } => _ = self.accounts[consumer].buffer.remove(turn),
            Place::InFlight { consumer, .. } if self.accounts[consumer].is_cumulative() => {
                let account = &mut self.accounts[consumer];
                account.received.remove(old.terms.token);
                self.dropped -= account.dropped.remove(old.terms.token).iter().len();
            }
            _ => {}
        }
        match new.place {
            Place::Buffered { consumer, turn } => {
                self.accounts[consumer].buffer.insert(turn, new.slot)
            }
            Place::InFlight { consumer, .. } if self.accounts[consumer].is_cumulative() => {
                self.accounts[consumer]
                    .received
                    .push(new.terms.token, new.slot);
            }
            _ => {}
        }
    }

    /// A delivery was dropped in `Cumulative` mode, and its message stays in flight.
    pub(super) fn keep_dropped(&mut self, id: ConsumerId, token: Token, slot: Slot) {
        self.accounts[id].dropped.insert(token, slot);
        self.dropped += 1;
    }

    /// Must follow every change to what a consumer holds.
    #[inline(always)]
    pub(super) fn update(&mut self, id: ConsumerId) -> Consequence {
        let account = &self.accounts[id];
        match account.asleep | !account.attached | account.is_eager() {
            true => self.update_slowly(id),
            false => Consequence::default(),
        }
    }

    fn update_slowly(&mut self, id: ConsumerId) -> Consequence {
        let account = &mut self.accounts[id];
        // An eager consumer without room keeps its turn for when it has some.
        if account.is_eager() {
            match account.attached && account.buffer.len() < account.room() {
                true => self.hungry.insert(account.turn, id),
                false => self.hungry.remove(&account.turn),
            };
        }
        let must_wake = std::mem::take(&mut account.asleep);
        let has_left = !account.attached && account.in_flight == 0;
        if has_left {
            self.cumulative -= usize::from(account.is_cumulative());
            self.accounts.remove(id);
        }
        Consequence {
            must_wake,
            has_left,
        }
    }

    #[inline(always)]
    pub(super) fn any_is_hungry(&self) -> bool {
        !self.hungry.is_empty()
    }

    /// The first eager consumer with room that may take from `lane`.
    pub(super) fn hungry_for(&self, lane: Priority) -> Option<ConsumerId> {
        let mut hungry = self.hungry.values().copied();
        hungry.find(|id| self.accounts[*id].config.min_priority <= lane)
    }

    /// Sends an eager consumer to the back of the round, and returns its new turn.
    pub(super) fn take_turn(&mut self, id: ConsumerId) -> u64 {
        self.hungry.remove(&self.accounts[id].turn);
        self.last_turn += 1;
        self.accounts[id].turn = self.last_turn;
        self.last_turn
    }
}

impl Index<ConsumerId> for Consumers {
    type Output = Account;

    #[inline(always)]
    fn index(&self, id: ConsumerId) -> &Account {
        &self.accounts[id]
    }
}

impl IndexMut<ConsumerId> for Consumers {
    #[inline(always)]
    fn index_mut(&mut self, id: ConsumerId) -> &mut Account {
        &mut self.accounts[id]
    }
}
