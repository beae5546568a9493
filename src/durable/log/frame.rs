//! The frame round each record, which shows whether the record is whole and in its place.
//!
//! | Bytes | Hold, in little-endian order |
//! |---|---|
//! | 0 to 3 | the length of the body. The top bit is set in the last record of a batch |
//! | 4 to 7 | the checksum of the body |
//! | 8 to 11 | the checksum of bytes 0 to 7, seeded with the record's position in the log |
//!
//! Because of the seed, what a reused file still holds is never taken for a record. Because the
//! header has its own checksum, a damaged length is never believed.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::durable::MAX_PAYLOAD_LEN;

pub(super) const HEADER_LEN: usize = 12;
/// The largest payload, with the longest names and error text, and some to spare.
pub(super) const MAX_BODY_LEN: usize = MAX_PAYLOAD_LEN + (1 << 20);
const ENDS_BATCH: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Header {
    body_len: u32,
    body_sum: u32,
    pub(super) ends_batch: bool,
}

impl Header {
    fn of(body: &[u8]) -> Self {
        Self {
            body_len: body.len() as u32,
            body_sum: xxh3_64(body) as u32,
            ends_batch: false,
        }
    }

    /// The header at the start of `bytes`, if one was written at `position`.
    pub(super) fn parse(bytes: &[u8], position: u64) -> Option<Self> {
        let bytes: &[u8; HEADER_LEN] = bytes.first_chunk()?;
        let (words, _) = bytes.as_chunks();
        let length = u32::from_le_bytes(words[0]);
        let header = Self {
            body_len: length & !ENDS_BATCH,
            body_sum: u32::from_le_bytes(words[1]),
            ends_batch: length & ENDS_BATCH != 0,
        };
        let plausible = (1..=MAX_BODY_LEN).contains(&(header.body_len as usize));
        (plausible && header.to_bytes(position) == *bytes).then_some(header)
    }

    pub(super) fn frame_len(self) -> usize {
        HEADER_LEN + self.body_len as usize
    }

    /// The body of the frame at the start of `bytes`, if it is whole.
    pub(super) fn body(self, bytes: &[u8]) -> Option<&[u8]> {
        let body = bytes.get(HEADER_LEN..self.frame_len())?;
        (Self::of(body).body_sum == self.body_sum).then_some(body)
    }

    fn to_bytes(self, position: u64) -> [u8; HEADER_LEN] {
        let length = self.body_len | if self.ends_batch { ENDS_BATCH } else { 0 };
        let mut bytes = [0; HEADER_LEN];
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.body_sum.to_le_bytes());
        let sum = xxh3_64_with_seed(&bytes[..8], position) as u32;
        bytes[8..].copy_from_slice(&sum.to_le_bytes());
        bytes
    }
}

/// Where a record is in the log, header included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) len: u32,
}

impl Span {
    pub(super) fn end(self) -> u64 {
        self.start + u64::from(self.len)
    }
}

/// Frames that are to be written end to end.
pub(super) struct Frames {
    start: u64,
    bytes: Vec<u8>,
    /// The offset and the header of the last one.
    last: Option<(usize, Header)>,
}

impl Frames {
    pub(super) fn at(start: u64) -> Self {
        Self {
            start,
            bytes: Vec::new(),
            last: None,
        }
    }

    pub(super) fn start(&self) -> u64 {
        self.start
    }

    pub(super) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds a frame round what `write_body` appends.
    pub(super) fn push(&mut self, write_body: impl FnOnce(&mut Vec<u8>)) -> Span {
        let (start, offset) = (self.end(), self.bytes.len());
        self.bytes.extend_from_slice(&[0; HEADER_LEN]);
        write_body(&mut self.bytes);
        let header = Header::of(&self.bytes[offset + HEADER_LEN..]);
        self.set_last(offset, header);
        let len = header.frame_len() as u32;
        Span { start, len }
    }

    pub(super) fn end_batch(&mut self) {
        if let Some((offset, mut header)) = self.last {
            header.ends_batch = true;
            self.set_last(offset, header);
        }
    }

    /// Forgets the frames. The next one follows them.
    pub(super) fn clear(&mut self) {
        self.start = self.end();
        self.last = None;
        self.bytes.clear();
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.bytes.shrink_to(capacity);
    }

    fn set_last(&mut self, offset: usize, header: Header) {
        let bytes = header.to_bytes(self.start + offset as u64);
        self.bytes[offset..][..HEADER_LEN].copy_from_slice(&bytes);
        self.last = Some((offset, header));
    }
}
