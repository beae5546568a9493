//! A copy of the store that fjall can safely open.
//!
//! It starts as a new database. The old one's tables and journals then take the place of its own.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::compaction::Leveled;
use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use xxhash_rust::xxh3::xxh3_128;

use super::{Damage, OpenErrorKind, STORE, guarded, journal};

/// Where a database keeps its first keyspace, and format 1 had only one.
pub(super) const TREE: &str = "keyspaces/1";

pub(super) struct Store {
    pub(super) records: Keyspace,
    _database: Database,
}

impl Store {
    fn open(path: &Path) -> Result<Self, OpenErrorKind> {
        // The copy is read once, in order, so neither a cache nor a compaction is worth its cost.
        let options = || {
            let seldom = Leveled::default().with_l0_threshold(u8::MAX);
            KeyspaceCreateOptions::default().compaction_strategy(Arc::new(seldom))
        };
        guarded(|| {
            let builder = Database::builder(path).worker_threads(1);
            let database = builder.cache_size(1 << 20).open()?;
            Ok(Self {
                records: database.keyspace("records", options)?,
                _database: database,
            })
        })
    }
}

/// Copies the store at `old` into `scratch`, and opens the copy.
pub(super) fn open(
    old: &Path,
    scratch: &Path,
    damage: &mut Damage,
) -> Result<Store, OpenErrorKind> {
    let (new, empty_tree) = (scratch.join(STORE), scratch.join("empty"));
    drop(Store::open(&new)?);

    let journals = numbered(old, ".jnl")?;
    if journals.is_empty() {
        damage.report(format!("{STORE} has no journal"))?;
    }
    let mut journal = io::BufWriter::new(File::create(new.join("0.jnl"))?);
    for (name, path) in journals {
        journal::copy(&name, &fs::read(path)?, &mut journal, damage)?;
    }
    journal.into_inner().map_err(io::Error::from)?;

    let tree = new.join(TREE);
    fs::rename(&tree, &empty_tree)?;
    match copy_tree(&old.join(TREE), &tree, damage).and_then(|()| Store::open(&new)) {
        Err(OpenErrorKind::Damaged(what)) => {
            damage.report(what)?;
            damage.report("only the messages in the journal, the newest, were read".into())?;
            fs::remove_dir_all(&tree)?;
            fs::rename(&empty_tree, &tree)?;
            Store::open(&new)
        }
        opened => opened,
    }
}

/// Copies the tables, the list of those in use, and the file `current`, which names that list.
fn copy_tree(old: &Path, new: &Path, damage: &mut Damage) -> Result<(), OpenErrorKind> {
    fs::create_dir_all(new.join("tables"))?;
    let damaged = |what: &str| OpenErrorKind::Damaged(format!("{STORE}/{TREE}/{what}"));
    let read = |name: &str| match fs::read(old.join(name)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(damaged(&format!("{name} is missing")))
        }
        bytes => Ok(bytes?),
    };

    let current = read("current")?;
    let (number, checksum) =
        (current.split_first_chunk()).ok_or_else(|| damaged("current is cut short"))?;
    let list_name = format!("v{}", u64::from_le_bytes(*number));
    let list = read(&list_name)?;
    if !checksum.starts_with(&xxh3_128(&list).to_le_bytes()) {
        return Err(damaged(&format!("{list_name} fails its checksum")));
    }
    fs::write(new.join("current"), &current)?;
    fs::write(new.join(list_name), list)?;

    for (name, table) in numbered(&old.join("tables"), "")? {
        if !has_sound_contents(&table)? {
            (damage.left_out).push(format!("{STORE}/{TREE}/tables/{name} has a garbled end"));
            continue;
        }
        // fjall never writes to a finished table, so a link does as well as a copy.
        let link = new.join("tables").join(name);
        fs::hard_link(&table, &link).or_else(|_| fs::copy(&table, &link).map(drop))?;
    }
    Ok(())
}

/// Checks the table of contents at the end of a table. fjall allocates by a count in it before it
/// checks it, so that a flipped bit there would abort the process. All else it checks in time.
fn has_sound_contents(table: &Path) -> io::Result<bool> {
    /// Many times what the contents and the trailer take.
    const TAIL: u64 = 4096;

    let mut file = File::open(table)?;
    let start = file.metadata()?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;

    // The file ends with the checksum, the position and the length of the contents.
    let check = || {
        let (rest, len) = tail.split_last_chunk()?;
        let (rest, position) = rest.split_last_chunk()?;
        let position = u64::from_le_bytes(*position).checked_sub(start)?;
        let contents = tail.get(usize::try_from(position).ok()?..)?;
        let contents = contents.get(..usize::try_from(u64::from_le_bytes(*len)).ok()?)?;
        Some(rest.ends_with(&xxh3_128(contents).to_le_bytes()))
    };
    Ok(check() == Some(true))
}

/// The files whose names are a number and `suffix`, lowest first. This leaves out whatever other
/// programs have put beside them.
fn numbered(directory: &Path, suffix: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let entries = match fs::read_dir(directory) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(Ok(number)) = name.strip_suffix(suffix).map(str::parse::<u64>) {
            files.push((number, (name, entry.path())));
        }
    }
    files.sort();
    Ok(files.into_iter().map(|(_, file)| file).collect())
}
