//! How a queue carries on from an earlier run, be that a shutdown or a crash.

use std::sync::Arc;

use super::enter::Arrival;
use crate::config::Limits;
use crate::engine::counts::Total;
use crate::engine::filing::Terms;
use crate::engine::messages::Slot;
use crate::engine::throttle::Pause;
use crate::engine::{Dead, Engine, Letter};
use crate::types::id::Stamp;
use crate::types::key::Names;
use crate::types::record::{Attempts, Changed, Contents, Note, NoteId, Record, Stage};
use crate::types::saved::{SavedOptions, Timing};
use crate::types::time::{Now, Time};
use crate::{DeadLetter, DeadReason, MessageId};

impl<T> Engine<T> {
    /// All that must outlast a shutdown besides the messages, and the next id.
    pub(crate) fn notes(&self) -> (Vec<Note>, MessageId) {
        let mut notes = self.tenants.notes();
        notes.extend(self.gate.notes().chain(self.queue_limits_note()));
        (notes, self.next_id)
    }

    /// Fills a new queue, whatever its capacity.
    pub(crate) fn restore(&mut self, mut contents: Contents<T>, now: &Now) {
        let after_each = contents.messages.iter().map(|record| record.id.plus(1));
        self.next_id = after_each
            .fold(contents.next_id, Ord::max)
            .max(self.next_id);
        self.dead.undecodable().extend(contents.undecodable);
        self.counts.add(Total::Sent, contents.messages.len());
        self.restore_notes(contents.notes, now);

        // The dead keep their order, ahead of any that die now.
        contents
            .messages
            .sort_unstable_by_key(|record| match record.progress.stage {
                Stage::Dead { order, .. } => (0, order),
                Stage::Waiting => (1, record.id.0),
                Stage::InFlight => (2, record.id.0),
            });
        let mut interrupted = Vec::new();
        // The list gives its memory back as it goes, so that a backlog is never held twice.
        let mut records = contents.messages;
        records.reverse();
        while let Some(record) = records.pop() {
            if records.len() < records.capacity() / 8 * 7 {
                records.shrink_to_fit();
            }
            match record.progress.stage {
                Stage::Dead {
                    order,
                    reason,
                    offered,
                } => self.restore_dead(record, order, reason, offered, now),
                Stage::Waiting => self.restore_waiting(record, now),
                Stage::InFlight => interrupted.push(self.restore_interrupted(record)),
            }
        }
        if self.journal.is_on() {
            self.blame(&interrupted, now);
        }
    }

    fn restore_notes(&mut self, mut notes: Vec<(NoteId, Note)>, now: &Now) {
        notes.iter().for_each(|(id, _)| self.journal.recall(*id));
        // Limits come first, since they say which deliveries still count.
        notes.sort_unstable_by_key(|(id, note)| (matches!(note, Note::Delivery { .. }), *id));
        for (id, note) in notes {
            if !matches!(note, Note::Delivery { .. }) {
                // If it still holds, it is noted afresh.
                self.journal.forget(id);
            }
            match note {
                Note::Delivery { at, lane, tenant } => match tenant {
                    None => self.gate.recall_delivery(id, at, lane),
                    Some(name) => self.with_tenant(&name, |engine, tenant| {
                        engine.tenants.recall_delivery(tenant, id, at, lane);
                        engine.catch_up_tenant(tenant, now);
                    }),
                },
                Note::Pause { tenant, until } => self.with_tenant(&tenant, |engine, tenant| {
                    let extend = |pause: &mut Pause| pause.extend_to(until);
                    engine
                        .tenants
                        .change_pause(tenant, &mut engine.journal, extend);
                    engine.catch_up_tenant(tenant, now);
                }),
                Note::TenantLimits { tenant, limits } => {
                    self.with_tenant(&tenant, |engine, tenant| {
                        let own = limits.carried_over_to(engine.tenants.built_limits(tenant));
                        engine.tenants.set_limits(tenant, own, &mut engine.journal);
                    })
                }
                // If they do not go with this run's reserves, the builder's limits hold.
                Note::QueueLimits(changed) => {
                    _ = self.set_limits(|it| carry_over(changed, it), now)
                }
            }
        }
        self.gate.catch_up(now, &mut self.journal);
        self.set_alarm(self.gate.alarm());
    }

    fn restore_dead(
        &mut self,
        record: Record<T>,
        order: u64,
        reason: DeadReason,
        offered: bool,
        now: &Now,
    ) {
        let progress = record.progress;
        let letter = DeadLetter {
            id: record.id,
            payload: (),
            priority: progress.priority,
            redelivery_count: progress.attempts.failures,
            reason,
            error: progress.attempts.error.map(Arc::unwrap_or_clone),
            options: SavedOptions {
                names: record.names,
                rank: progress.rank,
                timing: Timing::of(Time::ZERO, progress.expires, now),
            },
        };
        let dead = Dead {
            letter: Letter::new(letter, record.payload),
            order: self.dead.count_death(Some(order)),
            expires: progress.expires,
            size: record.size,
        };
        self.bury(Box::new(dead), offered);
    }

    fn restore_waiting(&mut self, mut record: Record<T>, now: &Now) {
        let progress = record.progress;
        let is_plain = (progress.rank, progress.due, progress.expires)
            == (0, Time::ZERO, Time::NEVER)
            && progress.attempts == Attempts::default()
            && record.names == Names::NONE;
        if is_plain && self.ages.is_none() {
            return self.enter_plain(
                Stamp::new(record.id, progress.priority),
                &mut record.payload,
            );
        }
        let then = now.rewound_to(progress.ready_since.max(progress.due).min(now.get()));
        let terms = Terms::restored(record.id, &progress);
        let arrival = Arrival {
            ttl: Time::ZERO.after(progress.due.until(progress.expires)),
            payload: &mut record.payload,
            size: record.size,
            tracker: &mut None,
            attempts: Some(&progress.attempts),
        };
        self.coalesce(&terms, &record.names, arrival, &then, now);
        record.payload.into_iter().for_each(|it| self.discard(it));
    }

    /// Gives a slot to a message that was in flight when its process died.
    fn restore_interrupted(&mut self, mut record: Record<T>) -> Slot {
        let terms = Terms::restored(record.id, &record.progress);
        let slot = self.create(terms, &record.names, &mut record.payload, record.size);
        self.messages[slot].attempts = record.progress.attempts;
        record.payload.into_iter().for_each(|it| self.discard(it));
        slot
    }
}

fn carry_over(Changed { built, current }: Changed<Limits>, limits: &mut Limits) {
    fn one<S: PartialEq>(built: S, current: S, this_run: S) -> S {
        Changed { built, current }.carried_over_to(this_run)
    }
    *limits = Limits {
        capacity: one(built.capacity, current.capacity, limits.capacity),
        max_in_flight: one(
            built.max_in_flight,
            current.max_in_flight,
            limits.max_in_flight,
        ),
        rate_limit: one(built.rate_limit, current.rate_limit, limits.rate_limit),
    };
}
