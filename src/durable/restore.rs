//! From the leftovers of an in-memory queue to a new log.
//!
//! The log comes to be in one step, as any new one does, together with a digest of the leftovers.
//! So a program that is killed before it can delete them may offer them again.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::disk::Disk;
use super::log::{Message, NewLog, Replay};
use super::{OpenErrorKind, folder, payload};
use crate::types::record::Change;
use crate::types::time::{Moment, Now};
use crate::{ConfigError, Leftovers, MessageId};

/// Whether the folder is still to take `leftovers`. It is an error if it never can.
pub(super) fn is_due<T: Serialize>(
    disk: &dyn Disk,
    replay: &Replay,
    leftovers: &Leftovers<T>,
) -> Result<bool, OpenErrorKind> {
    let has_messages = leftovers.ids().next().is_some();
    if replay.next_id() == MessageId::FIRST {
        return Ok(has_messages || leftovers.next_id > MessageId::FIRST);
    }
    if !has_messages || folder::was_restored_from(disk, digest(leftovers)?)? {
        return Ok(false);
    }
    let value = format_args!("into a folder that has held other messages");
    Err(ConfigError::new("restore", value, "a new folder, or no leftovers").into())
}

/// Replaces a log that has never held a message.
pub(super) fn write<T: Serialize + DeserializeOwned + Send>(
    disk: &dyn Disk,
    disk_limit: Option<u64>,
    leftovers: &Leftovers<T>,
    now: &Now,
) -> io::Result<()> {
    folder::begin_restore(disk, digest(leftovers)?)?;
    let contents = leftovers.by_ref().into_contents(now);
    let (mut log, mut bytes) = (NewLog::new(disk, disk_limit), Vec::new());
    let mut next_id = contents.next_id;
    for record in contents.messages {
        bytes.clear();
        payload::encode(record.payload.expect("leftovers have payloads"), &mut bytes)?;
        next_id = next_id.max(record.id.plus(1));
        log.push(&Message {
            id: record.id,
            names: record.names,
            progress: record.progress,
            payload: &bytes,
        })?;
    }
    for (id, note) in contents.notes {
        log.push_change(&Change::Note(id, note));
    }
    let moment = Moment {
        time: now.get(),
        wall: now.wall(),
    };
    log.finish(next_id, Some(moment))?;
    folder::commit(disk)
}

/// Tells one set of leftovers from another, by their ids and payloads.
fn digest<T: Serialize>(leftovers: &Leftovers<T>) -> io::Result<u64> {
    let waiting = leftovers.waiting.iter().map(|it| (it.id, &it.payload));
    let dead = leftovers.dead.iter().map(|it| (it.id, &it.payload));
    waiting.chain(dead).try_fold(0, |digest, (id, payload)| {
        let hash = payload::hash(payload)?;
        Ok(digest ^ xxh3_64_with_seed(&hash.to_le_bytes(), id.0))
    })
}
