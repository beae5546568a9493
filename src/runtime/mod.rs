//! The one lock round the [`Engine`], and all that has to do with threads, tasks and real time.
//!
//! An operation takes the lock, changes the engine, and [concludes](conclude): it works out whom to
//! wake, unlocks, and only then runs the caller's code, such as wakers, drops and callbacks.

mod acks;
mod bulk;
mod clock;
mod conclude;
mod durability;
mod ending;
mod link;
#[cfg_attr(overtake_loom, path = "lock/loom.rs")]
mod lock;
mod manual_clock;
pub(crate) mod nesting;
pub(crate) mod pace;
mod receiver;
mod receiving;
mod round;
mod sending;
pub(crate) mod store;
mod supervision;
mod timer;
mod trace;
mod tracker;
mod wait;
mod waiters;
mod wake;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

pub(crate) use clock::QueueClock;
use conclude::Attention;
use crossbeam_utils::CachePadded;
pub(crate) use durability::Flushing;
pub(crate) use ending::{Idling, Stopping};
pub(crate) use link::Link;
use lock::{AtomicUsize, Guard, Lock};
pub use manual_clock::ManualClock;
pub(crate) use receiver::Receiver;
pub(crate) use receiving::{Receiving, Want};
pub(crate) use sending::Sending;
pub(crate) use store::{NewMessage, Store};
pub(crate) use supervision::Supervision;
pub(crate) use tracker::{Tracked, Tracker};
pub(crate) use wait::{Deadline, Kind, Operation};

use crate::engine::{Engine, Surroundings};
use crate::types::time::Now;
use crate::{DeadLetter, QueueConfig, StorageError};

pub(crate) type Callback<T> = Arc<dyn Fn(DeadLetter<T>) + Send + Sync>;

/// What a builder has gathered besides plain settings.
pub(crate) struct Parts<T> {
    pub(crate) clock: Arc<QueueClock>,
    pub(crate) on_dead_letter: Option<Callback<T>>,
    /// `T::clone`, for an ack timeout.
    pub(crate) copy: Option<fn(&T) -> T>,
    pub(crate) store: Option<Box<dyn Store<T>>>,
}

/// What the handles, consumers and deliveries of one queue share.
pub(crate) struct Shared<T> {
    core: CachePadded<Lock<Core<T>>>,
    clock: Arc<QueueClock>,
    copy: Option<fn(&T) -> T>,
    store: Option<Box<dyn Store<T>>>,
    name: Option<String>,
    /// How many `PriorityQueue` values there are.
    handles: AtomicUsize,
    this: Weak<Self>,
    /// Each needs `T: Send + 'static`, which the `Drop` of a handle cannot ask for.
    run_chores: fn(&Self, conclude::Chores<T>),
    start_timer: fn(&Self, timer::Parker),
}

/// All that the lock guards.
pub(crate) struct Core<T> {
    pub(crate) engine: Engine<T>,
    /// Which of the operations that only move plain messages have to conclude.
    attention: Attention,
    waiters: waiters::Waiters,
    acks: acks::Acks<T>,
    timer: timer::Plan,
    on_dead_letter: Option<Callback<T>>,
    ending: ending::Ending,
    storage_error: Option<StorageError>,
}

impl<T: Send + 'static> Shared<T> {
    /// A queue with one handle.
    pub(crate) fn new(config: QueueConfig, parts: Parts<T>) -> Arc<Self> {
        let surroundings = Surroundings {
            has_callback: parts.on_dead_letter.is_some(),
            is_durable: parts.store.is_some(),
            jitter_seed: parts.clock.jitter_seed(),
        };
        let name = config.name.clone();
        let core = Core {
            engine: Engine::new(config, surroundings),
            attention: Attention::None,
            waiters: waiters::Waiters::default(),
            acks: acks::Acks::default(),
            timer: timer::Plan::default(),
            on_dead_letter: parts.on_dead_letter,
            ending: ending::Ending::default(),
            storage_error: None,
        };
        let shared = Arc::new_cyclic(|this| Self {
            core: CachePadded::new(Lock::new(core)),
            clock: parts.clock,
            copy: parts.copy,
            store: parts.store,
            name,
            handles: AtomicUsize::new(1),
            this: this.clone(),
            run_chores: Self::run_chores,
            start_timer: Self::start_timer,
        });
        shared.clock.drive(Arc::<Self>::downgrade(&shared));
        shared.stop_if_storage_fails();
        shared
    }
}

impl<T> Shared<T> {
    /// Runs `operation` under the lock, and then whatever it calls for outside the lock.
    /// None of the caller's code may run in it, not even a `Drop`.
    #[inline(always)]
    pub(crate) fn with<R>(&self, operation: impl FnOnce(&mut Core<T>, &Now) -> R) -> R {
        let now = self.now();
        let mut core = self.core.lock();
        let result = operation(&mut core, &now);
        if core.has_anything_to_conclude() {
            self.conclude(core, &now);
        }
        result
    }

    /// Ends an operation that has only moved plain messages. Those leave no effects, so one
    /// comparison says whether there is more to do.
    #[inline(always)]
    fn conclude_if(&self, needed: Attention, core: Guard<'_, Core<T>>) {
        if core.attention >= needed {
            self.conclude_now(core);
        }
    }

    #[cold]
    fn conclude_now(&self, core: Guard<'_, Core<T>>) {
        self.conclude(core, &self.now());
    }

    /// Like [`with`](Self::with), once all that has fallen due is done.
    #[inline]
    pub(crate) fn with_all_done<R>(&self, operation: impl FnOnce(&mut Core<T>, &Now) -> R) -> R {
        let mut operation = Some(operation);
        self.in_slices(|core, now| {
            let is_done = !core.timer.is_near() || core.engine.catch_up(now);
            Some(operation.take_if(|_| is_done)?(core, now))
        })
    }

    /// Repeats `slice` until it has a result. Others get the lock in between.
    #[inline]
    fn in_slices<R>(&self, mut slice: impl FnMut(&mut Core<T>, &Now) -> Option<R>) -> R {
        loop {
            match self.with(&mut slice) {
                Some(result) => return result,
                None => self.core.let_others_in(),
            }
        }
    }

    /// Runs the caller's code under the lock, where it can change nothing.
    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&Engine<T>) -> R) -> R {
        self.with_all_done(|_, _| ());
        look(&self.core.lock().engine)
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> Now<'_> {
        Now::new(&*self.clock)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub(crate) fn stats(&self) -> crate::Stats {
        self.with_all_done(|core, now| {
            core.count_all_acks();
            let mut stats = core.engine.stats(now);
            stats.waiting_receivers = core.waiters.receivers();
            stats
        })
    }

    pub(crate) fn add_handle(&self) {
        self.handles.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn remove_handle(&self) {
        if self.handles.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.with(|core, _| core.lose_last_handle());
        }
    }
}
