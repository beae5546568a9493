//! The one way to wait, for threads and tasks alike: try, register, sleep, try again.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use super::lock::{self, AtomicBool, thread};
use super::pace::Pace;
use super::waiters::{List, Listings, WaiterId};
use super::{Core, Shared, nesting};
use crate::engine::ConsumerId;
use crate::types::time::Now;

/// Something that may have to wait. Dropping it half-way undoes it.
pub(crate) trait Operation: Sized {
    type Output;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output>;

    /// Gives up, until the next poll, whatever others might be waiting behind.
    fn step_aside(&mut self) {}

    /// Blocks the thread until the operation is done.
    #[inline]
    fn wait(&mut self) -> Self::Output {
        let caller = Caller::passing(Kind::Thread);
        if let Step::Done(output) = self.poll(caller) {
            return output;
        }
        let sleeper = Sleeper::take();
        loop {
            match self.poll(caller.with(&sleeper.waker)) {
                Step::Done(output) => break sleeper.put_back(output),
                Step::Again => {}
                Step::Wait(_) if nesting::before_sleep(|| self.step_aside()) => {}
                Step::Wait(until) => sleeper.sleep(until),
            }
        }
    }

    #[inline]
    fn poll_as(&mut self, kind: Kind, context: &Context<'_>) -> Poll<Self::Output> {
        // The first try spares an operation that need not wait the cloning of a waker.
        match self.poll(Caller::passing(kind)) {
            Step::Done(output) => Poll::Ready(output),
            _ => self.poll_or_register(kind, context),
        }
    }

    /// The same without a first try, for an operation that is likely to wait.
    #[inline]
    fn poll_or_register(&mut self, kind: Kind, context: &Context<'_>) -> Poll<Self::Output> {
        match self.poll(Caller::passing(kind).with(context.waker())) {
            Step::Done(output) => return Poll::Ready(output),
            Step::Again => context.waker().wake_by_ref(),
            Step::Wait(_) => {}
        }
        Poll::Pending
    }

    /// The operation as a future, which may first yield.
    fn future(self) -> impl Future<Output = Self::Output> {
        self.future_at(Pace::default(), false)
    }

    /// The same at a given pace. If that `has_let_through` this very poll, it is not asked again.
    fn future_at(
        mut self,
        mut pace: Pace,
        mut has_let_through: bool,
    ) -> impl Future<Output = Self::Output> {
        poll_fn(move |context| {
            if !std::mem::take(&mut has_let_through) {
                ready!(pace.poll(context));
            }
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
}

pub(crate) enum Step<R> {
    Done(R),
    /// Poll again when woken, or at this time.
    Wait(Option<Instant>),
    /// It has done a slice of some long work that has to come first.
    Again,
}

/// Returns from a `poll` unless the step is done.
macro_rules! done {
    ($step:expr) => {
        match $step {
            Step::Done(output) => output,
            Step::Wait(until) => return Step::Wait(until),
            Step::Again => return Step::Again,
        }
    };
}
pub(super) use done;

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(super) kind: Kind,
    /// `None` for a try that does not register.
    pub(super) waker: Option<&'a Waker>,
}

impl Caller<'_> {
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
    Stream,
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

    /// Until when to wait, unless the time is up.
    pub(super) fn until(&mut self) -> Option<Option<Instant>> {
        let until = match *self {
            Self::In(Duration::ZERO) => return None,
            Self::In(Duration::MAX) | Self::Never => None,
            Self::In(timeout) => Instant::now().checked_add(timeout),
            Self::At(until) if until <= Instant::now() => return None,
            Self::At(until) => Some(until),
        };
        *self = until.map_or(Self::Never, Self::At);
        Some(until)
    }

    /// A wait for `need`, unless the time is up.
    pub(super) fn wait_for(&mut self, need: Need) -> Option<NotYet> {
        self.until().map(|until| NotYet::Blocked(need, until))
    }

    /// An attempt's answer when it lacks `need`: to wait, or to give up with `timed_out`.
    pub(super) fn wait_or<R>(&mut self, need: Need, timed_out: R) -> Result<R, NotYet> {
        self.wait_for(need).map_or(Ok(timed_out), Err)
    }
}

/// What a waiter waits for.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) listings: Listings,
    /// The consumer that waits, if one does.
    pub(super) consumer: Option<ConsumerId>,
}

impl Need {
    pub(super) fn of(list: List, key: u64) -> Self {
        Self {
            listings: [Some((list, key)), None],
            consumer: None,
        }
    }
}

/// Why an attempt has no result.
pub(super) enum NotYet {
    Blocked(Need, Option<Instant>),
    /// See [`Step::Again`].
    Again,
}

impl<T> Shared<T> {
    /// Makes an attempt, and if it is blocked, registers the caller under the same lock.
    #[inline]
    pub(super) fn attempt<R>(
        &self,
        waiter: &mut Option<WaiterId>,
        caller: Caller<'_>,
        attempt: impl FnOnce(&mut Core<T>, &Now) -> Result<R, NotYet>,
    ) -> Step<R> {
        // Cloning and dropping a waker run the caller's code, so both happen out here.
        let (mut waker, mut old_waker) = (caller.waker.cloned(), None);
        let step = self.with(|core, now| {
            old_waker = waiter.take().and_then(|old| core.waiters.leave(old));
            match attempt(core, now) {
                Ok(output) => Step::Done(output),
                Err(NotYet::Again) => Step::Again,
                Err(NotYet::Blocked(need, until)) => {
                    *waiter = (waker.take()).map(|it| core.register(need, until, it, caller.kind));
                    Step::Wait(until)
                }
            }
        });
        if let Step::Again = step {
            self.core.let_others_in();
        }
        step
    }

    /// Gives up a wait. A wake-up that it had been given goes to the next waiter.
    #[inline]
    pub(super) fn leave(&self, waiter: &mut Option<WaiterId>) {
        if let Some(waiter) = waiter.take() {
            self.leave_slowly(waiter);
        }
    }

    #[inline(never)]
    fn leave_slowly(&self, waiter: WaiterId) {
        let _waker = self.with(|core, _| core.waiters.leave(waiter));
    }
}

impl<T> Core<T> {
    fn register(
        &mut self,
        need: Need,
        until: Option<Instant>,
        waker: Waker,
        kind: Kind,
    ) -> WaiterId {
        let deadline = until.filter(|_| kind != Kind::Thread);
        // One that has effects to carry out first may be stuck in a callback when it is woken.
        let kind = self.engine.effects().is_empty().then_some(kind);
        let id = (self.waiters).register(need.listings, need.consumer, waker, kind, deadline);
        if let Some(consumer) = need.consumer {
            let (first_list, _) = need.listings[0].expect("a waiter is listed");
            self.engine.fall_asleep(consumer, first_list < List::Gate);
            self.watch_acks_if_at_prefetch_limit(consumer);
        }
        id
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

lock::thread_local! {
    /// Empty while in use, because a callback can start a second wait inside the first.
    static SLEEPER: Cell<Option<Sleeper>> = const { Cell::new(None) };
}

impl Sleeper {
    fn take() -> Self {
        let spare = SLEEPER.try_with(Cell::take).ok().flatten();
        spare.unwrap_or_else(|| {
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
        lock::spin_until(|| self.signal.woken.load(Ordering::Relaxed));
        while !self.signal.woken.swap(false, Ordering::Acquire) {
            match until.map(|until| until.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(left) => thread::park_timeout(left),
            }
        }
    }
}
