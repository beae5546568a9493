//! Sends, made on the queue and on the model.

use super::task::Task;
use super::{Harness, translate};
use crate::model::{Id, Parcel, Refusal};
use crate::scenario::{Letter, Pick};

/// A send that has not returned yet.
pub struct Sending {
    pub parcels: Vec<Parcel>,
    pub task: Task<Result<Vec<Id>, Refusal>>,
}

impl Harness {
    pub(super) fn try_send(&mut self, letter: Letter) {
        let parcel @ (payload, _) = self.wrap(letter);
        let result = self
            .queue
            .try_send(payload, translate::send_options(letter));
        let result = result.map(|id| vec![translate::number(id)]);
        let result = result.map_err(|error| translate::refusal(error, &payload));
        assert_eq!(result, self.model.try_send(&[parcel]), "try_send");
    }

    pub(super) fn send(&mut self, letter: Letter) {
        let parcel @ (payload, _) = self.wrap(letter);
        let queue = self.queue.clone();
        let task = Task::new(async move {
            let result = queue
                .send_async(payload, translate::send_options(letter))
                .await;
            let id = result.map_err(|error| translate::refusal(error, &payload))?;
            Ok(vec![translate::number(id)])
        });
        self.senders.push(Sending {
            parcels: vec![parcel],
            task,
        });
    }

    pub(super) fn send_batch(&mut self, letters: &[Letter]) {
        let parcels: Vec<_> = letters.iter().map(|&letter| self.wrap(letter)).collect();
        let payloads: Vec<_> = parcels.iter().map(|&(payload, _)| payload).collect();
        let options: Vec<_> = letters
            .iter()
            .copied()
            .map(translate::send_options)
            .collect();
        let queue = self.queue.clone();
        let task = Task::new(async move {
            let result = queue
                .send_batch_async(payloads.iter().copied().zip(options))
                .await;
            let ids = result.map_err(|error| translate::refusal(error, &payloads))?;
            Ok(ids.into_iter().map(translate::number).collect())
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

    /// Gives the letter a payload that no other has.
    fn wrap(&mut self, letter: Letter) -> Parcel {
        self.world.last_payload += 1;
        (self.world.last_payload, letter)
    }
}
