//! Receives and settlements, made on the queue and on the model.

use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures::lock::{Mutex, MutexGuard};
use overtake::{Batch, Consumer, Delivery, RecvError};

use super::task::Task;
use super::{Harness, answer, request};
use crate::model::{Lease, Payload, Serial};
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
    leases: Vec<Lease>,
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
        let consumer = self.queue.consumer_with(request::consumer_config(settings));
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

    /// Tries to receive one message, or a batch.
    pub(super) fn try_recv(&mut self, pick: Pick, batch_size: Option<usize>) {
        let Some(worker) = pick.of(&mut self.workers) else {
            return;
        };
        let result = match batch_size {
            None => worker.interrupt().try_recv().map(Goods::One),
            Some(max) => worker.interrupt().try_recv_batch(max).map(Goods::Batch),
        };
        let expected = self.model.try_recv(worker.serial, batch_size.unwrap_or(1));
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
        let result = task.poll(None);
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
        let Some(Held { goods, leases }) = pick.take(&mut self.held) else {
            return;
        };
        let result = match (goods, how) {
            (Goods::One(delivery), _) => request::settle(delivery, how),
            (Goods::Batch(batch), Settlement::Ack) => {
                let payloads: Vec<_> = batch.iter().copied().collect();
                Some(batch.ack().map(|acked| assert_eq!(acked, payloads)))
            }
            (Goods::Batch(batch), Settlement::Nack) => Some(batch.nack()),
            (Goods::Batch(batch), Settlement::Release) => Some(batch.release()),
            (Goods::Batch(_), Settlement::Drop) => None,
            (Goods::Batch(batch), _) => match request::failure(how) {
                Some(failure) => Some(batch.fail(failure)),
                // A batch has no such method, so its deliveries go their own ways from here.
                None => return self.hold_each(batch, leases),
            },
        };
        let expected = self.model.settle(&leases, how);
        if let Some(result) = result {
            assert_eq!(result, expected, "{how:?} of {leases:?}");
        }
    }

    pub(super) fn split(&mut self, pick: Pick) {
        match pick.take(&mut self.held) {
            Some(Held {
                goods: Goods::Batch(batch),
                leases,
            }) => self.hold_each(batch, leases),
            other => self.held.extend(other),
        }
    }

    pub(super) fn extend(&mut self, pick: Pick, span: Duration) {
        if let Some(Held {
            goods: Goods::One(delivery),
            leases,
        }) = pick.of(&mut self.held)
        {
            assert_eq!(
                delivery.extend(span),
                self.model.extend(&leases[0], span),
                "extend"
            );
        }
    }

    /// Compares the two sides' answers to a receive, and keeps what they gave.
    fn hold(
        &mut self,
        result: Poll<Result<Goods, RecvError>>,
        expected: Poll<Result<Vec<Lease>, RecvError>>,
    ) {
        match (result, expected) {
            (Poll::Ready(Ok(Goods::One(delivery))), Poll::Ready(Ok(leases))) => {
                assert_eq!(answer::received(&delivery), leases[0].shows, "a delivery");
                self.held.push(Held {
                    goods: Goods::One(delivery),
                    leases,
                });
            }
            (Poll::Ready(Ok(Goods::Batch(batch))), Poll::Ready(Ok(leases))) => {
                let payloads: Vec<_> = leases.iter().map(|lease| lease.shows.payload).collect();
                assert_eq!(
                    batch.iter().copied().collect::<Vec<_>>(),
                    payloads,
                    "a batch"
                );
                self.held.push(Held {
                    goods: Goods::Batch(batch),
                    leases,
                });
            }
            (result, expected) => {
                assert_eq!(result.map_ok(drop), expected.map_ok(drop), "a receive")
            }
        }
    }

    fn hold_each(&mut self, batch: Batch<Payload>, leases: Vec<Lease>) {
        for (delivery, lease) in batch.into_iter().zip(leases) {
            let mut shown = answer::received(&delivery);
            // Some of the TTL may have run out since the receive.
            assert!(shown.info.ttl_left <= lease.shows.info.ttl_left);
            shown.info.ttl_left = lease.shows.info.ttl_left;
            assert_eq!(shown, lease.shows, "a delivery out of a batch");
            self.held.push(Held {
                goods: Goods::One(delivery),
                leases: vec![lease],
            });
        }
    }
}
