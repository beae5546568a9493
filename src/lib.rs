//! An in-process priority queue with acks, retries and dead letters, where an urgent message
//! comes first at any prefetch.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod batch;
mod builder;
mod clock;
mod config;
mod consumer;
mod dead_letter;
mod delivery;
mod error;
mod failure;
mod id;
mod kept;
mod key;
mod leftovers;
mod message;
mod options;
mod priority;
mod queue;
mod shared;
mod state;
mod stats;
mod sync;
mod time;
mod view;

pub use batch::Batch;
pub use builder::QueueBuilder;
pub use clock::ManualClock;
pub use config::{
    AckMode, Backoff, ConfigError, ConsumerConfig, Dispatch, Order, Overflow, QueueConfig,
};
pub use consumer::Consumer;
pub use dead_letter::{DeadLetter, DeadReason};
pub use delivery::Delivery;
#[cfg(feature = "durable")]
pub use error::StorageError;
pub use error::{RecvError, SendError, SettleError};
pub use failure::Failure;
pub use id::MessageId;
pub use leftovers::{Leftover, Leftovers};
pub use options::SendOptions;
pub use priority::{InvalidPriority, Priority};
pub use queue::PriorityQueue;
pub use stats::Stats;
pub use view::{View, Waiting};
