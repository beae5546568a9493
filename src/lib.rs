//! An in-process priority queue with acks, retries and dead letters, where an urgent message
//! comes first at any prefetch.
//!
//! # Send, receive, ack
//!
//! A [`PriorityQueue`] has a first-in, first-out lane for each of ten [priorities](Priority).
//! Each worker has a [`Consumer`], which chooses a message at the moment it is received. No
//! buffer stands between the lanes and your code, so nothing urgent can get stuck behind one.
//!
//! ```
//! use overtake::{Priority, PriorityQueue};
//!
//! let queue = PriorityQueue::new();
//! let mut consumer = queue.consumer();
//!
//! queue.send("newsletter", Priority::LOW)?;
//! queue.send("login code", Priority::HIGHEST)?;
//!
//! let delivery = consumer.recv()?;
//! assert_eq!(*delivery, "login code");
//! delivery.ack()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # When handling fails
//!
//! A [`Delivery`] is *in flight* until you *settle* it. If you fail it, or drop it, or panic, its
//! message waits out a [`Backoff`] and returns to its old place. When it has used all its
//! attempts, it becomes a [`DeadLetter`].
//!
//! ```
//! use overtake::{Backoff, Priority, PriorityQueue};
//!
//! let queue = PriorityQueue::builder().max_redeliveries(1).backoff(Backoff::none()).build()?;
//! let mut consumer = queue.consumer();
//! queue.send("hello", Priority::NORMAL)?;
//!
//! consumer.recv()?.fail("no signal")?;
//! let again = consumer.recv()?;
//! assert!(again.is_redelivered() && again.is_last_attempt());
//! again.fail("still no signal")?;
//!
//! let dead = queue.take_dead_letters();
//! assert_eq!(dead[0].error.as_deref(), Some("still no signal"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # A pool of workers
//!
//! [`Consumer::run`] is the whole worker loop: `Ok` acks, and `Err` or a panic fails the delivery.
//! It returns once the queue is [closed](PriorityQueue::close) and its work is done.
//!
//! ```
//! use overtake::{Priority, PriorityQueue};
//! # fn deliver(_: &str) -> std::io::Result<()> { Ok(()) }
//!
//! let queue = PriorityQueue::<String>::new();
//! std::thread::scope(|scope| {
//!     for _ in 0..4 {
//!         let mut consumer = queue.consumer();
//!         scope.spawn(move || consumer.run(|sms| Ok(deliver(sms)?)));
//!     }
//!     for number in 0..100 {
//!         queue.send(format!("offer {number}"), Priority::LOW).unwrap();
//!     }
//!     queue.close();
//! });
//! assert_eq!(queue.stats().acked, 100);
//! ```
//!
//! # Async
//!
//! Sends, receives, `wait_idle` and `shutdown` have `_async` forms. They run on any executor, are
//! safe to cancel, and mix freely with threads on one queue. Settling needs no such form.
//! [`Consumer::run_async`] is the worker loop for a task.
//!
//! A task whose operations keep succeeding yields to its executor after about 100 µs, so that a
//! backlog cannot starve the task that has something urgent to send. An operation yields before it
//! does anything, and never under `now_or_never`.
//!
//! ```
//! use overtake::{Priority, PriorityQueue};
//!
//! # futures::executor::block_on(async {
//! let queue = PriorityQueue::builder().capacity(1000).build()?;
//! let mut consumer = queue.consumer();
//!
//! queue.send_async("hello", Priority::NORMAL).await?;
//! assert_eq!(consumer.recv_async().await?.ack()?, "hello");
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Where to look next
//!
//! | For | See |
//! |---|---|
//! | delays, TTLs, ranks, ordered groups, dedup and coalescing keys | [`SendOptions`] |
//! | fairness and limits among customers | [`SendOptions::tenant`], [`TenantLimits`], [`Tenant`] |
//! | capacity, rate and in-flight limits, ack timeouts, weights | [`QueueBuilder`] |
//! | what became of a message, and how long messages wait | [`Ticket`], [`PriorityQueue::status`], [`Stats`] |
//! | prefetch, ack modes, workers kept for urgent messages | [`ConsumerConfig`] |
//! | the most messages a second | [`PriorityQueue::send_batch`], [`Consumer::recv_batch`] |
//! | stopping without loss | [`PriorityQueue::shutdown`] |
//! | tests that take no time | [`ManualClock`] |
//!
//! # Promises
//!
//! A message is *ready* if it can be received now, and *waiting* if it is ready, delayed, held
//! behind its group or key, or in an eager buffer. Under default settings:
//!
//! 1. **Urgent first, at any prefetch.** A receive returns the highest-priority message that is
//!    ready. Among equals, tenants take turns, and then the highest rank or the first sent goes.
//! 2. **No hoarding.** Until your code has received a message, any consumer can have it.
//! 3. **Nothing vanishes.** While the queue lives, an accepted message is waiting, in flight,
//!    acked, a dead letter, or was handed back, whatever panics or is cancelled.
//! 4. **Honest counts.** Only a delivery that your code received can count as failed.
//! 5. **None of your code runs under the queue's lock**, be it a `Drop`, a `Clone`, an iterator, a
//!    callback, a waker or a subscriber. [`PriorityQueue::browse`] is the one exception.
//! 6. **No long pause.** However large the backlog, and whatever falls due, grows or is cleared at
//!    once, an urgent send or receive waits about a millisecond at most, besides a durable queue's
//!    disk. `browse` and one huge batch are the exceptions.
//! 7. **No noisy neighbour.** A tenant's backlog or limit never holds another tenant's messages back.
//!
//! # Threads
//!
//! A queue runs a timer thread while it has a deadline to keep, such as a backoff, and a moment
//! longer. If the system has no thread to give, the panic hook reports that and later calls try
//! again. A durable queue has one more thread. Waiting uses no CPU after its first microseconds.
//!
//! On `wasm32-unknown-unknown`, which has neither threads nor a clock, give the queue a
//! [`ManualClock`] for anything that takes time, and use the calls that do not block.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `futures` | `Stream` for [`Consumer`] |
//! | `serde` | [`QueueConfig`] and [`ConsumerConfig`] from a file; [`Stats`], [`DeadLetter`] and [`Leftovers`] to one |
//! | `tracing` | events with target `overtake` for retries, ack timeouts and deaths, never with a payload |
//! | `durable` | `QueueBuilder::open`: a queue on disk, whose accepted messages survive `kill -9` and a power cut |

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod api;
mod collections;
mod config;
#[cfg(feature = "durable")]
mod durable;
mod engine;
mod runtime;
mod types;

pub use api::batch::Batch;
pub use api::builder::QueueBuilder;
pub use api::consumer::Consumer;
pub use api::delivery::Delivery;
pub use api::queue::PriorityQueue;
pub use api::tenant::Tenant;
pub use api::ticket::Ticket;
pub use api::view::{InFlight, View, Waiting};
pub use config::{
    AckMode, Backoff, ConfigError, ConsumerConfig, Dispatch, Order, Overflow, QueueConfig,
    TenantLimits,
};
#[cfg(feature = "serde")]
pub use config::{deserialize_duration, deserialize_rate_limit, deserialize_settings};
#[cfg(feature = "durable")]
pub use durable::{MAX_PAYLOAD_LEN, OpenError, OpenErrorKind, Salvaged, Undecodable};
pub use runtime::ManualClock;
pub use types::dead_letter::{DeadLetter, DeadReason};
pub use types::error::{RecvError, SendError, SettleError, StorageError};
pub use types::failure::Failure;
pub use types::id::MessageId;
pub use types::info::{MessageInfo, Status};
pub use types::leftovers::{Leftover, Leftovers};
pub use types::options::SendOptions;
pub use types::outcome::Outcome;
pub use types::priority::{InvalidPriority, Priority};
pub use types::stats::{Stats, TenantStats};

/// Compiles and runs every Rust snippet of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/brokers.md")]
    struct Brokers;
    #[doc = include_str!("../docs/migrating.md")]
    struct Migrating;
    #[cfg(feature = "serde")]
    #[doc = include_str!("../docs/configuration.md")]
    struct Configuration;
    #[cfg(feature = "durable")]
    #[doc = include_str!("../docs/durable.md")]
    struct Durable;
}
