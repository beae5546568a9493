//! Receives and settlements, made on the queue and on the model.

use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures::lock::{Mutex, MutexGuard};
use overtake::{Batch, Consumer, Delivery, RecvError};

use super::task::Task;
use super::{Harness, translate};
use crate::model::{Payload, Serial, Ticket};
use crate::scenario::{ConsumerSettings, Pick, Settlement};

pub struct Worker {
    pub serial: Serial,
    /// A receive that has not returned yet. It has the consumer locked.
    pub receiving: Option<Receiving>,
    consumer: Rc<Mutex<Consumer<Payload>>>,
}

pub struct Receiving {
    pub max: usize,
    pub task: Task<Result<Goods, RecvError>>,
}

pub enum Goods {
    One(Delivery<Payload>),
    Batch(Batch<Payload>),
}

/// What a receive gave, on both sides.
pub struct Held {
    goods: Goods,
    tickets: Vec<Ticket>,
}

impl Worker {
    pub fn is_woken(&self) -> bool {
        self.receiving
            .as_ref()
            .is_some_and(|receiving| receiving.task.is_woken())
    }

    /// The consumer, taken away from any receive that is waiting.
    fn interrupt(&mut self) -> MutexGuard<'_, Consumer<Payload>> {
        self.receiving = None;
        self.consumer.try_lock().expect("no receive has it")
    }
}

impl Harness {
    pub(super) fn attach(&mut self, settings: ConsumerSettings) {
        let consumer = self
            .queue
            .consumer_with(translate::consumer_config(settings));
        let serial = self.model.attach(settings);
        assert_eq!(
            consumer.is_ok(),
            serial.is_some(),
            "whether {settings:?} is allowed"
        );
        if let (Ok(consumer), Some(serial)) = (consumer, serial) {
            let consumer = Rc::new(Mutex::new(consumer));
            self.workers.push(Worker {
                serial,
                receiving: None,
                consumer,
            });
        }
    }

    pub(super) fn detach(&mut self, pick: Pick) {
        if let Some(worker) = pick.take(&mut self.workers) {
            self.model.detach(worker.serial);
        }
    }

    pub(super) fn try_recv(&mut self, pick: Pick) {
        let Some(worker) = pick.of(&mut self.workers) else {
            return;
        };
        let result = worker.interrupt().try_recv().map(Goods::One);
        let expected = self.model.try_recv(worker.serial, 1);
        self.hold(Poll::Ready(result), Poll::Ready(expected));
    }

    /// Starts a receive of one message, or of a batch.
    pub(super) fn recv(&mut self, pick: Pick, batch_size: Option<usize>) {
        let Some(worker) = pick.of(&mut self.workers) else {
            return;
        };
        let consumer = Rc::clone(&worker.consumer);
        let task = Task::new(async move {
            let mut consumer = consumer.lock().await;
            match batch_size {
                None => consumer.recv_async().await.map(Goods::One),
                Some(max) => consumer.recv_batch_async(max).await.map(Goods::Batch),
            }
        });
        worker.receiving = Some(Receiving {
            max: batch_size.unwrap_or(1),
            task,
        });
    }

    pub(super) fn poll_receiver(&mut self, index: usize) {
        let worker = &mut self.workers[index];
        let Some(Receiving { max, task }) = &mut worker.receiving else {
            return;
        };
        let expected = self.model.poll_recv(worker.serial, *max);
        let result = task.poll(self.world.home.patience(&expected));
        if result.is_ready() {
            worker.receiving = None;
        }
        self.hold(result, expected);
    }

    pub(super) fn ack_all(&mut self, pick: Pick) {
        let Some(worker) = pick.of(&mut self.workers) else {
            return;
        };
        let acked = worker.interrupt().ack_all();
        assert_eq!(acked, Ok(self.model.ack_all(worker.serial)), "ack_all");
    }

    pub(super) fn recover(&mut self, pick: Pick) {
        let Some(worker) = pick.of(&mut self.workers) else {
            return;
        };
        let failed = worker.interrupt().recover();
        assert_eq!(failed, Ok(self.model.recover(worker.serial)), "recover");
    }

    pub(super) fn settle(&mut self, pick: Pick, how: Settlement) {
        let Some(Held { goods, tickets }) = pick.take(&mut self.held) else {
            return;
        };
        let result = match (goods, how) {
            (Goods::One(delivery), _) => translate::settle(delivery, how),
            (Goods::Batch(batch), Settlement::Ack) => {
                let payloads: Vec<_> = batch.iter().copied().collect();
                Some(batch.ack().map(|acked| assert_eq!(acked, payloads)))
            }
            (Goods::Batch(batch), Settlement::Nack) => Some(batch.nack()),
            (Goods::Batch(batch), Settlement::Release) => Some(batch.release()),
            (Goods::Batch(_), Settlement::Drop) => None,
            // A batch has no such method, so its deliveries go their own ways from here.
            (Goods::Batch(batch), _) => return self.hold_each(batch, tickets),
        };
        let expected = self.model.settle(&tickets, how);
        if let Some(result) = result {
            assert_eq!(result, expected, "{how:?} of {tickets:?}");
        }
    }

    pub(super) fn extend(&mut self, pick: Pick, span: Duration) {
        if let Some(Held {
            goods: Goods::One(delivery),
            tickets,
        }) = pick.of(&mut self.held)
        {
            assert_eq!(
                delivery.extend(span),
                self.model.extend(&tickets[0], span),
                "extend"
            );
        }
    }

    /// Compares the two sides' answers to a receive, and keeps what they gave.
    fn hold(
        &mut self,
        result: Poll<Result<Goods, RecvError>>,
        expected: Poll<Result<Vec<Ticket>, RecvError>>,
    ) {
        match (result, expected) {
            (Poll::Ready(Ok(Goods::One(delivery))), Poll::Ready(Ok(tickets))) => {
                self.hold_each([delivery], tickets);
            }
            (Poll::Ready(Ok(Goods::Batch(batch))), Poll::Ready(Ok(tickets))) => {
                let payloads: Vec<_> = tickets.iter().map(|ticket| ticket.shows.payload).collect();
                assert_eq!(
                    batch.iter().copied().collect::<Vec<_>>(),
                    payloads,
                    "a batch"
                );
                self.held.push(Held {
                    goods: Goods::Batch(batch),
                    tickets,
                });
            }
            (result, expected) => {
                assert_eq!(result.map_ok(drop), expected.map_ok(drop), "a receive")
            }
        }
    }

    fn hold_each(
        &mut self,
        deliveries: impl IntoIterator<Item = Delivery<Payload>>,
        tickets: Vec<Ticket>,
    ) {
        for (delivery, ticket) in deliveries.into_iter().zip(tickets) {
            assert_eq!(translate::received(&delivery), ticket.shows, "a delivery");
            self.held.push(Held {
                goods: Goods::One(delivery),
                tickets: vec![ticket],
            });
        }
    }
}
