//! Takes the place of `lock.rs` under `--cfg overtake_loom`, for the models in `tests/loom`.

pub(crate) use loom::sync::MutexGuard as Guard;
use loom::sync::atomic::{self, Ordering};
pub(crate) use loom::sync::atomic::{AtomicU64, AtomicUsize};

#[derive(Default)]
pub(crate) struct Lock<T>(loom::sync::Mutex<T>);
pub(crate) type Mutex<T> = Lock<T>;

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.0.lock().expect("no model panics under the lock")
    }

    /// This only passes time.
    pub(crate) fn wait_for_lull(&self) {}

    /// Loom lets others in at every unlock anyway.
    pub(crate) fn let_others_in(&self) {}
}

/// Spinning only passes time, and loom tries every timing anyway.
pub(crate) fn spin_until(_done: impl Fn() -> bool) {}

/// Loom lets a `swap` overwrite a concurrent `store` that it did not read, which no machine
/// does. So here a store is a swap too.
pub(crate) struct AtomicBool(atomic::AtomicBool);

impl AtomicBool {
    pub(crate) fn new(value: bool) -> Self {
        Self(atomic::AtomicBool::new(value))
    }

    pub(crate) fn store(&self, value: bool, order: Ordering) {
        self.0.swap(value, order);
    }
}

impl std::ops::Deref for AtomicBool {
    type Target = atomic::AtomicBool;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Loom's own macro does not know the `const` form.
macro_rules! const_thread_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = const $value:block;) => {
        loom::thread_local!($(#[$doc])* static $name: $type = $value);
    };
}
pub(crate) use const_thread_local as thread_local;

/// Loom's own `unpark` also resumes a thread that waits for a lock or a join, which then fails.
pub(crate) mod thread {
    use std::sync::Arc;
    use std::time::Duration;

    use loom::sync::Notify;

    #[derive(Clone)]
    pub(crate) struct Thread(Arc<Notify>);

    impl Thread {
        pub(crate) fn unpark(&self) {
            self.0.notify();
        }
    }

    loom::thread_local!(static CURRENT: Thread = Thread(Arc::default()));

    pub(crate) fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    pub(crate) fn park() {
        current().0.wait();
    }

    pub(crate) fn park_timeout(_: Duration) {
        panic!("loom has no time, so a model cannot wait with a timeout");
    }
}
