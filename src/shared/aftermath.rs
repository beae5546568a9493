//! What follows an operation: first under the lock, then, for the caller's code, outside it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::waiters::List;
use super::{Core, Shared, trace};
use crate::state::Effect;
use crate::sync::MutexGuard;

impl<T> Shared<T> {
    #[inline(never)]
    pub(super) fn conclude(&self, mut core: MutexGuard<'_, Core<T>>) {
        core.state.follow_up();
        core.watch_for_the_last_ack();
        let mut outside = Vec::new();
        let mut departed = Vec::new();
        let mut effects = std::mem::take(&mut core.state.effects);
        for effect in effects.drain(..) {
            match effect {
                Effect::Rouse(consumer) => core.rouse(consumer),
                Effect::Left(consumer) => {
                    departed.push(core.seats.remove(consumer));
                    core.state.reuse_id(consumer);
                }
                Effect::Granted(spot) => {
                    core.waiters
                        .wake_where(List::PLACE, spot.arrival..=spot.arrival, |_| true);
                }
                Effect::Alarm => core.timer.stirred = true,
                Effect::Journal => {}
                Effect::Discard(_) | Effect::CallBack(_) | Effect::Trace(_) => outside.push(effect),
            }
        }
        effects.shrink_to(64);
        core.state.effects = effects;
        core.wake_those_who_can_go_on();
        let ring_timer = core.timer_is_outdated();
        #[cfg(feature = "durable")]
        let ring_writer = core.writer_is_needed();

        // One wake-up is the usual case, and needs no allocation.
        let last = core.waiters.woken.pop();
        let more =
            (!core.waiters.woken.is_empty()).then(|| std::mem::take(&mut core.waiters.woken));
        drop(core);

        for waker in more.into_iter().flatten().chain(last) {
            contain(|| waker.wake());
        }
        if ring_timer {
            contain(|| self.timer.ring());
        }
        #[cfg(feature = "durable")]
        if ring_writer {
            self.ring_writer();
        }
        for effect in outside {
            self.carry_out(effect);
        }
        #[cfg(feature = "durable")]
        if !departed.is_empty() {
            self.release_if_abandoned();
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

/// Runs the caller's code on behalf of an operation that has already happened. A panic must not
/// undo the rest of it, such as returning a received message. The panic hook still reports it.
#[inline]
pub(crate) fn contain(code: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(code));
}
