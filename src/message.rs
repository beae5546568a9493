//! A message as the queue holds it. A plain one waits with one word beside its payload; all that
//! only some messages need is boxed apart, in [`Terms`].

use std::num::NonZeroU64;

use crate::key::Key;
use crate::time::{Now, Time};
use crate::{MessageId, Priority, SendOptions};

pub(crate) struct Message<T> {
    pub(crate) envelope: Envelope,
    pub(crate) payload: T,
}

impl<T> Message<T> {
    /// A message that has yet to be given its id.
    #[inline]
    pub(crate) fn new(payload: T, options: SendOptions) -> Self {
        let envelope = Envelope {
            stamp: Stamp::new(MessageId(0), options.priority),
            terms: options.terms,
        };
        Self { envelope, payload }
    }

    pub(crate) fn peek(&self) -> Peek<'_, T> {
        Peek {
            stamp: self.envelope.stamp,
            terms: self.envelope.terms(),
            payload: &self.payload,
        }
    }

    /// Unlike `self.payload`, this makes no call to drop terms that are not there.
    #[inline(always)]
    pub(crate) fn into_payload(self) -> T {
        if let Some(terms) = self.envelope.terms {
            drop(terms);
        }
        self.payload
    }

    pub(crate) fn payloads(messages: Vec<Self>) -> Vec<T> {
        messages.into_iter().map(Self::into_payload).collect()
    }
}

/// A message without terms.
pub(crate) struct Plain<T> {
    pub(crate) stamp: Stamp,
    pub(crate) payload: T,
}

impl<T> Plain<T> {
    pub(crate) fn peek(&self) -> Peek<'_, T> {
        Peek {
            stamp: self.stamp,
            terms: &NO_TERMS,
            payload: &self.payload,
        }
    }
}

impl<T> From<Plain<T>> for Message<T> {
    #[inline(always)]
    fn from(Plain { stamp, payload }: Plain<T>) -> Self {
        let envelope = Envelope { stamp, terms: None };
        Self { envelope, payload }
    }
}

/// A look at a message of either kind.
pub(crate) struct Peek<'a, T> {
    pub(crate) stamp: Stamp,
    pub(crate) terms: &'a Terms,
    pub(crate) payload: &'a T,
}

static NO_TERMS: Terms = Terms::NONE;

#[derive(Clone)]
pub(crate) struct Envelope {
    pub(crate) stamp: Stamp,
    pub(crate) terms: Option<Box<Terms>>,
}

impl Envelope {
    #[inline]
    pub(crate) fn id(&self) -> MessageId {
        self.stamp.id()
    }

    #[inline]
    pub(crate) fn priority(&self) -> Priority {
        self.stamp.priority()
    }

    #[inline]
    pub(crate) fn terms(&self) -> &Terms {
        self.terms.as_deref().unwrap_or(&NO_TERMS)
    }

    pub(crate) fn terms_mut(&mut self) -> &mut Terms {
        self.terms.get_or_insert_default()
    }

    /// Whether the message's end frees a group or a dedup key.
    #[inline]
    pub(crate) fn has_keys(&self) -> bool {
        self.terms
            .as_ref()
            .is_some_and(|t| t.keys().next().is_some())
    }
}

/// An id and a priority in one word, ordered by id. It is never zero, so an enum round a message
/// needs no tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(NonZeroU64);

impl Stamp {
    #[inline]
    pub(crate) fn new(id: MessageId, priority: Priority) -> Self {
        Self(NonZeroU64::MIN | (id.0 << 5) | (u64::from(priority.get()) << 1))
    }

    #[inline]
    pub(crate) fn id(self) -> MessageId {
        MessageId(self.0.get() >> 5)
    }

    #[inline]
    pub(crate) fn priority(self) -> Priority {
        Priority::of_lane(self.lane())
    }

    #[inline]
    pub(crate) fn lane(self) -> usize {
        ((self.0.get() >> 1) & 0b1111) as usize
    }
}

/// Names a consumer while the queue keeps an account for it; the number is then used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConsumerId(pub(crate) usize);

/// Names one delivery of a message. Tokens grow in receive order and are never used again.
pub(crate) type Token = u64;

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    /// When the delay ends. Until [`start_clock`](Self::start_clock), the delay itself.
    pub(crate) due: Time,
    /// When the TTL ends. Until [`start_clock`](Self::start_clock), the TTL itself.
    pub(crate) expires: Time,
    pub(crate) group: Option<Key>,
    pub(crate) dedup_key: Option<Key>,
    pub(crate) failures: u32,
    /// Whether the last delivery is one of the `failures`.
    pub(crate) just_failed: bool,
    pub(crate) error: Option<Box<str>>,
    /// The timed-out delivery whose late ack would still end this message.
    pub(crate) timed_out: Option<Token>,
    /// Why the message is outside the lanes, while it waits there.
    pub(crate) parked: Option<Parked>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parked {
    Delayed,
    BehindGroup,
    Buffered { consumer: ConsumerId, turn: u64 },
}

impl Terms {
    pub(crate) const NONE: Self = Self {
        due: Time::ZERO,
        expires: Time::NEVER,
        group: None,
        dedup_key: None,
        failures: 0,
        just_failed: false,
        error: None,
        timed_out: None,
        parked: None,
    };

    #[inline]
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.group.iter().chain(&self.dedup_key)
    }

    pub(crate) fn is_timed(&self) -> bool {
        self.due != Time::ZERO || self.expires != Time::NEVER
    }

    pub(crate) fn is_expired(&self, now: &Now) -> bool {
        self.expires != Time::NEVER && self.expires <= now.get()
    }

    /// Turns the sender's delay and TTL into deadlines.
    pub(crate) fn start_clock(&mut self, now: &Now) {
        if self.is_timed() {
            self.due = now.get().plus(self.due);
            self.expires = self.due.plus(self.expires);
        }
    }
}

impl Default for Terms {
    fn default() -> Self {
        Self::NONE
    }
}
