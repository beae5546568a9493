//! For a queue that evicts: its waiting messages, and each tenant's, in the order in which they go.
//! Plain messages are not listed, since their lanes have them in that order already.

use super::admission::Scope;
use super::filing::Filing;
use super::tenants::TenantId;
use crate::collections::Ordered;
use crate::{MessageId, Overflow, Priority};

/// A lane, which is the same for all under `EvictOldest`, and an id.
pub(super) type Victim = (Priority, MessageId);

pub(super) struct Victims {
    by_lane: bool,
    list: Ordered<(Scope, Victim)>,
}

impl Victims {
    pub(super) fn for_policy(overflow: Overflow) -> Option<Self> {
        overflow.evicts().then(|| Self {
            by_lane: overflow == Overflow::EvictLowest,
            list: Ordered::default(),
        })
    }

    pub(super) fn victim(&self, lane: Priority, id: MessageId) -> Victim {
        (if self.by_lane { lane } else { Priority::LOWEST }, id)
    }

    /// Follows a message from one place to another.
    pub(super) fn follow(&mut self, old: Filing, new: Filing, tenant: Option<TenantId>) {
        let [from, to] = [old, new].map(|Filing { place, terms, .. }| {
            let listed = || self.victim(place.lane_for(terms.stamp), terms.stamp.id());
            place.is_waiting().then(listed)
        });
        if from == to {
            return;
        }
        for scope in [Scope::Queue].into_iter().chain(tenant.map(Scope::Tenant)) {
            from.inspect(|victim| _ = self.list.remove((scope, *victim)));
            to.inspect(|victim| self.list.insert((scope, *victim), ()));
        }
    }

    pub(super) fn of(&self, scope: Scope) -> impl Iterator<Item = Victim> {
        let from = self
            .list
            .iter_from((scope, (Priority::LOWEST, MessageId(0))));
        from.map_while(move |&((found, victim), ())| (found == scope).then_some(victim))
    }
}
