//! Message groups: one message at a time, in send order, at the group's highest priority.

use super::State;
use super::sorted::Sorted;
use crate::MessageId;
use crate::key::{self, Key};
use crate::message::{ConsumerId, Message, Parked, Stamp};
use crate::priority::LANES;

/// Exists while a message with its key is waiting or in flight.
#[derive(Default)]
pub(super) struct Group {
    members: Members,
    front: Front,
}

/// A group's messages that wait, wherever they are. Many groups only ever have one.
#[derive(Default)]
enum Members {
    #[default]
    None,
    One(Stamp),
    Many(Box<Crowd>),
}

#[derive(Default)]
struct Crowd {
    stamps: Sorted<Stamp, 1024>,
    by_priority: [u32; LANES],
}

impl Members {
    fn insert(&mut self, stamp: Stamp) {
        match self {
            Self::None => *self = Self::One(stamp),
            Self::One(other) => {
                let other = *other;
                *self = Self::Many(Box::default());
                self.insert(other);
                self.insert(stamp);
            }
            Self::Many(crowd) => {
                crowd.stamps.insert(stamp);
                crowd.by_priority[stamp.lane()] += 1;
            }
        }
    }

    fn remove(&mut self, stamp: Stamp) {
        match self {
            Self::None | Self::One(_) => *self = Self::None,
            Self::Many(crowd) => {
                crowd.stamps.remove(stamp.id());
                crowd.by_priority[stamp.lane()] -= 1;
            }
        }
    }

    /// The one sent first, and the highest lane of any.
    fn first(&self) -> Option<(Stamp, usize)> {
        match self {
            Self::None => None,
            Self::One(stamp) => Some((*stamp, stamp.lane())),
            Self::Many(crowd) => {
                let highest = crowd.by_priority.iter().rposition(|count| *count > 0)?;
                Some((*crowd.stamps.first()?, highest))
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Front {
    /// No member has gone forward, because the first is delayed.
    #[default]
    Vacant,
    /// This member was put in this lane. An eager consumer may since have buffered it.
    Ready(MessageId, u8),
    InFlight,
    /// In flight, but dropped in `Cumulative` mode. `stalls` if others wait behind it.
    Dropped {
        by: ConsumerId,
        stalls: bool,
    },
}

impl<T> State<T> {
    pub(super) fn join_group(&mut self, message: Message<T>, delayed: bool) {
        let stamp = message.envelope.stamp;
        let key = message
            .envelope
            .terms()
            .group
            .as_ref()
            .expect("a member has a key");
        let Some(group) = self.groups.get_mut(key) else {
            let key = key.clone();
            let front = if delayed {
                self.park(message, Parked::Delayed);
                Front::Vacant
            } else {
                self.lanes.insert(stamp.lane(), message);
                Front::Ready(stamp.id(), stamp.lane() as u8)
            };
            let members = Members::One(stamp);
            self.groups.insert(key, Group { members, front });
            return;
        };
        group.members.insert(stamp);
        let changes_nothing = match group.front {
            Front::Ready(id, lane) => (group.members.first())
                .is_some_and(|(first, highest)| (first.id(), highest) == (id, lane.into())),
            front => front == Front::InFlight,
        };
        let key = (!changes_nothing).then(|| key.clone());
        self.park(
            message,
            if delayed {
                Parked::Delayed
            } else {
                Parked::BehindGroup
            },
        );
        if let Some(key) = key {
            self.regroup(&key);
        }
    }

    pub(super) fn leave_group(&mut self, key: &Key, stamp: Stamp) {
        let group = self.group(key);
        group.members.remove(stamp);
        if matches!(group.front, Front::Ready(id, _) if id == stamp.id()) {
            group.front = Front::Vacant;
        }
    }

    pub(super) fn group_takes_off(&mut self, key: &Key) {
        self.group(key).front = Front::InFlight;
    }

    pub(super) fn group_is_dropped(&mut self, key: &Key, by: ConsumerId) {
        self.group(key).front = Front::Dropped { by, stalls: false };
        self.regroup(key);
    }

    /// The group's message is no longer in flight. The next goes forward only once this one is
    /// retired or back in its place.
    pub(super) fn group_lands(&mut self, key: &Key) {
        let front = std::mem::take(&mut self.group(key).front);
        if let Front::Dropped { by, stalls: true } = front {
            self.accounts[by].stalled_groups -= 1;
        }
    }

    fn group(&mut self, key: &Key) -> &mut Group {
        self.groups
            .get_mut(key)
            .expect("a group outlives its messages")
    }

    /// Puts the group's first message where it now belongs, after any change to the group.
    pub(super) fn regroup(&mut self, key: &Key) {
        let Some(group) = self.groups.get_mut(key) else {
            return;
        };
        let first = group.members.first();
        let standing = match &mut group.front {
            Front::InFlight => return,
            Front::Dropped { by, stalls } => {
                let (by, before) = (*by, std::mem::replace(stalls, first.is_some()));
                let stalled = &mut self.accounts[by].stalled_groups;
                *stalled = *stalled + usize::from(first.is_some()) - usize::from(before);
                return self.account_changed(by);
            }
            Front::Ready(id, lane) => Some((*id, usize::from(*lane))),
            Front::Vacant => None,
        };
        let Some((first, lane)) = first else {
            return key::forget(&mut self.groups, key);
        };

        if let Some((id, old_lane)) = standing {
            if (id, old_lane) == (first.id(), lane) {
                return;
            }
            // What an eager consumer has buffered stays there.
            let Some(message) = self.lanes.remove(old_lane, id) else {
                return;
            };
            self.park(message, Parked::BehindGroup);
        }
        let is_held =
            |message: &Message<T>| message.envelope.terms().parked == Some(Parked::BehindGroup);
        let front = if let Some(message) = self.unpark_if(first.lane(), first.id(), is_held) {
            self.lanes
                .insert_first_of_group(lane, message, self.next_id);
            Front::Ready(first.id(), lane as u8)
        } else {
            Front::Vacant
        };
        self.group(key).front = front;
    }
}
