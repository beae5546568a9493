//! Makes async operations that keep succeeding give the executor a turn.
//!
//! A task that loops over a busy queue never has to wait, so it would keep its thread for ever, and
//! the task that is to send something urgent would never run. So each thread works in *slices* of
//! about 100 µs, and the first operation after the end of a slice yields: it wakes its own task and
//! returns `Pending`, before it has done anything.
//!
//! Reading the clock costs as much as a whole send, so a thread reads it only once in a *stride* of
//! operations. The stride shrinks when operations are slow, and grows back when they are fast.
//!
//! A future or stream keeps a [`Pace`], and polls like this:
//!
//! ```text
//! ready!(self.pace.poll(context));
//! let poll = /* the operation itself */;
//! if poll.is_pending() {
//!     self.pace.must_wait();
//! }
//! ```

use std::cell::Cell;
use std::task::{Context, Poll};
use std::time::Duration;

/// How long a task may keep its thread.
const SLICE: Duration = Duration::from_micros(100);

/// The most operations from one reading of the clock to the next.
const MAX_STRIDE: u32 = 32;

thread_local! {
    /// How many operations may go ahead before one reads the clock. It is zero while a yield is due.
    static COUNTDOWN: Cell<u32> = const { Cell::new(MAX_STRIDE) };
    static CURRENT: Cell<Slice> = const { Cell::new(Slice::NONE) };
}

/// One future's or stream's part in the yielding.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    last_poll: LastPoll,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum LastPoll {
    #[default]
    WentAhead,
    Yielded,
    HadToWait,
}

impl Pace {
    /// Says whether the operation may go ahead. If not, its task has been woken, and the next call
    /// will let it through.
    #[inline]
    pub(crate) fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        // Loom's threads share one real thread, and its models must not depend on the time.
        if cfg!(overtake_loom) {
            return Poll::Ready(());
        }
        match COUNTDOWN.get().checked_sub(1) {
            Some(left) if self.last_poll == LastPoll::WentAhead => {
                COUNTDOWN.set(left);
                Poll::Ready(())
            }
            _ => self.poll_slowly(context),
        }
    }

    /// Notes that the operation returns `Pending` for a reason of its own.
    ///
    /// That ends the slice, but only once the operation goes on. Until then the task may not have
    /// slept at all: it may be in a `select!` between this idle queue and a busy one.
    pub(crate) fn must_wait(&mut self) {
        self.last_poll = LastPoll::HadToWait;
        update(|slice| slice.has_slept = false);
    }

    #[cold]
    fn poll_slowly(&mut self, context: &Context<'_>) -> Poll<()> {
        match std::mem::take(&mut self.last_poll) {
            LastPoll::HadToWait => update(|slice| slice.has_slept = true),
            LastPoll::Yielded => update(|slice| slice.start(now())),
            // A waker without data leads nowhere, as in `now_or_never`, so no poll would follow.
            LastPoll::WentAhead if context.waker().data().is_null() => {}
            LastPoll::WentAhead => {
                if update(Slice::is_over) {
                    self.last_poll = LastPoll::Yielded;
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        Poll::Ready(())
    }
}

impl Drop for Pace {
    #[inline]
    fn drop(&mut self) {
        if self.last_poll == LastPoll::Yielded {
            forget_the_yield();
        }
    }
}

/// A future that yields in a `select!` loses to any branch that is ready. If the yield stayed due,
/// so would each of its successors, and the queue would never be served.
#[cold]
fn forget_the_yield() {
    if CURRENT.get().yield_is_due {
        CURRENT.set(Slice::NONE);
        COUNTDOWN.set(MAX_STRIDE);
    }
}

/// Counts a batch as one operation for each of its messages, since the task's work grows with them.
#[inline]
pub(crate) fn count_batch(messages: usize) {
    let beyond_the_first = u32::try_from(messages.saturating_sub(1)).unwrap_or(u32::MAX);
    COUNTDOWN.set(COUNTDOWN.get().saturating_sub(beyond_the_first));
}

#[derive(Clone, Copy)]
struct Slice {
    /// `None` until the first reading of the clock.
    started: Option<Duration>,
    last_reading: Duration,
    stride: u32,
    /// While it is set, every operation yields, so that those in a `join!` keep their order.
    yield_is_due: bool,
    /// Whether a task has come back from a wait since the last reading.
    has_slept: bool,
}

impl Slice {
    const NONE: Self = Self {
        started: None,
        last_reading: Duration::ZERO,
        stride: MAX_STRIDE,
        yield_is_due: false,
        has_slept: false,
    };

    fn start(&mut self, now: Duration) {
        *self = Self {
            started: Some(now),
            last_reading: now,
            stride: self.stride,
            ..Self::NONE
        };
        COUNTDOWN.set(self.stride - 1);
    }

    /// Ends a stride, and says whether the slice ends with it.
    fn is_over(&mut self) -> bool {
        if self.yield_is_due {
            return true;
        }
        let now = now();
        let Some(started) = self.started.filter(|_| !self.has_slept) else {
            self.start(now);
            return false;
        };
        self.stride = next_stride(self.stride, now.saturating_sub(self.last_reading));
        self.last_reading = now;
        self.yield_is_due = now.saturating_sub(started) >= SLICE;
        if !self.yield_is_due {
            COUNTDOWN.set(self.stride - 1);
        }
        self.yield_is_due
    }
}

/// The stride that would take half a slice, if the last one `took` this long. It at most doubles,
/// because one quick operation says little about the next.
fn next_stride(stride: u32, took: Duration) -> u32 {
    let longest = MAX_STRIDE.min(2 * stride);
    if took <= SLICE / 4 {
        return longest;
    }
    let fitting = (SLICE / 2 * stride).div_duration_f32(took);
    (fitting as u32).clamp(1, longest)
}

fn update<R>(change: impl FnOnce(&mut Slice) -> R) -> R {
    let mut slice = CURRENT.get();
    let result = change(&mut slice);
    CURRENT.set(slice);
    result
}

#[cfg(not(any(test, all(target_family = "wasm", target_os = "unknown"))))]
fn now() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;

    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

/// There is no clock here, so every stride counts as a quarter of a slice.
#[cfg(all(not(test), target_family = "wasm", target_os = "unknown"))]
fn now() -> Duration {
    CURRENT.get().last_reading + SLICE / 4
}

#[cfg(test)]
use tests::now;

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::task::{Wake, Waker};

    use super::*;

    thread_local! {
        static TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
        static READINGS: Cell<usize> = const { Cell::new(0) };
    }

    pub(super) fn now() -> Duration {
        READINGS.set(READINGS.get() + 1);
        TIME.get()
    }

    const QUICK: Duration = Duration::from_nanos(50);

    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    fn yields(pace: &mut Pace) -> bool {
        let waker = Waker::from(Arc::new(Task));
        pace.poll(&Context::from_waker(&waker)).is_pending()
    }

    /// Awaits `count` operations that each take `time`, and says how many of them yielded.
    fn work(count: usize, time: Duration) -> usize {
        let operation = |_: &usize| {
            let mut pace = Pace::default();
            let yielded = yields(&mut pace);
            assert!(!(yielded && yields(&mut pace)), "it yielded twice");
            TIME.set(TIME.get() + time);
            yielded
        };
        (0..count).filter(operation).count()
    }

    #[test]
    fn quick_operations_yield_once_a_slice_and_seldom_read_the_clock() {
        assert_eq!(work(21_000, QUICK), 10);
        assert!(READINGS.get() < 21_000 / 30);
    }

    #[test]
    fn the_stride_follows_the_speed_of_the_operations() {
        assert_eq!(work(65, SLICE), 1);
        assert_eq!(work(100, SLICE), 100);
        assert_eq!(work(100, SLICE / 10), 10);
        work(100, QUICK);
        assert_eq!(CURRENT.get().stride, MAX_STRIDE);
    }

    #[test]
    fn a_batch_counts_for_each_message() {
        for expected in [0, 0, 1, 1] {
            assert_eq!(work(1, SLICE), expected);
            count_batch(100);
        }
    }

    #[test]
    fn once_a_yield_is_due_all_yield_until_one_is_polled_again() {
        work(100, SLICE);
        let mut joined: [Pace; 3] = Default::default();
        assert_eq!(joined.each_mut().map(yields), [true; 3]);
        assert!(!yields(&mut joined[0]));

        // The others lose a `select!` to the first, which has had its turn with the executor.
        drop(joined);
        assert_eq!(CURRENT.get().stride, 1);
    }

    #[test]
    fn a_yield_that_is_dropped_is_not_repeated_soon() {
        work(100, SLICE);
        assert!(yields(&mut Pace::default()));
        assert_eq!(work(64, SLICE), 0);
    }

    #[test]
    fn a_waker_that_leads_nowhere_gets_no_yield() {
        work(100, SLICE);
        let context = Context::from_waker(Waker::noop());
        assert!(Pace::default().poll(&context).is_ready());
    }

    #[test]
    fn time_asleep_does_not_count() {
        work(100, SLICE);
        let mut pace = Pace::default();
        assert!(yields(&mut pace) && !yields(&mut pace));
        pace.must_wait();
        TIME.set(TIME.get() + 1000 * SLICE);

        assert!(!yields(&mut pace));
        assert_eq!(work(100, QUICK), 0);
    }

    #[test]
    fn an_idle_stream_beside_a_busy_one_does_not_end_the_slice() {
        work(100, SLICE);
        let mut idle = Pace::default();
        idle.must_wait();
        for _ in 0..10 {
            assert!(!yields(&mut idle));
            idle.must_wait();
            assert_eq!(work(1, SLICE), 1);
        }
    }
}
