//! The ways in which work on the log goes wrong.

use std::io;

use crate::StorageError;
use crate::durable::OpenErrorKind;

#[derive(Debug)]
pub(in crate::durable) enum Fault {
    /// Nothing was changed, and the same work may succeed later: a read failed, say, or there was
    /// no room or no free descriptor for a new file.
    Passing(io::Error),
    /// A write or a sync failed, so what the log holds is no longer known.
    Fatal(io::Error),
    /// A file is missing or altered.
    Damaged(String),
    /// The log has stopped for good, for this reason.
    Stopped(StorageError),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Fatal(cause)
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Passing(cause) | Fault::Fatal(cause) => cause,
            Fault::Stopped(cause) => Self::new(cause.kind(), cause),
            Fault::Damaged(what) => Self::new(
                io::ErrorKind::InvalidData,
                format!("{what}; `salvage` opens the queue with all that can still be read"),
            ),
        }
    }
}

impl From<Fault> for OpenErrorKind {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damaged(what) => Self::Damaged(what),
            _ => Self::Io(fault.into()),
        }
    }
}
