//! The files that hold the log, seen as one long run of bytes.
//!
//! A segment is named after the position of its first byte, and a record may run on from one into
//! the next. Each gets its full length before it is used, so that a write needs no new room on the
//! disk and a sync has no file length to record.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Fault;
use crate::durable::disk::{Disk, File};

/// How many segments stay open for reading, besides those that are still to be written or synced.
const KEPT_OPEN: usize = 4;
/// The most bytes that go to the operating system in one call when a stretch is filled or copied.
pub(super) const PIECE_LEN: u64 = 64 << 10;

pub(super) fn name(start: u64) -> String {
    format!("overtake.{start:016x}.log")
}

/// The position of the segment that has this name.
pub(in crate::durable) fn parse_name(text: &OsStr) -> Option<u64> {
    let digits = text.to_str()?.strip_prefix("overtake.")?;
    let start = u64::from_str_radix(digits.strip_suffix(".log")?, 16).ok()?;
    (start < 1 << 62 && *text == *name(start)).then_some(start)
}

/// `range`, cut into pieces.
pub(super) fn pieces(range: Range<u64>) -> impl Iterator<Item = (u64, usize)> {
    let end = range.end;
    let starts = range.step_by(PIECE_LEN as usize);
    starts.map(move |start| (start, PIECE_LEN.min(end - start) as usize))
}

pub(super) fn zeros(len: usize) -> &'static [u8] {
    static ZEROS: [u8; PIECE_LEN as usize] = [0; _];
    &ZEROS[..len]
}

pub(super) struct Segments {
    disk: Arc<dyn Disk>,
    list: Mutex<List>,
}

#[derive(Default)]
struct List {
    /// In order. Only a damaged log has gaps between those that are needed.
    segments: VecDeque<Segment>,
    /// Segments that reach past this position stay open.
    synced: u64,
    uses: u64,
}

struct Segment {
    range: Range<u64>,
    file: Option<Arc<dyn File>>,
    last_use: u64,
}

/// How the segments lie, as far as the reckoning of space needs to know.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) first: Range<u64>,
    pub(super) last: Range<u64>,
    pub(super) longest: u64,
}

impl Segments {
    pub(super) fn find(disk: Arc<dyn Disk>) -> io::Result<Self> {
        let names = disk.list()?;
        let mut starts: Vec<_> = names.iter().filter_map(|name| parse_name(name)).collect();
        starts.sort_unstable();
        let mut list = List::default();
        for (index, &start) in starts.iter().enumerate() {
            let end = start.saturating_add(disk.open(&name(start))?.len()?);
            let end = starts.get(index + 1).map_or(end, |&next| end.min(next));
            list.insert(start..end, None);
        }
        list.synced = u64::MAX;
        let list = list.into();
        Ok(Self { disk, list })
    }

    pub(super) fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub(super) fn ranges(&self) -> Vec<Range<u64>> {
        let list = self.list.lock();
        let segments = list.segments.iter();
        segments.map(|segment| segment.range.clone()).collect()
    }

    /// The layout of a log that ends at `end`, which matters if it has no segment.
    pub(super) fn layout(&self, end: u64) -> Layout {
        let list = self.list.lock();
        let mut ranges = list.segments.iter().map(|segment| segment.range.clone());
        let lengths = ranges.clone().map(|range| range.end - range.start);
        Layout {
            longest: lengths.max().unwrap_or(0),
            first: ranges.clone().next().unwrap_or(end..end),
            last: ranges.next_back().unwrap_or(end..end),
        }
    }

    pub(super) fn add(&self, range: Range<u64>, file: Arc<dyn File>) {
        let mut list = self.list.lock();
        list.insert(range, Some(file));
        list.close_unused(KEPT_OPEN);
    }

    /// Forgets a segment, and leaves its file as it is.
    pub(super) fn forget(&self, start: u64) {
        let mut list = self.list.lock();
        list.segments.retain(|segment| segment.range.start != start);
    }

    /// Deletes all from `end` on.
    pub(super) fn truncate(&self, end: u64) -> Result<(), Fault> {
        for range in self.ranges().into_iter().rev() {
            if range.start >= end {
                let removed = self.disk.remove(&name(range.start));
                removed.map_err(Fault::Passing)?;
                self.forget(range.start);
            } else if range.end > end {
                let file = self.file(range.start)?;
                file.truncate(end - range.start)?;
                file.sync()?;
                self.forget(range.start);
                self.add(range.start..end, file);
            }
        }
        Ok(())
    }

    /// Opens all that reach past `synced` and keeps them open, so that no write or sync can fail
    /// for want of a descriptor.
    pub(super) fn open_from(&self, synced: u64) -> Result<(), Fault> {
        self.list.lock().synced = synced;
        let mut ranges = self.ranges().into_iter().filter(|range| range.end > synced);
        ranges.try_for_each(|range| self.file(range.start).map(drop))
    }

    pub(super) fn close(&self) {
        self.list.lock().segments.clear();
    }

    /// Where no segment is, this reads zeros, which are no record.
    pub(super) fn read(&self, position: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let mut filled = 0;
        self.visit(position, bytes.len(), |file, offset, part| {
            bytes[filled..part.start].fill(0);
            filled = part.end;
            file.read(offset, &mut bytes[part]).map_err(Fault::Passing)
        })?;
        bytes[filled..].fill(0);
        Ok(())
    }

    pub(super) fn write(&self, position: u64, bytes: &[u8]) -> Result<(), Fault> {
        let mut written = 0;
        self.visit(position, bytes.len(), |file, offset, part| {
            written += part.len();
            Ok(file.write(offset, &bytes[part])?)
        })?;
        if written < bytes.len() {
            return Err(self.damage_at(position + written as u64));
        }
        Ok(())
    }

    pub(super) fn sync(&self, range: Range<u64>) -> Result<(), Fault> {
        let mut position = range.start;
        while position < range.end
            && let Some((segment, file)) = self.at_or_after(position, range.end)?
        {
            file.sync()?;
            position = segment.end;
        }
        Ok(())
    }

    /// Lets segments that end at or before `position` be closed.
    pub(super) fn synced_to(&self, position: u64) {
        self.list.lock().synced = position;
    }

    /// Names the file that should hold a record at `position`, and does not.
    pub(super) fn damage_at(&self, position: u64) -> Fault {
        Fault::Damaged(self.describe(position))
    }

    pub(super) fn describe(&self, position: u64) -> String {
        let ranges = self.ranges();
        let mut earlier = ranges.iter().rev().filter(|range| range.start <= position);
        let (before, holder) = (
            earlier.next(),
            ranges.iter().find(|r| r.contains(&position)),
        );
        match (holder, before) {
            (Some(holder), _) => {
                let (file, offset) = (name(holder.start), position - holder.start);
                format!("{file} has a bad record at byte {offset}")
            }
            (None, Some(before)) => {
                let (file, next) = (name(before.start), name(before.end));
                format!("{file} was cut short, or {next} is missing")
            }
            (None, None) => format!("{} or a file before it is missing", name(position)),
        }
    }

    /// The file of the segment that starts at `start`.
    pub(super) fn file(&self, start: u64) -> Result<Arc<dyn File>, Fault> {
        match self.at_or_after(start, start + 1)? {
            Some((_, file)) => Ok(file),
            None => Err(self.damage_at(start)),
        }
    }

    /// Calls `each` with every file that holds some of `len` bytes from `position`, the offset in
    /// that file, and which of the bytes it holds.
    fn visit(
        &self,
        position: u64,
        len: usize,
        mut each: impl FnMut(&dyn File, u64, Range<usize>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut next, end) = (position, position + len as u64);
        while next < end
            && let Some((segment, file)) = self.at_or_after(next, end)?
        {
            let (from, to) = (next.max(segment.start), end.min(segment.end));
            let part = (from - position) as usize..(to - position) as usize;
            each(&*file, from - segment.start, part)?;
            next = to;
        }
        Ok(())
    }

    /// The first segment that reaches past `position`, if it starts before `end`.
    fn at_or_after(&self, position: u64, end: u64) -> Result<Option<OpenSegment>, Fault> {
        let range = match self.list.lock().use_at_or_after(position) {
            Some(segment) if segment.range.start < end => match &segment.file {
                Some(file) => return Ok(Some((segment.range.clone(), file.clone()))),
                None => segment.range.clone(),
            },
            _ => return Ok(None),
        };
        let name = name(range.start);
        let opened = self.disk.open(&name).or_else(|_| {
            // If the process has run out of descriptors, one of our own makes way.
            self.list.lock().close_unused(0);
            self.disk.open(&name)
        });
        let file = opened.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Fault::Damaged(format!("{name} is missing")),
            _ => Fault::Passing(cause),
        })?;
        let mut list = self.list.lock();
        if let Some(segment) = list.use_at_or_after(position)
            && segment.range == range
        {
            segment.file = Some(file.clone());
            list.close_unused(KEPT_OPEN);
        }
        Ok(Some((range, file)))
    }
}

type OpenSegment = (Range<u64>, Arc<dyn File>);

impl List {
    fn insert(&mut self, range: Range<u64>, file: Option<Arc<dyn File>>) {
        let segments = &mut self.segments;
        let index = segments.partition_point(|other| other.range.start < range.start);
        let last_use = self.uses;
        segments.insert(
            index,
            Segment {
                range,
                file,
                last_use,
            },
        );
    }

    fn use_at_or_after(&mut self, position: u64) -> Option<&mut Segment> {
        let segments = &mut self.segments;
        let index = segments.partition_point(|segment| segment.range.end <= position);
        let segment = segments.get_mut(index)?;
        self.uses += 1;
        segment.last_use = self.uses;
        Some(segment)
    }

    fn close_unused(&mut self, kept: usize) {
        let mut open: Vec<_> = (self.segments.iter_mut())
            .filter(|segment| segment.file.is_some() && segment.range.end <= self.synced)
            .collect();
        open.sort_unstable_by_key(|segment| segment.last_use);
        for segment in open.into_iter().rev().skip(kept) {
            segment.file = None;
        }
    }
}
