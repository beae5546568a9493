//! Sends, made on the queue and on the model, and their tickets.

use std::task::Poll;

use overtake::{Outcome, SendOptions};

use super::task::Task;
use super::{Harness, answer, request};
use crate::model::{Id, Parcel, Payload, Refusal};
use crate::scenario::{Letter, Pick};

/// A send that has not returned yet.
pub struct Sending {
    pub parcels: Vec<Parcel>,
    pub task: Task<Result<Vec<Id>, Refusal>>,
}

/// A ticket that has given no outcome yet, and the payload that it follows.
pub type Tracking = (Payload, Task<Outcome>);

impl Harness {
    pub(super) fn try_send(&mut self, letter: Letter) {
        let (parcel @ (payload, _), options) = self.wrap(letter);
        let result = self.queue.try_send(payload, options);
        let result = result.map(|id| vec![id.into()]);
        let result = result.map_err(|error| answer::refusal(error, &payload));
        assert_eq!(result, self.model.try_send(&[parcel]), "try_send");
    }

    pub(super) fn send(&mut self, letter: Letter) {
        let (parcel @ (payload, _), options) = self.wrap(letter);
        let queue = self.queue.clone();
        let task = Task::new(async move {
            let result = queue.send_async(payload, options).await;
            let id = result.map_err(|error| answer::refusal(error, &payload))?;
            Ok(vec![id.into()])
        });
        let parcels = vec![parcel];
        self.senders.push(Sending { parcels, task });
    }

    pub(super) fn send_batch(&mut self, letters: &[Letter]) {
        let (parcels, options): (Vec<_>, Vec<_>) = letters.iter().map(|&it| self.wrap(it)).unzip();
        let payloads: Vec<_> = parcels.iter().map(|&(payload, _)| payload).collect();
        let queue = self.queue.clone();
        let task = Task::new(async move {
            let messages = payloads.iter().copied().zip(options);
            let result = queue.send_batch_async(messages).await;
            let ids = result.map_err(|error| answer::refusal(error, &payloads))?;
            Ok(ids.into_iter().map(Id::from).collect())
        });
        self.senders.push(Sending { parcels, task });
    }

    pub(super) fn abandon_send(&mut self, pick: Pick) {
        if let Some(sending) = pick.take(&mut self.senders) {
            self.model.abandon_send(&sending.parcels);
        }
    }

    pub(super) fn poll_sender(&mut self, index: usize) {
        let Sending { parcels, task } = &mut self.senders[index];
        let expected = self.model.poll_send(parcels);
        let result = task.poll(self.world.home.patience(&expected));
        assert_eq!(result, expected, "a send of {parcels:?}");
        if result.is_ready() {
            self.senders.remove(index);
        }
    }

    /// Gives the letter a payload that no other has, and follows its ticket.
    fn wrap(&mut self, letter: Letter) -> (Parcel, SendOptions) {
        self.world.last_payload += 1;
        let payload = self.world.last_payload;
        let mut options = request::send_options(letter);
        if letter.tracked {
            let ticket;
            (options, ticket) = options.tracked();
            self.tickets.push((payload, Task::new(ticket)));
        }
        ((payload, letter), options)
    }
}

/// Only a ticket that was woken is polled, so a lost wake-up shows as a missing outcome.
pub fn check_tickets(tickets: &mut Vec<Tracking>, expected: impl Fn(Payload) -> Option<Outcome>) {
    tickets.retain_mut(|(payload, task)| {
        let outcome = match task.is_woken().then(|| task.poll(None)) {
            Some(Poll::Ready(outcome)) => Some(outcome),
            _ => None,
        };
        assert_eq!(outcome, expected(*payload), "the ticket of {payload}");
        outcome.is_none()
    });
}
