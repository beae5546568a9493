//! The report of a salvage.

use std::fmt;
use std::path::PathBuf;

use super::Undecodable;

/// What [`salvage`](crate::QueueBuilder::salvage) had to go without. It prints as a line for each
/// loss.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvaged {
    /// A sentence for each piece of damage: the file, the place, and what it seems to have held.
    /// Where that was an ack or another change, a message may be delivered again.
    pub lost: Vec<String>,
    /// The folder, inside the queue's own, that holds the damaged files as they were found. The
    /// queue does not need it, and never deletes it.
    pub kept_in: Option<PathBuf>,
    /// Whole messages that were left out because they do not decode, as by
    /// [`open_skipping_undecodable`](crate::QueueBuilder::open_skipping_undecodable).
    pub undecodable: Vec<Undecodable>,
}

impl Salvaged {
    /// Whether nothing was wrong, so that `open` would have done the same.
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.undecodable.is_empty()
    }
}

impl fmt::Display for Salvaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing was lost");
        }
        let left_out = (self.undecodable.iter()).map(|message| format!("left out {message}"));
        let kept = (self.kept_in.iter()).map(|path| format!("the damaged files are in {path:?}"));
        let lines = self.lost.iter().cloned().chain(left_out).chain(kept);
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
