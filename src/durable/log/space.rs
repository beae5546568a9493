//! The reckoning of space: what may be written now, and what upkeep is due. It does no I/O.
//!
//! The log holds on to three reserves, in segments that are already on the disk:
//!
//! - The *floor* is the longest segment and the longest live record. With it, compaction can always
//!   empty the oldest segment, which then becomes the newest. Nothing else may use it.
//! - One *margin* is for receives and settlements, whose records are garbage from the start.
//! - A second margin is for error texts and notes, which are live and so take room for good.
//!
//! Sends must leave all three alone. So on a full disk the queue can still be worked off, and each
//! round of compaction wins back at least a margin.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::segments::Layout;
use crate::ConfigError;

const KIB: i64 = 1 << 10;
const MIB: i64 = 1 << 20;
/// Segments are whole multiples of this.
pub(super) const BLOCK: i64 = 4 * KIB;
const MIN_LIMIT: i64 = 64 * KIB;
/// What the folder itself and its small files count against the limit.
const OVERHEAD: i64 = 3 * BLOCK;
const SHORTEST_SEGMENT: i64 = 64 * KIB;
const LONGEST_SEGMENT: i64 = 8 * MIB;
/// Garbage is left alone until it exceeds the live data by this much.
const TOLERATED_GARBAGE: i64 = 16 * MIB;
/// For how long a disk that refused a segment is taken to be full.
const FULL_FOR: Duration = Duration::from_secs(1);

pub(in crate::durable) fn check_limit(limit: Option<u64>) -> Result<(), ConfigError> {
    match limit {
        Some(limit) if limit < MIN_LIMIT as u64 => {
            Err(ConfigError::new("disk_limit", limit, "at least 65536"))
        }
        _ => Ok(()),
    }
}

pub(super) fn longest_segment(disk_limit: Option<u64>) -> u64 {
    let len = (disk_limit.unwrap_or(u64::MAX) / 16) as i64;
    (len / BLOCK * BLOCK).min(LONGEST_SEGMENT) as u64
}

/// What one live message or note adds to the [`Usage`].
pub(super) struct Share {
    /// The most bytes that a copy of it takes.
    pub(super) size: u32,
    /// How much of that exceeds the record that compaction meets first.
    pub(super) growth: u32,
    pub(super) has_deadline: bool,
}

/// Sums over all that is live.
#[derive(Default)]
pub(super) struct Usage {
    size: i64,
    growth: i64,
    deadlines: u64,
    /// How many records take each number of blocks, above one.
    long: BTreeMap<i64, u64>,
}

impl Usage {
    pub(super) fn size(&self) -> u64 {
        self.size as u64
    }

    pub(super) fn has_deadline(&self) -> bool {
        self.deadlines > 0
    }

    pub(super) fn add(&mut self, share: Share) {
        self.size += i64::from(share.size);
        self.growth += i64::from(share.growth);
        self.deadlines += u64::from(share.has_deadline);
        if let blocks @ 2.. = blocks(share.size.into()) {
            *self.long.entry(blocks).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, share: Share) {
        self.size -= i64::from(share.size);
        self.growth -= i64::from(share.growth);
        self.deadlines -= u64::from(share.has_deadline);
        if let blocks @ 2.. = blocks(share.size.into())
            && let Some(count) = self.long.get_mut(&blocks)
        {
            *count -= 1;
            if *count == 0 {
                self.long.remove(&blocks);
            }
        }
    }

    /// An upper bound on the length of any live record.
    fn longest(&self) -> i64 {
        self.long.keys().next_back().unwrap_or(&1) * BLOCK
    }
}

/// How many blocks a record takes, with a little more because the length of a copy is estimated.
fn blocks(bytes: u64) -> i64 {
    (bytes + 64).div_ceil(BLOCK as u64) as i64
}

/// The room that some records take.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Need {
    pub(super) bytes: u64,
    /// The longest live record that comes of them.
    pub(super) longest: u64,
    pub(super) is_send: bool,
}

/// The next piece of upkeep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Makes a new last segment. If that fails and it is the `only_way`, the need cannot be met.
    Grow {
        len: u64,
        only_way: bool,
    },
    /// Copies some of the oldest live records forward.
    Compact,
    /// Makes the first segment, which compaction has passed, the last.
    ReuseFirst,
    DeleteFirst,
    /// Deletes the last segment, which holds nothing.
    DeleteLast,
}

pub(super) struct Space {
    /// How much the segments may take together.
    limit: i64,
    longest_segment: i64,
    pub(super) layout: Layout,
    /// When the disk last refused a segment.
    pub(super) refused_at: Option<Instant>,
}

impl Space {
    pub(super) fn new(disk_limit: Option<u64>, layout: Layout) -> Self {
        let limit = disk_limit.unwrap_or(u64::MAX).min(1 << 62) as i64;
        Self {
            limit: (limit - OVERHEAD) / BLOCK * BLOCK,
            longest_segment: longest_segment(disk_limit) as i64,
            layout,
            refused_at: None,
        }
    }

    /// How things stand for a log whose needed records lie from `start` to `end`.
    pub(super) fn budget<'a>(&'a self, usage: &Usage, start: u64, end: u64) -> Budget<'a> {
        let Layout { first, last, .. } = &self.layout;
        let floor = self.layout.longest as i64 + usage.longest();
        let passed = start.min(first.end) - first.start;
        let total = (last.end - first.start) as i64;
        Budget {
            space: self,
            start,
            end,
            total,
            live: usage.size,
            longest: usage.longest(),
            room: (last.end - end + passed) as i64 - floor - usage.growth,
            best_room: total - floor - usage.size,
        }
    }

    fn is_disk_full(&self) -> bool {
        self.refused_at.is_some_and(|at| at.elapsed() < FULL_FOR)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    space: &'a Space,
    start: u64,
    end: u64,
    /// The length of all segments.
    total: i64,
    live: i64,
    longest: i64,
    /// What can be written above the floor.
    room: i64,
    /// What `room` would be with all garbage gone.
    best_room: i64,
}

impl Budget<'_> {
    /// Whether the records can be written now.
    pub(super) fn fits(self, need: Need) -> bool {
        let after = self.after(need);
        let margin = if need.is_send { after.margin() } else { 0 };
        after.room >= margin && self.fits_after_compaction(need)
    }

    /// Whether `disk_limit` allows a send.
    pub(super) fn allows_send(self, need: Need) -> bool {
        self.after(need).is_within_limit(2)
    }

    /// Whether there is or will be room for error texts and notes. The queue works without them.
    pub(super) fn allows_extras(self, need: Need) -> bool {
        let after = self.after(need);
        after.is_within_limit(1)
            && (after.best_room >= after.margin() || !self.space.is_disk_full())
    }

    /// Whether upkeep can make room for all of these changes at once.
    pub(super) fn can_make_room(self, need: Need) -> bool {
        self.fits_after_compaction(need) || self.can_grow()
    }

    pub(super) fn exceeds_limit(self) -> bool {
        self.total > self.space.limit
    }

    /// Segments start short, so that a small queue is cheap, and get longer as the log does. They
    /// stay a small part of it, because the floor is as long as one.
    pub(super) fn next_segment_len(self) -> u64 {
        let len = (self.total / 2).min(MIB).max(self.total / 8);
        let len = len.max(SHORTEST_SEGMENT).min(self.space.longest_segment);
        (len / BLOCK * BLOCK) as u64
    }

    /// What to do next, given the records that are `waiting` for room.
    pub(super) fn next_step(self, waiting: Option<Need>) -> Option<Step> {
        let Layout { first, last, .. } = &self.space.layout;
        let need = waiting.unwrap_or_default();
        let after = self.after(need);

        if !first.is_empty() && first.end <= self.start {
            let len = (first.end - first.start) as i64;
            let delete = len > self.space.longest_segment || after.can_spare(len);
            return Some(if delete {
                Step::DeleteFirst
            } else {
                Step::ReuseFirst
            });
        }

        // Only a folder that was filled under a higher limit can be taken past the limit by this.
        if waiting.is_some() && !self.fits_after_compaction(need) {
            return Some(self.grow(need.is_send || self.space.is_disk_full()));
        }

        let garbage = self.best_room - self.room;
        let is_blocked = waiting.is_some() && !self.fits(need);
        let is_short = is_blocked || after.room < after.wanted_room();
        // Growing is the quicker way to room, but must not outrun compaction for ever.
        let is_overdue = garbage > 2 * self.live + 3 * TOLERATED_GARBAGE;
        if is_short && self.can_grow() && !is_overdue {
            return Some(self.grow(false));
        }
        if is_blocked
            || garbage > self.live + TOLERATED_GARBAGE
            || is_short && garbage >= self.room.max(self.margin() / 2)
            || self.exceeds_limit() && garbage >= self.margin()
        {
            return Some(Step::Compact);
        }
        let len = (last.end - last.start) as i64;
        (len > 0 && last.start >= self.end && after.can_spare(len)).then_some(Step::DeleteLast)
    }

    fn after(mut self, need: Need) -> Self {
        let longest = self.longest.max(blocks(need.longest) * BLOCK);
        let taken = need.bytes as i64 + longest - self.longest;
        self.longest = longest;
        self.live += need.bytes as i64;
        self.room -= taken;
        self.best_room -= taken;
        self
    }

    /// It grows with the live data, so that the work of compaction for each byte won is bounded.
    fn margin(self) -> i64 {
        2 * BLOCK + self.live / 32
    }

    /// Room is made ahead of need, so that nobody waits for it.
    fn wanted_room(self) -> i64 {
        let ahead = (self.total / 4).min(2 * LONGEST_SEGMENT);
        2 * self.margin() + ahead
    }

    fn fits_after_compaction(self, need: Need) -> bool {
        let after = self.after(need);
        after.best_room >= if need.is_send { 2 * after.margin() } else { 0 }
    }

    fn is_within_limit(self, margins: i64) -> bool {
        let floor = self.space.longest_segment + self.longest;
        self.live + floor + margins * self.margin() <= self.space.limit
    }

    fn can_grow(self) -> bool {
        self.total < self.space.limit && !self.space.is_disk_full()
    }

    fn grow(self, only_way: bool) -> Step {
        let len = match self.space.limit - self.total {
            left @ 1.. => self.next_segment_len().min(left as u64),
            _ => self.next_segment_len(),
        };
        Step::Grow { len, only_way }
    }

    /// Whether a segment of this length can go, without another being made at once.
    fn can_spare(self, len: i64) -> bool {
        let wanted = match self.total - len >= self.space.limit {
            true => 2 * self.margin(),
            false => self.wanted_room() + self.next_segment_len() as i64,
        };
        self.room - len >= wanted
    }
}
