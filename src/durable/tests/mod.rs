//! The queue on a storage double that fails, stalls and forgets on cue.

mod double;
mod failure;
mod pending;
mod syncing;
