//! What follows an operation: first under the lock, and then, for the caller's code, outside it.

use std::mem;

use super::ending::Remains;
use super::lock::Guard;
use super::nesting::{self, contain};
use super::{Callback, Core, Shared, trace};
use crate::engine::{Dead, Effect};
use crate::types::record::Change;
use crate::types::time::Now;

/// The caller's code that an operation has to run, besides wakers.
pub(super) struct Chores<T> {
    effects: Vec<Effect<T>>,
    callback: Option<Callback<T>>,
    remains: Option<Box<Remains<T>>>,
}

/// Which operations on plain messages could let someone go on, as of the last conclusion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Attention {
    None,
    /// Receivers are asleep, and no thread is on its way that would wake them.
    Sends,
    All,
}

impl<T> Core<T> {
    #[inline]
    fn attention_needed(&self) -> Attention {
        let is_simple = self.waiters.only_want_messages() && !self.engine.is_closed();
        if self.engine.needs_follow_up() || !(is_simple || self.waiters.is_empty()) {
            Attention::All
        } else if self.waiters.would_wake_for_message() {
            Attention::Sends
        } else {
            Attention::None
        }
    }

    /// Whether any operation but those on plain messages has to conclude.
    #[inline(always)]
    pub(super) fn has_anything_to_conclude(&self) -> bool {
        (self.attention != Attention::None)
            | self.engine.has_news()
            | self.engine.needs_follow_up()
            | !self.waiters.is_empty()
    }

    /// Carries out the effects that run none of the caller's code, and leaves the rest.
    fn apply_effects(&mut self) {
        let mut effects = mem::take(self.engine.effects());
        effects.retain(|effect| {
            match *effect {
                Effect::Wake(consumer) => self.waiters.wake_consumer(consumer),
                Effect::Left(consumer) => self.acks.remove(consumer),
                Effect::Served(place) => self.waiters.wake_sender(place),
                // Its work was to get us here, where the timer thread is called.
                Effect::Alarm => {}
                _ => return true,
            }
            false
        });
        *self.engine.effects() = effects;
    }
}

/// What was in a list. One item is the usual case, and then the list keeps its memory for the next.
struct Taken<X> {
    others: Vec<X>,
    last: Option<X>,
}

impl<X> Taken<X> {
    #[inline]
    fn from(list: &mut Vec<X>) -> Self {
        let last = list.pop();
        let others = match list.is_empty() && list.capacity() <= 64 {
            true => Vec::new(),
            false => mem::take(list),
        };
        Self { others, last }
    }

    #[inline]
    fn for_each(self, mut act: impl FnMut(X)) {
        if let Some(last) = self.last {
            self.others.into_iter().for_each(&mut act);
            act(last);
        }
    }
}

impl<T> Shared<T> {
    #[inline(never)]
    pub(super) fn conclude(&self, mut core: Guard<'_, Core<T>>, now: &Now) {
        core.watch_acks_if_awaited();
        if core.engine.needs_follow_up() {
            core.engine.follow_up(now);
        }
        if let Some(store) = self
            .store
            .as_ref()
            .filter(|_| !core.engine.changes().is_empty())
        {
            store.record(core.engine.changes());
        }
        if !core.engine.effects().is_empty() {
            core.apply_effects();
        }
        core.wake_those_who_can_go_on();

        let wakers = Taken::from(core.waiters.woken());
        let effects = Taken::from(core.engine.effects());
        let callback = effects
            .last
            .as_ref()
            .and_then(|_| core.on_dead_letter.clone());
        let remains = core.end_if_abandoned();
        let timer_call = match remains {
            None => self.update_timer(&mut core, now),
            Some(_) => core.timer.dismiss(),
        };
        core.attention = core.attention_needed();
        drop(core);

        wakers.for_each(nesting::wake);
        if let Some(call) = timer_call {
            self.call_timer(call);
        }
        let mut chores = Vec::new();
        effects.for_each(|effect| match effect {
            Effect::Resolve(tracker, outcome) => tracker.resolve(outcome),
            other => chores.push(other),
        });
        if !chores.is_empty() || remains.is_some() {
            let chores = Chores {
                effects: chores,
                callback,
                remains,
            };
            (self.run_chores)(self, chores);
        }
    }

    /// A durable queue first notes that the letter was offered, so that a callback which kills the
    /// process does not get it again. It keeps the letter unless the call returns.
    fn call_back(&self, dead: Box<Dead<T>>, callback: &Callback<T>, has_folder: bool) {
        let id = dead.letter.id();
        let mut unhandled = self.store.as_ref().map(|_| Box::new(dead.describe()));
        let is_noted = self.note_offer(&dead, has_folder);
        contain(|| {
            if let Some(letter) = dead
                .letter
                .load(|id| self.load_or_stop(id))
                .filter(|_| is_noted)
            {
                callback(letter);
                unhandled = None;
            }
        });
        self.with(|core, _| {
            if !core.ending.has_ended() {
                core.engine.called_back(id, unhandled.take());
            } else if self.store.is_some() && unhandled.is_none() {
                core.engine.changes().push(Change::Gone(id));
            }
        });
    }
}

impl<T: Send + 'static> Shared<T> {
    pub(super) fn run_chores(&self, chores: Chores<T>) {
        let Some(this) = self.this.upgrade() else {
            return;
        };
        nesting::run(move || {
            let has_folder = (chores.remains.as_deref()).is_some_and(|(it, _)| !it.is_released());
            for effect in chores.effects {
                match (effect, &chores.callback) {
                    (Effect::CallBack(dead), Some(callback)) => {
                        this.call_back(dead, callback, has_folder)
                    }
                    (Effect::Trace(event), _) => contain(|| trace::emit(&event, this.name())),
                    (Effect::Discard(payload), _) => contain(|| drop(payload)),
                    _ => {}
                }
            }
            if let Some(remains) = chores.remains {
                this.release_folder();
                drop(remains);
            }
        });
    }
}
