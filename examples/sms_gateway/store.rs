//! The file in which unsent messages wait between runs.
//!
//! The file is only ever replaced, whole, at a stop. A start that fails therefore loses nothing,
//! and a crash repeats what was restored instead of losing it.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use overtake::Leftovers;
use tempfile::NamedTempFile;

use crate::Result;
use crate::sms::Sms;

pub struct Store {
    path: PathBuf,
    folder: PathBuf,
    /// Keeps the next gateway from reading the file before this one has written it.
    _lock: File,
}

impl Store {
    /// Fails if the folder takes no new file, so that this shows before any SMS is accepted.
    pub fn open(path: &Path) -> Result<Self> {
        attempt("use", path, || {
            let path = path::absolute(path)?;
            let folder = path.parent().ok_or("it is not a file")?.to_owned();
            fs::create_dir_all(&folder)?;
            NamedTempFile::new_in(&folder)?;
            let lock = File::create(path.with_added_extension("lock"))?;
            match lock.try_lock() {
                Ok(()) => Ok(Self {
                    path,
                    folder,
                    _lock: lock,
                }),
                Err(TryLockError::WouldBlock) => Err("another gateway is using it".into()),
                Err(TryLockError::Error(error)) => Err(error.into()),
            }
        })
    }

    pub fn load(&self) -> Result<Leftovers<Sms>> {
        attempt("read", &self.path, || match fs::read(&self.path) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Leftovers::default()),
            Err(error) => Err(error.into()),
        })
    }

    /// If this fails, the error holds the only copy of the messages, as the file would have.
    pub fn save(&self, leftovers: &Leftovers<Sms>) -> Result<()> {
        let json = serde_json::to_string(leftovers)?;
        attempt("write", &self.path, || self.replace(&json)).map_err(|error| {
            format!("{error}\nPut the next line in that file before the next start.\n{json}").into()
        })
    }

    fn replace(&self, json: &str) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(json.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        // The rename survives a power cut only once the folder is synced.
        #[cfg(unix)]
        File::open(&self.folder)?.sync_all()?;
        Ok(())
    }
}

fn attempt<T>(verb: &str, path: &Path, action: impl FnOnce() -> Result<T>) -> Result<T> {
    action().map_err(|error| format!("cannot {verb} {}: {error}", path.display()).into())
}
