//! The one lock round the [`State`], and all that has to do with threads: waiting, waking, the
//! timer, and the effects that are carried out after unlocking.

mod aftermath;
mod ending;
#[cfg(feature = "durable")]
pub(crate) mod journal;
mod receiver;
mod receiving;
mod seat;
mod seats;
mod sending;
mod supervision;
mod timer;
mod trace;
mod wait;
mod waiters;
mod wake;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
pub(crate) use ending::{Idling, Stopping};
pub(crate) use receiver::{Receiver, Taken};
pub(crate) use receiving::{Receiving, Want};
use seat::Seat;
pub(crate) use sending::{Parcel, Sending};
pub(crate) use supervision::Supervision;
pub(crate) use wait::{Deadline, Kind, Operation};

use crate::state::{Effect, State};
use crate::sync::{self, AtomicUsize, Mutex};
use crate::time::{Clock, Now};
use crate::{DeadLetter, QueueConfig};

/// What a builder has gathered besides plain settings.
pub(crate) struct Parts<T> {
    pub(crate) clock: Clock,
    pub(crate) on_dead_letter: Option<Box<dyn Fn(DeadLetter<T>) + Send + Sync>>,
    /// `T::clone`, for an ack timeout.
    pub(crate) copy: Option<fn(&T) -> T>,
    pub(crate) close_with_last_consumer: bool,
    #[cfg(feature = "durable")]
    pub(crate) journal: Option<journal::Journal<T>>,
}

impl<T> Parts<T> {
    #[inline]
    fn is_durable(&self) -> bool {
        #[cfg(feature = "durable")]
        return self.journal.is_some();
        #[cfg(not(feature = "durable"))]
        false
    }
}

pub(crate) struct Shared<T> {
    core: CachePadded<Mutex<Core<T>>>,
    parts: Parts<T>,
    timer: timer::Thread,
    /// How many `PriorityQueue` values there are.
    handles: AtomicUsize,
    this: Weak<Self>,
    /// It needs `T: 'static`, which the `Drop` of a handle cannot ask for.
    carry_out_all: fn(&Self, Vec<Effect<T>>),
}

/// All that the lock guards.
pub(crate) struct Core<T> {
    pub(crate) state: State<T>,
    waiters: waiters::Waiters,
    seats: seats::Seats<T>,
    timer: timer::Setting,
    shutdowns: ending::Shutdowns,
    #[cfg(feature = "durable")]
    storage: journal::Progress,
}

impl<T: Send + 'static> Shared<T> {
    /// A queue with one handle.
    pub(crate) fn new(config: QueueConfig, parts: Parts<T>) -> Arc<Self> {
        let core = Core {
            state: State::new(
                config,
                parts.on_dead_letter.is_some(),
                parts.is_durable(),
                parts.clock.jitter_seed(),
            ),
            shutdowns: ending::Shutdowns::default(),
            waiters: waiters::Waiters::default(),
            seats: seats::Seats::default(),
            timer: timer::Setting::new(&parts.clock),
            #[cfg(feature = "durable")]
            storage: journal::Progress::default(),
        };
        let shared = Arc::new_cyclic(|this: &Weak<Self>| Self {
            core: CachePadded::new(Mutex::new(core)),
            timer: timer::Thread::new(this.clone()),
            parts,
            handles: AtomicUsize::new(1),
            this: this.clone(),
            carry_out_all: Self::carry_out_unnested,
        });
        if let Clock::Manual(clock) = &shared.parts.clock {
            clock.drive(Arc::<Self>::downgrade(&shared));
        }
        shared
    }
}

impl<T> Shared<T> {
    /// Runs `operation` under the lock, and then whatever it calls for outside the lock.
    /// None of the caller's code may run in it, not even a `Drop`.
    #[inline(always)]
    pub(crate) fn with<R>(&self, operation: impl FnOnce(&mut Core<T>, &Now) -> R) -> R {
        let now = self.parts.clock.now();
        let mut core = sync::lock(&self.core);
        if core.timer.is_near() {
            core.state.catch_up(&now);
        }
        let result = operation(&mut core, &now);
        if !(core.state.is_at_rest() & core.waiters.is_empty()) {
            self.conclude(core);
        }
        result
    }

    /// Runs the caller's code under the lock, where it can change nothing.
    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&State<T>) -> R) -> R {
        self.with(|_, _| ());
        look(&sync::lock(&self.core).state)
    }

    pub(crate) fn stats(&self) -> crate::Stats {
        self.with(|core, _| {
            core.count_all_acks();
            let mut stats = core.state.stats();
            stats.waiting_receivers = core.waiters.receivers();
            stats
        })
    }

    pub(crate) fn add_handle(&self) {
        self.handles.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn remove_handle(&self) {
        if self.handles.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.with(|core, _| core.state.lose_last_handle());
            self.end_if_abandoned();
        }
    }

    /// Lets go of the store and the payloads once no handle, consumer or delivery is left. The
    /// queue itself may be dropped a little later, by one of its own threads.
    fn end_if_abandoned(&self) {
        if self.handles.load(Ordering::Acquire) == 0 && sync::lock(&self.core).seats.is_empty() {
            #[cfg(feature = "durable")]
            self.release_store();
            self.with(|core, _| core.state.discard_all());
        }
    }
}

#[cfg(not(feature = "durable"))]
impl<T> Core<T> {
    /// Only a durable queue can fail for a reason of its own.
    #[inline]
    fn check_storage<E>(&self) -> Result<(), E> {
        Ok(())
    }
}
