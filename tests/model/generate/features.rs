//! Each life uses only some of the features. That keeps the fast paths in play, and lets two
//! features meet often without a third getting in their way.

use overtake::{Order, Priority};
use proptest::bool::weighted;
use proptest::prelude::*;

use crate::scenario::{Command, Letter, Life, Limits, Op, TenantSettings};

#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    priorities: bool,
    times: bool,
    tenants: bool,
    groups: bool,
    keys: bool,
    ranks: bool,
    tickets: bool,
    limits: bool,
    observing: bool,
}

pub fn features() -> impl Strategy<Value = Features> {
    let plain = Features {
        priorities: true,
        ..Features::default()
    };
    let some = |share| {
        prop::array::uniform9(weighted(share)).prop_map(|on| Features {
            priorities: on[0],
            times: on[1],
            tenants: on[2],
            groups: on[3],
            keys: on[4],
            ranks: on[5],
            tickets: on[6],
            limits: on[7],
            observing: on[8],
        })
    };
    prop_oneof![1 => Just(plain), 2 => some(0.4), 6 => some(0.8)]
}

impl Features {
    pub fn restrict(self, mut life: Life) -> Life {
        let settings = &mut life.settings;
        settings.observed = self.observing;
        if !self.times {
            settings.ack_timeout = None;
        }
        if !self.tenants {
            settings.tenants = TenantSettings::default();
        }
        if !self.limits {
            settings.limits = Limits::default();
            settings.headroom.clear();
            settings.reserves.clear();
        }
        if !self.priorities && settings.order != Order::Fifo {
            settings.order = Order::Priority;
        }
        life.steps.retain_mut(|op| self.restrict_op(op));
        life
    }

    /// Says whether the step stays.
    fn restrict_op(self, op: &mut Op) -> bool {
        use Command::{Rerank, SetCapacity, SetMaxInFlight, SetRateLimit};
        match op {
            Op::TrySend(letter) | Op::Send(letter) => self.restrict_letter(letter),
            Op::SendBatch(letters) => letters.iter_mut().for_each(|it| self.restrict_letter(it)),
            Op::Tenant(..) => return self.tenants,
            Op::Operate(Rerank(..)) => return self.ranks,
            Op::Operate(SetCapacity(_) | SetMaxInFlight(_) | SetRateLimit(_)) => {
                return self.limits;
            }
            _ => {}
        }
        true
    }

    fn restrict_letter(self, letter: &mut Letter) {
        if !self.priorities {
            letter.priority = Priority::NORMAL;
        }
        letter.delay.take_if(|_| !self.times);
        letter.ttl.take_if(|_| !self.times);
        letter.tenant.take_if(|_| !self.tenants);
        letter.group.take_if(|_| !self.groups);
        letter.key.take_if(|_| !self.keys);
        letter.rank.take_if(|_| !self.ranks);
        letter.tracked &= self.tickets;
    }
}
