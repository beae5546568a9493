//! The seam that all file access goes through, so that tests can fail any call or cut the power.

use std::ffi::OsString;
use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

/// One folder. A change to its names survives a power cut only after [`sync`](Self::sync).
pub(super) trait Disk: Send + Sync {
    fn path(&self) -> &Path;

    fn list(&self) -> io::Result<Vec<OsString>>;

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>>;

    /// Makes an empty file, in place of any other of that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>>;

    fn create_folder(&self, name: &str) -> io::Result<()>;

    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file, or a folder with all that is in it, if it is there.
    fn remove(&self, name: &str) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;

    /// Syncs the names in a folder inside this one.
    fn sync_folder(&self, name: &str) -> io::Result<()>;

    /// Syncs the names that lead to this folder.
    fn sync_parents(&self) -> io::Result<()>;

    /// Locks a file, which is made if need be. Returns `false` if someone else has locked it.
    fn lock(&self, name: &str) -> io::Result<bool>;

    /// Gives up the lock, and every descriptor.
    fn close(&self);
}

/// One open file. What is written survives a kill at once, and a power cut after a sync.
pub(super) trait File: Send + Sync {
    fn len(&self) -> io::Result<u64>;

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn truncate(&self, len: u64) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;
}

/// A folder of the operating system. Only its owner can read what is made in it.
pub(super) struct RealDisk {
    path: PathBuf,
    /// Kept open so that a sync needs no free descriptor. Windows neither can nor need sync one.
    folder: Mutex<Option<fs::File>>,
    lock: Mutex<Option<fs::File>>,
}

impl RealDisk {
    /// Makes the folder and its parents, if they are missing.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        // The process may change its working directory while the queue lives.
        let path = std::path::absolute(path)?;
        os::private_folders().recursive(true).create(&path)?;
        Ok(Self {
            folder: os::open_folder(&path)?.into(),
            lock: None.into(),
            path,
        })
    }
}

impl Disk for RealDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        let entries = fs::read_dir(&self.path)?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(file_options().open(self.path.join(name))?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let path = self.path.join(name);
        Ok(Arc::new(
            file_options().create(true).truncate(true).open(path)?,
        ))
    }

    fn create_folder(&self, name: &str) -> io::Result<()> {
        os::private_folders().create(self.path.join(name))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.folder.lock().iter().try_for_each(fs::File::sync_all)
    }

    fn sync_folder(&self, name: &str) -> io::Result<()> {
        sync_folder(&self.path.join(name))
    }

    fn sync_parents(&self) -> io::Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};

        // Any of them may be new: an earlier open may have been killed just after it made them.
        for parent in self.path.ancestors().skip(1) {
            sync_folder(parent).or_else(|error| match error.kind() {
                // A folder that we can neither read nor sync is not one that we made.
                PermissionDenied | InvalidInput | ReadOnlyFilesystem | Unsupported => Ok(()),
                _ => Err(error),
            })?;
        }
        Ok(())
    }

    fn lock(&self, name: &str) -> io::Result<bool> {
        let path = self.path.join(name);
        let file = file_options().create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => *self.lock.lock() = Some(file),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
        Ok(true)
    }

    fn close(&self) {
        self.folder.lock().take();
        if let Some(file) = self.lock.lock().take() {
            // Closing is not enough: a child process holds a copy between its fork and its exec.
            let _ = file.unlock();
        }
    }
}

impl Drop for RealDisk {
    fn drop(&mut self) {
        self.close();
    }
}

impl File for fs::File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        os::read(self, offset, bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        os::write(self, offset, bytes)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

fn file_options() -> fs::OpenOptions {
    let mut options = os::private_files();
    options.read(true).write(true);
    options
}

fn sync_folder(path: &Path) -> io::Result<()> {
    os::open_folder(path)?
        .iter()
        .try_for_each(fs::File::sync_all)
}

#[cfg(unix)]
mod os {
    use std::fs::{DirBuilder, File, OpenOptions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
    use std::path::Path;

    pub(super) fn private_files() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.mode(0o600);
        options
    }

    pub(super) fn private_folders() -> DirBuilder {
        let mut builder = DirBuilder::new();
        builder.mode(0o700);
        builder
    }

    pub(super) fn open_folder(path: &Path) -> io::Result<Option<File>> {
        File::open(path).map(Some)
    }

    pub(super) fn read(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(bytes, offset)
    }

    pub(super) fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }
}

/// On Windows, files take their access rights from the folder that they are in.
#[cfg(windows)]
mod os {
    use std::fs::{DirBuilder, File, OpenOptions};
    use std::io::{self, ErrorKind};
    use std::os::windows::fs::FileExt;
    use std::path::Path;

    pub(super) fn private_files() -> OpenOptions {
        OpenOptions::new()
    }

    pub(super) fn private_folders() -> DirBuilder {
        DirBuilder::new()
    }

    pub(super) fn open_folder(_: &Path) -> io::Result<Option<File>> {
        Ok(None)
    }

    pub(super) fn read(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match file.seek_read(&mut bytes[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }

    pub(super) fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match file.seek_write(&bytes[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

#[cfg(not(any(unix, windows)))]
compile_error!("feature `durable` needs the files of Unix or Windows");
