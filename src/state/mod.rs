//! The rules. Single-threaded and pure: no lock, no I/O and none of the caller's code. An
//! operation is told the time, changes the state, and leaves [`Effect`]s for others to carry out.
//!
//! | Module | Rule |
//! |---|---|
//! | [`admission`], [`line`](mod@line) | whether a send may enter |
//! | [`waiting`] | the one way into the lanes, and the one way out |
//! | [`groups`] | which message of a group is ready, and in which lane |
//! | [`consumers`], [`eager`], [`gate`] | who may receive what |
//! | [`flight`], [`cumulative`], [`ack_timeout`] | how a delivery ends |
//! | [`schedule`] | what falls due |
//! | [`dead_letters`] | death and redrive |
//! | [`operate`] | cancel, drain, shutdown and restore |
//! | `pending` | durable sends and receives that wait for the disk |

mod account;
mod ack_timeout;
mod admission;
mod consumers;
mod cumulative;
mod dead_letters;
mod eager;
mod effects;
mod flight;
mod gate;
mod groups;
mod keyed;
mod lane;
mod lanes;
mod line;
mod operate;
#[cfg(feature = "durable")]
mod pending;
mod schedule;
mod sorted;
mod waiting;

pub(crate) use account::Tracking;
pub(crate) use admission::Admission;
pub(crate) use consumers::Obstacle;
pub(crate) use effects::{Change, Effect, Event};
pub(crate) use flight::{Slip, Verdict};
pub(crate) use line::Spot;

use crate::key::KeyMap;
use crate::{MessageId, QueueConfig, Stats};

pub(crate) struct State<T> {
    config: QueueConfig,
    closed: bool,
    next_id: MessageId,
    /// The counters that cannot be read off the rest; [`stats`](Self::stats) fills in the others.
    stats: Stats,

    line: line::Line,
    dedup_keys: KeyMap<MessageId>,
    lanes: lanes::Lanes<T>,
    parking: waiting::Parking<T>,
    groups: KeyMap<groups::Group>,
    schedule: schedule::Schedule,

    gate: gate::Gate,
    accounts: account::Accounts<T>,
    rota: eager::Rota,
    next_token: crate::message::Token,
    /// Deliveries in flight that were dropped in `Cumulative` mode.
    dropped: usize,
    /// Deliveries that have timed out, and whose async handler is still there.
    overdue: usize,
    dead: dead_letters::Graveyard<T>,
    jitter_seed: u64,

    pub(crate) effects: Vec<Effect<T>>,
    log: effects::Log,
    #[cfg(feature = "durable")]
    pending: pending::Pending<T>,
}

impl<T> State<T> {
    pub(crate) fn new(
        config: QueueConfig,
        has_dead_letter_callback: bool,
        journaled: bool,
        jitter_seed: u64,
    ) -> Self {
        Self {
            closed: false,
            next_id: MessageId::FIRST,
            stats: Stats::default(),
            line: line::Line::new(config.limits()),
            dedup_keys: KeyMap::default(),
            lanes: lanes::Lanes::new(config.order),
            parking: waiting::Parking::default(),
            groups: KeyMap::default(),
            schedule: schedule::Schedule::default(),
            gate: gate::Gate::new(&config),
            accounts: account::Accounts::default(),
            rota: eager::Rota::default(),
            next_token: 0,
            dropped: 0,
            overdue: 0,
            dead: dead_letters::Graveyard::new(has_dead_letter_callback),
            jitter_seed,
            effects: Vec::new(),
            log: effects::Log::new(journaled),
            #[cfg(feature = "durable")]
            pending: pending::Pending::default(),
            config,
        }
    }

    pub(crate) fn config(&self) -> &QueueConfig {
        &self.config
    }

    /// Whether the last operation left nothing to [follow up](Self::follow_up) and no effects.
    #[inline]
    pub(crate) fn is_at_rest(&self) -> bool {
        self.effects.is_empty() & self.rota.is_empty() & self.line.is_empty()
    }

    /// Fills eager buffers and gives free places to blocked senders. It runs once an operation is
    /// complete, so that both see a whole batch and not its first message.
    #[inline]
    pub(crate) fn follow_up(&mut self) {
        if !self.rota.is_empty() {
            self.fill_buffers();
        }
        if !self.line.is_empty() {
            self.grant_places();
        }
    }

    #[inline]
    pub(crate) fn waiting(&self) -> usize {
        self.lanes.len() + self.parking.len()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(crate) fn has_consumers(&self) -> bool {
        self.stats.consumers > 0
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.gate.is_stopped()
    }

    /// Whether receives say `Closed`. A live delivery could still return, so it defers that.
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.closed
            && (self.is_stopped()
                || self.waiting() + self.line.staged() == 0 && self.stats.in_flight == self.dropped)
    }

    /// Whether all that left the lanes has come to its end.
    pub(crate) fn is_settled(&self) -> bool {
        self.stats.in_flight == 0 && !self.dead.is_calling_back()
    }

    /// Whether a shutdown would leave nothing behind.
    pub(crate) fn is_all_at_hand(&self) -> bool {
        self.is_settled() && !self.dead.is_lending()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.is_settled()
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats {
            waiting: self.waiting(),
            ready: self.lanes.len(),
            dead_letters: self.dead.len(),
            blocked_senders: self.line.len(),
            ..self.stats.clone()
        }
    }
}
