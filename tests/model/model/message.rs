//! One message, with all that any rule needs to know about it.

use std::time::Duration;

use overtake::{DeadReason, Priority};

use super::{Id, Payload, Serial};
use crate::scenario::Name;

#[derive(Clone, Debug)]
pub struct Message {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub rank: i64,
    pub tenant: Option<Name>,
    pub group: Option<Name>,
    pub key: Option<Name>,
    pub due: Duration,
    pub expires: Duration,
    pub failures: u32,
    /// The redelivery count that its last delivery showed.
    pub last_count: u32,
    pub error: Option<String>,
    /// How many of its deliveries a crash has cut short.
    pub interruptions: u32,
    /// Whether it has a ticket that is still open.
    pub tracked: bool,
    /// The delivery whose ack would count: the one in flight, or the one that timed out.
    pub delivery: Option<Serial>,
    pub place: Place,
    /// Set while it is ready.
    pub standing: Option<Standing>,
    /// Set from when it becomes ready until its delivery is settled.
    pub ready_since: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Delayed,
    /// Ready or held, as its group and its key have it.
    Queued,
    Buffered {
        consumer: Serial,
    },
    InFlight(Flight),
    Dead(DeadReason),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flight {
    pub consumer: Serial,
    pub since: Duration,
    pub deadline: Duration,
    /// Whether its `Delivery` value is gone.
    pub dropped: bool,
}

/// Where a ready message stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub lane: Priority,
    /// If its group pulled it into that lane: the last id at that moment, and which pull it was.
    pub pull: Option<(Id, Serial)>,
}

/// What a limit applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Queue,
    Tenant(Name),
}

impl Scope {
    pub fn covers(self, tenant: Option<Name>) -> bool {
        self == Self::Queue || tenant.map(Self::Tenant) == Some(self)
    }
}

impl Message {
    pub fn is_waiting(&self) -> bool {
        !self.is_in_flight() && !self.is_dead()
    }

    pub fn is_ready(&self) -> bool {
        self.standing.is_some()
    }

    pub fn is_ready_in(&self, lane: Priority) -> bool {
        self.is_ready() && self.lane() == lane
    }

    pub fn is_buffered(&self) -> bool {
        matches!(self.place, Place::Buffered { .. })
    }

    pub fn is_in_flight(&self) -> bool {
        self.flight().is_some()
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.place, Place::Dead(_))
    }

    pub fn is_dropped(&self) -> bool {
        self.flight().is_some_and(|flight| flight.dropped)
    }

    pub fn is_with(&self, consumer: Serial) -> bool {
        self.flight().is_some_and(|it| it.consumer == consumer)
    }

    pub fn flight(&self) -> Option<Flight> {
        match self.place {
            Place::InFlight(flight) => Some(flight),
            _ => None,
        }
    }

    /// Its own priority, unless it is ready in a higher lane.
    pub fn lane(&self) -> Priority {
        self.standing.map_or(self.priority, |it| it.lane)
    }

    pub fn shares_group_with(&self, other: &Self) -> bool {
        self.group.is_some() && self.group == other.group
    }

    pub fn shares_key_with(&self, other: &Self) -> bool {
        self.key.is_some() && self.key == other.key
    }
}
