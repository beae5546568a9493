//! The queue's lock, and the other primitives that loom stands in for.
//!
//! Atomic operations set the queue's speed, and an ordinary mutex needs one to unlock, to learn
//! whether anyone sleeps on it. This lock is released by a plain store. Nobody is woken by that, so
//! a thread that has waited long takes short naps, and any others sleep in line behind it. If
//! its wait gets longer than [`PATIENCE`], newcomers have to join that line too.

use std::hint::spin_loop;
use std::sync::atomic::Ordering::Relaxed;
pub(super) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
pub(super) use std::{thread, thread_local};

use crossbeam_utils::{Backoff, CachePadded};
pub(super) use parking_lot::Mutex;
use spin::mutex::SpinMutex;
pub(super) use spin::mutex::SpinMutexGuard as Guard;

/// How long a busy thread may keep the lock from one that waits for it.
const PATIENCE: Duration = Duration::from_micros(250);

pub(super) struct Lock<T> {
    value: SpinMutex<T>,
    /// Whether the first in line has run out of patience.
    is_reserved: CachePadded<AtomicBool>,
    contention: CachePadded<Contention>,
}

#[derive(Default)]
struct Contention {
    /// How many threads have ever found the lock taken, and how many of them have got it since.
    arrived: AtomicUsize,
    entered: AtomicUsize,
    /// Held by the one thread that naps.
    line: Mutex<()>,
}

impl<T> Lock<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value: SpinMutex::new(value),
            is_reserved: CachePadded::default(),
            contention: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Guard<'_, T> {
        match self.try_lock() {
            Some(guard) => guard,
            None => self.lock_contended(),
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> Option<Guard<'_, T>> {
        // Looking first would hold up the atomic operation, and so every send and receive.
        self.value
            .try_lock()
            .filter(|_| !self.is_reserved.load(Relaxed))
    }

    #[cold]
    fn lock_contended(&self) -> Guard<'_, T> {
        self.contention.arrived.fetch_add(1, Relaxed);
        let start = Instant::now();
        let guard = self
            .lock_in_a_lull(start)
            .unwrap_or_else(|| self.lock_after_naps(start));
        self.contention.entered.fetch_add(1, Relaxed);
        guard
    }

    /// Two threads that take turns at every operation spend their time passing cache lines to and
    /// fro. So a thread that finds the lock taken lets the holder finish its burst: it waits until
    /// the lock stays free for a moment. After some tens of microseconds it stops being polite.
    fn lock_in_a_lull(&self, start: Instant) -> Option<Guard<'_, T>> {
        const ROUNDS: u32 = 20;
        const LULL: u32 = 8;
        let stays_free = |_| {
            spin_loop();
            !self.value.is_locked()
        };
        for round in 0..ROUNDS {
            // The holder may be waiting for this very core.
            if round >= 3 {
                thread::yield_now();
            }
            (0..1 << round.min(6)).for_each(|_| spin_loop());
            if (0..LULL).all(stays_free)
                && let Some(guard) = self.try_lock()
            {
                return Some(guard);
            }
            if round >= 3 && start.elapsed() > PATIENCE {
                break;
            }
        }
        None
    }

    fn lock_after_naps(&self, start: Instant) -> Guard<'_, T> {
        const TRIES: u32 = 128;
        const NAPS: [Duration; 2] = [Duration::from_micros(10), Duration::from_millis(1)];
        let try_lock = |_| {
            spin_loop();
            (!self.value.is_locked()).then(|| self.value.try_lock())?
        };
        let _first_in_line = self.contention.line.lock();
        loop {
            let waited = start.elapsed();
            self.is_reserved.store(waited > PATIENCE, Relaxed);
            if let Some(guard) = (0..TRIES).find_map(try_lock) {
                self.is_reserved.store(false, Relaxed);
                return guard;
            }
            thread::sleep((waited / 16).clamp(NAPS[0], NAPS[1]));
        }
    }

    /// Lets a thread that is in the middle of a burst finish it, for as long as
    /// [`lock_in_a_lull`](Self::lock_in_a_lull) would.
    #[cold]
    pub(super) fn wait_for_lull(&self) {
        // The thread that has just woken this one needs a moment to get back to its work.
        (0..64).for_each(|_| spin_loop());
        drop(self.lock_in_a_lull(Instant::now()));
    }

    /// For a long job, between two of its slices: waits until as many threads have had the lock as
    /// are waiting for it now.
    pub(super) fn let_others_in(&self) {
        let Contention {
            arrived, entered, ..
        } = &*self.contention;
        let (arrived, backoff) = (arrived.load(Relaxed), Backoff::new());
        while arrived.wrapping_sub(entered.load(Relaxed)).cast_signed() > 0 {
            backoff.snooze();
        }
    }
}

/// Waits some microseconds for `done`, since that is far cheaper than parking.
pub(super) fn spin_until(done: impl Fn() -> bool) {
    let backoff = Backoff::new();
    while !done() && !backoff.is_completed() {
        backoff.snooze();
    }
}
