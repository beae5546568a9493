//! The number of the last synced commit, kept outside the store.
//!
//! fjall takes most damage in its journal for a torn last write, and cuts the journal off there.
//! This number tells the two apart: a store that ends before it has lost confirmed commits.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::Fault;
use super::folder::open_or_create;

pub(super) struct Confirmed(File);

impl Confirmed {
    /// Also gives the number, or `None` if the file is missing or empty.
    pub(super) fn open(path: &Path) -> Result<(Self, Option<u64>), Fault> {
        let mut file = open_or_create(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        let commit = bytes.first_chunk().copied().map(u64::from_be_bytes);
        if bytes != commit.map(encode).unwrap_or_default() {
            return Err(Fault::Damaged(format!("{} is garbled", path.display())));
        }
        Ok((Self(file), commit))
    }

    /// Call this only once `commit` is synced. The number itself needs no sync: after a power cut
    /// it may be too low, which never raises a false alarm.
    pub(super) fn set(&mut self, commit: u64) -> io::Result<()> {
        self.0.rewind()?;
        self.0.write_all(&encode(commit))
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.0.sync_all()
    }
}

fn encode(commit: u64) -> Vec<u8> {
    [commit, !commit].map(u64::to_be_bytes).concat()
}
