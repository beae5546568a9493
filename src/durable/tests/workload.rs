//! Random work on a store, beside a model of every state that a crash may bring it back in.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::double::{Double, Image};
use super::harness::{self, Found, Harness, Held, Stored, TINY};
use crate::config::{Limits, RateLimit};
use crate::durable::open::Tolerate;
use crate::types::key::{Key, Names};
use crate::types::record::{Attempts, Change, Changed, Note, NoteId, Progress, Stage};
use crate::types::time::Time;
use crate::{DeadReason, MessageId, Priority, TenantLimits};

pub(super) struct Workload {
    pub(super) disk: Double,
    rng: Rng,
    seed: u64,
    store: Option<Harness>,
    /// From the last state that was synced to the newest, each with the lowest id that is free.
    states: Vec<(Held, MessageId)>,
    /// How many of `states` a kill can no longer bring back.
    overwritten: usize,
    /// Whether it sends until `disk_limit` refuses.
    is_tight: bool,
    /// Whether it has error texts and notes, which a store that is short of room leaves out.
    has_extras: bool,
    next_id: MessageId,
}

impl Workload {
    pub(super) fn new(disk: Double, seed: u64) -> Self {
        Self {
            disk,
            rng: Rng::with_seed(seed),
            seed,
            store: None,
            states: vec![(Held::default(), MessageId::FIRST)],
            overwritten: 0,
            is_tight: seed % 3 == 2,
            has_extras: seed % 3 != 2,
            next_id: MessageId::FIRST,
        }
    }

    pub(super) fn without_extras(mut self) -> Self {
        self.has_extras = false;
        self
    }

    /// Does one thing, and checks all that the power cuts during it have left.
    pub(super) fn step(&mut self) {
        let is_synced = match self.store.take() {
            Some(store) => self.operate(store),
            None => self.open(),
        };
        let cuts = std::mem::take(&mut self.disk.controls().cuts);
        cuts.iter().for_each(|image| self.check(image));
        if is_synced {
            self.states.drain(..self.states.len() - 1);
            self.overwritten = 0;
        }
    }

    pub(super) fn check_power_cut(&mut self) {
        let image = self.disk.after_power_cut(&mut self.rng);
        self.check(&image);
    }

    fn check(&self, image: &Image) {
        let found = harness::read(image, Tolerate::Nothing);
        let found = found.unwrap_or_else(|error| panic!("seed {}: {error}", self.seed));
        self.place_among(&self.states, &found);
    }

    fn place_among(&self, states: &[(Held, MessageId)], found: &Found) -> usize {
        let fits = |(held, free): &(Held, _)| *held == found.held && found.next_id >= *free;
        let place = states.iter().rposition(fits);
        place.unwrap_or_else(|| {
            let ids = |held: &Held| Vec::from_iter(held.messages.keys().map(|id| id.0));
            let allowed = Vec::from_iter(states.iter().map(|(held, free)| (ids(held), free.0)));
            let (found, call) = (
                (ids(&found.held), found.next_id.0),
                self.disk.controls().failing_call,
            );
            panic!(
                "seed {}, failing call {call:?}: {found:?} is not among {allowed:?}",
                self.seed
            )
        })
    }

    fn held(&self) -> &Held {
        &self.states[self.states.len() - 1].0
    }

    /// This and `operate` return whether the newest state is now safe from a power cut.
    fn open(&mut self) -> bool {
        let (log, found) = match harness::open_log(&self.disk, TINY, Tolerate::Nothing) {
            Ok(opened) => opened,
            Err(error) => {
                assert!(
                    error.to_string().contains("on cue"),
                    "{}: {error}",
                    self.seed
                );
                return false;
            }
        };
        self.place_among(&self.states[self.overwritten..], &found);
        self.next_id = found.next_id;
        self.states.push((found.held, found.next_id));
        self.store = Some(Harness::new(log));
        true
    }

    fn operate(&mut self, store: Harness) -> bool {
        let mut is_synced = false;
        match self.rng.u8(..100) {
            0..25 => is_synced = self.send(&store),
            25..65 => self.change(&store),
            65..78 if store.write().is_ok() => self.overwritten = self.states.len() - 1,
            78..81 => is_synced = store.flush().is_ok(),
            81..86 => self.load(&store),
            86..97 => drop(store.committer.log.tend()),
            97 => return store.release().is_ok(),
            // A kill.
            98 => return false,
            99 => {
                let image = self.disk.after_power_cut(&mut self.rng);
                let old = std::mem::replace(&mut self.disk, Double::of(&image));
                *self.disk.controls() = std::mem::take(&mut old.controls());
                self.overwritten = 0;
                return false;
            }
            _ => {}
        }
        self.store = Some(store).filter(|store| !store.has_failed());
        is_synced
    }

    fn send(&mut self, store: &Harness) -> bool {
        let most = if self.is_tight { 40 } else { 8 };
        if self.held().messages.len() > most {
            return false;
        }
        let mut held = self.held().clone();
        let mut batch = Vec::new();
        for _ in 0..self.rng.usize(1..=4) {
            let longest = [20, 600, if self.is_tight { 6000 } else { 1500 }][self.rng.usize(..3)];
            let message = Stored {
                names: self.names(),
                progress: self.progress(),
                payload: format!("{} {}", self.next_id, "x".repeat(self.rng.usize(..longest))),
            };
            batch.push((self.next_id, message));
            self.next_id = self.next_id.plus(1);
        }
        held.messages.extend(batch.iter().cloned());
        let result = store.put(&batch);
        // A send that is refused must never show. One that met a failure may.
        if result.is_ok() || store.has_failed() {
            self.states.push((held, self.next_id));
        }
        result.is_ok()
    }

    fn change(&mut self, store: &Harness) {
        let (mut held, free) = self.states[self.states.len() - 1].clone();
        let mut changes = Vec::new();
        for _ in 0..self.rng.usize(1..=3) {
            let mut ids: Vec<_> = held.messages.keys().copied().collect();
            // The oldest mostly stays, so that compaction has something to copy.
            let kept = usize::from(ids.len() > 1 && self.rng.u8(..8) > 0);
            let ids = &mut ids[kept..];
            self.rng.shuffle(ids);
            let note_id = NoteId(self.rng.u64(..4));
            let change = match (self.rng.u8(..12), &*ids) {
                (0..2, &[id, ..]) => Change::Received(id),
                (2..5, &[id, ..]) => Change::Progress(id, self.progress()),
                (5..7, &[id, from, ..]) => {
                    let progress = self.progress();
                    Change::Replaced { id, from, progress }
                }
                (5..10, &[id, ..]) => Change::Gone(id),
                (10, _) if self.has_extras => Change::Note(note_id, self.note()),
                _ => Change::Forget(note_id),
            };
            held.apply(&change);
            changes.push(change);
        }
        self.states.push((held, free));
        store.record(changes);
    }

    fn load(&mut self, store: &Harness) {
        let messages = self.held().messages.clone();
        if let Some((id, message)) = self.rng.choice(&messages) {
            match store.load(*id) {
                Ok(payload) => assert_eq!(payload, message.payload, "seed {}", self.seed),
                Err(error) => assert!(error.to_string().contains("on cue"), "{error}"),
            }
        }
    }

    fn key(&mut self) -> Option<Key> {
        let text = "k".repeat(self.rng.usize(..40));
        self.rng.bool().then(|| Key::new(&text))
    }

    fn names(&mut self) -> Names {
        Names {
            tenant: self.key(),
            group: self.key(),
            key: self.key(),
            coalesces: self.rng.bool(),
        }
    }

    fn priority(&mut self) -> Priority {
        Priority::ALL[self.rng.usize(..10)]
    }

    fn progress(&mut self) -> Progress {
        use DeadReason::{Evicted, Expired, Rejected, TooManyRedeliveries};

        let priority = self.priority();
        let rng = &mut self.rng;
        let dead = Stage::Dead {
            order: rng.u64(..),
            reason: [Evicted, Expired, Rejected, TooManyRedeliveries][rng.usize(..4)],
            offered: rng.bool(),
        };
        let has_error = self.has_extras && rng.bool();
        Progress {
            stage: [Stage::Waiting, Stage::InFlight, dead][rng.usize(..3)],
            priority,
            rank: rng.i64(..),
            attempts: Attempts {
                failures: rng.u32(..),
                just_failed: rng.bool(),
                crashes: rng.u8(..),
                error: has_error.then(|| Arc::new("e".repeat(rng.usize(..300)))),
            },
            due: Time(rng.u64(..)),
            expires: Time(rng.u64(..)),
            ready_since: Time(rng.u64(..)),
        }
    }

    fn note(&mut self) -> Note {
        let (tenant, time) = (Key::new("tenant"), Time(self.rng.u64(..)));
        let limits = Limits {
            capacity: Some(usize::MAX),
            max_in_flight: Some(self.rng.usize(..)),
            rate_limit: Some(RateLimit {
                deliveries: u32::MAX,
                per: Duration::MAX,
            }),
        };
        let weight = self.rng.u32(..);
        match self.rng.u8(..4) {
            0 => Note::Delivery {
                at: time,
                lane: self.priority(),
                tenant: self.key(),
            },
            1 => Note::Pause {
                tenant,
                until: time,
            },
            2 => Note::TenantLimits {
                tenant,
                limits: Changed {
                    built: None,
                    current: Some(TenantLimits { weight, limits }),
                },
            },
            _ => Note::QueueLimits(Changed {
                built: Limits::default(),
                current: limits,
            }),
        }
    }
}
