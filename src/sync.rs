//! The primitives that the locking and waking code is built on, so that loom can stand in for
//! them.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use std::{thread, thread_local};

use crossbeam_utils::Backoff;
pub(crate) use parking_lot::{Mutex, MutexGuard};

/// Takes the lock. A thread that finds it taken keeps away for a moment: the holder then runs
/// many operations with the state in its own cache, which beats taking turns by far.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|| lock_contended(mutex))
}

#[cold]
fn lock_contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..8 {
        thread::yield_now();
        (0..64).for_each(|_| std::hint::spin_loop());
        if let Some(guard) = mutex.try_lock() {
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
