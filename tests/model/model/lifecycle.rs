//! How a queue starts and ends, and what passes from one life to the next.

use std::collections::BTreeMap;
use std::time::Duration;

use overtake::{DeadReason, Outcome, Stats};

use super::limits::Controls;
use super::{Dead, Id, Listed, Message, Model, Place};
use crate::scenario::{NEVER, Settings};

/// The error of a message that was in flight when a durable queue ended.
const INTERRUPTED: &str = "the process ended during this delivery";

/// What a queue leaves to the next.
#[derive(Clone, Debug)]
pub struct Estate {
    settings: Settings,
    controls: Controls,
    last_id: Id,
    messages: Vec<Message>,
}

impl Model {
    pub fn new(settings: Settings, durable: bool, now: Duration, estate: Option<Estate>) -> Self {
        let mut model = Self {
            controls: Controls::new(settings.limits),
            settings,
            now,
            messages: Vec::new(),
            consumers: Vec::new(),
            senders: Vec::new(),
            turns: Vec::new(),
            credit: [0; 10],
            covered: Vec::new(),
            last_id: 0,
            last_sent: 0,
            last_serial: 0,
            durable,
            closed: false,
            estate: None,
            ages_in_doubt: Vec::new(),
            totals: Stats::default(),
            outcomes: BTreeMap::new(),
            called_back: Vec::new(),
        };
        if let Some(estate) = estate {
            model.restore(estate);
        }
        model
    }

    pub fn close(&mut self) {
        self.closed = true;
    }

    /// Lists the leftovers: waiting, dead, and how many are in flight.
    pub fn shutdown(&mut self) -> (Vec<Listed>, Vec<Dead>, usize) {
        self.close();
        self.bequeath();
        let in_flight = self.count(Message::is_in_flight);
        if self.durable {
            self.withdraw_tickets();
            return (Vec::new(), Vec::new(), in_flight);
        }
        let waiting = self.waiting();
        for listed in &waiting {
            self.withdraw(listed.id);
        }
        (waiting, self.take_dead_letters(), in_flight)
    }

    /// Drops the queue. A queue in memory leaves only what a shutdown has handed over.
    pub fn drop_queue(&mut self) -> Option<Estate> {
        if self.durable && !self.is_shut_down() {
            self.bequeath();
        }
        self.withdraw_tickets();
        self.estate.take()
    }

    /// The rules do not say when a message became ready, if what held it went while the queue was
    /// down. For those, the model takes the queue's word.
    pub fn adopt_doubtful_ages(&mut self, listed: &[Listed]) {
        for id in std::mem::take(&mut self.ages_in_doubt) {
            let waited = listed
                .iter()
                .find(|it| it.id == id)
                .and_then(|it| it.info.waited);
            self.get(id).ready_since = Some(self.now - waited.unwrap_or_default());
        }
    }

    /// After repeated crashes, a queue holds messages back to find the one that causes them. The
    /// rules leave the order of that open, so the model cannot follow. The tests of crashes do.
    pub fn is_seeking_a_culprit(&self) -> bool {
        let suspects = self.count(|m| m.is_waiting() && m.interruptions >= 2);
        suspects > 1 || self.any(|m| m.is_waiting() && m.interruptions > 2)
    }

    pub fn has_left_its_folder(&self) -> bool {
        self.durable && self.is_shut_down()
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.estate.is_some()
    }

    fn bequeath(&mut self) {
        let controls = self.lasting_controls();
        let (mut messages, controls) = match self.estate.take() {
            // Leftovers that say nothing of limits leave the word of earlier ones standing.
            Some(earlier) if controls == Controls::new(self.settings.limits) => {
                (earlier.messages, earlier.controls)
            }
            Some(earlier) => (earlier.messages, controls),
            None => (Vec::new(), controls),
        };
        messages.extend(self.all(|m| self.durable || !m.is_in_flight()).cloned());
        self.estate = Some(Estate {
            settings: self.settings.clone(),
            controls,
            last_id: if self.durable {
                self.last_sent
            } else {
                self.last_id
            },
            messages,
        });
    }

    fn withdraw_tickets(&mut self) {
        let mut messages = std::mem::take(&mut self.messages);
        for message in &mut messages {
            self.resolve(message, Outcome::Withdrawn);
        }
        self.messages = messages;
    }

    fn restore(&mut self, estate: Estate) {
        self.inherit_controls(&estate.settings, estate.controls);
        (self.last_id, self.last_sent) = (estate.last_id, estate.last_id);
        let mut inherited = estate.messages;
        let in_flight = inherited.iter().filter(|m| m.is_in_flight()).count();
        // The dead keep their order, ahead of any that die now. Those in flight come last.
        inherited.sort_by_key(|m| (!m.is_dead()).then_some((m.is_in_flight(), m.id)));
        for message in &inherited {
            let message = Message {
                tracked: false,
                delivery: None,
                standing: None,
                ..message.clone()
            };
            self.totals.sent += 1;
            match message.place {
                Place::Dead(reason) => self.bury(message, reason),
                Place::InFlight(_) => self.restore_interrupted(message, in_flight == 1),
                Place::Delayed | Place::Queued | Place::Buffered { .. } => {
                    self.restore_waiting(message);
                }
            }
        }
        if self.durable {
            inherited.iter().for_each(|it| self.restore_age(it));
        }
    }

    /// Only a durable queue keeps ages. Time spent down counts.
    fn restore_age(&mut self, before: &Message) {
        if before.is_in_flight() || !self.any(|m| m.id == before.id && m.is_ready()) {
            return;
        }
        match before.ready_since {
            Some(since) => self.get(before.id).ready_since = Some(since),
            None if before.group.or(before.key).is_none() => {
                self.get(before.id).ready_since = Some(before.due)
            }
            None => self.ages_in_doubt.push(before.id),
        }
    }

    /// Two share a key if the older came back after the newer was handed over. They coalesce.
    fn restore_waiting(&mut self, message: Message) {
        let ttl = match message.expires {
            NEVER => NEVER,
            expires => expires.saturating_sub(message.due),
        };
        self.arrive(message, ttl);
    }

    /// A crash counts as a failure, but ends only a message that must have caused it.
    fn restore_interrupted(&mut self, mut message: Message, was_alone: bool) {
        message.interruptions += 1;
        message.error = Some(INTERRUPTED.to_owned());
        if was_alone && message.failures >= self.settings.max_redeliveries {
            self.kill(message, DeadReason::TooManyRedeliveries);
        } else {
            self.come_back(message, Duration::ZERO, 1);
        }
    }
}
