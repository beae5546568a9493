//! Consumers that do something other than ack each delivery. The sink sees a message once, at the
//! delivery that ends it.

use overtake::{Batch, Delivery, Failure};

use crate::{
    feature::HOUR,
    support::{
        ends::{AsyncReceiver, BATCH, Receiver, Sink},
        ours::{Interface, Worker},
        payload::Payload,
    },
};

const LIVE: &str = "a live delivery";
const REASON: &str = "the provider refused it";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settle {
    Ack,
    /// Acks one delivery in a hundred and drops the others, for cumulative mode.
    AckSome,
    /// Extends the deadline, then acks.
    Extend,
    /// Nacks every other delivery or batch: about one failure for each message.
    NackHalf,
    /// Releases every other delivery or batch.
    ReleaseHalf,
    Reject,
}

impl Settle {
    /// `run` settles every delivery itself, and cannot release one.
    pub fn reaches(self, interface: Interface) -> bool {
        interface != Interface::Run || !matches!(self, Self::AckSome | Self::ReleaseHalf)
    }

    fn gives_back(self) -> bool {
        matches!(self, Self::NackHalf | Self::ReleaseHalf)
    }
}

pub struct Settler<T: Payload> {
    worker: Worker<T>,
    policy: Policy,
}

impl<T: Payload> Settler<T> {
    pub fn new(worker: Worker<T>, settle: Settle) -> Self {
        let policy = Policy { settle, turn: 0 };
        Self { worker, policy }
    }

    /// Acks the last few that were dropped, which would otherwise come back.
    fn finish(&mut self) {
        let acked = self.worker.consumer.ack_all();
        acked.expect("nothing is stored");
    }
}

impl<T: Payload> Receiver<T> for Settler<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        let Self { worker, policy } = self;
        if policy.settle == Settle::Ack {
            return worker.consume(sink);
        }
        let consumer = &mut worker.consumer;
        match worker.interface {
            Interface::Recv | Interface::Async => {
                while let Ok(delivery) = consumer.recv() {
                    policy.settle(delivery, sink);
                }
            }
            Interface::Run => {
                let ended = consumer.run(|delivery| policy.handle(delivery, sink));
                ended.expect("the loop ends at the close");
            }
            Interface::Batch => {
                while let Ok(batch) = consumer.recv_batch(BATCH) {
                    policy.settle_batch(batch, sink);
                }
            }
        }
        self.finish();
    }
}

impl<T: Payload> AsyncReceiver<T> for Settler<T> {
    async fn consume_async(&mut self, limit: usize, sink: &mut impl Sink<T>) {
        if self.policy.settle == Settle::Ack {
            return self.worker.consume_async(limit, sink).await;
        }
        let mut ended = 0;
        while ended < limit {
            let Ok(delivery) = self.worker.consumer.recv_async().await else {
                return self.finish();
            };
            ended += usize::from(self.policy.settle(delivery, sink));
        }
    }
}

struct Policy {
    settle: Settle,
    turn: u64,
}

impl Policy {
    /// What to do with the next delivery or batch.
    fn next(&mut self) -> Settle {
        self.turn += 1;
        match self.settle {
            Settle::NackHalf | Settle::ReleaseHalf if self.turn.is_multiple_of(2) => Settle::Ack,
            Settle::AckSome if self.turn.is_multiple_of(100) => Settle::Ack,
            settle => settle,
        }
    }

    /// Whether that was the end of the message.
    fn settle<T: Payload>(&mut self, delivery: Delivery<T>, sink: &mut impl Sink<T>) -> bool {
        let settle = self.next();
        match settle {
            Settle::Ack => sink.accept(&delivery.ack().expect(LIVE)),
            Settle::AckSome => sink.accept(delivery.payload()),
            Settle::Extend => {
                delivery.extend(HOUR).expect(LIVE);
                sink.accept(&delivery.ack().expect(LIVE));
            }
            Settle::NackHalf => delivery.nack().expect(LIVE),
            Settle::ReleaseHalf => delivery.release().expect(LIVE),
            Settle::Reject => {
                sink.accept(delivery.payload());
                delivery.reject(REASON).expect(LIVE);
            }
        }
        !settle.gives_back()
    }

    fn settle_batch<T: Payload>(&mut self, batch: Batch<T>, sink: &mut impl Sink<T>) {
        if !self.settle.gives_back() {
            // A batch has no form of its own for these.
            for delivery in batch {
                self.settle(delivery, sink);
            }
            return;
        }
        match self.next() {
            Settle::NackHalf => batch.nack().expect(LIVE),
            Settle::ReleaseHalf => batch.release().expect(LIVE),
            _ => {
                let payloads = batch.ack().expect(LIVE);
                payloads.iter().for_each(|payload| sink.accept(payload));
            }
        }
    }

    fn handle<T: Payload>(
        &mut self,
        delivery: &Delivery<T>,
        sink: &mut impl Sink<T>,
    ) -> Result<(), Failure> {
        let outcome = match self.next() {
            Settle::NackHalf => return Err(REASON.into()),
            Settle::Reject => Err(Failure::permanent(REASON)),
            Settle::Extend => {
                delivery.extend(HOUR).expect(LIVE);
                Ok(())
            }
            _ => Ok(()),
        };
        sink.accept(delivery.payload());
        outcome
    }
}
