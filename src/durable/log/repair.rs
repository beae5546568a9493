//! Gets a log past damage: each bad stretch is written over with padding, which replay skips.

use std::ops::Range;
use std::sync::Arc;

use super::entry::{self, Entry};
use super::frame::{Frames, HEADER_LEN, Header};
use super::head::{HEAD, Head};
use super::segments::{self, PIECE_LEN, Segments};
use super::{Fault, reader, replay};
use crate::MessageId;
use crate::durable::disk::Disk;
use crate::types::record::Change;
use crate::types::time::{Moment, Time};

const SHORTEST_RECORD: u64 = HEADER_LEN as u64 + 1;

/// What is wrong with a log.
pub(in crate::durable) struct Damage {
    segments: Segments,
    stretches: Vec<Range<u64>>,
    /// What takes the place of a lost head.
    new_head: Option<Head>,
    /// A sentence for each loss.
    pub(in crate::durable) lost: Vec<String>,
}

impl Damage {
    /// Looks, and changes nothing.
    pub(in crate::durable) fn find(disk: Arc<dyn Disk>) -> Result<Self, Fault> {
        let head = replay::read_head(&*disk);
        let mut damage = Self {
            segments: Segments::find(disk)?,
            stretches: Vec::new(),
            new_head: None,
            lost: Vec::new(),
        };
        let head = match head {
            Ok((_, head)) => head,
            Err(Fault::Damaged(what)) => {
                let effect = "so a loss at either end of the log would not show";
                damage.lost.push(format!("{what}, {effect}"));
                *damage.new_head.insert(damage.guess_head()?)
            }
            Err(fault) => return Err(fault),
        };

        let mut rest = head.start..head.confirmed;
        loop {
            let start = reader::read_while_good(&damage.segments, rest.clone(), |_| Ok(()))?;
            if start >= rest.end {
                return Ok(damage);
            }
            rest.start = damage.note_bad_stretch(start..rest.end)?;
        }
    }

    /// The files that the repair will change.
    pub(in crate::durable) fn files(&self) -> Vec<String> {
        let is_hit = |range: &Range<u64>| {
            (self.stretches.iter()).any(|bad| bad.start < range.end && range.start < bad.end)
        };
        let hit = self.segments.ranges().into_iter().filter(is_hit);
        let head = self.new_head.map(|_| HEAD.to_owned());
        (hit.map(|range| segments::name(range.start)).chain(head)).collect()
    }

    pub(in crate::durable) fn repair(self) -> Result<(), Fault> {
        for stretch in &self.stretches {
            self.replace_missing_files(stretch.clone())?;
            let mut frames = Frames::at(stretch.start);
            while frames.end() < stretch.end {
                let left = stretch.end - frames.end();
                let len = if left < 2 * PIECE_LEN {
                    left
                } else {
                    PIECE_LEN
                };
                frames.push(|bytes| entry::write_padding(len as usize - HEADER_LEN, bytes));
                self.segments.write(frames.start(), frames.bytes())?;
                frames.clear();
            }
            self.segments.sync(stretch.clone())?;
        }
        let disk = self.segments.disk();
        disk.sync()?;
        if let Some(head) = self.new_head {
            for range in self.segments.ranges() {
                self.segments.sync(range)?;
            }
            head.create(disk)?;
        }
        Ok(disk.sync()?)
    }

    /// Notes the bad stretch at the start of `rest`, and returns where it ends.
    fn note_bad_stretch(&mut self, rest: Range<u64>) -> Result<u64, Fault> {
        let start = rest.start;
        let mut bytes = [0; 32];
        self.segments.read(start, &mut bytes)?;
        let header = Header::parse(&bytes, start);
        let (end, what) = match header.map(|header| start + header.frame_len() as u64) {
            Some(end) if end <= rest.end => (end, entry::guess_subject(&bytes[HEADER_LEN..])),
            _ => (self.next_good(start + SHORTEST_RECORD..rest.end)?, None),
        };
        let place = reader::describe_damage(&self.segments, start);
        let what = what.unwrap_or_else(|| "messages, or changes to them".to_owned());
        let len = end - start;
        (self.lost).push(format!("{place}: lost {len} bytes, which held {what}"));
        self.stretches.push(start..end);
        Ok(end)
    }

    /// The position of the first good record in `range`, or else its end.
    fn next_good(&self, range: Range<u64>) -> Result<u64, Fault> {
        let (mut window, mut buffer) = (Vec::new(), Vec::new());
        for segment in self.segments.ranges() {
            let part = segment.start.max(range.start)..segment.end.min(range.end);
            for (start, len) in segments::pieces(part) {
                window.resize(len + HEADER_LEN, 0);
                self.segments.read(start, &mut window)?;
                for (offset, position) in (0..len).zip(start..) {
                    let from_here = position..range.end;
                    if Header::parse(&window[offset..], position).is_some()
                        && reader::read_some(&self.segments, from_here, &mut buffer)?.count() > 0
                    {
                        return Ok(position);
                    }
                }
            }
        }
        Ok(range.end)
    }

    /// A head for all the whole batches that can be found.
    fn guess_head(&self) -> Result<Head, Fault> {
        let limit = self.segments.layout(0).last.end;
        let start = self.next_good(0..limit)?;
        let (mut confirmed, mut next_id, mut time) = (start, MessageId::FIRST, Time::ZERO);
        let mut position = start;
        while position < limit {
            let stop = reader::read_while_good(&self.segments, position..limit, |found| {
                if found.ends_batch {
                    confirmed = found.span.end();
                }
                match found.entry {
                    Entry::Message(message) => {
                        next_id = next_id.max(message.id.plus(1));
                        time = time.max(message.progress.ready_since);
                    }
                    Entry::Change(Change::Gone(id)) => next_id = next_id.max(id.plus(1)),
                    _ => {}
                }
                Ok(())
            })?;
            position = self.next_good(stop + SHORTEST_RECORD..limit)?;
        }
        // How long the queue was down is not known. With this wall time, none of it counts.
        let wall = std::time::Duration::MAX;
        Ok(Head {
            start,
            confirmed,
            next_id,
            clean: false,
            moment: Some(Moment { time, wall }),
        })
    }

    fn replace_missing_files(&self, stretch: Range<u64>) -> Result<(), Fault> {
        let mut position = stretch.start;
        let ranges = self.segments.ranges().into_iter();
        let ranges = ranges.filter(|range| !range.is_empty() && range.start < stretch.end);
        for range in ranges.chain(std::iter::once(stretch.end..stretch.end)) {
            if position < range.start {
                let file = self.segments.disk().create(&segments::name(position))?;
                self.segments.forget(position);
                self.segments.add(position..range.start, file);
            }
            position = position.max(range.end);
        }
        Ok(())
    }
}
