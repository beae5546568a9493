//! Short ways to set a scene and to state what it must look like.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
pub use std::time::Duration;
use std::time::Instant;

pub use overtake::DeadReason::{Evicted, Expired, Rejected, TooManyRedeliveries};
pub use overtake::RecvError::{Closed, Empty, PrefetchFull};
pub use overtake::SettleError::Stale;
pub use overtake::*;

pub type Text = &'static str;
pub type Queue = PriorityQueue<Text>;

pub const P0: Priority = Priority::ALL[0];
pub const P1: Priority = Priority::ALL[1];
pub const P4: Priority = Priority::ALL[4];
pub const P5: Priority = Priority::ALL[5];
pub const P7: Priority = Priority::ALL[7];
pub const P9: Priority = Priority::ALL[9];

pub const NANO: Duration = Duration::from_nanos(1);
/// A real wait that is meant to run out.
pub const MOMENT: Duration = Duration::from_millis(10);
/// A real wait that runs out only when a test has failed.
pub const PATIENCE: Duration = Duration::from_secs(10);
pub const NEVER: Duration = Duration::MAX;
pub const NOTHING: [Text; 0] = [];

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn delayed(priority: Priority, seconds: u64) -> SendOptions {
    SendOptions::new(priority).delay(secs(seconds))
}

pub fn expiring(priority: Priority, seconds: u64) -> SendOptions {
    SendOptions::new(priority).ttl(secs(seconds))
}

pub fn grouped(priority: Priority, group: &str) -> SendOptions {
    SendOptions::new(priority).group(group)
}

pub fn keyed(priority: Priority, key: &str) -> SendOptions {
    SendOptions::new(priority).dedup_key(key)
}

pub fn coalescing(priority: Priority, key: &str) -> SendOptions {
    SendOptions::new(priority).coalesce_key(key)
}

pub fn ranked(priority: Priority, rank: i64) -> SendOptions {
    SendOptions::new(priority).rank(rank)
}

pub fn of_tenant(priority: Priority, tenant: &str) -> SendOptions {
    SendOptions::new(priority).tenant(tenant)
}

/// Changes a tenant's own limits from the defaults.
#[track_caller]
pub fn limit(queue: &Queue, tenant: &str, change: impl FnOnce(TenantLimits) -> TenantLimits) {
    let limits = change(TenantLimits::new());
    queue.tenant(tenant).set_limits(Some(limits)).unwrap();
}

/// A queue on a manual clock that retries at once, and a default consumer of it.
pub fn setup_for<T: Send + 'static>(
    settings: impl FnOnce(QueueBuilder<T>) -> QueueBuilder<T>,
) -> (PriorityQueue<T>, Consumer<T>, ManualClock) {
    let clock = ManualClock::new();
    let builder = PriorityQueue::builder().clock(clock.clone());
    let queue = settings(builder.backoff(Backoff::none())).build().unwrap();
    let consumer = queue.consumer();
    (queue, consumer, clock)
}

pub fn setup(
    settings: impl FnOnce(QueueBuilder<Text>) -> QueueBuilder<Text>,
) -> (Queue, Consumer<Text>, ManualClock) {
    setup_for(settings)
}

pub fn plain() -> (Queue, Consumer<Text>, ManualClock) {
    setup(|b| b)
}

pub fn evicting(policy: Overflow, capacity: usize) -> (Queue, Consumer<Text>, ManualClock) {
    setup(|b| b.capacity(capacity).overflow(policy).dead_letter_limit(99))
}

pub fn attach<T: Send + 'static>(
    queue: &PriorityQueue<T>,
    settings: impl FnOnce(ConsumerConfig) -> ConsumerConfig,
) -> Consumer<T> {
    let config = settings(ConsumerConfig::new());
    queue.consumer_with(config).unwrap()
}

pub fn eager<T: Send + 'static>(queue: &PriorityQueue<T>, prefetch: usize) -> Consumer<T> {
    attach(queue, |c| c.dispatch(Dispatch::Eager).prefetch(prefetch))
}

pub fn cumulative(queue: &Queue, prefetch: usize) -> Consumer<Text> {
    attach(queue, |c| {
        c.ack_mode(AckMode::Cumulative).prefetch(prefetch)
    })
}

/// Sends each payload by itself. None may be refused.
#[track_caller]
pub fn send<const N: usize>(
    queue: &Queue,
    options: impl Into<SendOptions>,
    payloads: [Text; N],
) -> [MessageId; N] {
    let options = options.into();
    let sent = payloads.map(|payload| queue.try_send(payload, options.clone()));
    assert_eq!(sent.iter().find(|result| result.is_err()), None);
    sent.map(Result::unwrap)
}

/// Receives what must be ready and next.
#[track_caller]
pub fn take(consumer: &mut Consumer<Text>, expected: Text) -> Delivery<Text> {
    let received = consumer.try_recv();
    assert_eq!(received.as_deref(), Ok(&expected));
    received.unwrap()
}

#[track_caller]
pub fn take_all<const N: usize>(
    consumer: &mut Consumer<Text>,
    expected: [Text; N],
) -> [Delivery<Text>; N] {
    let held: Vec<_> = (0..N).map_while(|_| consumer.try_recv().ok()).collect();
    assert_eq!(held.iter().map(|d| **d).collect::<Vec<_>>(), expected);
    held.try_into().unwrap()
}

/// Why nothing can be received now.
#[track_caller]
pub fn refusal(consumer: &mut Consumer<Text>) -> RecvError {
    consumer.try_recv().unwrap_err()
}

/// Receives and acks one message at a time for as long as one is ready.
pub fn work_off<T: Send + 'static>(consumer: &mut Consumer<T>) -> Vec<T> {
    std::iter::from_fn(|| Some(consumer.try_recv().ok()?.ack().unwrap())).collect()
}

pub fn waiting(queue: &Queue) -> Vec<Text> {
    queue.browse(|view| view.waiting().map(|message| *message.payload).collect())
}

pub fn dead(queue: &Queue) -> Vec<(Text, DeadReason)> {
    queue.browse(|view| view.dead_letters().map(|d| (d.payload, d.reason)).collect())
}

/// Takes out the one dead letter that there must be.
#[track_caller]
pub fn only_dead_letter<T: Send + 'static>(queue: &PriorityQueue<T>) -> DeadLetter<T> {
    let mut letters = queue.take_dead_letters();
    assert_eq!(letters.len(), 1);
    letters.remove(0)
}

/// Checks that `payload` is ready after exactly `wait`, and receives it.
#[track_caller]
pub fn take_after(
    consumer: &mut Consumer<Text>,
    clock: &ManualClock,
    wait: Duration,
    payload: Text,
) -> Delivery<Text> {
    clock.advance(wait - NANO);
    assert_eq!(refusal(consumer), Empty);
    clock.advance(NANO);
    take(consumer, payload)
}

pub fn panics<R>(action: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(action)).is_err()
}

macro_rules! counts {
    ($($field:ident),*) => {
        /// The fields of [`Stats`] that say where messages are and what happened to them.
        #[derive(Debug, Default, PartialEq)]
        pub struct Counts { $(pub $field: u64),* }

        impl From<&Stats> for Counts {
            fn from(stats: &Stats) -> Self {
                Self { $($field: stats.$field as u64),* }
            }
        }
    };
}

counts! {
    ready, delayed, held, buffered, in_flight, dead_letters, acked, withdrawn, dead_letters_taken,
    dead_letters_dropped, retried, ack_timeouts, redriven, exhausted, rejected, expired, evicted,
    replaced
}

/// The queue's counts, once its sums are checked against them.
#[track_caller]
pub fn counts<T: Send + 'static>(queue: &PriorityQueue<T>) -> Counts {
    let stats = queue.stats();
    let c = Counts::from(&stats);
    let waiting = c.ready + c.delayed + c.held + c.buffered;
    let gone = c.acked + c.withdrawn + c.replaced + c.dead_letters_taken + c.dead_letters_dropped;
    assert_eq!(stats.waiting as u64, waiting);
    assert_eq!(stats.depth.iter().sum::<usize>(), stats.waiting);
    assert_eq!(queue.len(), stats.waiting);
    assert_eq!(queue.is_empty(), waiting == 0);
    assert_eq!(stats.sent, waiting + c.in_flight + c.dead_letters + gone);
    c
}

/// Asserts the named counts, and that all the others are zero.
macro_rules! assert_stats {
    ($queue:expr $(, $field:ident: $value:expr)*) => {
        assert_eq!(counts(&$queue), Counts { $($field: $value,)* ..Counts::default() })
    };
}
pub(crate) use assert_stats;

/// A thread whose hang fails the test and does not stall the run.
pub struct Background<R>(mpsc::Receiver<R>);

impl<R> Background<R> {
    #[track_caller]
    pub fn join(self) -> R {
        let result = self.0.recv_timeout(PATIENCE);
        result.expect("the background thread hung or panicked")
    }
}

pub fn spawn<R: Send + 'static>(action: impl FnOnce() -> R + Send + 'static) -> Background<R> {
    let (result, background) = mpsc::channel();
    thread::spawn(move || drop(result.send(action())));
    Background(background)
}

#[track_caller]
pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never came true");
        thread::yield_now();
    }
}

/// Returns once `span` has passed, which is the very thing that the test is about.
pub fn let_pass(span: Duration) {
    let start = Instant::now();
    until(|| start.elapsed() > span);
}

/// Starts `receive` on a thread, and returns once it is waiting.
#[track_caller]
pub fn blocked_in<R: Send + 'static>(
    queue: &Queue,
    receive: impl FnOnce() -> R + Send + 'static,
) -> Background<R> {
    let before = queue.stats().waiting_receivers;
    let receiver = spawn(receive);
    until(|| queue.stats().waiting_receivers > before);
    receiver
}

/// A consumer that waits for one message and acks it.
#[track_caller]
pub fn blocked_recv(
    queue: &Queue,
    mut consumer: Consumer<Text>,
) -> Background<Result<Text, RecvError>> {
    blocked_in(queue, move || Ok(consumer.recv()?.ack().unwrap()))
}

/// Starts `send` on a thread, and returns once it stands in line for room.
#[track_caller]
pub fn blocked_with<R: Send + 'static>(
    queue: &Queue,
    send: impl FnOnce(&Queue) -> R + Send + 'static,
) -> Background<R> {
    let before = queue.stats().blocked_senders;
    let handle = queue.clone();
    let sender = spawn(move || send(&handle));
    until(|| queue.stats().blocked_senders > before);
    sender
}

#[track_caller]
pub fn blocked_send(
    queue: &Queue,
    options: impl Into<SendOptions>,
    payload: Text,
) -> Background<Result<MessageId, SendError<Text>>> {
    let options = options.into();
    blocked_with(queue, move |queue| queue.send(payload, options))
}
