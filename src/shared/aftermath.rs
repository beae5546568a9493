//! What follows an operation: first under the lock, then, for the caller's code, outside it.

use std::mem;
use std::sync::Arc;

use super::seats::Entry;
use super::waiters::List;
use super::{Core, Shared, trace};
use crate::message::ConsumerId;
use crate::nesting::{self, contain};
use crate::state::{Effect, Spot};
use crate::sync::MutexGuard;

/// What must wait until the lock is released.
struct Outside<T> {
    effects: Vec<Effect<T>>,
    /// Each holds a reference to the queue.
    departed: Vec<Entry<T>>,
}

impl<T> Core<T> {
    /// Carries out the effects that run none of the caller's code, and returns the rest.
    #[inline(never)]
    fn sort_effects(&mut self) -> Outside<T> {
        let mut outside = Outside {
            effects: Vec::new(),
            departed: Vec::new(),
        };
        let mut effects = mem::take(&mut self.state.effects);
        for effect in effects.drain(..) {
            match effect {
                Effect::Rouse(consumer) => self.rouse(consumer),
                Effect::Left(consumer) => {
                    outside.departed.extend(self.seats.remove(consumer));
                    self.state.reuse_id(consumer);
                }
                Effect::Granted(Spot { arrival, .. }) => {
                    self.waiters
                        .wake_where(List::PLACE, arrival..=arrival, |_| true)
                }
                Effect::Overdue(ConsumerId(id)) => {
                    let key = id as u64;
                    self.waiters.wake_where(List::OVERDUE, key..=key, |_| true)
                }
                Effect::Alarm => self.timer.stirred = true,
                // Its work was to get us here, where the writer is rung.
                Effect::Journal => {}
                Effect::Discard(_) | Effect::CallBack(_) | Effect::Trace(_) => {
                    outside.effects.push(effect)
                }
            }
        }
        effects.shrink_to(64);
        self.state.effects = effects;
        outside
    }
}

impl<T> Shared<T> {
    #[inline(never)]
    pub(super) fn conclude(&self, mut core: MutexGuard<'_, Core<T>>) {
        core.state.follow_up();
        core.watch_for_the_last_ack();
        let outside = (!core.state.effects.is_empty()).then(|| core.sort_effects());
        core.wake_those_who_can_go_on();
        let ring_timer = core.timer_is_outdated();
        #[cfg(feature = "durable")]
        let ring_writer = core.writer_is_needed();

        // One wake-up is the usual case, and needs no allocation.
        let woken = &mut core.waiters.woken;
        let last = woken.pop();
        let more = (!woken.is_empty()).then(|| mem::take(woken));
        drop(core);

        if let Some(last) = last {
            let wakers = more.into_iter().flatten().chain([last]);
            wakers.for_each(nesting::wake);
        }
        if ring_timer {
            self.ring_timer();
        }
        #[cfg(feature = "durable")]
        if ring_writer {
            self.ring_writer();
        }
        if let Some(outside) = outside {
            self.finish_outside(outside);
        }
    }

    fn finish_outside(&self, outside: Outside<T>) {
        if !outside.effects.is_empty() {
            (self.carry_out_all)(self, outside.effects);
        }
        if !outside.departed.is_empty() {
            self.end_if_abandoned();
        }
    }

    fn carry_out(&self, effect: Effect<T>) {
        match (effect, &self.parts.on_dead_letter) {
            (Effect::CallBack(letter), Some(callback)) => {
                let id = letter.id;
                contain(|| callback(*letter));
                self.with(|core, _| core.state.called_back(id));
            }
            (Effect::Trace(event), _) => contain(|| trace::emit(&event)),
            (discarded, _) => contain(|| drop(discarded)),
        }
    }
}

impl<T: 'static> Shared<T> {
    pub(super) fn carry_out_unnested(&self, effects: Vec<Effect<T>>) {
        let queue: Arc<Self> = self.this.upgrade().expect("the queue is in use");
        nesting::run(move || effects.into_iter().for_each(|it| queue.carry_out(it)));
    }
}
