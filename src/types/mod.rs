//! Plain values: the public ones, and the few that every layer shares. Nothing here locks, waits
//! or reads a clock.

pub(crate) mod dead_letter;
pub(crate) mod error;
pub(crate) mod failure;
pub(crate) mod id;
pub(crate) mod info;
pub(crate) mod key;
pub(crate) mod leftovers;
pub(crate) mod options;
pub(crate) mod outcome;
pub(crate) mod priority;
pub(crate) mod record;
pub(crate) mod saved;
pub(crate) mod stats;
#[cfg(feature = "serde")]
mod stored;
pub(crate) mod time;
