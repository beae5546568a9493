//! Runs the caller's code on behalf of a queue, without letting it nest.
//!
//! A dead-letter callback, a payload's `Drop` or a waker may use a queue, and so cause more of the
//! same. If each ran inside the one before, a long chain would overflow the stack. So each thread
//! knows how deep it is in such code. Work that arises there is put off, and the outermost call
//! does it, in order, before it returns. Wakers are nearly always harmless and someone is waiting
//! for them, so they are put off only past a small depth.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

/// The depth from which wakers are put off too.
const MAX_DEPTH: u32 = 4;

struct Nesting {
    depth: Cell<u32>,
    wakers: Deferred<Waker>,
    work: Deferred<Box<dyn FnOnce()>>,
}

#[cfg(not(overtake_loom))]
thread_local! {
    /// It has no destructor, so it is still there when those of other thread-locals use a queue.
    static NESTING: Nesting = const { Nesting::new() };
}

#[cfg(overtake_loom)]
loom::thread_local!(static NESTING: Nesting = Nesting::new());

/// Runs callbacks or drops payloads: now, or after the caller's code that this thread is in.
pub(crate) fn run(work: impl FnOnce() + 'static) {
    NESTING.with(|nesting| match nesting.depth.get() {
        0 => nesting.enter(work),
        _ => nesting.work.push(Box::new(work)),
    });
}

/// Wakes a task or a thread: now, unless a chain of wakers has led here.
pub(crate) fn wake(waker: Waker) {
    NESTING.with(|nesting| match nesting.depth.get() {
        ..MAX_DEPTH => nesting.enter(|| waker.wake()),
        _ => nesting.wakers.push(waker),
    });
}

/// Does what this thread has put off, since that may be the very thing that it is about to wait
/// for. Says whether there was any: the caller must then try again instead of sleeping.
///
/// That work may wait for the same queue, as callbacks that send to a full one do. So the caller
/// first has to `step_aside`: to give up its place in line and any wake-up that is meant for it.
/// And this too stops at a small depth, first for the work and then for the wakers.
pub(crate) fn before_sleep(step_aside: impl FnOnce()) -> bool {
    NESTING.with(|nesting| {
        let depth = nesting.depth.get();
        let with_work = depth < MAX_DEPTH;
        let has_any = !nesting.wakers.is_empty() || with_work && !nesting.work.is_empty();
        if !has_any || depth >= 2 * MAX_DEPTH {
            return false;
        }
        step_aside();
        nesting.depth.set(depth + 1);
        nesting.catch_up(with_work);
        nesting.depth.set(depth);
        true
    })
}

/// Runs the caller's code on behalf of an operation that has already happened. A panic must not
/// undo the rest of it, such as returning a received message. The panic hook still reports it.
#[inline]
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(code)) {
        // What was thrown is the caller's too, and may panic as it is dropped.
        _ = catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(mem::forget);
    }
}

impl Nesting {
    const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            wakers: Deferred::new(),
            work: Deferred::new(),
        }
    }

    fn enter(&self, code: impl FnOnce()) {
        let depth = self.depth.get();
        self.depth.set(depth + 1);
        contain(code);
        if depth == 0 {
            self.catch_up(true);
        }
        self.depth.set(depth);
    }

    fn catch_up(&self, with_work: bool) {
        loop {
            if let Some(waker) = self.wakers.pop() {
                contain(|| waker.wake());
            } else if with_work && let Some(work) = self.work.pop() {
                contain(work);
            } else {
                return;
            }
        }
    }
}

/// A queue that holds no memory once it was found empty, and so needs no destructor.
struct Deferred<T>(RefCell<ManuallyDrop<VecDeque<T>>>);

impl<T> Deferred<T> {
    const fn new() -> Self {
        Self(RefCell::new(ManuallyDrop::new(VecDeque::new())))
    }

    fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    fn push(&self, item: T) {
        self.0.borrow_mut().push_back(item);
    }

    fn pop(&self) -> Option<T> {
        let mut items = self.0.borrow_mut();
        let first = items.pop_front();
        if first.is_none() {
            **items = VecDeque::new();
        }
        first
    }
}
