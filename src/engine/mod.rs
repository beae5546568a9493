//! The rules. Single-threaded and pure: no lock, no clock, no I/O and none of the caller's code. An
//! operation is told the time, changes the [`Engine`], and leaves [`Effect`]s for the runtime.
//!
//! Each file here is one *part*: a struct that owns its data and knows nothing of the engine. The
//! [`steps`] of a message's life coordinate them. A step never files a message in a part by hand. It
//! moves or [changes](Engine::change) the message, and every part follows.

mod admission;
mod ages;
mod consumers;
mod counts;
mod dead_letters;
mod effects;
mod filing;
mod gate;
mod groups;
mod hand;
mod journal;
mod keys;
mod lane;
mod lane_hints;
mod lanes;
mod listing;
mod memory_limit;
mod messages;
mod quarantine;
mod staged_keys;
mod stall;
mod steps;
mod tenants;
mod throttle;
mod timers;
mod victims;

use std::collections::BTreeMap;

pub(crate) use admission::PlaceInLine;
pub(crate) use consumers::ConsumerId;
pub(crate) use dead_letters::{Dead, Letter};
pub(crate) use effects::{Effect, Event};
pub(crate) use hand::{Hand, Receipt, Snapshot};
pub(crate) use steps::{Draining, NotAdmitted, Obstacle, Outgoing, Verdict};

use crate::collections::Interned;
use crate::config::Limits;
use crate::types::record::{Change, NoteId};
use crate::types::time::Time;
use crate::{MessageId, QueueConfig};

/// How many messages one operation deals with before it lets others have the lock. That takes some
/// tens of microseconds.
pub(crate) const SLICE: usize = 128;

/// What the engine must know of a queue besides its settings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Surroundings {
    pub(crate) has_callback: bool,
    pub(crate) is_durable: bool,
    pub(crate) jitter_seed: u64,
}

pub(crate) struct Engine<T> {
    /// As built. The `limits` may since have changed.
    config: QueueConfig,
    limits: Limits,
    limits_note: Option<NoteId>,
    surroundings: Surroundings,
    life: Life,
    next_id: MessageId,
    next_token: messages::Token,
    /// The last id given when a message was last pulled forward, and the pulls since that id.
    pulls: (MessageId, u32),
    /// Nothing falls due before this. A removed timer can leave it too early, which is harmless.
    alarm: Time,
    countdown: steps::Countdown,

    messages: messages::Messages<T>,
    lanes: lanes::Lanes<T>,
    groups: Interned<groups::Group>,
    keys: Interned<keys::Holders>,
    tenants: tenants::Tenants,
    timers: timers::Timers,
    admission: admission::Admission,
    gate: gate::Gate,
    consumers: consumers::Consumers,
    dead: dead_letters::DeadLetters<T>,
    counts: counts::Counts,
    /// Only on an observed queue, whose messages are never plain.
    ages: Option<Box<ages::Ages>>,
    /// Only on a queue that evicts.
    victims: Option<victims::Victims>,

    // The rest only matters to a durable queue.
    journal: journal::Journal,
    memory: memory_limit::MemoryLimit,
    quarantine: quarantine::Quarantine,
    /// The sends that wait for the disk, by their first ids.
    staged: BTreeMap<MessageId, steps::Staged>,
    staged_keys: staged_keys::StagedKeys,

    effects: Vec<Effect<T>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Open,
    /// It refuses sends.
    Closed,
    /// It has given up its folder, so its messages are the next run's and must stay as they are.
    Released,
}

impl<T> Engine<T> {
    pub(crate) fn new(config: QueueConfig, surroundings: Surroundings) -> Self {
        let mut engine = Self {
            limits: config.limits,
            limits_note: None,
            surroundings,
            life: Life::Open,
            next_id: MessageId::FIRST,
            next_token: 1,
            pulls: (MessageId(0), 0),
            alarm: Time::NEVER,
            countdown: steps::Countdown::default(),
            messages: messages::Messages::default(),
            lanes: lanes::Lanes::new(config.order),
            groups: Interned::default(),
            keys: Interned::default(),
            tenants: tenants::Tenants::new(config.tenant_limits),
            timers: timers::Timers::default(),
            admission: admission::Admission::new(config.headroom),
            gate: gate::Gate::new(&config),
            consumers: consumers::Consumers::default(),
            dead: dead_letters::DeadLetters::default(),
            counts: counts::Counts::default(),
            ages: (config.observe || surroundings.is_durable).then(Box::default),
            victims: victims::Victims::for_policy(config.overflow),
            journal: journal::Journal::new(surroundings.is_durable),
            memory: memory_limit::MemoryLimit::new(config.memory_limit),
            quarantine: quarantine::Quarantine::default(),
            staged: BTreeMap::new(),
            staged_keys: staged_keys::StagedKeys::default(),
            effects: Vec::new(),
            config,
        };
        engine.apply_built_tenant_limits();
        engine
    }

    pub(crate) fn config(&self) -> &QueueConfig {
        &self.config
    }

    /// Whether every operation must be [followed up](Self::follow_up).
    #[inline(always)]
    pub(crate) fn needs_follow_up(&self) -> bool {
        self.consumers.any_is_hungry()
            | (self.admission.blocked() > 0)
            | self.quarantine.needs_follow_up()
    }

    /// Whether there are [`effects`](Self::effects) or [`changes`](Self::changes).
    #[inline(always)]
    pub(crate) fn has_news(&self) -> bool {
        !self.effects.is_empty() | !self.journal.is_empty()
    }

    pub(crate) fn effects(&mut self) -> &mut Vec<Effect<T>> {
        &mut self.effects
    }

    /// What a durable queue must store.
    pub(crate) fn changes(&mut self) -> &mut Vec<Change> {
        self.journal.changes()
    }

    #[inline(always)]
    pub(crate) fn waiting(&self) -> usize {
        self.lanes.plain_len() + self.counts.waiting()
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.life != Life::Open
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.gate.is_stopped()
    }

    pub(crate) fn is_released(&self) -> bool {
        self.life == Life::Released
    }

    /// Whether receives say `Closed`. A live delivery could still return, so it defers that.
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        let is_done = || {
            self.waiting() == 0
                && self.staged.is_empty()
                && self.counts.in_flight() == self.consumers.dropped()
        };
        self.is_closed() && (self.is_stopped() || is_done())
    }

    /// Whether all that left the lanes has come to its end.
    fn is_settled(&self) -> bool {
        self.counts.in_flight() == 0 && !self.dead.is_calling_back()
    }

    /// Whether a shutdown would leave nothing behind.
    pub(crate) fn is_all_at_hand(&self) -> bool {
        self.is_settled() && self.dead.at_hand() == self.dead.len()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.is_settled()
    }
}
