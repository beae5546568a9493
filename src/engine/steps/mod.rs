//! The steps of a message's life, each of which coordinates the engine's parts.
//!
//! | Step | What it decides |
//! |---|---|
//! | [`admit`] | whether a send may enter, and who must go to make room |
//! | [`enter`] | whether it is a new message, or replaces one |
//! | [`place`] | whether a waiting message is ready, delayed or held |
//! | [`follow`] | what else changes when a message moves |
//! | [`receive`] | who gets which message |
//! | [`read_ahead`] | which messages are fetched into the cache |
//! | [`wait`] | why a consumer gets none |
//! | [`settle`] | how a delivery ends |
//! | [`fall_due`] | what the passing of time does |
//! | [`die`] | dead letters and redrive |
//! | [`control`] | pauses, limits, and changes to waiting messages |
//! | [`withdraw`] | cancel and drain |
//! | [`inspect`] | statistics, status and browsing |
//! | [`restore`] | how a queue carries on from an earlier run |
//! | [`blame`] | which message dies of a crash |

mod admit;
mod blame;
mod control;
mod die;
mod enter;
mod fall_due;
mod follow;
mod inspect;
mod place;
mod read_ahead;
mod receive;
mod restore;
mod settle;
#[cfg(test)]
mod tests;
mod wait;
mod withdraw;

pub(crate) use admit::{NotAdmitted, Outgoing};
pub(super) use enter::Staged;
pub(super) use read_ahead::Countdown;
pub(crate) use settle::Verdict;
pub(crate) use wait::Obstacle;
pub(crate) use withdraw::Draining;
