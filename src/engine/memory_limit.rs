//! How many bytes of payloads a durable queue keeps in memory. The rest are only on disk.
//!
//! Sizes are those of the encoded payloads, and are all 0 on a queue that is not durable.

pub(super) struct MemoryLimit {
    limit: usize,
    used: usize,
}

impl MemoryLimit {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// Counts a payload in, if it fits.
    #[inline]
    pub(super) fn admit(&mut self, size: u32) -> bool {
        let fits = size as usize <= self.limit - self.used;
        self.used += if fits { size as usize } else { 0 };
        fits
    }

    #[inline]
    pub(super) fn free(&mut self, size: u32) {
        self.used -= size as usize;
    }
}
