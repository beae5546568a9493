//! From a folder to a log. Nothing is written until all of it has been read and found good.

use std::io;
use std::sync::Arc;

use super::entry::{self, Entry, Message};
use super::frame::Frames;
use super::head::{HEAD, Head};
use super::index::Index;
use super::segments::{self, Segments};
use super::space::{self, Space, Step};
use super::writer::Writer;
use super::{Fault, HeadFile, Log, Reach, State, reader};
use crate::MessageId;
use crate::durable::disk::{Disk, File};
use crate::types::record::{Change, Note, NoteId};
use crate::types::time::{Clock, Moment};

/// A log that has been read and checked.
pub(in crate::durable) struct Replay {
    segments: Segments,
    head_file: Arc<dyn File>,
    head: Head,
    index: Index,
    /// The end of the last whole batch.
    end: u64,
    /// The end of the segments that follow on from `end` without a gap.
    capacity: u64,
}

impl Replay {
    pub(in crate::durable) fn read(disk: Arc<dyn Disk>) -> Result<Self, Fault> {
        let (head_file, head) = read_head(&*disk)?;
        let segments = Segments::find(disk)?;
        let mut capacity = head.confirmed;
        for range in segments.ranges() {
            if range.contains(&capacity) {
                capacity = range.end;
            }
        }

        // Past what was confirmed, a bad record is a write that a crash cut short.
        let mut end = head.confirmed;
        if !head.clean {
            reader::read_while_good(&segments, end..capacity, |found| {
                if found.ends_batch {
                    end = found.span.end();
                }
                Ok(())
            })?;
        }

        let mut index = Index::new(head.next_id);
        reader::read_all(&segments, head.start..end, |found| {
            match found.entry {
                Entry::Message(message) => index.insert(found.span, &message),
                Entry::Change(change) => index.apply(found.span, change),
                Entry::Padding => {}
            }
            Ok(())
        })?;
        Ok(Self {
            segments,
            head_file,
            head,
            index,
            end,
            capacity,
        })
    }

    pub(in crate::durable) fn moment(&self) -> Option<Moment> {
        self.head.moment
    }

    pub(in crate::durable) fn next_id(&self) -> MessageId {
        self.index.next_id()
    }

    pub(in crate::durable) fn notes(&self) -> Vec<(NoteId, Note)> {
        self.index.notes().collect()
    }

    pub(in crate::durable) fn message_count(&self) -> usize {
        self.index.message_count()
    }

    /// Reads the log once more, and gives `each` every live message as it is now.
    pub(in crate::durable) fn messages(&self, mut each: impl FnMut(Message)) -> Result<(), Fault> {
        if self.message_count() == 0 {
            return Ok(());
        }
        let (index, mut buffer) = (&self.index, Vec::new());
        reader::read_all(&self.segments, self.head.start..self.end, |found| {
            if let Entry::Message(message) = found.entry
                && let Some(id) = index.user_of(found.span, message.id)
                && index.own_span(id) == Some(found.span)
            {
                each(index.current(id, message, &self.segments, &mut buffer)?);
            }
            Ok(())
        })
    }

    /// Tidies up after the last run, and makes the log ready for writing.
    pub(in crate::durable) fn into_log(
        self,
        disk_limit: Option<u64>,
        clock: Arc<dyn Clock>,
    ) -> Result<Log, Fault> {
        self.segments.truncate(self.capacity)?;
        self.segments.open_from(self.head.confirmed)?;
        if !self.head.clean {
            self.mend_end()?;
        }
        self.segments.disk().sync()?;

        let (segments, head) = (self.segments, self.head);
        let space = Space::new(disk_limit, segments.layout(self.end));
        let log = Log {
            new_segment: None.into(),
            head: HeadFile {
                file: Some(self.head_file),
                written: head,
                is_synced: false,
                synced_start: 0,
            }
            .into(),
            state: State {
                writer: Writer::new(self.index, space, head.start, self.end),
                pending: Default::default(),
            }
            .into(),
            inbox: Default::default(),
            segments,
            clock,
            failure: Default::default(),
        };
        log.sync_to(Reach::HeadToo)?;
        log.prepare()?;
        Ok(log)
    }

    fn mend_end(&self) -> Result<(), Fault> {
        // After a failed sync, the system may hold these in memory and count them as stored.
        let mut buffer = Vec::new();
        for (position, len) in segments::pieces(self.head.confirmed..self.end) {
            buffer.resize(len, 0);
            self.segments.read(position, &mut buffer)?;
            self.segments.write(position, &buffer)?;
        }
        // Whole records may lie beyond a torn one, and must not follow on from new ones by chance.
        for (position, len) in segments::pieces(self.end..self.capacity) {
            self.segments.write(position, segments::zeros(len))?;
        }
        self.segments.sync(self.head.confirmed..self.capacity)
    }
}

impl Log {
    /// Deletes the segments that are not needed, and makes the reserves if the disk has room.
    fn prepare(&self) -> Result<(), Fault> {
        self.delete_passed()?;
        if self.with_writer(|writer| writer.budget().exceeds_limit()) {
            self.segments
                .truncate(self.with_writer(|writer| writer.end()))?;
            self.with_writer(|writer| writer.review(&self.segments));
        }
        let mut new = self.new_segment.lock();
        let next_step = || self.state.lock().next_step();
        while new.is_some() || matches!(next_step(), Some(Step::Grow { .. })) {
            self.step(&mut new)?;
        }
        Ok(())
    }
}

pub(super) fn read_head(disk: &dyn Disk) -> Result<(Arc<dyn File>, Head), Fault> {
    let file = disk.open(HEAD).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Fault::Damaged(format!("{HEAD} is missing")),
        _ => Fault::Passing(cause),
    })?;
    match Head::read(&*file)? {
        Some(head) => Ok((file, head)),
        None => Err(Fault::Damaged(format!("{HEAD} is garbled"))),
    }
}

/// Writes a log from nothing, in a folder that does not count as a queue until it is finished.
pub(in crate::durable) struct NewLog<'a> {
    disk: &'a dyn Disk,
    segment_len: u64,
    frames: Frames,
    file: Option<Arc<dyn File>>,
}

impl<'a> NewLog<'a> {
    pub(in crate::durable) fn new(disk: &'a dyn Disk, disk_limit: Option<u64>) -> Self {
        Self {
            disk,
            segment_len: space::longest_segment(disk_limit),
            frames: Frames::at(0),
            file: None,
        }
    }

    pub(in crate::durable) fn push(&mut self, message: &Message) -> io::Result<()> {
        (self.frames).push(|bytes| entry::write_message(message, bytes));
        self.frames.end_batch();
        if self.frames.bytes().len() as u64 >= segments::PIECE_LEN {
            self.write()?;
        }
        Ok(())
    }

    pub(in crate::durable) fn push_change(&mut self, change: &Change) {
        (self.frames).push(|bytes| entry::write_change(change, bytes));
        self.frames.end_batch();
    }

    /// Syncs the files, but not their names.
    pub(in crate::durable) fn finish(
        mut self,
        next_id: MessageId,
        moment: Option<Moment>,
    ) -> io::Result<()> {
        self.write()?;
        self.file.iter().try_for_each(|file| file.sync())?;
        let head = Head {
            start: 0,
            confirmed: self.frames.end(),
            next_id,
            clean: true,
            moment,
        };
        head.create(self.disk)
    }

    fn write(&mut self) -> io::Result<()> {
        let (mut position, mut rest) = (self.frames.start(), self.frames.bytes());
        while !rest.is_empty() {
            let offset = position % self.segment_len;
            let file = match self.file.take() {
                Some(file) => file,
                None => self.disk.create(&segments::name(position))?,
            };
            let len = (self.segment_len - offset).min(rest.len() as u64);
            let part;
            (part, rest) = rest.split_at(len as usize);
            file.write(offset, part)?;
            position += len;
            match position % self.segment_len {
                0 => file.sync()?,
                _ => self.file = Some(file),
            }
        }
        self.frames.clear();
        Ok(())
    }
}
