//! The one way to wait, for threads and tasks alike: try, register, sleep, try again.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use super::waiters::{Need, Ticket};
use super::{Core, Shared};
use crate::nesting;
use crate::pace::Pace;
use crate::sync::{self, AtomicBool, thread};
use crate::time::Now;

/// Something that may have to wait. Dropping it half-way undoes it.
pub(crate) trait Operation: Sized {
    type Output;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output>;

    /// Gives up, until the next poll, whatever others might be waiting behind.
    fn step_aside(&mut self) {}

    /// Blocks the thread until the operation is done.
    fn wait(mut self) -> Self::Output {
        let caller = Caller::passing(Kind::Thread);
        if let Step::Done(output) = self.poll(caller) {
            return output;
        }
        let sleeper = Sleeper::take();
        loop {
            match self.poll(caller.with(&sleeper.waker)) {
                Step::Done(output) => break sleeper.put_back(output),
                Step::Wait(_) if nesting::before_sleep(|| self.step_aside()) => {}
                Step::Wait(until) => sleeper.sleep(until),
            }
        }
    }

    fn poll_as(&mut self, kind: Kind, context: &Context<'_>) -> Poll<Self::Output> {
        let passing = Caller::passing(kind);
        // The first try spares an operation that need not wait the cloning of a waker.
        for caller in [passing, passing.with(context.waker())] {
            if let Step::Done(output) = self.poll(caller) {
                return Poll::Ready(output);
            }
        }
        Poll::Pending
    }

    /// The operation as a future, which may first yield.
    fn future(mut self) -> impl Future<Output = Self::Output> {
        let mut pace = Pace::default();
        std::future::poll_fn(move |context| {
            ready!(pace.poll(context));
            self.poll_at(&mut pace, context)
        })
    }

    /// Polls as a future that `pace` has let through.
    fn poll_at(&mut self, pace: &mut Pace, context: &Context<'_>) -> Poll<Self::Output> {
        let poll = self.poll_as(Kind::Future, context);
        if poll.is_pending() {
            pace.must_wait();
        }
        poll
    }

    /// The operation as a future, when its first poll has already had its chance to yield.
    fn future_at(mut self, mut pace: Pace) -> impl Future<Output = Self::Output> {
        let mut first = true;
        std::future::poll_fn(move |context| {
            if !std::mem::take(&mut first) {
                ready!(pace.poll(context));
            }
            self.poll_at(&mut pace, context)
        })
    }
}

pub(crate) enum Step<R> {
    Done(R),
    /// Poll again when woken, or at this time.
    Wait(Option<Instant>),
}

/// Returns from a `poll` unless the step is done.
macro_rules! done {
    ($step:expr) => {
        match $step {
            Step::Done(output) => output,
            Step::Wait(until) => return Step::Wait(until),
        }
    };
}
pub(super) use done;

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(super) kind: Kind,
    waker: Option<&'a Waker>,
}

impl Caller<'_> {
    /// One that tries, and does not register.
    fn passing(kind: Kind) -> Self {
        Self { kind, waker: None }
    }

    fn with(self, waker: &Waker) -> Caller<'_> {
        Caller {
            kind: self.kind,
            waker: Some(waker),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Thread,
    Future,
    #[cfg(feature = "futures")]
    Stream,
}

impl Kind {
    /// For how many ready messages such a receiver can be trusted, once it is woken.
    fn cover(self) -> u64 {
        match self {
            // It is sure to come, and wakes the next if it leaves messages behind. So a burst
            // costs its sender one system call, however many workers are idle.
            Self::Thread => u32::MAX.into(),
            // It comes or is dropped, but its executor may be busy for a long time.
            Self::Future => 1,
            // It may never be polled again, and nobody would hear of it.
            #[cfg(feature = "futures")]
            Self::Stream => 0,
        }
    }
}

/// How long an operation may wait, in real time. The clock is read only once it has to wait.
#[derive(Clone, Copy)]
pub(crate) enum Deadline {
    In(Duration),
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) const NOW: Self = Self::In(Duration::ZERO);

    /// A wait for `need`, unless the time is up.
    pub(super) fn wait_for(&mut self, need: Need) -> Option<Blocked> {
        let until = match *self {
            Self::In(Duration::ZERO) => return None,
            Self::In(timeout) => Instant::now().checked_add(timeout),
            Self::At(until) if until <= Instant::now() => return None,
            Self::At(until) => Some(until),
            Self::Never => None,
        };
        *self = until.map_or(Self::Never, Self::At);
        Some(Blocked { need, until })
    }

    /// An attempt's answer when it lacks `need`: to wait, or to give up with `timed_out`.
    pub(super) fn wait_or<R>(&mut self, need: Need, timed_out: R) -> Result<R, Blocked> {
        self.wait_for(need).map_or(Ok(timed_out), Err)
    }
}

pub(super) struct Blocked {
    need: Need,
    until: Option<Instant>,
}

impl<T> Shared<T> {
    /// Makes an attempt, and if it is blocked, registers the caller under the same lock.
    pub(super) fn attempt<R>(
        &self,
        ticket: &mut Option<Ticket>,
        caller: Caller<'_>,
        attempt: impl FnOnce(&mut Core<T>, &Now) -> Result<R, Blocked>,
    ) -> Step<R> {
        // Cloning and dropping a waker run the caller's code, so both happen out here.
        let mut waker = caller.waker.cloned();
        let (step, _old_waker) = self.with(|core, now| {
            let old_waker = ticket.take().and_then(|old| core.waiters.leave(old));
            let step = match attempt(core, now) {
                Ok(output) => Step::Done(output),
                Err(blocked) => {
                    *ticket = waker
                        .take()
                        .map(|waker| core.register(&blocked, waker, caller.kind));
                    Step::Wait(blocked.until)
                }
            };
            (step, old_waker)
        });
        step
    }

    /// Gives up a wait. A wake-up that it had been given goes to the next waiter.
    #[inline]
    pub(super) fn leave(&self, ticket: &mut Option<Ticket>) {
        if let Some(ticket) = ticket.take() {
            let _waker = self.with(|core, _| core.waiters.leave(ticket));
        }
    }
}

impl<T> Core<T> {
    fn register(&mut self, blocked: &Blocked, waker: Waker, kind: Kind) -> Ticket {
        // One that has effects to carry out first may be stuck in a callback when it is woken.
        let cover = if self.state.effects.is_empty() {
            kind.cover()
        } else {
            0
        };
        let deadline = blocked.until.filter(|_| kind != Kind::Thread);
        let ticket = self.waiters.register(blocked.need, waker, cover, deadline);
        if let Need::Message(consumer, obstacle) = blocked.need {
            self.sleep_in_seat(consumer, obstacle, ticket);
        }
        ticket
    }
}

/// A thread's own waker, and the means to sleep until it is called.
struct Sleeper {
    signal: Arc<Signal>,
    waker: Waker,
}

struct Signal {
    woken: AtomicBool,
    thread: thread::Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

sync::thread_local! {
    /// Empty while in use, because a callback can start a second wait inside the first.
    static SLEEPER: Cell<Option<Sleeper>> = const { Cell::new(None) };
}

impl Sleeper {
    fn take() -> Self {
        SLEEPER
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_else(|| {
                let signal = Arc::new(Signal {
                    woken: AtomicBool::new(false),
                    thread: thread::current(),
                });
                let waker = Waker::from(signal.clone());
                Self { signal, waker }
            })
    }

    fn put_back<R>(self, output: R) -> R {
        _ = SLEEPER.try_with(|spare| spare.set(Some(self)));
        output
    }

    fn sleep(&self, until: Option<Instant>) {
        sync::spin_until(|| self.signal.woken.load(Ordering::Relaxed));
        while !self.signal.woken.swap(false, Ordering::Acquire) {
            match until.map(|until| until.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(left) => thread::park_timeout(left),
            }
        }
    }
}
