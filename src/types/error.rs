//! The errors of sending, receiving and settling.

use std::error::Error;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use crate::{MessageId, SendOptions};

/// Why a send was refused. Every variant gives the payload back.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError<T> {
    /// The queue is closed.
    #[error("the queue is closed")]
    Closed(T),
    /// The queue has no room: not now, not within the timeout, or, for a batch, not ever.
    #[error("the queue is full")]
    Full(T),
    /// Another message holds the [dedup key](SendOptions::dedup_key).
    #[error("message {first} has the same dedup key")]
    Duplicate {
        /// What was sent.
        payload: T,
        /// The message that holds the key. If the two are in one batch, this is the id that the
        /// earlier would have had, and no message ever gets it.
        first: MessageId,
    },
    /// A tenant name, group or key is longer than [`SendOptions::MAX_KEY_LEN`].
    #[error(
        "a tenant name, group or key is longer than {} bytes",
        SendOptions::MAX_KEY_LEN
    )]
    KeyTooLong(T),
    /// A durable queue could not store the message.
    #[error("the message was not stored: {cause}")]
    Storage {
        /// What was sent.
        payload: T,
        /// What went wrong.
        #[source]
        cause: StorageError,
    },
}

impl<T> SendError<T> {
    /// The payload that was not sent.
    pub fn into_inner(self) -> T {
        match self {
            Self::Closed(payload) | Self::Full(payload) | Self::KeyTooLong(payload) => payload,
            Self::Duplicate { payload, .. } => payload,
            Self::Storage { payload, .. } => payload,
        }
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> SendError<U> {
        match self {
            Self::Closed(payload) => SendError::Closed(change(payload)),
            Self::Full(payload) => SendError::Full(change(payload)),
            Self::KeyTooLong(payload) => SendError::KeyTooLong(change(payload)),
            Self::Duplicate { payload, first } => SendError::Duplicate {
                payload: change(payload),
                first,
            },
            Self::Storage { payload, cause } => SendError::Storage {
                payload: change(payload),
                cause,
            },
        }
    }
}

/// Leaves the payload out, so that it need not be `Debug` and does not end up in logs.
impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(_) => f.write_str("Closed(..)"),
            Self::Full(_) => f.write_str("Full(..)"),
            Self::KeyTooLong(_) => f.write_str("KeyTooLong(..)"),
            Self::Duplicate { first, .. } => write!(f, "Duplicate {{ first: {first:?}, .. }}"),
            Self::Storage { cause, .. } => write!(f, "Storage {{ cause: {cause:?}, .. }}"),
        }
    }
}

/// Why a receive gave no message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
// A one-byte tag makes the compiler copy a `Result<Delivery<T>, _>` in slow, misaligned pieces.
#[repr(usize)]
pub enum RecvError {
    /// Nothing is ready for this consumer, or a pause or limit of the queue keeps it back.
    #[error("no message is ready")]
    Empty,
    /// The consumer holds as many messages as its prefetch limit allows, or deliveries that it
    /// dropped in [`Cumulative`](crate::AckMode::Cumulative) mode hold it up. Settle some, or
    /// call [`ack_all`](crate::Consumer::ack_all) or [`recover`](crate::Consumer::recover).
    #[error("the consumer is held up by its own unsettled deliveries: ack or recover them")]
    PrefetchFull,
    /// The queue is closed and its work is done, or it was shut down.
    #[error("the queue is closed")]
    Closed,
    /// A durable queue could not record the delivery, or read the payload. The message is still
    /// stored.
    #[error("the delivery was not recorded: {0}")]
    Storage(#[source] StorageError),
}

/// Why a delivery could not be settled or extended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// The delivery no longer stands for its message: its ack timeout passed, or an ack has
    /// already covered it.
    #[error("the delivery no longer stands for its message")]
    Stale,
    /// A durable queue could not record the outcome. The next open counts the delivery as failed.
    #[error("the outcome was not recorded: {0}")]
    Storage(#[source] StorageError),
}

/// What went wrong in a durable queue's storage. It derefs to the underlying [`std::io::Error`].
#[derive(Clone)]
pub struct StorageError(Option<Arc<io::Error>>);

impl StorageError {
    pub(crate) fn new(cause: io::Error) -> Self {
        Self(Some(cause.into()))
    }
}

/// An `Arc` is dropped through its address. That would force every result that could hold this
/// error out of registers, and make an async receive a third slower. So it is moved out first.
impl Drop for StorageError {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn drop_elsewhere(cause: Option<Arc<io::Error>>) {
            drop(cause);
        }
        drop_elsewhere(self.0.take());
    }
}

impl Deref for StorageError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl fmt::Debug for StorageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StorageError").field(&**self).finish()
    }
}

impl fmt::Display for StorageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl Error for StorageError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        (**self).source()
    }
}

/// Two are equal if they report one and the same incident.
impl PartialEq for StorageError {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other)
    }
}

impl Eq for StorageError {}

// It is never changed. Without these, every error that can hold it would lose them too.
impl UnwindSafe for StorageError {}
impl RefUnwindSafe for StorageError {}
