//! Attaching, receiving and detaching.

use super::account::{Account, Receipt, Tracking};
use super::sorted::Sorted;
use super::{Change, Effect, State};
use crate::message::{ConsumerId, Message, Plain, Token};
use crate::time::{Now, Time};
use crate::{AckMode, ConsumerConfig, DeadReason, Dispatch, Leftover, Priority};

/// Why a consumer can receive nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Finished,
    /// It is at its prefetch limit.
    NoRoom,
    /// Its dropped deliveries hold it up, and it has no live one whose ack could cover them.
    Stuck,
    /// The lanes at this priority and above are empty, or the gate is shut.
    Lanes(Priority),
    EmptyBuffer,
    /// Only the gate is in its way, and it is to be woken when that opens.
    Gate,
}

impl<T> State<T> {
    pub(crate) fn attach(&mut self, config: ConsumerConfig) -> (ConsumerId, Tracking) {
        let tracking = match (config.ack_mode, self.config.ack_timeout) {
            (AckMode::Cumulative, _) => Tracking::Cumulative,
            (AckMode::Individual, Some(_)) => Tracking::Timed,
            _ => Tracking::Counted,
        };
        let plain = tracking == Tracking::Counted
            && config.ack_mode == AckMode::Individual
            && config.dispatch == Dispatch::OnDemand
            && !self.is_journaled();
        let id = self.accounts.open(Account {
            config,
            tracking,
            plain,
            attached: true,
            asleep: false,
            in_flight: 0,
            receipts: Sorted::default(),
            dropped: 0,
            stalled_groups: 0,
            buffer: Sorted::default(),
            turn: self.rota.next_turn(),
            supervised_from: None,
            overdue: false,
        });
        self.stats.consumers += 1;
        self.account_changed(id);
        (id, tracking)
    }

    /// Whether an ack of a message without keys only changes counts, and so can be
    /// [credited](Self::credit_acks) later.
    pub(crate) fn acks_can_wait(&self, id: ConsumerId) -> bool {
        self.accounts[id].plain && self.config.max_in_flight.is_none()
    }

    pub(crate) fn detach(&mut self, id: ConsumerId, now: &Now) {
        self.supervise(id, false);
        self.recover(id, now);
        self.return_buffer(id, now);
        self.stats.consumers -= 1;
        self.accounts[id].attached = false;
        self.account_changed(id);
    }

    /// Answers [`Effect::Left`]. Until then the id must not name anyone else.
    pub(crate) fn reuse_id(&mut self, id: ConsumerId) {
        self.accounts.reuse(id);
    }

    /// Follows every change to what a consumer holds.
    #[inline]
    pub(super) fn account_changed(&mut self, id: ConsumerId) {
        let account = &mut self.accounts[id];
        if std::mem::take(&mut account.asleep) {
            self.effects.push(Effect::Rouse(id));
        }
        let ended = !account.attached && account.in_flight == 0;
        if account.config.dispatch == Dispatch::Eager {
            self.update_rota(id);
        }
        if ended {
            self.accounts.close(id);
            self.effects.push(Effect::Left(id));
        }
    }

    #[inline]
    pub(crate) fn room(&self, id: ConsumerId) -> usize {
        self.accounts[id].room()
    }

    /// How many messages are there for a consumer, whatever its room and the gate.
    pub(crate) fn on_offer(&self, id: ConsumerId) -> usize {
        let account = &self.accounts[id];
        match account.config.dispatch {
            Dispatch::OnDemand => self.lanes.len_from(account.config.min_priority),
            Dispatch::Eager => account.buffer.len(),
        }
    }

    /// How many messages the gate lets through now.
    #[inline]
    pub(crate) fn allowance(&self) -> usize {
        self.gate.allowance(self.stats.in_flight + self.overdue)
    }

    /// How many messages are ready, and the highest lane that has one.
    #[inline]
    pub(crate) fn ready(&self) -> Option<(usize, Priority)> {
        Some((self.lanes.len(), self.lanes.highest_busy()?))
    }

    /// The part of [`receive`](Self::receive) that is small enough to inline: plain messages of
    /// one lane, for a plain consumer, through an open gate. Returns how many it handed out.
    #[inline(always)]
    pub(crate) fn receive_plain(
        &mut self,
        id: ConsumerId,
        max: usize,
        sink: impl FnMut(Plain<T>),
    ) -> usize {
        let account = &mut self.accounts[id];
        if !(account.plain & self.gate.is_wide_open()) {
            return 0;
        }
        let (floor, max) = (account.config.min_priority, max.min(account.room()));
        let Some((lane, count)) = self.lanes.pop_plain(floor, max, sink) else {
            return 0;
        };
        self.stats.depth[lane] -= count;
        self.stats.in_flight += count;
        account.in_flight += count;
        count
    }

    /// Fills an empty `hand` with up to `max` messages. If there were any, returns the first
    /// one's token; those of the rest follow on from it.
    pub(crate) fn receive(
        &mut self,
        id: ConsumerId,
        max: usize,
        hand: &mut Vec<Message<T>>,
        now: &Now,
    ) -> Option<Token> {
        self.gate.forget_old_deliveries(now);
        let max = max.min(self.room(id)).min(self.allowance());
        let first_token = self.next_token;
        while hand.len() < max {
            let left = max - hand.len();
            if self.receive_plain(id, left, |plain| hand.push(plain.into())) == 0 {
                let Some(message) = self.next_for(id) else {
                    break;
                };
                if let Some(message) = self.hand_out(id, message, now) {
                    hand.push(message);
                }
            }
        }
        if hand.is_empty() {
            return None;
        }
        self.account_changed(id);
        self.gate.count_deliveries(hand.len(), now);
        self.set_alarm(self.gate.reopens_at());
        Some(first_token)
    }

    #[inline(always)]
    fn next_for(&mut self, id: ConsumerId) -> Option<Message<T>> {
        let account = &self.accounts[id];
        match account.config.dispatch {
            Dispatch::OnDemand => self.lanes.pop(account.config.min_priority),
            Dispatch::Eager => {
                let &(_, stamp) = account.buffer.first()?;
                self.unpark(stamp.lane(), stamp.id())
            }
        }
    }

    /// A durable queue must first record the delivery, and acks in a second step.
    fn acks_on_receipt(&self, id: ConsumerId) -> bool {
        self.accounts[id].config.ack_mode == AckMode::Auto && !self.is_journaled()
    }

    /// Puts a message in flight, unless it turns out to have expired.
    #[inline(always)]
    fn hand_out(
        &mut self,
        id: ConsumerId,
        mut message: Message<T>,
        now: &Now,
    ) -> Option<Message<T>> {
        self.delist(&message.envelope);
        // However late the timer thread may be, an expired message does not go out.
        if message.envelope.terms().is_expired(now) {
            self.bury(message, DeadReason::Expired, now);
            return None;
        }
        if let Some(terms) = &mut message.envelope.terms {
            terms.due = Time::ZERO;
            terms.just_failed = false;
            terms.timed_out = None;
        }
        let envelope = &message.envelope;
        if self.acks_on_receipt(id) {
            self.stats.acked += 1;
            self.retire(envelope);
            return Some(message);
        }
        if let Some(group) = &envelope.terms().group {
            self.group_takes_off(group);
        }
        let account = &mut self.accounts[id];
        account.in_flight += 1;
        self.stats.in_flight += 1;
        if account.tracking != Tracking::Counted {
            account.receipts.insert(Receipt {
                token: self.next_token,
                envelope: envelope.clone(),
                payload: None,
                deadline: Time::NEVER,
            });
            self.next_token += 1;
        }
        let acked = account.config.ack_mode == AckMode::Auto;
        self.journal(|| Change::InFlight {
            message: Leftover::new(envelope, (), now),
            acked,
        });
        Some(message)
    }

    /// Why a consumer has just received nothing.
    pub(crate) fn obstacle(&self, id: ConsumerId) -> Obstacle {
        let account = &self.accounts[id];
        let offered = self.on_offer(id) > 0;
        match account.config.dispatch {
            _ if self.is_finished() => Obstacle::Finished,
            _ if self.is_held_up(id) && account.in_flight == account.dropped => Obstacle::Stuck,
            _ if account.room() == 0 => Obstacle::NoRoom,
            // If the offer is gone when the gate opens, it must still wake, to hear it is stuck.
            _ if offered && account.stalled_groups > 0 => Obstacle::Gate,
            Dispatch::OnDemand => Obstacle::Lanes(account.config.min_priority),
            Dispatch::Eager if offered => Obstacle::Gate,
            Dispatch::Eager => Obstacle::EmptyBuffer,
        }
    }

    /// Whether what a consumer holds keeps it from more: its slots, or the groups of its dropped
    /// deliveries.
    pub(crate) fn is_held_up(&self, id: ConsumerId) -> bool {
        let account = &self.accounts[id];
        account.room() == 0 || account.stalled_groups > 0 && self.on_offer(id) == 0
    }

    /// Asks for an [`Effect::Rouse`] at the next change to the account, if that could matter to
    /// a consumer that sleeps before `obstacle`.
    pub(crate) fn fall_asleep(&mut self, id: ConsumerId, obstacle: Obstacle) {
        let account = &mut self.accounts[id];
        account.asleep =
            !matches!(obstacle, Obstacle::Lanes(_)) || account.tracking == Tracking::Cumulative;
    }
}
