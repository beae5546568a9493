//! Who is ready, and who goes next: by lane, then by the tenants' turns, by rank and by id.

use std::cmp::Reverse;

use overtake::{Order, Priority};

use super::message::Standing;
use super::{Id, Message, Model, Place};
use crate::scenario::Name;

/// A member of one lane's ring. Messages without a tenant are one member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    lane: Priority,
    tenant: Option<Name>,
    served: u32,
}

impl Turn {
    fn includes(&self, message: &Message) -> bool {
        message.is_ready_in(self.lane) && message.tenant == self.tenant
    }
}

impl Model {
    /// Works out afresh who is ready and where. It follows each change to a single message, since
    /// the places in a ring depend on who became ready first.
    pub(super) fn line_up(&mut self, changed_group: Option<Name>) {
        // If one message leaves both a group and a key, the group moves up first.
        let mut free: Vec<_> = (self.all(|m| m.place == Place::Queued && !self.is_held(m)))
            .map(|m| (m.group != changed_group, m.id))
            .collect();
        free.sort();
        for (_, id) in free {
            self.make_ready(id);
        }
        // These leave last, so a tenant keeps its turn if one of its messages displaces another.
        for id in self.ids(|m| m.place == Place::Queued && self.is_held(m)) {
            let message = self.get(id);
            (message.standing, message.ready_since) = (None, None);
        }
        self.end_idle_turns();
    }

    fn make_ready(&mut self, id: Id) {
        let (standing, now) = (self.standing(id), self.now);
        let message = self.get(id);
        message.ready_since.get_or_insert(now);
        if message.standing.replace(standing) == Some(standing) {
            return;
        }
        let (lane, tenant) = (standing.lane, message.tenant);
        self.end_idle_turns();
        if !self
            .turns
            .iter()
            .any(|it| (it.lane, it.tenant) == (lane, tenant))
        {
            self.turns.push(Turn {
                lane,
                tenant,
                served: 0,
            });
        }
    }

    pub(super) fn end_idle_turns(&mut self) {
        let is_busy = |turn: &Turn| self.messages.iter().any(|message| turn.includes(message));
        self.turns.retain(is_busy);
    }

    fn standing(&mut self, id: Id) -> Standing {
        let message = &self.messages[self.position(id)];
        let group = self.all(|other| other.is_waiting() && other.shares_group_with(message));
        let lane = group.fold(message.priority, |lane, other| lane.max(other.priority));
        let pull = match message.standing {
            _ if lane == message.priority => None,
            Some(before) if before.lane == lane => before.pull,
            _ => Some((self.last_id, self.next_serial())),
        };
        Standing { lane, pull }
    }

    fn is_held(&self, message: &Message) -> bool {
        self.any(|other| {
            let is_ahead = other.id < message.id || other.is_buffered() || other.is_in_flight();
            (other.shares_group_with(message) && is_ahead && !other.is_dead())
                || (other.shares_key_with(message) && other.is_in_flight())
        })
    }

    /// Picks the next of the ready messages that are `allowed`, and spends its turn.
    pub(super) fn choose(&mut self, allowed: &[Id]) -> Option<Id> {
        let lanes = self.all(|m| allowed.contains(&m.id)).map(Message::lane);
        let mut busy: Vec<_> = lanes.collect();
        busy.sort();
        busy.dedup();
        let lane = match self.settings.order {
            Order::Fifo => return allowed.iter().copied().min(),
            Order::Weighted(weights) => self.take_weighted_turn(&weights, &busy)?,
            _ => busy.pop()?,
        };
        let best_of = |turn: &Turn| {
            let own = self.all(|m| turn.includes(m) && allowed.contains(&m.id));
            let spot = |m: &Message| m.standing.and_then(|it| it.pull).unwrap_or((m.id, 0));
            own.min_by_key(|m| (Reverse(m.rank), spot(m))).map(|m| m.id)
        };
        let (index, id) = (self.turns.iter().enumerate())
            .filter(|(_, turn)| turn.lane == lane)
            .find_map(|(index, turn)| Some((index, best_of(turn)?)))?;
        self.spend_turn(index);
        Some(id)
    }

    fn spend_turn(&mut self, index: usize) {
        self.turns[index].served += 1;
        let turn = self.turns[index];
        let weight = turn.tenant.map_or(1, |name| self.tenant(name).weight);
        if turn.served >= weight {
            self.turns.remove(index);
            self.turns.push(Turn { served: 0, ..turn });
        }
    }

    /// Each busy lane gains its weight; the richest is served and pays for them all.
    fn take_weighted_turn(&mut self, weights: &[u32; 10], busy: &[Priority]) -> Option<Priority> {
        let index = |lane: Priority| usize::from(lane.get());
        let weight = |&lane: &Priority| i64::from(weights[index(lane)]);
        let round: i64 = busy.iter().map(weight).sum();
        for lane in busy {
            let credit = &mut self.credit[index(*lane)];
            *credit = (*credit).clamp(-2 * round, 2 * round) + weight(lane);
        }
        let richest = *busy
            .iter()
            .max_by_key(|&&lane| (self.credit[index(lane)], lane))?;
        self.credit[index(richest)] -= round;
        Some(richest)
    }
}
