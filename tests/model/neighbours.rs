//! The promise that no tenant holds another back, as properties of what a user can see. Nothing
//! here knows how turns are kept: it reads `browse` and `status`, and counts its own deliveries.

use std::collections::BTreeMap;
use std::time::Duration;

use overtake::{
    Backoff, ConsumerConfig, Delivery, ManualClock, Order, Priority, PriorityQueue, RecvError,
    Status,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::generate;
use crate::harness::{answer, request};
use crate::model::{Id, Payload};
use crate::scenario::{Key, Letter, Limits, NAMES, Name, Pick, Settlement, TenantSettings};

/// Messages without a tenant take turns as if they had one in common.
type Member = Option<Name>;
const MEMBERS: [Member; 4] = [None, Some(NAMES[0]), Some(NAMES[1]), Some(NAMES[2])];

#[derive(Clone, Debug)]
pub struct Traffic {
    order: Order,
    tenants: BTreeMap<Name, TenantSettings>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Send(Letter, usize),
    /// A receive by a consumer with this `min_priority`.
    Recv(Priority),
    Settle(Pick, Settlement),
    Pause(Name, Duration),
    Advance(Duration),
}

pub fn traffic() -> impl Strategy<Value = Traffic> {
    use generate::{letter, name, pick, priority, settlement, ticks};
    let tenant = (generate::tenant_settings(), any::<bool>()).prop_map(|(mut tenant, limited)| {
        if !limited {
            tenant.limits = Limits::default();
        }
        tenant
    });
    let min_priority = prop_oneof![4 => Just(Priority::LOWEST), 1 => priority()];
    let step = prop_oneof![
        10 => (letter(), 1..8usize).prop_map(|(letter, copies)| Step::Send(letter, copies)),
        24 => min_priority.prop_map(Step::Recv),
        12 => (pick(), settlement()).prop_map(|(held, how)| Step::Settle(held, how)),
        1 => (name(), ticks(1, 3)).prop_map(|(name, span)| Step::Pause(name, span)),
        3 => ticks(1, 2).prop_map(Step::Advance),
    ];
    let tenants = prop::array::uniform3(tenant).prop_map(|it| NAMES.into_iter().zip(it).collect());
    (generate::order(), tenants, vec(step, 0..100)).prop_map(|(order, tenants, steps)| Traffic {
        order,
        tenants,
        steps,
    })
}

/// A receive gives a message if a tenant within its limits has one for it, and never gives one
/// of a tenant at a limit.
pub fn check_that_nobody_is_held_back(traffic: &Traffic) {
    let mut service = Service::new(traffic);
    for step in &traffic.steps {
        let Step::Recv(min_priority) = *step else {
            service.play(step);
            continue;
        };
        let mut due = service.ready();
        due.retain(|it| it.priority >= min_priority && service.is_within_limits(it.member));
        match service.play(step) {
            None => assert_eq!(due, [], "an empty receive passed these over"),
            Some(given) => {
                assert!(due.contains(&given), "{given:?} is not among {due:?}");
                let highest = due.iter().map(|it| it.priority).max();
                if traffic.order == Order::Priority {
                    assert_eq!(Some(given.priority), highest, "the most urgent of {due:?}");
                }
            }
        }
    }
}

/// While two members both stay busy in a lane and within their limits, neither gets more than one
/// turn ahead. One that a limit has held up may also take the turn that it missed.
pub fn check_shares(traffic: &Traffic) {
    // The first in, first out order has no turns.
    let order = Some(traffic.order).filter(|&order| order != Order::Fifo);
    let traffic = Traffic {
        order: order.unwrap_or_default(),
        ..traffic.clone()
    };
    let mut service = Service::new(&traffic);
    let mut was_held_up = Vec::new();
    // The most that the first of a pair has gained on the second, over any stretch that ends now.
    // A turn counts as the product of their weights, so that a delivery is a whole number.
    let mut leads: BTreeMap<(Priority, Member, Member), u32> = BTreeMap::new();
    let mut ready = Vec::new();
    for step in &traffic.steps {
        was_held_up.extend(
            MEMBERS
                .into_iter()
                .filter(|&it| !service.is_within_limits(it)),
        );
        was_held_up.sort();
        was_held_up.dedup();
        ready.retain(|it: &Seen| service.is_within_limits(it.member));
        let is_busy = |ready: &[Seen], lane, member| {
            ready
                .iter()
                .any(|it| (it.priority, it.member) == (lane, member))
        };

        if let Some(Seen {
            priority: lane,
            member,
            ..
        }) = service.play(step)
        {
            let rivals = MEMBERS
                .into_iter()
                .filter(|&it| it != member && is_busy(&ready, lane, it));
            for rival in rivals {
                let (own, rivals) = (service.tenant(member).weight, service.tenant(rival).weight);
                let behind = leads.entry((lane, rival, member)).or_default();
                *behind = behind.saturating_sub(rivals);
                let lead = leads.entry((lane, member, rival)).or_default();
                *lead += rivals;
                let is_catching_up = was_held_up.contains(&member) || was_held_up.contains(&rival);
                let turns = if is_catching_up { 2 } else { 1 };
                assert!(
                    *lead <= turns * own * rivals,
                    "{member:?} is more than {turns} ahead of {rival:?} in lane {lane:?}"
                );
            }
        }

        // A member has stayed busy if one of its messages has been ready all through the step.
        let after = service.ready();
        ready.retain(|it| after.contains(it) && service.is_within_limits(it.member));
        leads.retain(|&(lane, a, b), _| is_busy(&ready, lane, a) && is_busy(&ready, lane, b));
        ready = after;
    }
}

/// A message that is ready, or has just been received.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Seen {
    id: Id,
    priority: Priority,
    member: Member,
}

/// A queue whose only limits are its tenants', and a record of what it has delivered.
struct Service<'a> {
    tenants: &'a BTreeMap<Name, TenantSettings>,
    queue: PriorityQueue<Payload>,
    clock: ManualClock,
    now: Duration,
    held: Vec<(Member, Delivery<Payload>)>,
    delivered: Vec<(Member, Duration)>,
    pause_ends: Vec<(Member, Duration)>,
}

impl<'a> Service<'a> {
    fn new(traffic: &'a Traffic) -> Self {
        let clock = ManualClock::new();
        let builder = PriorityQueue::builder()
            .order(traffic.order)
            .backoff(Backoff::none());
        let queue = builder.clock(clock.clone()).build().unwrap();
        for (&name, &settings) in &traffic.tenants {
            let limits = Some(request::tenant_limits(settings));
            queue.tenant(String::from(name)).set_limits(limits).unwrap();
        }
        Self {
            tenants: &traffic.tenants,
            queue,
            clock,
            now: Duration::ZERO,
            held: Vec::new(),
            delivered: Vec::new(),
            pause_ends: Vec::new(),
        }
    }

    /// Returns what was received, if anything.
    fn play(&mut self, step: &Step) -> Option<Seen> {
        match *step {
            Step::Send(letter, copies) => (0..copies).for_each(|_| self.send(letter)),
            Step::Recv(min_priority) => return self.recv(min_priority),
            Step::Settle(pick, how) => {
                let (_, delivery) = pick.take(&mut self.held)?;
                request::settle(delivery, how).transpose().unwrap();
            }
            Step::Pause(name, span) => {
                self.queue.tenant(String::from(name)).pause_for(span);
                self.pause_ends.push((Some(name), self.now + span));
            }
            Step::Advance(span) => {
                self.clock.advance(span);
                self.now += span;
            }
        }
        None
    }

    fn send(&self, mut letter: Letter) {
        // A lane cannot be seen from outside. With groups and keys that each keep to one priority,
        // it is always the message's own.
        let own = |name: Name| char::from(name as u8 - 32 + 3 * letter.priority.get());
        letter.group = letter.group.map(own);
        letter.key = letter.key.map(|key| Key::Coalesce(own(key.name())));
        let Err(error) = self.queue.try_send(0, request::send_options(letter)) else {
            return;
        };
        let backlog = letter
            .tenant
            .map(|it| self.queue.tenant(String::from(it)).stats().waiting);
        let capacity = self.tenant(letter.tenant).limits.capacity;
        assert!(
            capacity.is_some() && backlog >= capacity,
            "{letter:?} was refused: {error}"
        );
    }

    fn recv(&mut self, min_priority: Priority) -> Option<Seen> {
        let config = ConsumerConfig::new().min_priority(min_priority);
        let delivery = match self.queue.consumer_with(config).unwrap().try_recv() {
            Err(RecvError::Empty) => return None,
            result => result.unwrap(),
        };
        let received = answer::received(&delivery);
        let member = received.info.labels.tenant;
        self.delivered.push((member, self.now));
        self.held.push((member, delivery));
        Some(Seen {
            id: received.id,
            priority: received.priority,
            member,
        })
    }

    fn ready(&self) -> Vec<Seen> {
        let waiting = self.queue.browse(|view| answer::waiting(&view));
        let seen = waiting.into_iter().map(|it| Seen {
            id: it.id,
            priority: it.priority,
            member: it.info.labels.tenant,
        });
        let is_ready = |it: &Seen| self.queue.status(request::message_id(it.id)) == Status::Ready;
        seen.filter(is_ready).collect()
    }

    fn tenant(&self, member: Member) -> TenantSettings {
        member.map(|name| self.tenants[&name]).unwrap_or_default()
    }

    fn is_within_limits(&self, member: Member) -> bool {
        let limits = self.tenant(member).limits;
        let in_flight = self.held.iter().filter(|(it, _)| *it == member).count();
        let within = |span| {
            let is_recent =
                |&&(it, time): &&(Member, Duration)| it == member && self.now - time < span;
            self.delivered.iter().filter(is_recent).count()
        };
        let is_paused = (self.pause_ends.iter()).any(|&(it, end)| it == member && self.now < end);
        !is_paused
            && limits.max_in_flight.is_none_or(|max| in_flight < max)
            && limits
                .rate
                .is_none_or(|(limit, span)| within(span) < limit as usize)
    }
}
