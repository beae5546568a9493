//! Appends records to the log, and keeps the index and the reckoning of space in step with it.

use super::Fault;
use super::entry::{self, Message};
use super::frame::Frames;
use super::index::Index;
use super::segments::Segments;
use super::space::{Budget, Space};
use crate::types::record::Change;

/// A long batch goes to the disk in writes of about this length.
const BUFFER_LEN: usize = 256 << 10;

/// Whoever pushes a record has made sure that there is room for it.
pub(super) struct Writer {
    pub(super) index: Index,
    pub(super) space: Space,
    /// No record before this position is needed any more.
    pub(super) start: u64,
    frames: Frames,
}

impl Writer {
    pub(super) fn new(index: Index, space: Space, start: u64, end: u64) -> Self {
        Self {
            index,
            space,
            start,
            frames: Frames::at(end),
        }
    }

    pub(super) fn end(&self) -> u64 {
        self.frames.end()
    }

    /// How many bytes the segments can still take, reserves included.
    pub(super) fn unwritten(&self) -> u64 {
        self.space.layout.last.end - self.end()
    }

    pub(super) fn budget(&self) -> Budget<'_> {
        let usage = self.index.usage();
        self.space.budget(usage, self.start, self.end())
    }

    /// Moves the start past what is known to be garbage, and returns whether it moved.
    pub(super) fn skip_garbage(&mut self) -> bool {
        let (before, first_live) = (self.start, self.index.first_live());
        self.start = before.max(first_live.unwrap_or(self.end()));
        self.start > before
    }

    /// Call this when a segment has come or gone.
    pub(super) fn review(&mut self, segments: &Segments) {
        self.space.layout = segments.layout(self.end());
    }

    pub(super) fn push_message(
        &mut self,
        segments: &Segments,
        message: &Message,
    ) -> Result<(), Fault> {
        self.write_if_long(segments)?;
        let span = (self.frames).push(|bytes| entry::write_message(message, bytes));
        self.index.insert(span, message);
        Ok(())
    }

    pub(super) fn push_change(&mut self, segments: &Segments, change: Change) -> Result<(), Fault> {
        self.write_if_long(segments)?;
        let span = (self.frames).push(|bytes| entry::write_change(&change, bytes));
        self.index.apply(span, change);
        Ok(())
    }

    /// Writes what was pushed. Replay takes all of it or none.
    pub(super) fn end_batch(&mut self, segments: &Segments) -> Result<(), Fault> {
        self.frames.end_batch();
        self.write(segments)?;
        self.frames.shrink_to(2 * BUFFER_LEN);
        Ok(())
    }

    fn write_if_long(&mut self, segments: &Segments) -> Result<(), Fault> {
        match self.frames.bytes().len() {
            ..BUFFER_LEN => Ok(()),
            _ => self.write(segments),
        }
    }

    fn write(&mut self, segments: &Segments) -> Result<(), Fault> {
        // The index is already ahead of the log, so no failure here can pass.
        let written = segments.write(self.frames.start(), self.frames.bytes());
        written.map_err(|fault| Fault::Fatal(fault.into()))?;
        self.frames.clear();
        Ok(())
    }
}
