//! From a folder to a store and what it holds: by creation, conversion, repair or plain replay.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::disk::Disk;
use super::folder::{self, Aside, Holds, SCRATCH};
use super::log::{Damage, Message, NewLog, Replay};
use super::{OpenErrorKind, Salvaged, contents, format1};
use crate::types::record::Contents;
use crate::{MessageId, QueueConfig};

/// What an open gets past.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tolerate {
    Nothing,
    Undecodable,
    Damage,
}

/// A locked folder in today's format, and all that is in it.
pub(super) struct Opened<T> {
    pub(super) replay: Replay,
    pub(super) contents: Contents<T>,
    pub(super) report: Salvaged,
}

pub(super) fn open<T: DeserializeOwned + Send>(
    disk: &Arc<dyn Disk>,
    settings: &QueueConfig,
    tolerate: Tolerate,
) -> Result<Opened<T>, OpenErrorKind> {
    let mut report = Salvaged::default();
    let salvage = tolerate == Tolerate::Damage;
    let holds = folder::claim(&**disk, salvage.then_some(&mut report.lost))?;
    let opening = Opening {
        disk,
        settings,
        tolerate,
        report,
    };
    let opened = match holds {
        Holds::Nothing => opening.create()?,
        Holds::Format1 => opening.convert().inspect_err(|_| {
            // If this fails too, the next conversion clears up.
            let _ = folder::abandon(&**disk);
        })?,
        Holds::Log if salvage => opening.repair()?,
        Holds::Log => opening.read()?,
    };
    folder::remove_format1(&**disk)?;
    Ok(opened)
}

struct Opening<'a> {
    disk: &'a Arc<dyn Disk>,
    settings: &'a QueueConfig,
    tolerate: Tolerate,
    report: Salvaged,
}

impl Opening<'_> {
    fn create<T: DeserializeOwned + Send>(self) -> Result<Opened<T>, OpenErrorKind> {
        let disk = &**self.disk;
        folder::begin(disk, Holds::Nothing)?;
        NewLog::new(disk, self.settings.disk_limit).finish(MessageId::FIRST, None)?;
        folder::commit(disk)?;
        self.read()
    }

    fn convert<T: DeserializeOwned + Send>(mut self) -> Result<Opened<T>, OpenErrorKind> {
        let disk = &**self.disk;
        folder::begin(disk, Holds::Format1)?;
        let mut log = NewLog::new(disk, self.settings.disk_limit);
        let imported = format1::read(
            disk.path(),
            &disk.path().join(SCRATCH),
            self.tolerate == Tolerate::Damage,
            &mut |id, names, progress, payload| {
                log.push(&Message {
                    id,
                    names,
                    progress,
                    payload,
                })
            },
        )?;
        log.finish(imported.next_id, Some(imported.moment))?;
        let is_damaged = !imported.lost.is_empty();
        self.report.lost.extend(imported.lost);

        // An open that is refused leaves the folder to the version that wrote it.
        let mut opened = self.read()?;
        if is_damaged {
            // Without it, no later open deletes the old files.
            disk.remove(SCRATCH)?;
        }
        folder::commit(disk)?;
        if is_damaged {
            let aside = Aside::new(disk)?;
            format1::FILES.iter().try_for_each(|old| aside.take(old))?;
            opened.report.kept_in = Some(aside.finish()?);
        }
        Ok(opened)
    }

    fn repair<T: DeserializeOwned + Send>(mut self) -> Result<Opened<T>, OpenErrorKind> {
        let mut damage = Damage::find(self.disk.clone())?;
        if !damage.lost.is_empty() {
            let aside = Aside::new(&**self.disk)?;
            (damage.files().iter()).try_for_each(|name| aside.copy(name))?;
            self.report.kept_in = Some(aside.finish()?);
            self.report.lost.append(&mut damage.lost);
            damage.repair()?;
        }
        self.read()
    }

    fn read<T: DeserializeOwned + Send>(mut self) -> Result<Opened<T>, OpenErrorKind> {
        let replay = Replay::read(self.disk.clone())?;
        let (contents, undecodable) = contents::read(&replay, self.settings.memory_limit)?;
        if self.tolerate == Tolerate::Nothing && !undecodable.is_empty() {
            return Err(OpenErrorKind::Undecodable(undecodable));
        }
        self.report.undecodable = undecodable;
        Ok(Opened {
            replay,
            contents,
            report: self.report,
        })
    }
}
