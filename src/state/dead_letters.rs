//! Death, the store of dead letters, and redrive.

use std::iter;

use super::keyed::Keyed;
use super::sorted::Sorted;
use super::{Change, Effect, Event, State};
use crate::message::{Envelope, Message, Stamp, Terms};
use crate::time::{Now, Time};
use crate::{DeadLetter, DeadReason, MessageId};

pub(super) struct Graveyard<T> {
    graves: Sorted<Grave<T>>,
    deaths: u64,
    /// How many graves a redrive's filter is looking at, outside the lock.
    lent: usize,
    has_callback: bool,
    /// How many letters the callback has yet to finish with.
    calling_back: usize,
}

pub(crate) struct Grave<T> {
    death: u64,
    /// On the queue's own clock, which a change of the wall clock cannot upset.
    expires: Time,
    pub(crate) letter: DeadLetter<T>,
}

impl<T> Keyed for Grave<T> {
    type Key = u64;

    fn key(&self) -> u64 {
        self.death
    }
}

impl<T> Graveyard<T> {
    pub(super) fn new(has_callback: bool) -> Self {
        Self {
            graves: Sorted::default(),
            deaths: 0,
            lent: 0,
            has_callback,
            calling_back: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.graves.len() + self.lent
    }

    pub(super) fn is_lending(&self) -> bool {
        self.lent > 0
    }

    pub(super) fn is_calling_back(&self) -> bool {
        self.calling_back > 0
    }
}

impl<T> State<T> {
    /// Makes a dead letter of a message that is neither waiting nor in flight.
    pub(super) fn bury(&mut self, message: Message<T>, reason: DeadReason, now: &Now) {
        let Message { envelope, payload } = message;
        *match reason {
            DeadReason::TooManyRedeliveries => &mut self.stats.exhausted,
            DeadReason::Rejected => &mut self.stats.rejected,
            DeadReason::Expired => &mut self.stats.expired,
            DeadReason::Evicted => &mut self.stats.evicted,
        } += 1;
        self.trace(|| Event::Death {
            stamp: envelope.stamp,
            reason,
            error: envelope.terms().error.clone(),
        });
        self.journal(|| Change::Dead(DeadLetter::new(&envelope, (), reason, now)));
        self.retire(&envelope);
        self.lay_to_rest(
            DeadLetter::new(&envelope, payload, reason, now),
            envelope.terms().expires,
        );
    }

    pub(super) fn lay_to_rest(&mut self, letter: DeadLetter<T>, expires: Time) {
        if self.dead.has_callback {
            self.dead.calling_back += 1;
            self.stats.dead_letters_taken += 1;
            return self.effects.push(Effect::CallBack(Box::new(letter)));
        }
        self.dead.deaths += 1;
        let death = self.dead.deaths;
        self.dead.graves.insert(Grave {
            death,
            expires,
            letter,
        });
        self.enforce_dead_letter_limit();
    }

    fn enforce_dead_letter_limit(&mut self) {
        while self
            .config
            .dead_letter_limit
            .is_some_and(|limit| self.dead.graves.len() > limit)
            && let Some(oldest) = self.dead.graves.pop_first()
        {
            self.stats.dead_letters_dropped += 1;
            self.journal(|| Change::Gone(oldest.letter.id));
            self.discard(oldest.letter.payload);
        }
    }

    /// The callback is done with a letter. Only now does a durable queue let go of it.
    pub(crate) fn called_back(&mut self, id: MessageId) {
        self.dead.calling_back -= 1;
        self.journal(|| Change::Gone(id));
    }

    pub(crate) fn dead_letters(&self) -> impl Iterator<Item = &DeadLetter<T>> {
        self.dead.graves.iter().map(|grave| &grave.letter)
    }

    pub(crate) fn take_dead_letters(&mut self) -> Vec<DeadLetter<T>> {
        let mut letters = Vec::with_capacity(self.dead.graves.len());
        while let Some(Grave { letter, .. }) = self.dead.graves.pop_first() {
            self.stats.dead_letters_taken += 1;
            self.journal(|| Change::Gone(letter.id));
            letters.push(letter);
        }
        letters
    }

    /// The first half of a redrive. The graves must come back through [`redrive`](Self::redrive).
    pub(crate) fn lend_graves(&mut self) -> Vec<Grave<T>> {
        self.dead.lent += self.dead.graves.len();
        iter::from_fn(|| self.dead.graves.pop_first()).collect()
    }

    /// Revives those of the lent graves that are `chosen`, as far as they can be.
    pub(crate) fn redrive(&mut self, graves: Vec<Grave<T>>, chosen: &[bool], now: &Now) -> usize {
        self.dead.lent -= graves.len();
        let mut revived = 0;
        for (index, grave) in graves.into_iter().enumerate() {
            if chosen.get(index) == Some(&true)
                && let Some(envelope) = self.readmit(&grave, now)
            {
                let payload = grave.letter.payload;
                self.requeue(Message { envelope, payload }, now);
                revived += 1;
            } else {
                self.dead.graves.insert(grave);
            }
        }
        self.enforce_dead_letter_limit();
        self.stats.redriven += revived as u64;
        revived
    }

    /// A fresh envelope, unless the TTL has ended, the queue is full or the dedup key is taken.
    fn readmit(&mut self, grave: &Grave<T>, now: &Now) -> Option<Envelope> {
        let letter = &grave.letter;
        let terms = Terms {
            expires: grave.expires,
            ..letter.kept.keys()
        };
        if terms.is_expired(now) || !self.has_room_for(letter.priority) {
            return None;
        }
        let envelope = Envelope {
            stamp: Stamp::new(letter.id, letter.priority),
            terms: (terms.is_timed() || terms.keys().next().is_some()).then(|| Box::new(terms)),
        };
        self.hold_dedup_key(&envelope).is_ok().then_some(envelope)
    }
}
