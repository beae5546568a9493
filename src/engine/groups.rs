//! Groups: one message at a time, in send order, at the group's highest priority.
//!
//! A group only says which of its members is at its *front*, and in which lane. Moving that one
//! to the lane, and holding the others, is up to the engine.

use super::consumers::ConsumerId;
use super::messages::Slot;
use super::stall::{Stall, StallChange};
use crate::collections::{Few, Handle};
use crate::types::id::Stamp;
use crate::types::priority::LANES;
use crate::{MessageId, Priority};

pub(super) type GroupId = Handle<Group>;

#[derive(Default)]
pub(crate) struct Group {
    /// Its waiting messages. One without a slot is still on its way to the disk.
    members: Few<MessageId, Option<Slot>>,
    by_priority: [u32; LANES],
    /// A bit for each of those counts that is not zero.
    priorities: u16,
    /// Whether one of its messages is in flight or in an eager buffer.
    is_out: bool,
    /// As of the last [`update_front`](Self::update_front).
    front: Option<(Slot, Priority)>,
    stall: Stall,
}

impl Group {
    #[inline]
    pub(super) fn join(&mut self, stamp: Stamp, slot: Slot) {
        self.members.insert(stamp.id(), Some(slot));
        self.count_in(stamp.priority());
    }

    #[inline]
    pub(super) fn leave(&mut self, stamp: Stamp, slot: Slot) {
        self.members.remove(stamp.id());
        self.count_out(stamp.priority());
        self.front.take_if(|(front, _)| *front == slot);
    }

    pub(super) fn reprioritize(&mut self, from: Priority, to: Priority) {
        self.count_out(from);
        self.count_in(to);
    }

    #[inline(always)]
    fn count_in(&mut self, priority: Priority) {
        self.by_priority[priority.lane()] += 1;
        self.priorities |= 1 << priority.lane();
    }

    #[inline(always)]
    fn count_out(&mut self, priority: Priority) {
        let count = &mut self.by_priority[priority.lane()];
        *count -= 1;
        self.priorities &= !(u16::from(*count == 0) << priority.lane());
    }

    /// Keeps later messages from passing one that is not stored yet.
    pub(super) fn keep_place(&mut self, id: MessageId) {
        self.members.insert(id, None);
    }

    pub(super) fn free_place(&mut self, id: MessageId) {
        self.members.remove(id);
    }

    #[inline]
    pub(super) fn set_out(&mut self, is_out: bool) {
        self.is_out = is_out;
        self.stall.set_dropped(None);
        self.front.take_if(|_| is_out);
    }

    pub(super) fn set_dropped(&mut self, by: ConsumerId) {
        self.stall.set_dropped(Some(by));
    }

    /// Brings it into the cache.
    pub(super) fn touch(&self) {
        std::hint::black_box((self.is_out, self.members.len(), self.by_priority[0]));
    }

    /// The member behind the first.
    pub(super) fn second(&self) -> Option<Slot> {
        self.members.second()?.1
    }

    pub(super) fn front(&self) -> Option<Slot> {
        self.front.map(|(slot, _)| slot)
    }

    /// The lane that a member may go to, if it is at the front.
    #[inline]
    pub(super) fn lane_of(&self, slot: Slot) -> Option<Priority> {
        let (front, lane) = self.front?;
        (front == slot).then_some(lane)
    }

    /// Follows any change, and returns the members that must move: the one that was at the front,
    /// and the one that is.
    #[inline(always)]
    pub(super) fn update_front(&mut self) -> [Option<Slot>; 2] {
        let first = self.members.first().filter(|_| !self.is_out);
        let front = first.and_then(|(_, slot)| {
            let highest = self.priorities.checked_ilog2()? as usize;
            Some(((*slot)?, Priority::of_lane(highest)))
        });
        match std::mem::replace(&mut self.front, front) {
            old if old == front => [None, None],
            old => [old, front].map(|member| member.map(|(slot, _)| slot)),
        }
    }

    #[inline]
    pub(super) fn update_stall(&mut self) -> Option<StallChange> {
        self.stall.update(self.members.first().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::Slab;

    #[test]
    fn the_first_member_stands_in_the_highest_lane_until_it_is_out() {
        let mut slots = Slab::default();
        let (first, second) = (slots.insert(()), slots.insert(()));
        let mut group = Group::default();
        group.join(Stamp::new(MessageId(2), Priority::HIGH), second);
        group.join(Stamp::new(MessageId(1), Priority::LOW), first);
        assert!(group.update_front() == [None, Some(first)]);
        assert_eq!(group.lane_of(first), Some(Priority::HIGH));
        assert_eq!(group.lane_of(second), None);

        group.set_out(true);
        assert!(group.update_front() == [None, None]);
    }
}
