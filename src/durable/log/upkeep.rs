//! Making room: new segments, compaction, and the reuse or deletion of old segments.
//!
//! Compaction reads on from the start of the log and copies what is still live to the end, as it is
//! now. So one old message pins nothing, and no record of a change ever has to be kept.
//!
//! The work comes in short steps, and only the copying holds the writer's lock.

use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::entry::{self, Entry};
use super::reader::{self, Found};
use super::segments::{self, Segments};
use super::space::{BLOCK, Step};
use super::writer::Writer;
use super::{Fault, Log, Reach};
use crate::durable::disk::File;
use crate::types::record::Change;

/// How much of a new segment is filled and synced in one step.
const FILL_LEN: u64 = 1 << 20;

/// A segment that is being filled with zeros. It is not part of the log yet.
pub(super) struct NewSegment {
    file: Arc<dyn File>,
    start: u64,
    len: u64,
    filled: u64,
}

impl NewSegment {
    pub(super) fn create(segments: &Segments, start: u64, len: u64) -> io::Result<Self> {
        Ok(Self {
            file: segments.disk().create(&segments::name(start))?,
            start,
            len,
            filled: 0,
        })
    }

    /// Fills some more, and returns whether it is complete. If the disk takes only a part, the
    /// segment ends there.
    fn fill(&mut self) -> io::Result<bool> {
        let end = self.len.min(self.filled + FILL_LEN);
        let written = segments::pieces(self.filled..end)
            .try_for_each(|(offset, len)| self.file.write(offset, segments::zeros(len)));
        self.filled = end;
        if let Err(cause) = written {
            self.len = self.file.len()?.min(end) / BLOCK as u64 * BLOCK as u64;
            if self.len == 0 || !matches!(cause.kind(), StorageFull | QuotaExceeded) {
                return Err(cause);
            }
            self.file.truncate(self.len)?;
        }
        self.file.sync()?;
        Ok(self.filled >= self.len)
    }

    fn range(&self) -> Range<u64> {
        self.start..self.start + self.len
    }

    pub(super) fn abandon(self, segments: &Segments) {
        drop(self.file);
        // If it stays, it does no harm: the next segment takes its name.
        let _ = segments.disk().remove(&segments::name(self.start));
    }
}

impl Log {
    /// Does one step of upkeep, and returns whether there was one to do.
    pub(super) fn step(&self, new: &mut Option<NewSegment>) -> Result<bool, Fault> {
        let (step, layout) = {
            let mut state = self.state.lock();
            (state.next_step(), state.writer.space.layout.clone())
        };
        match step {
            Some(Step::Grow { len, only_way }) => match self.grow(new, len) {
                Err(Fault::Passing(_)) if !only_way => {}
                grown => grown?,
            },
            // All other steps would move the place where the new segment belongs.
            _ if new.is_some() => match self.grow(new, 0) {
                Err(Fault::Passing(_)) => {}
                grown => grown?,
            },
            Some(Step::Compact) if self.compact()? => {}
            // The floor is missing, as after a lowered limit, so the limit has to give way.
            Some(Step::Compact) => self.grow(new, self.next_segment_len())?,
            Some(Step::ReuseFirst) => self.reuse(layout.first, layout.last.end)?,
            Some(Step::DeleteFirst) => self.delete_first(layout.first)?,
            Some(Step::DeleteLast) => self.delete_last()?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// For the end of a run: gives back the room that takes no copying of messages.
    pub(super) fn tidy_up(&self) -> Result<(), Fault> {
        let (count, end) = self.with_writer(|it| (it.index.message_count(), it.end()));
        if count == 0 && end > 0 {
            return self.start_afresh();
        }
        self.with_writer(Writer::skip_garbage);
        self.delete_passed()
    }

    /// Moves the notes of a log without messages to new segments, and deletes all that ever held a
    /// payload.
    fn start_afresh(&self) -> Result<(), Fault> {
        let (end, needed) = self.with_writer(|writer| (writer.end(), writer.index.usage().size()));
        let truncated = self.segments.truncate(end);
        self.with_writer(|writer| writer.review(&self.segments));
        truncated?;

        let mut new = None;
        while self.with_writer(|writer| writer.unwritten()) < needed {
            let len = needed.next_multiple_of(BLOCK as u64);
            self.grow(&mut new, len.min(self.next_segment_len()))?;
        }
        self.write_with(|writer| {
            for (id, note) in writer.index.notes().collect::<Vec<_>>() {
                writer.push_change(&self.segments, Change::Note(id, note))?;
            }
            writer.start = end;
            writer.end_batch(&self.segments)
        })?;

        self.delete_passed()?;
        Ok(self.segments.disk().sync()?)
    }

    /// Works on the new segment, and begins one of length `len` if there is none.
    pub(super) fn grow(&self, new: &mut Option<NewSegment>, len: u64) -> Result<(), Fault> {
        let refused = |cause| {
            self.with_writer(|writer| writer.space.refused_at = Some(Instant::now()));
            Fault::Passing(cause)
        };
        let mut segment = match new.take() {
            Some(segment) => segment,
            None => {
                let start = self.with_writer(|writer| writer.space.layout.last.end);
                NewSegment::create(&self.segments, start, len).map_err(refused)?
            }
        };
        match segment.fill() {
            Ok(false) => *new = Some(segment),
            Ok(true) => {
                self.add_last(segment.range(), segment.file)?;
                self.with_writer(|writer| writer.space.refused_at = None);
            }
            Err(cause) => {
                segment.abandon(&self.segments);
                return Err(refused(cause));
            }
        }
        Ok(())
    }

    fn next_segment_len(&self) -> u64 {
        self.with_writer(|writer| writer.budget().next_segment_len())
    }

    fn add_last(&self, range: Range<u64>, file: Arc<dyn File>) -> Result<(), Fault> {
        // A send in a file whose name a power cut can undo would not be safe.
        self.segments.disk().sync()?;
        self.with_writer(|writer| {
            self.segments.add(range, file);
            writer.review(&self.segments);
        });
        Ok(())
    }

    /// Returns `false` if there is no room to copy even the first record.
    fn compact(&self) -> Result<bool, Fault> {
        let (skipped, range) = self.with_writer(|it| (it.skip_garbage(), it.start..it.end()));
        if skipped || range.is_empty() {
            return Ok(true);
        }
        let mut buffer = Vec::new();
        let mut found = reader::read_some(&self.segments, range.clone(), &mut buffer)?.peekable();
        if found.peek().is_none() {
            return Err(reader::damage_from(&self.segments, range.start));
        }
        let mut end = range.start;
        let may_be_live = found
            .inspect(|found| end = found.span.end())
            .filter(|found| {
                matches!(
                    found.entry,
                    Entry::Message(_) | Entry::Change(Change::Note(..))
                )
            });
        let may_be_live: Vec<_> = may_be_live.collect();

        self.write_with(|writer| {
            let mut result = Ok(());
            for found in may_be_live {
                let start = found.span.start;
                match self.copy_if_live(writer, found) {
                    Ok(true) => continue,
                    Err(fault @ Fault::Fatal(_)) => return Err(fault),
                    Err(fault) => result = Err(fault),
                    Ok(false) => {}
                }
                end = start;
                break;
            }
            writer.end_batch(&self.segments)?;
            writer.start = end;
            result
        })?;
        Ok(end > range.start)
    }

    /// Returns `false` if there is no room for the copy.
    fn copy_if_live(&self, writer: &mut Writer, found: Found) -> Result<bool, Fault> {
        let index = &writer.index;
        match found.entry {
            Entry::Message(message) => {
                let Some(id) = index.user_of(found.span, message.id) else {
                    return Ok(true);
                };
                let mut buffer = Vec::new();
                let message = index.current(id, message, &self.segments, &mut buffer)?;
                let payload_len = message.payload.len();
                let len = entry::message_len(&message.names, &message.progress, payload_len);
                if len > writer.unwritten() {
                    return Ok(false);
                }
                writer.push_message(&self.segments, &message)?;
            }
            Entry::Change(note @ Change::Note(id, _))
                if index.note_span(id) == Some(found.span) =>
            {
                if u64::from(found.span.len) > writer.unwritten() {
                    return Ok(false);
                }
                writer.push_change(&self.segments, note)?;
            }
            _ => {}
        }
        Ok(true)
    }

    /// Reusing a file is quicker than filling another, and keeps its room from other programs.
    fn reuse(&self, first: Range<u64>, end: u64) -> Result<(), Fault> {
        let file = match self.segments.file(first.start) {
            Ok(file) => file,
            Err(_) => return self.delete_first(first),
        };
        self.sync_start_past(first.end)?;
        let (from, to) = (segments::name(first.start), segments::name(end));
        if self.segments.disk().rename(&from, &to).is_err() {
            return self.delete_first(first);
        }
        // The writer goes on reckoning with the old layout, in which this room counts already.
        self.segments.forget(first.start);
        self.add_last(end..end + (first.end - first.start), file)
    }

    /// Deletes all segments that lie before the start.
    pub(super) fn delete_passed(&self) -> Result<(), Fault> {
        let start = self.with_writer(|writer| writer.start);
        let ranges = self.segments.ranges().into_iter();
        let mut passed = ranges.filter(|range| range.end <= start);
        passed.try_for_each(|range| self.delete_first(range))
    }

    fn delete_first(&self, first: Range<u64>) -> Result<(), Fault> {
        self.sync_start_past(first.end)?;
        self.with_writer(|writer| {
            self.segments.forget(first.start);
            writer.review(&self.segments);
            writer.space.refused_at = None;
        });
        let removed = self.segments.disk().remove(&segments::name(first.start));
        removed.map_err(Fault::Passing)
    }

    /// Makes sure that no crash can bring back a need for what lies before `position`.
    fn sync_start_past(&self, position: u64) -> Result<(), Fault> {
        if self.head.lock().synced_start < position {
            self.sync_to(Reach::HeadToo)?;
        }
        Ok(())
    }

    fn delete_last(&self) -> Result<(), Fault> {
        let mut state = self.state.lock();
        if state.next_step() != Some(Step::DeleteLast) {
            return Ok(());
        }
        let last = state.writer.space.layout.last.clone();
        let file = self.segments.file(last.start)?;
        self.segments.forget(last.start);
        state.writer.review(&self.segments);
        drop(state);

        let removed = self.segments.disk().remove(&segments::name(last.start));
        if removed.is_err() {
            // Left out, it could come to overlap a later segment.
            self.add_last(last, file)?;
        }
        removed.map_err(Fault::Passing)
    }
}
