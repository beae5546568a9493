//! Why a durable queue did not open.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use thiserror::Error;

use super::folder::FORMAT_VERSION;
use crate::config::Unrestored;
use crate::{ConfigError, Leftovers, MessageId};

/// A durable queue could not be opened. No message in its folder was changed or deleted.
#[derive(Debug, Error)]
#[error("cannot open the queue in {folder:?}: {kind}")]
pub struct OpenError {
    folder: PathBuf,
    kind: OpenErrorKind,
    leftovers: Unrestored,
}

impl OpenError {
    pub(super) fn new(folder: &Path, kind: OpenErrorKind, leftovers: Unrestored) -> Self {
        let kind = match kind {
            OpenErrorKind::Config(error) => error.returning(leftovers.clone()).into(),
            other => other,
        };
        Self {
            folder: folder.to_owned(),
            kind,
            leftovers,
        }
    }

    /// The folder, as it was given.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What went wrong.
    pub fn kind(&self) -> &OpenErrorKind {
        &self.kind
    }

    /// What went wrong, by value.
    pub fn into_kind(self) -> OpenErrorKind {
        self.kind
    }

    /// Gives back, once, what the failed builder was to [`restore`](crate::QueueBuilder::restore).
    /// `T` is the queue's payload type.
    pub fn take_leftovers<T: Send + 'static>(&self) -> Option<Leftovers<T>> {
        self.leftovers.take()
    }
}

/// The cause of an [`OpenError`].
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum OpenErrorKind {
    /// A setting of the builder makes no sense.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Another queue has the folder open, in this process or another.
    #[error("another queue has it open")]
    InUse,
    /// The folder holds something else, among it the entry with this name.
    #[error("it is neither empty nor a queue; it holds {0:?}")]
    NotAQueue(OsString),
    /// The folder is in this format, which a later version of the crate wrote.
    #[error(
        "it is in format {0}, and this version of overtake reads up to format {FORMAT_VERSION}"
    )]
    NewerFormat(u32),
    /// Files are missing or altered, in the way that the text describes. See
    /// [`salvage`](crate::QueueBuilder::salvage).
    #[error("it is damaged: {0}; `salvage` opens it with all that can still be read")]
    Damaged(String),
    /// These payloads, at least one, do not decode as the queue's type. See
    /// [`open_skipping_undecodable`](crate::QueueBuilder::open_skipping_undecodable).
    #[error(
        "{} of its messages cannot be decoded{}; `open_skipping_undecodable` opens it without them",
        .0.len(),
        .0.first().map(|first| format!(" ({first})")).unwrap_or_default()
    )]
    Undecodable(Vec<Undecodable>),
    /// The operating system refused a read or a write.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A stored message whose payload does not decode as the queue's type. It stays on disk.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("message {id}: {cause:?}")]
#[non_exhaustive]
pub struct Undecodable {
    /// The message's id.
    pub id: MessageId,
    /// What the decoder said.
    pub cause: String,
    /// The payload as it is stored: MessagePack with named fields.
    pub payload: Vec<u8>,
}
