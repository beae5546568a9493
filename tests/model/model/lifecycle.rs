//! How a queue starts and ends, and what passes from one life to the next.

use std::time::Duration;

use overtake::Stats;

use super::{Dead, Id, Listed, Message, Model, Place};
use crate::scenario::Settings;

/// The error of a message that was in flight when a durable queue ended.
const INTERRUPTED: &str = "the process ended during this delivery";

#[derive(Debug, Default)]
pub struct Estate {
    durable: bool,
    now: Duration,
    last_id: Id,
    messages: Vec<Message>,
}

impl Estate {
    pub fn new(durable: bool) -> Self {
        Self {
            durable,
            ..Self::default()
        }
    }
}

impl Model {
    pub fn new(settings: Settings, estate: Estate) -> Self {
        let mut model = Self {
            settings,
            now: estate.now,
            messages: Vec::new(),
            consumers: Vec::new(),
            senders: Vec::new(),
            handed_over: Vec::new(),
            covered: Vec::new(),
            delivery_times: Vec::new(),
            pulls: Vec::new(),
            credit: [0; 10],
            last_id: estate.last_id,
            last_sent: estate.last_id,
            last_serial: 0,
            durable: estate.durable,
            paused: false,
            closed: false,
            shut_down: false,
            totals: Stats::default(),
            called_back: Vec::new(),
        };
        model.restore(estate.messages);
        model
    }

    /// Lists the leftovers: waiting, dead, and how many are in flight.
    pub fn shutdown(&mut self) -> (Vec<Listed>, Vec<Dead>, usize) {
        self.close();
        self.shut_down = true;
        let kept = self
            .messages
            .iter()
            .filter(|m| self.durable || !m.is_in_flight());
        self.handed_over.extend(kept.cloned());

        let waiting = self.waiting();
        for listed in &waiting {
            self.withdraw(listed.id);
        }
        let dead = self.take_dead_letters();
        let in_flight = self.count(Message::is_in_flight);
        if self.durable {
            (Vec::new(), Vec::new(), in_flight)
        } else {
            (waiting, dead, in_flight)
        }
    }

    pub fn has_left_its_folder(&self) -> bool {
        self.durable && self.shut_down
    }

    pub fn into_estate(self, downtime: Duration) -> Estate {
        Estate {
            durable: self.durable,
            now: self.now + downtime,
            last_id: if self.durable {
                self.last_sent
            } else {
                self.last_id
            },
            messages: if self.shut_down {
                self.handed_over
            } else {
                self.messages
            },
        }
    }

    fn restore(&mut self, mut inherited: Vec<Message>) {
        // The dead keep their order, ahead of any that die now. Those in flight come last.
        inherited.sort_by_key(|m| (!m.is_dead()).then_some((m.is_in_flight(), m.id)));
        for message in inherited {
            let message = Message {
                delivery: None,
                ..message
            };
            self.totals.sent += 1;
            match message.place {
                Place::Dead(reason) => self.bury(message, reason),
                Place::Queued | Place::Buffered { .. } => self.enqueue(message),
                Place::InFlight { .. } => {
                    let id = message.id;
                    self.messages.push(message);
                    self.fail(id, Some(INTERRUPTED), Some(Duration::ZERO));
                }
            }
        }
    }
}
