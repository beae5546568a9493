//! Settings as plain values. Each has one default and one check, whether it came from a builder
//! call or from a file.

mod backoff;
mod consumer;
mod error;
mod queue;

pub use backoff::Backoff;
pub use consumer::{AckMode, ConsumerConfig, Dispatch};
pub use error::ConfigError;
pub(crate) use queue::RateLimit;
pub use queue::{Order, Overflow, QueueConfig};
