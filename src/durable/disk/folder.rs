//! Claiming a folder: is it ours, in a format that we read, and free?

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Fault;

/// The version of everything in the folder. `docs/durable.md` describes it.
pub(in crate::durable) const FORMAT_VERSION: u32 = 1;
const FORMAT_PREFIX: &str = "overtake queue, format ";

const LOCK: &str = "overtake.lock";
const FORMAT: &str = "overtake.format";
/// The format file's name until the store is complete. No message was accepted while it exists.
const UNFINISHED: &str = "overtake.unfinished";
const CONFIRMED: &str = "overtake.confirmed";
const STORE: &str = "store";

/// A folder that no other queue can open until this value is dropped.
pub(super) struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Locks the folder. If it holds no queue yet, `create_store` makes one at the path given.
    pub(super) fn claim<S>(
        path: &Path,
        create_store: impl FnOnce(&Path) -> Result<S, Fault>,
    ) -> Result<(Self, Option<S>), Fault> {
        // The process may change its working directory while the queue lives.
        let path = std::path::absolute(path)?;
        fs::create_dir_all(&path)?;
        if !path.join(LOCK).try_exists()? {
            // Not even a lock file is left in someone else's folder.
            holds_queue(&path)?;
        }
        let lock = open_or_create(&path.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Fault::InUse,
            TryLockError::Error(cause) => Fault::Io(cause),
        })?;

        let folder = Self { path, lock };
        if holds_queue(&folder.path)? {
            return Ok((folder, None));
        }
        let store = folder.create(create_store)?;
        Ok((folder, Some(store)))
    }

    pub(super) fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    pub(super) fn confirmed(&self) -> PathBuf {
        self.path.join(CONFIRMED)
    }

    fn create<S>(&self, create_store: impl FnOnce(&Path) -> Result<S, Fault>) -> Result<S, Fault> {
        let mut format = File::create(self.path.join(UNFINISHED))?;
        writeln!(format, "{FORMAT_PREFIX}{FORMAT_VERSION}")?;
        format.sync_all()?;
        sync_directory(&self.path)?;

        if self.store().try_exists()? {
            fs::remove_dir_all(self.store())?;
        }
        let store = create_store(&self.store())?;

        fs::rename(self.path.join(UNFINISHED), self.path.join(FORMAT))?;
        // The folder's own name may be new too.
        for directory in self.path.ancestors().take(2) {
            sync_directory(directory)?;
        }
        Ok(store)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a child process holds a copy of the file between fork and exec.
        let _ = self.lock.unlock();
    }
}

/// Whether the folder holds a queue (`true`) or is free for a new one (`false`).
fn holds_queue(path: &Path) -> Result<bool, Fault> {
    if path.join(FORMAT).try_exists()? {
        check_format(&fs::read(path.join(FORMAT))?)?;
        return Ok(true);
    }
    if path.join(UNFINISHED).try_exists()? {
        return Ok(false);
    }
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name();
        // The root of a fresh volume has a `lost+found`.
        if name != LOCK && name != "lost+found" {
            return Err(Fault::NotAQueue(name));
        }
    }
    Ok(false)
}

fn check_format(text: &[u8]) -> Result<(), Fault> {
    let version = str::from_utf8(text)
        .ok()
        .and_then(|text| text.strip_prefix(FORMAT_PREFIX)?.trim_end().parse().ok());
    match version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(newer) if newer > FORMAT_VERSION => Err(Fault::NewerFormat(newer)),
        _ => Err(Fault::Damaged(format!("{FORMAT} names no format"))),
    }
}

pub(super) fn open_or_create(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

fn sync_directory(path: &Path) -> io::Result<()> {
    // Windows cannot open a directory as a file.
    if cfg!(unix) {
        File::open(path)?.sync_all()?;
    }
    Ok(())
}
