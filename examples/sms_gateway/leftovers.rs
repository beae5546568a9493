//! Taking over from a gateway that kept its backlog in a leftovers file. A new service needs none of
//! this: it calls `builder.open(folder)`.

use std::fs::{self, File};
use std::path::Path;

use overtake::{PriorityQueue, QueueBuilder};

use crate::Result;
use crate::sms::Sms;

/// Opens the queue, and moves what is in `file` into it.
///
/// A kill at any point is harmless: the folder takes all of the messages or none, and ignores them
/// if they come again.
pub fn take_over(
    file: &Path,
    builder: QueueBuilder<Sms>,
    folder: &Path,
) -> Result<PriorityQueue<Sms>> {
    let cannot = |error| format!("cannot take over {}: {error}", file.display());

    // The old gateway holds this lock until it has written the file.
    let lock = File::open(format!("{}.lock", file.display()));
    if lock.as_ref().is_ok_and(|lock| lock.try_lock().is_err()) {
        return Err(cannot("another gateway is using it".into()).into());
    }
    if !fs::exists(file)? {
        return Ok(builder.open(folder)?);
    }
    let move_in = || -> Result<_> {
        let leftovers = serde_json::from_slice(&fs::read(file)?)?;
        let queue = builder.restore(leftovers).open(folder)?;
        fs::remove_file(file)?;
        Ok(queue)
    };
    move_in().map_err(|error| cannot(error).into())
}
