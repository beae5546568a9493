//! Taking messages and dead letters out. Work in proportion to the backlog is done a slice at a
//! time, or outside the lock, so that an urgent message never waits for it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Shared;
use crate::engine::{Dead, Draining, Letter, SLICE};
use crate::types::key::Key;
use crate::types::leftovers::SavedNotes;
use crate::types::time::Moment;
use crate::{DeadLetter, Leftover, Leftovers, MessageId};

impl<T> Shared<T> {
    pub(crate) fn cancel(&self, id: MessageId) -> Option<T> {
        let mut payload = None;
        let was_waiting = self.with_all_done(|core, now| core.engine.cancel(id, &mut payload, now));
        if was_waiting && self.store.is_some() {
            payload = Some(payload.or_else(|| self.load_or_stop(id))?);
            payload = payload.filter(|_| self.remove_from_disk(&[id]) == 1);
        }
        payload
    }

    /// Takes out every waiting message, or one tenant's.
    pub(crate) fn drain(&self, tenant: Option<Key>) -> Vec<T> {
        let mut ids = Vec::new();
        let payloads = self.take_waiting(tenant).filter_map(|message| {
            let payload = message.payload.or_else(|| self.load_or_stop(message.id))?;
            ids.extend(self.store.as_ref().map(|_| message.id));
            Some(payload)
        });
        let mut payloads: Vec<_> = payloads.collect();
        if self.store.is_some() {
            payloads.truncate(self.remove_from_disk(&ids));
        }
        payloads
    }

    fn take_waiting(&self, tenant: Option<Key>) -> impl Iterator<Item = Leftover<Option<T>>> {
        let mut draining = Draining::new(tenant);
        self.with_all_done(|_, _| ());
        self.in_slices(|core, now| core.engine.drain(&mut draining, now).then_some(()));
        draining.into_messages()
    }

    pub(crate) fn take_dead_letters(&self) -> Vec<DeadLetter<T>> {
        let load = |dead: Box<Dead<T>>| dead.letter.load(|id| self.load_or_stop(id));
        let mut letters: Vec<_> = self.take_dead().filter_map(load).collect();
        if self.store.is_some() {
            let ids: Vec<_> = letters.iter().map(|letter| letter.id).collect();
            letters.truncate(self.remove_from_disk(&ids));
        }
        letters
    }

    /// The letters that have died so far, taken out as the iterator goes.
    fn take_dead(&self) -> impl Iterator<Item = Box<Dead<T>>> {
        let deaths = self.with_all_done(|core, _| core.engine.deaths());
        let slices = std::iter::repeat_with(move || {
            self.core.let_others_in();
            self.with(|core, _| core.engine.take_dead_letters(&deaths))
        });
        slices.take_while(|slice| !slice.is_empty()).flatten()
    }

    /// For an in-memory queue that has stopped.
    pub(super) fn take_leftovers(&self) -> Leftovers<T> {
        let mut leftovers = Leftovers::default();
        // A delivery can return meanwhile, and must be either handed over or counted as in flight.
        loop {
            leftovers
                .waiting
                .extend(self.take_waiting(None).filter_map(Leftover::with_payload));
            let now = self.now();
            leftovers
                .dead
                .extend(self.take_dead().filter_map(|dead| dead.into_leftover(&now)));
            let is_all = self.with(|core, now| {
                core.count_all_acks();
                let (notes, next_id) = core.engine.notes();
                let as_of = || Moment {
                    time: now.get(),
                    wall: now.wall(),
                };
                leftovers.notes = (!notes.is_empty()).then(|| SavedNotes {
                    as_of: as_of(),
                    notes,
                });
                (leftovers.next_id, leftovers.in_flight) = (next_id, core.engine.in_flight());
                core.engine.waiting() + core.engine.dead_letter_count() == 0
            });
            if is_all {
                return leftovers;
            }
        }
    }

    /// Nothing is revived until `choose` has seen every letter, so a panic in it revives none.
    pub(crate) fn redrive(&self, mut choose: impl FnMut(&DeadLetter<T>) -> bool) -> usize {
        let mut deaths = self.with_all_done(|core, _| core.engine.deaths());
        let (mut chosen, mut panic) = (Vec::new(), None);
        while panic.is_none() {
            let lent = self.with(|core, _| core.engine.lend_dead_letters(&mut deaths));
            if lent.is_empty() {
                break;
            }
            let judge = || {
                lent.iter()
                    .map(|dead| self.judge(&dead.letter, &mut choose))
                    .collect()
            };
            let verdicts: Vec<_> = catch_unwind(AssertUnwindSafe(judge)).unwrap_or_else(|caught| {
                panic = Some(caught);
                vec![false; lent.len()]
            });
            chosen.reserve(lent.len());
            self.core.let_others_in();
            self.with(|core, _| {
                for (dead, is_chosen) in lent.into_iter().zip(verdicts) {
                    match is_chosen {
                        true => chosen.push(dead),
                        false => core.engine.keep_dead(dead),
                    }
                }
            });
            self.core.let_others_in();
        }

        let (mut chosen, mut revived) = (chosen.into_iter(), 0);
        self.in_slices(|core, now| {
            for dead in chosen.by_ref().take(SLICE) {
                match panic {
                    None => revived += usize::from(core.engine.revive(dead, now)),
                    Some(_) => core.engine.keep_dead(dead),
                }
            }
            (chosen.len() == 0).then_some(())
        });
        panic.map_or(revived, |panic| resume_unwind(panic))
    }

    /// A letter whose payload cannot be read stays dead.
    fn judge(&self, letter: &Letter<T>, choose: impl FnOnce(&DeadLetter<T>) -> bool) -> bool {
        match letter {
            Letter::InMemory(letter) => choose(letter),
            Letter::OnDisk(letter) => {
                (self.load(letter.id)).is_ok_and(|payload| choose(&letter.clone().with(payload)))
            }
        }
    }
}
