//! The primitives that the locking and waking code is built on, so that loom can stand in for
//! them.

use std::hint::spin_loop;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use std::{thread, thread_local};

use crossbeam_utils::Backoff;
pub(crate) use parking_lot::{Mutex, MutexGuard};

#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|| lock_in_a_lull(mutex))
}

/// Two threads that take turns at every operation spend their time passing cache lines to and fro.
/// So a thread that finds the lock taken lets the holder finish its burst: it waits until the lock
/// stays free for a moment. After some tens of microseconds it stops being polite.
#[cold]
fn lock_in_a_lull<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    const ROUNDS: u32 = 20;
    const LULL: u32 = 8;
    let stays_free = |_| {
        spin_loop();
        !mutex.is_locked()
    };
    for round in 0..ROUNDS {
        // The holder may be waiting for this very core.
        if round >= 3 {
            thread::yield_now();
        }
        (0..1 << round.min(6)).for_each(|_| spin_loop());
        if (0..LULL).all(stays_free)
            && let Some(guard) = mutex.try_lock()
        {
            return guard;
        }
    }
    mutex.lock()
}

/// Waits some microseconds for `done`, since that is far cheaper than parking.
pub(crate) fn spin_until(done: impl Fn() -> bool) {
    let backoff = Backoff::new();
    while !done() && !backoff.is_completed() {
        backoff.snooze();
    }
}
