//! This crate's interfaces. Every message is sent, received and acked.

use std::time::Duration;

use clap::ValueEnum;
use overtake::{Consumer, PriorityQueue, SendOptions};

use super::{
    ends::{AsyncReceiver, AsyncSender, BATCH, Ends, Item, Messages, Receiver, Sender, Sink},
    job::Job,
    payload::Payload,
    tasks, threads,
};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Interface {
    /// `send`, `recv`, `ack`
    Recv,
    /// `send`, `run`
    Run,
    /// `send_batch`, `recv_batch`, `ack`, 256 at a time
    Batch,
    /// `send_async`, `recv_async`, `ack` under tokio
    Async,
}

impl Interface {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recv => "overtake recv + ack",
            Self::Run => "overtake run",
            Self::Batch => "overtake batches",
            Self::Async => "overtake async",
        }
    }

    /// Times a job under default settings.
    pub fn time<T: Payload>(self, job: &Job) -> Duration {
        self.drive(self.open::<T>(job.consumers(), job.capacity), job)
    }

    /// Times a job on threads or on tasks, whichever this interface is for.
    pub fn drive<T: Payload>(
        self,
        ends: Ends<impl Sender<T> + AsyncSender<T>, impl Receiver<T> + AsyncReceiver<T>>,
        job: &Job,
    ) -> Duration {
        match self {
            Self::Async => tasks::time(ends, job),
            _ => threads::time(ends, job),
        }
    }

    pub fn open<T: Item>(
        self,
        consumers: usize,
        capacity: Option<usize>,
    ) -> Ends<Producer<T>, Worker<T>> {
        let builder = PriorityQueue::builder();
        let queue = match capacity {
            Some(capacity) => builder.capacity(capacity).build(),
            None => builder.build(),
        };
        let queue = queue.expect("valid settings");
        let workers = Vec::from_iter((0..consumers).map(|_| self.worker(queue.consumer())));
        (self.producer(queue), workers)
    }

    pub fn producer<T: Item>(self, queue: PriorityQueue<T>) -> Producer<T> {
        Producer {
            queue,
            interface: self,
        }
    }

    pub fn worker<T: Item>(self, consumer: Consumer<T>) -> Worker<T> {
        Worker {
            consumer,
            interface: self,
        }
    }
}

#[derive(Clone)]
pub struct Producer<T: Item> {
    pub queue: PriorityQueue<T>,
    interface: Interface,
}

impl<T: Item> Producer<T> {
    pub fn send(&self, mut messages: impl ExactSizeIterator<Item = (T, impl Into<SendOptions>)>) {
        if self.interface == Interface::Batch {
            while messages.len() > 0 {
                let batch = messages.by_ref().take(BATCH);
                self.queue.send_batch(batch).expect("the queue accepts");
            }
        } else {
            for (payload, options) in messages {
                let sent = self.queue.send(payload, options);
                sent.expect("the queue accepts");
            }
        }
    }

    pub async fn send_async(&self, messages: impl Iterator<Item = (T, impl Into<SendOptions>)>) {
        for (payload, options) in messages {
            let sent = self.queue.send_async(payload, options).await;
            sent.expect("the queue accepts");
        }
    }
}

impl<T: Item> Sender<T> for Producer<T> {
    fn send_all(&self, messages: impl Messages<T>) {
        self.send(messages);
    }
}

impl<T: Item> AsyncSender<T> for Producer<T> {
    fn send_all_async(&self, messages: impl Messages<T>) -> impl Future<Output = ()> + Send {
        self.send_async(messages)
    }
}

pub struct Worker<T: Item> {
    pub consumer: Consumer<T>,
    pub interface: Interface,
}

impl<T: Item> Receiver<T> for Worker<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        match self.interface {
            Interface::Recv | Interface::Async => {
                while let Ok(delivery) = self.consumer.recv() {
                    sink.accept(&delivery.ack().expect("a live delivery"));
                }
            }
            Interface::Run => {
                let ended = self.consumer.run(|delivery| {
                    sink.accept(delivery.payload());
                    Ok(())
                });
                ended.expect("the loop ends at the close");
            }
            Interface::Batch => {
                while let Ok(batch) = self.consumer.recv_batch(BATCH) {
                    for payload in &batch.ack().expect("a live batch") {
                        sink.accept(payload);
                    }
                }
            }
        }
    }
}

impl<T: Item> AsyncReceiver<T> for Worker<T> {
    async fn consume_async(&mut self, limit: usize, sink: &mut impl Sink<T>) {
        for _ in 0..limit {
            let Ok(delivery) = self.consumer.recv_async().await else {
                break;
            };
            sink.accept(&delivery.ack().expect("a live delivery"));
        }
    }
}
