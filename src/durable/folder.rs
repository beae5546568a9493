//! Claiming a folder, and turning it into a queue in today's format.
//!
//! A new log is written while the marker `overtake.unfinished` exists, and counts for nothing until
//! one rename turns the marker into `overtake.format`. So a crash at any point of a creation or a
//! conversion leaves either the old state or the new.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;

use super::disk::Disk;
use super::log::{HEAD, parse_segment_name};
use super::{OpenErrorKind, format1};

/// The version of everything in the folder. `docs/durable.md` describes it.
pub(super) const FORMAT_VERSION: u32 = 2;
const FORMAT_PREFIX: &str = "overtake queue, format ";

const LOCK: &str = "overtake.lock";
const FORMAT: &str = "overtake.format";
const UNFINISHED: &str = "overtake.unfinished";
/// The digest of the leftovers that the log began with, if it did.
const RESTORED: &str = "overtake.restored";
/// The conversion's own folder. Beside a finished log, it shows that the old files are yet to go.
pub(super) const SCRATCH: &str = "overtake.scratch";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Nothing,
    Format1,
    Log,
}

/// Locks the folder, and finds out what it holds. If `lost` is given, a damaged format file is
/// written anew and noted there.
pub(super) fn claim(
    disk: &dyn Disk,
    lost: Option<&mut Vec<String>>,
) -> Result<Holds, OpenErrorKind> {
    let names = Listing(disk.list()?);
    if !names.has(LOCK) {
        // Not even a lock file is left in a folder that is refused.
        match names.holds(disk) {
            Err(OpenErrorKind::Damaged(_)) if lost.is_some() => {}
            holds => drop(holds?),
        }
    }
    if !disk.lock(LOCK)? {
        return Err(OpenErrorKind::InUse);
    }

    let names = Listing(disk.list()?);
    match (names.holds(disk), lost) {
        (Err(OpenErrorKind::Damaged(what)), Some(lost)) => {
            let is_old = names.has(format1::FILES[0]) && !names.has_finished_log();
            write_format(disk, FORMAT, if is_old { 1 } else { FORMAT_VERSION })?;
            lost.push(format!("{what}; it was written anew"));
            Ok(if is_old { Holds::Format1 } else { Holds::Log })
        }
        (holds, _) => holds,
    }
}

/// Clears the way for a new log.
pub(super) fn begin(disk: &dyn Disk, holds: Holds) -> io::Result<()> {
    write_format(disk, UNFINISHED, FORMAT_VERSION)?;
    remove_unfinished_log(disk)?;
    match holds {
        // An older version may have begun a queue here.
        Holds::Nothing => format1::FILES.iter().try_for_each(|old| disk.remove(old)),
        _ => disk.create_folder(SCRATCH),
    }
}

/// Gives up a log that has never held a message, for a new one that begins with leftovers.
pub(super) fn begin_restore(disk: &dyn Disk, digest: u64) -> io::Result<()> {
    disk.rename(FORMAT, UNFINISHED)?;
    disk.sync()?;
    remove_unfinished_log(disk)?;
    let file = disk.create(RESTORED)?;
    file.write(0, &digest.to_le_bytes())?;
    file.sync()
}

pub(super) fn was_restored_from(disk: &dyn Disk, digest: u64) -> io::Result<bool> {
    if !Listing(disk.list()?).has(RESTORED) {
        return Ok(false);
    }
    let mut stored = [0; 8];
    disk.open(RESTORED)?.read(0, &mut stored)?;
    Ok(stored == digest.to_le_bytes())
}

/// Makes the new log the folder's contents.
pub(super) fn commit(disk: &dyn Disk) -> io::Result<()> {
    disk.sync()?;
    disk.sync_parents()?;
    disk.rename(UNFINISHED, FORMAT)?;
    disk.sync()
}

/// Leaves a folder in format 1 as it was before [`begin`], unless the commit took place.
pub(super) fn abandon(disk: &dyn Disk) -> io::Result<()> {
    if Listing(disk.list()?).has(UNFINISHED) {
        remove_unfinished_log(disk)?;
        disk.sync()?;
        disk.remove(UNFINISHED)?;
    }
    Ok(())
}

/// Deletes what a committed conversion has left behind.
pub(super) fn remove_format1(disk: &dyn Disk) -> io::Result<()> {
    if Listing(disk.list()?).has(SCRATCH) {
        // A run that was killed may have made the commit, and not synced it.
        disk.sync()?;
        format1::FILES.iter().try_for_each(|old| disk.remove(old))?;
        disk.sync()?;
        disk.remove(SCRATCH)?;
    }
    Ok(())
}

/// A new folder for damaged files.
pub(super) struct Aside<'a> {
    disk: &'a dyn Disk,
    name: String,
    present: Listing,
}

impl<'a> Aside<'a> {
    pub(super) fn new(disk: &'a dyn Disk) -> io::Result<Self> {
        let present = Listing(disk.list()?);
        let mut names = (1u64..).map(|number| format!("overtake.damaged-{number}"));
        let name = names.find(|name| !present.has(name)).unwrap_or_default();
        disk.create_folder(&name)?;
        Ok(Self {
            disk,
            name,
            present,
        })
    }

    pub(super) fn copy(&self, name: &str) -> io::Result<()> {
        if !self.present.has(name) {
            return Ok(());
        }
        let original = self.disk.open(name)?;
        let copy = self.disk.create(&format!("{}/{name}", self.name))?;
        let (len, mut buffer) = (original.len()?, vec![0; 1 << 16]);
        for offset in (0..len).step_by(buffer.len()) {
            let piece = &mut buffer[..(len - offset).min(1 << 16) as usize];
            original.read(offset, piece)?;
            copy.write(offset, piece)?;
        }
        copy.sync()
    }

    pub(super) fn take(&self, name: &str) -> io::Result<()> {
        if !self.present.has(name) {
            return Ok(());
        }
        self.disk.rename(name, &format!("{}/{name}", self.name))
    }

    pub(super) fn finish(self) -> io::Result<PathBuf> {
        self.disk.sync_folder(&self.name)?;
        self.disk.sync()?;
        Ok(self.disk.path().join(self.name))
    }
}

struct Listing(Vec<OsString>);

impl Listing {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|found| found == name)
    }

    fn has_finished_log(&self) -> bool {
        self.0.iter().any(|name| is_of_log(name)) && !self.has(UNFINISHED)
    }

    fn holds(&self, disk: &dyn Disk) -> Result<Holds, OpenErrorKind> {
        let damaged = |what| Err(OpenErrorKind::Damaged(format!("{FORMAT} {what}")));
        if self.has(FORMAT) {
            return match read_format(disk)? {
                Some(1) if self.has_finished_log() => damaged("names the wrong format"),
                Some(1) => Ok(Holds::Format1),
                Some(FORMAT_VERSION) => Ok(Holds::Log),
                Some(newer @ 3..) => Err(OpenErrorKind::NewerFormat(newer)),
                _ => damaged("names no format"),
            };
        }
        if self.has(UNFINISHED) {
            return Ok(Holds::Nothing);
        }
        if self.has_finished_log() || format1::FILES.iter().all(|old| self.has(old)) {
            return damaged("is missing");
        }
        match self.0.iter().find(|name| *name != LOCK && !is_litter(name)) {
            Some(name) => Err(OpenErrorKind::NotAQueue(name.clone())),
            None => Ok(Holds::Nothing),
        }
    }
}

fn is_of_log(name: &OsStr) -> bool {
    name == HEAD || name == RESTORED || parse_segment_name(name).is_some()
}

/// Whether it is something that systems and tools leave in folders that count as empty.
fn is_litter(name: &OsStr) -> bool {
    const KNOWN: [&str; 5] = [
        "lost+found",
        "Thumbs.db",
        "desktop.ini",
        "$RECYCLE.BIN",
        "System Volume Information",
    ];
    name.as_encoded_bytes().starts_with(b".")
        || KNOWN.iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn remove_unfinished_log(disk: &dyn Disk) -> io::Result<()> {
    let names = disk.list()?;
    let of_log = names.iter().filter(|name| is_of_log(name));
    (of_log.filter_map(|name| name.to_str())).try_for_each(|name| disk.remove(name))?;
    disk.remove(SCRATCH)
}

fn read_format(disk: &dyn Disk) -> io::Result<Option<u32>> {
    let file = disk.open(FORMAT)?;
    let mut bytes = vec![0; file.len()?.min(64) as usize];
    file.read(0, &mut bytes)?;
    let text = str::from_utf8(&bytes).unwrap_or_default();
    let version = text.strip_prefix(FORMAT_PREFIX);
    Ok(version.and_then(|version| version.trim_end().parse().ok()))
}

fn write_format(disk: &dyn Disk, name: &str, version: u32) -> io::Result<()> {
    let file = disk.create(name)?;
    file.write(0, format!("{FORMAT_PREFIX}{version}\n").as_bytes())?;
    file.sync()?;
    disk.sync()
}
