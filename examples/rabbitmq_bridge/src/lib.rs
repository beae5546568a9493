//! Restores priority inside a RabbitMQ client's prefetch buffer.
//!
//! The broker stays the owner of every message. [`serve`] passes its deliveries through a local
//! [`overtake::PriorityQueue`], and settles each upstream only once its fate is known.

mod bridge;
pub mod experiment;
mod upstream;

pub use bridge::{Handler, Message, Settings, serve};
pub use upstream::{Address, Upstream};

/// An error and its causes on one line. lapin's errors repeat their source, which is left out.
pub fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    causes.join(": ")
}
