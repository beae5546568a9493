//! fjall's journals as they were found, held in memory while the store is opened and checked.
//!
//! Opening cuts a journal off at the first damage. Putting it back keeps all that came after for
//! whoever has to rescue it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::Fault;
use super::folder::open_or_create;

const CHUNK: usize = 64 << 10;

/// Oldest first, and never empty.
pub(super) struct Evidence(Vec<Journal>);

struct Journal {
    number: u64,
    path: PathBuf,
    /// Without the zeros that pad a new journal to 64 MiB.
    content: Vec<u8>,
}

impl Evidence {
    pub(super) fn collect(store: &Path) -> Result<Self, Fault> {
        let mut journals = Vec::new();
        for entry in fs::read_dir(store)? {
            let path = entry?.path();
            if let Some(number) = journal_number(&path) {
                let content = read_unpadded(&path)?;
                journals.push(Journal {
                    number,
                    path,
                    content,
                });
            }
        }
        if journals.is_empty() {
            return Err(Fault::Damaged("the store's journal is missing".into()));
        }
        journals.sort_by_key(|journal| journal.number);
        Ok(Self(journals))
    }

    /// Leaves the very last commit without its end, so that fjall discards it as unfinished.
    pub(super) fn cut_last_commit(&self) -> io::Result<()> {
        self.put_back()?;
        self.0.last().map_or(Ok(()), |newest| {
            open_or_create(&newest.path)?.set_len(newest.content.len().saturating_sub(1) as u64)
        })
    }

    pub(super) fn put_back(&self) -> io::Result<()> {
        for journal in &self.0 {
            let mut file = open_or_create(&journal.path)?;
            if file.metadata()?.len() < journal.content.len() as u64 {
                file.write_all(&journal.content)?;
                file.sync_all()?;
            }
        }
        Ok(())
    }
}

fn journal_number(path: &Path) -> Option<u64> {
    path.file_name()?
        .to_str()?
        .strip_suffix(".jnl")?
        .parse()
        .ok()
}

fn read_unpadded(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let (mut content, mut offset) = (Vec::new(), 0);
    let (mut buffer, zeros) = (vec![0; CHUNK], vec![0; CHUNK]);
    while let len @ 1.. = file.read(&mut buffer)? {
        if buffer[..len] != zeros[..len] {
            content.resize(offset, 0);
            content.extend_from_slice(&buffer[..len]);
        }
        offset += len;
    }
    let last = content.iter().rposition(|&byte| byte != 0);
    content.truncate(last.map_or(0, |last| last + 1));
    Ok(content)
}
