//! Reads records back, and checks them.

use std::ops::Range;

use super::Fault;
use super::entry::{self, Entry, Message};
use super::frame::{HEADER_LEN, Header, Span};
use super::segments::{self, Segments};

/// About how much is read at a time. It bounds one step of compaction.
const CHUNK_LEN: u64 = 64 << 10;

pub(super) struct Found<'a> {
    pub(super) span: Span,
    pub(super) ends_batch: bool,
    pub(super) entry: Entry<'a>,
}

/// The good records at the start of `bytes`, which were read from `position`.
pub(super) fn parse(mut bytes: &[u8], mut position: u64) -> impl Iterator<Item = Found<'_>> {
    std::iter::from_fn(move || {
        let header = Header::parse(bytes, position)?;
        let entry = entry::parse(header.body(bytes)?)?;
        let span = Span {
            start: position,
            len: header.frame_len() as u32,
        };
        (bytes, position) = (&bytes[header.frame_len()..], span.end());
        Some(Found {
            span,
            ends_batch: header.ends_batch,
            entry,
        })
    })
}

/// Some records from the start of `range`: none only if the first is bad or reaches out of it.
pub(super) fn read_some<'a>(
    segments: &Segments,
    range: Range<u64>,
    buffer: &'a mut Vec<u8>,
) -> Result<impl Iterator<Item = Found<'a>> + use<'a>, Fault> {
    let available = range.end.saturating_sub(range.start);
    let len = available.min(CHUNK_LEN) as usize;
    buffer.resize(len, 0);
    segments.read(range.start, buffer)?;
    if let Some(first) = Header::parse(buffer, range.start)
        && first.frame_len() > len
        && first.frame_len() as u64 <= available
    {
        buffer.resize(first.frame_len(), 0);
        segments.read(range.start + len as u64, &mut buffer[len..])?;
    }
    Ok(parse(buffer, range.start))
}

/// Gives `each` the records in `range` up to the first bad one, and returns where it stopped.
pub(super) fn read_while_good(
    segments: &Segments,
    mut range: Range<u64>,
    mut each: impl FnMut(Found) -> Result<(), Fault>,
) -> Result<u64, Fault> {
    let mut buffer = Vec::new();
    loop {
        let start = range.start;
        for found in read_some(segments, range.clone(), &mut buffer)? {
            range.start = found.span.end();
            each(found)?;
        }
        if range.start == start {
            return Ok(start);
        }
    }
}

/// Gives `each` every record in `range`, all of which must be good.
pub(super) fn read_all(
    segments: &Segments,
    range: Range<u64>,
    each: impl FnMut(Found) -> Result<(), Fault>,
) -> Result<(), Fault> {
    match read_while_good(segments, range.clone(), each)? {
        stop if stop < range.end => Err(damage_from(segments, stop)),
        _ => Ok(()),
    }
}

pub(super) fn read_message<'a>(
    segments: &Segments,
    span: Span,
    buffer: &'a mut Vec<u8>,
) -> Result<Message<'a>, Fault> {
    let found = read_some(segments, span.start..span.end(), buffer)?.next();
    match found.map(|found| found.entry) {
        Some(Entry::Message(message)) => Ok(message),
        _ => Err(damage_from(segments, span.start)),
    }
}

pub(super) fn damage_from(segments: &Segments, position: u64) -> Fault {
    Fault::Damaged(describe_damage(segments, position))
}

/// Says where a bad record is. It may run on into a later file, with the harm there.
pub(super) fn describe_damage(segments: &Segments, position: u64) -> String {
    let mut text = segments.describe(position);
    let mut header = [0; HEADER_LEN];
    let len = (segments.read(position, &mut header).ok())
        .and_then(|()| Header::parse(&header, position))
        .map_or(header.len(), Header::frame_len);
    let ranges = segments.ranges();
    let ends = ranges.iter().map(|range| range.end);
    for end in ends.filter(|&end| position < end && end < position + len as u64) {
        text += &match ranges.iter().any(|range| range.contains(&end)) {
            true => format!(", which runs on in {}", segments::name(end)),
            false => format!(": {}", segments.describe(end)),
        };
    }
    text
}
