//! Settings as plain values. Each has one default and one check, whether it came from a builder
//! call or from a file.

mod backoff;
mod consumer;
mod error;
mod limits;
#[cfg(feature = "serde")]
mod load;
mod queue;

pub use backoff::Backoff;
pub use consumer::{AckMode, ConsumerConfig, Dispatch};
pub use error::ConfigError;
pub(crate) use error::Unrestored;
pub use limits::TenantLimits;
pub(crate) use limits::{Limits, RateLimit};
#[cfg(feature = "serde")]
pub use load::{deserialize_duration, deserialize_rate_limit, deserialize_settings};
pub use queue::{Order, Overflow, QueueConfig};
