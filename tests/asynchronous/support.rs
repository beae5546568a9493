//! Futures polled by hand, and the few queues and handshakes that many tests share.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{iter, panic, thread};

use overtake::{Consumer, ConsumerConfig, ManualClock, Priority, PriorityQueue};

/// Longer than any test runs.
pub const HOUR: Duration = Duration::from_secs(3600);
/// For a wait that has to pass in real time.
pub const MOMENT: Duration = Duration::from_millis(10);
/// Turns a hang into a failure. A passing test never comes near it.
const PATIENCE: Duration = Duration::from_secs(30);

/// Counts how often its waker was woken.
#[derive(Default)]
pub struct Wakes(AtomicUsize);

impl Wakes {
    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A future with an executor of its own that moves only when the test says so.
pub struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    wakes: Arc<Wakes>,
    wakes_seen: usize,
}

impl<'a, T> Task<'a, T> {
    /// Starts a future that must have to wait.
    #[track_caller]
    pub fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        let mut task = Self {
            future: Box::pin(future),
            wakes: Arc::default(),
            wakes_seen: 0,
        };
        task.assert_waits();
        task
    }

    /// Whether it was woken since its last poll.
    pub fn is_woken(&self) -> bool {
        self.wakes.count() > self.wakes_seen
    }

    /// How many clones of its waker are held elsewhere.
    pub fn wakers_held(&self) -> usize {
        Arc::strong_count(&self.wakes) - 1
    }

    /// Gives it a new waker from the next poll on, and returns the counter of the old one.
    pub fn change_waker(&mut self) -> Arc<Wakes> {
        self.wakes_seen = 0;
        std::mem::take(&mut self.wakes)
    }

    #[track_caller]
    pub fn assert_waits(&mut self) {
        assert!(self.run().is_pending(), "the future should have to wait");
    }

    /// Its output. It must have been woken, as no real executor would poll it otherwise.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.is_woken(), "the future was not woken");
        match self.run() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("the future was woken but still waits"),
        }
    }

    /// Polls until it is ready or depends on somebody else to wake it.
    fn run(&mut self) -> Poll<T> {
        let waker = Waker::from(Arc::clone(&self.wakes));
        loop {
            self.wakes_seen = self.wakes.count();
            let poll = self.future.as_mut().poll(&mut Context::from_waker(&waker));
            if poll.is_ready() || !self.is_woken() {
                return poll;
            }
        }
    }
}

/// The output of a future that must not have to wait.
#[track_caller]
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    futures::FutureExt::now_or_never(future).expect("the future should not have to wait")
}

/// Returns once another thread has made `condition` true.
#[track_caller]
pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the handshake never came");
        thread::yield_now();
    }
}

/// Runs `test`, and fails if it hangs.
#[track_caller]
pub fn without_hanging(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    let hangs = ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
    assert!(!hangs, "the test hangs");
    thread
        .join()
        .unwrap_or_else(|cause| panic::resume_unwind(cause));
}

pub type Queue = PriorityQueue<&'static str>;

/// A queue at its capacity, which holds `payloads` at the lowest priority.
pub fn full_queue(payloads: &[&'static str]) -> Queue {
    let queue = Queue::builder().capacity(payloads.len()).build().unwrap();
    let batch = payloads.iter().map(|&payload| (payload, Priority::LOWEST));
    queue.send_batch(batch).unwrap();
    queue
}

pub fn queue_on_manual_clock() -> (Queue, ManualClock) {
    let clock = ManualClock::new();
    (
        Queue::builder().clock(clock.clone()).build().unwrap(),
        clock,
    )
}

pub fn consumer_with_prefetch(queue: &Queue, prefetch: usize) -> Consumer<&'static str> {
    let config = ConsumerConfig::new().prefetch(prefetch);
    queue.consumer_with(config).unwrap()
}

/// Receives and acks the next ready message.
pub fn take(queue: &Queue) -> Option<&'static str> {
    let delivery = queue.consumer().try_recv().ok()?;
    Some(delivery.ack().unwrap())
}

/// Receives and acks all that is ready.
pub fn take_all(queue: &Queue) -> Vec<&'static str> {
    iter::from_fn(|| take(queue)).collect()
}
