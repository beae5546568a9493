//! Turns records back into messages, and those into a queue.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::{self, Key, Part, Stage, Status, Write};
use super::store::{RecordStore, Records};
use super::{OpenErrorKind, Undecodable, payload};
use crate::{DeadLetter, Leftover, Leftovers, MessageId, PriorityQueue, QueueBuilder};

pub(super) struct Recovery<T> {
    /// The last message read, whose latest status may be the next record.
    current: Option<Found<T>>,
    waiting: Vec<Leftover<T>>,
    interrupted: Vec<Leftover<T>>,
    dead: Vec<(u64, DeadLetter<T>)>,
    acked: Vec<MessageId>,
    undecodable: Vec<Undecodable>,
    last_death: u64,
}

struct Found<T> {
    id: MessageId,
    status: Status,
    payload: Result<T, Undecodable>,
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Recovery<T> {
    pub(super) fn new() -> Self {
        Self {
            current: None,
            waiting: Vec::new(),
            interrupted: Vec::new(),
            dead: Vec::new(),
            acked: Vec::new(),
            undecodable: Vec::new(),
            last_death: 0,
        }
    }

    /// Records must come in the order of their keys.
    pub(super) fn read(&mut self, key: Key, value: &[u8]) -> Result<(), OpenErrorKind> {
        let id = MessageId(key.id);
        let (status, bytes) = Status::decode(value).map_err(|cause| {
            OpenErrorKind::Damaged(format!("the status of message {id} is garbled: {cause}"))
        })?;
        match (key.part, &mut self.current) {
            (Part::Sent, _) => {
                self.file_current();
                let payload = payload::decode(bytes).map_err(|cause| Undecodable {
                    id,
                    cause: cause.to_string(),
                    payload: bytes.to_vec(),
                });
                self.current = Some(Found {
                    id,
                    status,
                    payload,
                });
            }
            (Part::Latest, Some(found)) if found.id == id => found.status = status,
            // Its payload went in damage that an operator has accepted.
            (Part::Latest, _) => {}
        }
        Ok(())
    }

    fn file_current(&mut self) {
        let Some(Found {
            id,
            status,
            payload,
        }) = self.current.take()
        else {
            return;
        };
        let stage = status.stage;
        if let Stage::Dead(number, _) = stage {
            self.last_death = self.last_death.max(number);
        }
        match (
            stage,
            payload.map(|payload| status.into_message(id, payload)),
        ) {
            (Stage::Acked, _) => self.acked.push(id),
            (_, Err(undecodable)) => self.undecodable.push(undecodable),
            (Stage::Waiting, Ok(message)) => self.waiting.push(message),
            (Stage::InFlight, Ok(message)) => self.interrupted.push(message),
            (Stage::Dead(number, reason), Ok(message)) => {
                self.dead
                    .push((number, record::with_reason(message, reason)));
            }
        }
    }

    /// Call this after the last record.
    pub(super) fn take_undecodable(&mut self) -> Vec<Undecodable> {
        self.file_current();
        std::mem::take(&mut self.undecodable)
    }

    pub(super) fn into_queue(
        mut self,
        builder: QueueBuilder<T>,
        mut records: impl Records,
    ) -> std::io::Result<PriorityQueue<T>> {
        self.file_current();
        if !self.acked.is_empty() {
            records.write(self.acked.into_iter().map(Write::Delete), false)?;
        }
        self.dead.sort_by_key(|(number, _)| *number);
        let leftovers = Leftovers {
            waiting: self.waiting,
            dead: self.dead.into_iter().map(|(_, letter)| letter).collect(),
            next_id: MessageId(records.last_id()).plus(1),
            ..Leftovers::default()
        };
        let store = RecordStore {
            records,
            last_death: self.last_death,
        };
        builder.build_durable(
            Box::new(store),
            payload::encode,
            leftovers,
            self.interrupted,
        )
    }
}
