//! Attaching, receiving and detaching.

use std::time::Duration;

use crate::engine::filing::Place;
use crate::engine::messages::Slot;
use crate::engine::tenants::TenantId;
use crate::engine::{ConsumerId, Engine, Hand, Receipt, SLICE, Snapshot};
use crate::types::id::Stamp;
use crate::types::record::Change;
use crate::types::time::{Now, Time};
use crate::{AckMode, ConfigError, ConsumerConfig, Dispatch, Order, Outcome, Priority};

impl<T> Engine<T> {
    pub(crate) fn attach(&mut self, config: ConsumerConfig) -> Result<ConsumerId, ConfigError> {
        let limits_flight = self.limits_flight() || self.tenants.any_limits_flight();
        let times_out = self
            .config
            .ack_timeout
            .is_some_and(|it| it != Duration::MAX);
        config.check(times_out, limits_flight)?;
        let takes_plain = (config.ack_mode, config.dispatch, self.config.order)
            == (AckMode::Individual, Dispatch::OnDemand, Order::Priority)
            && self.config.ack_timeout.is_none();
        let consumer = self.consumers.attach(config, takes_plain);
        self.update_consumer(consumer);
        Ok(consumer)
    }

    pub(crate) fn detach(&mut self, consumer: ConsumerId, now: &Now) {
        // No code has seen what is in its buffer, so that returns uncounted.
        while let Some(&(_, slot)) = self.consumers[consumer].buffer().first() {
            self.rearrange(slot, now);
        }
        self.recover(consumer, now);
        self.consumers.detach(consumer);
        self.update_consumer(consumer);
        if self.config.close_with_last_consumer && self.consumers.attached() == 0 {
            self.close();
        }
    }

    /// Whether the queue has a `max_in_flight`, and so must hear of every ack at once.
    #[inline]
    pub(crate) fn limits_flight(&self) -> bool {
        self.limits.max_in_flight.is_some()
    }

    /// The lane to take from, if a receive has nothing to do for its next message but count it.
    #[inline(always)]
    fn plain_lane_for(&self, consumer: ConsumerId) -> Option<Priority> {
        let account = &self.consumers[consumer];
        if !(account.takes_plain() & self.gate.is_wide_open() & (account.room() > 0)) {
            return None;
        }
        self.lanes.plain_is_next(account.config().min_priority)
    }

    #[inline(always)]
    fn begin_deliveries(&mut self, consumer: ConsumerId, count: usize) {
        self.consumers[consumer].begin_deliveries(count);
        self.counts.begin_deliveries(count);
    }

    /// The early exit of [`receive`](Self::receive), for one plain message.
    #[inline(always)]
    pub(crate) fn receive_plain(&mut self, consumer: ConsumerId) -> Option<(Stamp, T)> {
        let lane = self.plain_lane_for(consumer)?;
        self.begin_deliveries(consumer, 1);
        self.lanes.pop_plain(lane)
    }

    /// The early exit for one message of any kind, when no timer is near and nothing limits it.
    /// If that leaves the hand empty, [`receive`](Self::receive) finds out why.
    #[inline(always)]
    pub(crate) fn receive_freely(&mut self, consumer: ConsumerId, hand: &mut Hand<T>, now: &Now) {
        let account = &self.consumers[consumer];
        if self.gate.is_wide_open() && account.room() > 0 && !account.is_eager() {
            self.receive_from_lanes(consumer, account.config().min_priority, hand, now);
        }
    }

    /// Fills an empty `hand` with up to `max` messages. With `check_timers`, whatever has fallen due
    /// and could come first is seen to. Returns `false` if that took a whole slice and is not done.
    pub(crate) fn receive(
        &mut self,
        consumer: ConsumerId,
        max: usize,
        hand: &mut Hand<T>,
        mut check_timers: bool,
        now: &Now,
    ) -> bool {
        let mut budget = SLICE;
        if check_timers && !self.catch_up_for(consumer, &mut budget, now) {
            return false;
        }
        if !self.gate.is_wide_open() {
            self.gate.catch_up(now, &mut self.journal);
        }
        let max = max.min(self.room_of(consumer)).min(self.allowance());
        while hand.len() < max && budget > 0 {
            let before = hand.len();
            if !self.receive_next(consumer, max - before, hand, now) {
                break;
            }
            if hand.len() == before {
                // It had expired, and so may many more have.
                (check_timers, budget) = (true, budget - 1);
            }
            if check_timers && hand.len() < max && !self.catch_up_for(consumer, &mut budget, now) {
                break;
            }
        }
        if !hand.is_empty() {
            self.update_consumer(consumer);
        }
        if !self.gate.is_wide_open() {
            self.set_alarm(self.gate.alarm());
        }
        budget > 0 || !hand.is_empty()
    }

    /// Deals with the next message, or a run of plain ones. Says whether there was any.
    #[inline]
    fn receive_next(
        &mut self,
        consumer: ConsumerId,
        max: usize,
        hand: &mut Hand<T>,
        now: &Now,
    ) -> bool {
        if let Some(lane) = self.plain_lane_for(consumer) {
            let count = self
                .lanes
                .pop_plain_run(lane, max, |run| hand.push_plain(run));
            self.begin_deliveries(consumer, count);
            return true;
        }
        let (account, floor) = (&self.consumers[consumer], self.gate.floor());
        if account.is_eager() {
            let Some((slot, lane)) = self.first_buffered(consumer).filter(|it| it.1 >= floor)
            else {
                return false;
            };
            if !self.expires_now(slot, now) {
                self.hand_out(consumer, slot, lane, hand, now);
            }
            return true;
        }
        self.receive_from_lanes(
            consumer,
            floor.max(account.config().min_priority),
            hand,
            now,
        )
    }

    #[inline(never)]
    fn receive_from_lanes(
        &mut self,
        consumer: ConsumerId,
        floor: Priority,
        hand: &mut Hand<T>,
        now: &Now,
    ) -> bool {
        let Some(next) = self.lanes.choose(floor) else {
            return false;
        };
        self.read_ahead_in(next.lane);
        let slot = match next.slot {
            Some(slot) if self.expires_now(slot, now) || self.quarantines(slot) => return true,
            Some(slot) => slot,
            None if self.may_be_settled_elsewhere(consumer) => self.slot_for_plain(next.lane),
            None => {
                self.hand_out_plain(consumer, next.lane, hand, now);
                return true;
            }
        };
        self.hand_out(consumer, slot, next.lane, hand, now);
        true
    }

    pub(super) fn first_buffered(&self, consumer: ConsumerId) -> Option<(Slot, Priority)> {
        let &(_, slot) = self.consumers[consumer].buffer().first()?;
        Some((slot, self.messages[slot].terms.stamp.priority()))
    }

    /// Whether a later ack or an ack timeout could end this consumer's deliveries.
    #[inline]
    fn may_be_settled_elsewhere(&self, consumer: ConsumerId) -> bool {
        match self.consumers[consumer].config().ack_mode {
            AckMode::Individual => self.config.ack_timeout.is_some(),
            AckMode::Cumulative => true,
            AckMode::Auto => false,
        }
    }

    /// However late the timer thread may be, an expired message does not go out.
    #[inline]
    fn expires_now(&mut self, slot: Slot, now: &Now) -> bool {
        let has_expired = now.has_reached(self.messages[slot].terms.expires);
        if has_expired {
            self.expire(slot, now);
        }
        has_expired
    }

    #[inline]
    fn quarantines(&mut self, slot: Slot) -> bool {
        let must_wait = self
            .quarantine
            .must_hold(self.messages[slot].attempts.crashes);
        if must_wait {
            self.move_to(slot, Place::Quarantined);
        }
        must_wait
    }

    /// Takes the first plain message out of its lane, and gives it a slot.
    fn slot_for_plain(&mut self, lane: Priority) -> Slot {
        let (stamp, payload) = self.lanes.pop_plain(lane).expect("it was chosen");
        self.create_for_plain(stamp, &mut Some(payload))
    }

    fn hand_out_plain(
        &mut self,
        consumer: ConsumerId,
        lane: Priority,
        hand: &mut Hand<T>,
        now: &Now,
    ) {
        hand.push_plain(self.lanes.pop_plain(lane).into_iter());
        self.gate.count_delivery(lane, now, &mut self.journal);
        match self.consumers[consumer].config().ack_mode {
            AckMode::Auto => self.counts.end(Outcome::Acked, 1),
            _ => self.begin_deliveries(consumer, 1),
        }
    }

    /// Puts a message in flight.
    #[inline(always)]
    fn hand_out(
        &mut self,
        consumer: ConsumerId,
        slot: Slot,
        lane: Priority,
        hand: &mut Hand<T>,
        now: &Now,
    ) {
        let message = &mut self.messages[slot];
        let (stamp, place, tenant) = (message.terms.stamp, message.place, message.tenant);
        let token = self.next_token;
        self.next_token += 1;
        let mut receipt = Receipt {
            stamp,
            failures: message.attempts.failures,
            slot: Some(slot),
            token,
            snapshot: None,
        };
        message.terms.token = token;
        message.attempts.just_failed = false;
        if self.ages.is_some() {
            message.terms.received_at = now.get();
        }
        if let Some(group) = message.group {
            self.groups[group].leave(stamp, slot);
        }
        self.gate.count_delivery(lane, now, &mut self.journal);
        if let Some(tenant) = tenant {
            self.tenants
                .count_delivery(tenant, lane, now, &mut self.journal);
        }
        let deadline = Time::NEVER;
        match place {
            Place::Ready { after, pull, .. } => {
                let from = Place::Ready { lane, after, pull };
                self.move_from(from, slot, Place::InFlight { consumer, deadline });
            }
            _ => self.move_to(slot, Place::InFlight { consumer, deadline }),
        }
        if !place.is_buffered() {
            self.count_turn(tenant, lane);
        }

        self.begin_deliveries(consumer, 1);
        let ack_mode = self.consumers[consumer].config().ack_mode;
        if ack_mode != AckMode::Individual || self.config.ack_timeout.is_some() {
            receipt.snapshot = self.snapshot(slot, now);
        }
        hand.push(receipt, self.free_payload(slot));
        // A durable queue acks in a second step, once it has the payload in hand.
        match (ack_mode == AckMode::Auto, self.journal.is_on()) {
            (true, false) => self.ack_in_flight(slot, now),
            (false, true) => self.journal.record(|| Change::Received(stamp.id())),
            _ => {}
        }
    }

    /// `None` if there is nothing to tell.
    #[inline(always)]
    fn snapshot(&self, slot: Slot, now: &Now) -> Option<Box<Snapshot>> {
        let message = &self.messages[slot];
        (message.has_options() || self.ages.is_some()).then(|| {
            let (info, expires) = (self.info_of(slot, now), message.terms.expires);
            Box::new(Snapshot { info, expires })
        })
    }

    /// Counts a message that has left `lane` against its tenant's turn there.
    #[inline(always)]
    fn count_turn(&mut self, tenant: Option<TenantId>, lane: Priority) {
        let tenant = tenant.map(|tenant| {
            let weight = self.tenants.limits(tenant).weight;
            (&*self.tenants[tenant].share(), weight)
        });
        self.lanes.count_delivery(lane, tenant);
    }

    /// Hands out what an operation has made available: to a suspect, to eager buffers, and to
    /// blocked senders. It runs once the operation is complete, so that they see a whole batch and
    /// not its first message.
    pub(crate) fn follow_up(&mut self, now: &Now) {
        if let Some(accused) = self.quarantine.end_trial() {
            self.judge_accused(accused, now);
        }
        while let Some(suspect) = self.quarantine.fill_vacancy() {
            self.place(suspect, now);
            // One whose tenant is at a limit must not hold up the others.
            let tenant = self.messages[suspect].tenant;
            if tenant.is_some_and(|tenant| self.tenants.places(tenant) == 0) {
                self.quarantine.reopen_vacancy();
            }
        }
        if self.consumers.any_is_hungry() {
            self.fill_buffers();
        }
        if self.admission.blocked() > 0 {
            self.serve_blocked_senders();
        }
    }

    /// Broker-style dispatch: ready messages move to private buffers, consumer by consumer.
    fn fill_buffers(&mut self) {
        while !self.is_stopped()
            && let Some(highest) = self.lanes.highest_busy()
            && let Some(consumer) = self.consumers.hungry_for(highest)
            && let Some(next) = self
                .lanes
                .choose(self.consumers[consumer].config().min_priority)
        {
            let slot = next.slot.unwrap_or_else(|| self.slot_for_plain(next.lane));
            if !self.quarantines(slot) {
                let turn = self.consumers.take_turn(consumer);
                self.move_to(slot, Place::Buffered { consumer, turn });
                self.count_turn(self.messages[slot].tenant, next.lane);
            }
        }
    }
}
