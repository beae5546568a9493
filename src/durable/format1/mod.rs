//! Reads a folder in format 1, so that it can be converted. Nothing else uses fjall.
//!
//! Format 1 kept its messages in a fjall database, in `store/`. fjall changes the files that it
//! opens, and trusts lengths in them that no checksum has yet confirmed. So it only ever sees a
//! copy, made of the parts that pass their checksums. The counts and the digest that format 1 kept
//! then show whether anything is missing.
//!
//! | Module | Job |
//! |---|---|
//! | [`copy`], [`journal`] | the copy, and what had to be left out of it |
//! | [`scan`] | the records in the copy, by message |
//! | [`record`] | what their bytes mean |

mod copy;
mod journal;
mod record;
mod scan;
#[cfg(test)]
mod tests;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use self::record::{Status, WallClock};
use self::scan::Message;
use super::OpenErrorKind;
use crate::MessageId;
use crate::types::key::Names;
use crate::types::record::Progress;
use crate::types::time::Moment;

const STORE: &str = "store";
/// Holds the number of the last commit that was synced.
const CONFIRMED: &str = "overtake.confirmed";

/// The entries of a folder that only format 1 has. The first is a directory.
pub(super) const FILES: &[&str] = &[STORE, CONFIRMED];

/// What a folder held besides its messages.
#[derive(Debug)]
pub(super) struct Imported {
    pub(super) next_id: MessageId,
    /// Ties the times in the messages to the wall clock.
    pub(super) moment: Moment,
    /// What a salvage had to go without, a sentence for each loss.
    pub(super) lost: Vec<String>,
}

type Receiver<'a> = dyn FnMut(MessageId, Names, Progress, &[u8]) -> io::Result<()> + 'a;

/// Gives `each` every message in `folder` with its encoded payload, in the order of their ids.
///
/// Some damage shows only at the end, so after an error all that `each` was given is void. With
/// `salvage`, damage is no error. Nothing in `folder` changes, and `scratch`, an empty directory
/// on the same disk, is left for the caller to delete.
pub(super) fn read(
    folder: &Path,
    scratch: &Path,
    salvage: bool,
    each: &mut Receiver,
) -> Result<Imported, OpenErrorKind> {
    let mut damage = Damage {
        salvage,
        lost: Vec::new(),
        left_out: Vec::new(),
    };
    let confirmed = last_confirmed(folder, &mut damage)?;
    let store = copy::open(&folder.join(STORE), scratch, &mut damage)?;

    let mut clock = WallClock::at(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let mut last_id = 0;
    let found = scan::messages(&store.records, &mut damage, &mut |message, damage| {
        last_id = message.id.0;
        let (status, payload) = match parse(&message) {
            Ok(parts) => parts,
            Err(why) => return damage.report(format!("message {last_id} is garbled: {why}")),
        };
        if let Some((names, progress)) = status.convert(&mut clock) {
            each(message.id, names, progress, payload)?;
        }
        Ok(())
    })?;

    // Deleting the file was format 1's way to accept whatever can still be read.
    if let Some(confirmed) = confirmed.or(salvage.then_some(0)) {
        let commits = found.head.commits;
        if commits < confirmed {
            damage.report(format!(
                "{confirmed} writes to {STORE} were confirmed, and only {commits} can be read"
            ))?;
        } else if found.digest != found.head.digest {
            damage.report(format!(
                "the messages in {STORE} differ from those last written: some are missing, or \
                 are back after they were settled"
            ))?;
        }
    }
    Ok(Imported {
        next_id: MessageId(found.head.last_id.max(last_id)).plus(1),
        moment: clock.moment(),
        lost: damage.into_lost(),
    })
}

/// A message's latest status, and its payload.
fn parse(message: &Message) -> Result<(Status, &[u8]), rmp_serde::decode::Error> {
    let (first, payload) = Status::decode(&message.sent)?;
    match &message.latest {
        Some(latest) => Ok((Status::decode(latest)?.0, payload)),
        None => Ok((first, payload)),
    }
}

/// The file holds the number and its complement. It is empty until the first commit.
fn last_confirmed(folder: &Path, damage: &mut Damage) -> Result<Option<u64>, OpenErrorKind> {
    let bytes = match fs::read(folder.join(CONFIRMED)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    match bytes.as_chunks() {
        ([], []) => Ok(None),
        (&[number, check], []) if number == check.map(|byte| !byte) => {
            Ok(Some(u64::from_be_bytes(number)))
        }
        _ => (damage.report(format!("{CONFIRMED} is garbled"))).map(|()| None),
    }
}

/// Decides what damage means: an error, or a line in the report of a salvage.
struct Damage {
    salvage: bool,
    lost: Vec<String>,
    /// Unreadable parts that a crash can leave behind too. They matter only if something is missed.
    left_out: Vec<String>,
}

impl Damage {
    fn report(&mut self, what: String) -> Result<(), OpenErrorKind> {
        self.lost.push(what);
        if self.salvage {
            return Ok(());
        }
        let all = [self.lost.as_slice(), &self.left_out].concat();
        Err(OpenErrorKind::Damaged(all.join("; ")))
    }

    fn into_lost(mut self) -> Vec<String> {
        if !self.lost.is_empty() {
            self.lost.append(&mut self.left_out);
        }
        self.lost
    }
}

/// Makes a call to fjall, and tells damage from a refusal by the operating system.
fn guarded<R>(call: impl FnOnce() -> fjall::Result<R>) -> Result<R, OpenErrorKind> {
    use io::ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};

    // fjall meets some damage with an assertion, though none that is known to reach the copy.
    let cause = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)))) => {
            match cause.kind() {
                InvalidData | InvalidInput | NotFound | UnexpectedEof => cause.to_string(),
                _ => return Err(cause.into()),
            }
        }
        Ok(Err(fjall::Error::Storage(fjall::LsmError::ChecksumMismatch { .. }))) => {
            "a checksum does not match".to_owned()
        }
        Ok(Err(other)) => format!("{other:?}"),
        Err(_) => "fjall panicked".to_owned(),
    };
    Err(OpenErrorKind::Damaged(format!(
        "the tables in {STORE}/{} cannot be read: {cause}",
        copy::TREE
    )))
}
