//! Death, and the ways out of it: the callback, taking, discarding and redrive.

use std::ops::RangeInclusive;

use crate::engine::admission::Fit;
use crate::engine::counts::Total;
use crate::engine::filing::Terms;
use crate::engine::messages::Slot;
use crate::engine::{Dead, Effect, Engine, Event, Letter, SLICE};
use crate::types::id::Stamp;
use crate::types::record::Change;
use crate::types::saved::Timing;
use crate::types::time::{Now, Time};
use crate::{DeadLetter, DeadReason, MessageId, Outcome};

impl<T> Engine<T> {
    /// Makes a dead letter of a message that is nowhere.
    #[inline(never)]
    pub(super) fn die(&mut self, slot: Slot, reason: DeadReason, now: &Now) {
        let (options, message) = (self.saved_options(slot, now), &self.messages[slot]);
        let (stamp, attempts) = (message.terms.stamp, message.attempts.clone());
        let letter = DeadLetter {
            id: stamp.id(),
            payload: (),
            priority: stamp.priority(),
            redelivery_count: attempts
                .failures
                .saturating_sub(attempts.just_failed.into()),
            reason,
            error: attempts.error.as_deref().cloned(),
            options,
        };
        let dead = Box::new(Dead {
            order: self.dead.count_death(None),
            expires: message.terms.expires,
            size: message.size,
            letter: Letter::new(letter, self.free_payload(slot).take()),
        });
        self.journal.record(|| dead.change(false));
        self.retire(slot, Outcome::Dead(reason), now);
        self.trace(|| Event::Death {
            stamp,
            reason,
            error: attempts.error,
        });
        self.bury(dead, false);
    }

    /// Makes a dead letter of a waiting message whose TTL has ended.
    pub(super) fn expire(&mut self, slot: Slot, now: &Now) {
        self.take_out(slot);
        self.die(slot, DeadReason::Expired, now);
    }

    /// Gives a letter to the callback, unless that has been `offered` it before. Else stores it.
    pub(super) fn bury(&mut self, mut dead: Box<Dead<T>>, offered: bool) {
        if self.surroundings.has_callback && !offered {
            self.dead.begin_callback();
            self.counts.add(Total::DeadLettersTaken, 1);
            return self.effects.push(Effect::CallBack(dead));
        }
        if dead.letter.is_in_memory()
            && !self.memory.admit(dead.size)
            && let Some(payload) = dead.letter.unload()
        {
            self.discard(payload);
        }
        self.dead.insert(dead);
        self.enforce_dead_letter_limit();
    }

    fn enforce_dead_letter_limit(&mut self) {
        while self
            .config
            .dead_letter_limit
            .is_some_and(|limit| self.dead.at_hand() > limit)
            && let Some(oldest) = self.dead.remove_oldest(u64::MAX)
        {
            self.counts.add(Total::DeadLettersDropped, 1);
            self.journal.record(|| Change::Gone(oldest.letter.id()));
            self.discard_dead(oldest);
        }
    }

    fn discard_dead(&mut self, dead: Box<Dead<T>>) {
        self.free_dead(&dead);
        if let Letter::InMemory(letter) = dead.letter {
            self.discard(letter.payload);
        }
    }

    fn free_dead(&mut self, dead: &Dead<T>) {
        if dead.letter.is_in_memory() {
            self.memory.free(dead.size);
        }
    }

    /// The callback is done with a letter. Only now does a durable queue let go of it, unless the
    /// call failed and it comes back as `unhandled`, to be stored.
    pub(crate) fn called_back(&mut self, id: MessageId, unhandled: Option<Box<Dead<T>>>) {
        self.dead.end_callback();
        match unhandled {
            Some(dead) => {
                self.counts.take_back_dead_letter();
                self.bury(dead, true);
            }
            None => self.journal.record(|| Change::Gone(id)),
        }
    }

    /// The orders of the deaths so far. A job that goes through them in slices thus has an end.
    pub(crate) fn deaths(&self) -> RangeInclusive<u64> {
        0..=if self.is_released() {
            0
        } else {
            self.dead.last_order()
        }
    }

    /// Takes out a slice of the letters, oldest first. The caller removes them from the disk.
    pub(crate) fn take_dead_letters(&mut self, deaths: &RangeInclusive<u64>) -> Vec<Box<Dead<T>>> {
        let slice = (0..SLICE).map_while(|_| self.dead.remove_oldest(*deaths.end()));
        let taken: Vec<_> = slice.collect();
        taken.iter().for_each(|dead| self.free_dead(dead));
        self.counts.add(Total::DeadLettersTaken, taken.len());
        taken
    }

    pub(crate) fn discard_dead_letter(&mut self, id: MessageId) -> bool {
        if self.is_released() {
            return false;
        }
        if let Some(dead) = self.dead.remove(id) {
            self.counts.add(Total::DeadLettersTaken, 1);
            self.discard_dead(dead);
        } else if !self.dead.undecodable().remove(&id) {
            return false;
        }
        self.journal.record(|| Change::Gone(id));
        true
    }

    /// The first half of a redrive: takes a slice off the front of `deaths`. Each letter must come
    /// back through [`revive`](Self::revive) or [`keep_dead`](Self::keep_dead).
    pub(crate) fn lend_dead_letters(
        &mut self,
        deaths: &mut RangeInclusive<u64>,
    ) -> Vec<Box<Dead<T>>> {
        let lend = |_| {
            let dead = self.dead.lend(deaths.clone())?;
            *deaths = dead.order + 1..=*deaths.end();
            Some(dead)
        };
        (0..SLICE).map_while(lend).collect()
    }

    pub(crate) fn keep_dead(&mut self, dead: Box<Dead<T>>) {
        self.dead.give_back(dead);
        self.enforce_dead_letter_limit();
    }

    /// Puts a letter back in its old place, unless its TTL has ended, its key is taken or there is
    /// no room. Says whether it did.
    pub(crate) fn revive(&mut self, mut dead: Box<Dead<T>>, now: &Now) -> bool {
        let letter = dead.letter.describe();
        let names = &letter.options.names;
        let key_is_taken = names
            .key
            .as_ref()
            .is_some_and(|key| self.id_of(key).is_some());
        let claim = self.claim([(letter.priority, Some(names))].into_iter());
        let fits = self.judge(&claim, None) == Fit::Now;
        self.drop_claim(claim);
        if !fits || key_is_taken || now.has_reached(dead.expires) || self.is_released() {
            self.keep_dead(dead);
            return false;
        }

        self.dead.forget(letter.id);
        self.free_dead(&dead);
        self.counts.add(Total::Redriven, 1);
        let terms = Terms {
            rank: letter.options.rank,
            expires: dead.expires,
            // If it is held now and ready after a restart, its age runs from here.
            ready_since: self.ages.as_ref().map_or(Time::ZERO, |_| now.get()),
            ..Terms::plain(Stamp::new(letter.id, letter.priority))
        };
        let slot = self.create(terms, names, &mut dead.letter.unload(), dead.size);
        self.requeue(slot, std::time::Duration::ZERO, now)
    }
}

impl<T> Dead<T> {
    /// Takes the letter out for another run, with its TTL as of now.
    pub(crate) fn into_leftover(self, now: &Now) -> Option<DeadLetter<T>> {
        let Letter::InMemory(mut letter) = self.letter else {
            return None;
        };
        letter.options.timing = Timing::of(Time::ZERO, self.expires, now);
        Some(letter)
    }
}
