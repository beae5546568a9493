//! fjall: how it is set up, called and understood.

use std::path::Path;
use std::time::Duration;
use std::{io, panic, thread};

use fjall::config::{CompressionPolicy, FilterPolicy};
use fjall::{
    CompressionType, Database, Keyspace, KeyspaceCreateOptions, LsmError, OwnedWriteBatch,
    PersistMode,
};

use super::Fault;

/// Without one of these, fjall takes the store for unfinished and deletes the rest.
const VITAL_FILES: [&str; 3] = ["version", "keyspaces/0/current", "keyspaces/1/current"];
/// No record ever has this key.
const UNUSED_KEY: &[u8] = &[0];

#[derive(Clone)]
pub(super) struct Engine {
    records: Keyspace,
    database: Database,
}

impl Engine {
    pub(super) fn create(path: &Path) -> Result<Self, Fault> {
        // Compression is turned off by name, since another crate may enable fjall's `lz4` feature.
        let database = Database::builder(path)
            .journal_compression(CompressionType::None)
            // A lone worker can block for ever on its own full task queue, and the first of two
            // spins for as long as the second compacts.
            .worker_threads(3)
            // Records are read once, in order, so neither a cache nor filters help.
            .cache_size(1 << 20)
            .open()?;
        let records = database.keyspace("records", || {
            KeyspaceCreateOptions::default()
                .data_block_compression_policy(CompressionPolicy::disabled())
                .filter_policy(FilterPolicy::disabled())
                .max_memtable_size(8 << 20)
        })?;
        Ok(Self { records, database })
    }

    pub(super) fn check_files(path: &Path) -> Result<(), Fault> {
        for file in VITAL_FILES.map(|name| path.join(name)) {
            if !file.try_exists()? {
                return Err(Fault::Damaged(format!("{} is missing", file.display())));
            }
        }
        Ok(())
    }

    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        // fjall meets some damage with an assertion.
        panic::catch_unwind(|| Self::create(path))
            .unwrap_or_else(|_| Err(Fault::Damaged("the store panicked on its files".into())))
    }

    /// Visits every key and value, in the order of the keys.
    pub(super) fn scan(
        &self,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.records.iter().try_for_each(|record| {
            let (key, value) = record.into_inner()?;
            visit(&key, &value)
        })
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch {
            writes: self.database.batch(),
            engine: self,
        }
    }

    /// Leaves out the journals, whose size is bounded.
    pub(super) fn table_bytes(&self) -> u64 {
        self.records.disk_space()
    }

    /// Rewrites the tables with live records only. Commits go on meanwhile.
    pub(super) fn compact(&self) -> fjall::Result<()> {
        self.flush()?;
        self.records.major_compact()?;
        // The old tables are deleted at the first flush that follows a newer write.
        self.records.remove(UNUSED_KEY)?;
        self.flush()
    }

    fn flush(&self) -> fjall::Result<()> {
        self.records.rotate_memtable()?;
        self.wait_for_flushes(0)
    }

    /// Waits until at most `pending` are left. Unlike fjall's own waits, it ends if one fails.
    fn wait_for_flushes(&self, pending: usize) -> fjall::Result<()> {
        while self.records.sealed_memtable_count() > pending {
            self.database.persist(PersistMode::Buffer)?;
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

/// Writes that take effect together or not at all. Of two to one key, the later wins.
pub(super) struct Batch<'a> {
    writes: OwnedWriteBatch,
    engine: &'a Engine,
}

impl Batch<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub(super) fn insert(&mut self, key: &[u8], value: &[u8]) {
        self.writes.insert(&self.engine.records, key, value);
    }

    pub(super) fn remove(&mut self, key: &[u8]) {
        self.writes.remove(&self.engine.records, key);
    }

    /// Even without `sync` the writes reach the operating system, and so outlive the process.
    pub(super) fn commit(self, sync: bool) -> io::Result<()> {
        // With four flushes pending, the commit itself would wait.
        self.engine.wait_for_flushes(2).map_err(into_io)?;
        let mode = if sync {
            PersistMode::SyncData
        } else {
            PersistMode::Buffer
        };
        self.writes.durability(Some(mode)).commit().map_err(into_io)
    }
}

fn into_io(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(cause) | fjall::Error::Storage(LsmError::Io(cause)) => cause,
        fjall::Error::Poisoned => {
            io::Error::other("the store failed to write its tables; the disk may be full")
        }
        other => io::Error::new(io::ErrorKind::InvalidData, format!("{other:?}")),
    }
}

impl From<fjall::Error> for Fault {
    fn from(error: fjall::Error) -> Self {
        use io::ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};

        let cause = into_io(error);
        match cause.kind() {
            InvalidData | InvalidInput | NotFound | UnexpectedEof => {
                Self::Damaged(format!("the store cannot be read: {cause}"))
            }
            _ => Self::Io(cause),
        }
    }
}
