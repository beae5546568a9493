//! Threads and tasks that receive and settle in every way until the queue shuts down.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use fastrand::Rng;
use overtake::{
    AckMode, Consumer, ConsumerConfig, Delivery, Dispatch, Failure, Priority, RecvError,
    SettleError,
};
use tokio::runtime::Runtime;
use tokio::task::{JoinSet, yield_now};

use crate::Rig;
use crate::ledger::{Ledger, Serial};
use crate::setups::{Setup, TICK};

const BATCH: usize = 8;

type Received = Result<Vec<Delivery<Serial>>, RecvError>;

pub fn start(rig: &Rig, setup: Setup, runtime: &Runtime) -> JoinSet<()> {
    let _context = runtime.enter();
    let mut workers = JoinSet::new();
    for seed in 0..2 {
        let thread = Worker::new(rig, setup, seed);
        workers.spawn_blocking(|| thread.work_blocking());
        workers.spawn(Worker::new(rig, setup, !seed).work_async());
    }
    // `run` does not tell whether its ack came before the timeout, so it needs a queue with none.
    if setup != Setup::Impatient {
        let rig = rig.clone();
        workers.spawn_blocking(move || run(&rig));
    }
    workers
}

fn run(rig: &Rig) {
    let mut rng = Rng::with_seed(2);
    let handler = |delivery: &Delivery<Serial>| match rng.u8(..32) {
        0 => Err("scripted".into()),
        1 => Err(Failure::permanent("scripted")),
        2 => scripted_panic(),
        _ => {
            rig.ledger.end(**delivery);
            Ok(())
        }
    };
    rig.queue.consumer().run(handler).unwrap();
}

/// Unlike `panic!`, this does not call the panic hook.
fn scripted_panic() -> ! {
    panic::resume_unwind(Box::new("scripted"))
}

/// Keeps replacing its consumer with one of other settings.
struct Worker {
    rig: Rig,
    setup: Setup,
    rng: Rng,
    consumer: Consumer<Serial>,
    ack_mode: AckMode,
    /// Whether it takes urgent messages only.
    is_reserved: bool,
}

impl Worker {
    fn new(rig: &Rig, setup: Setup, seed: u64) -> Self {
        Self {
            rig: rig.clone(),
            setup,
            rng: Rng::with_seed(seed),
            consumer: rig.queue.consumer(),
            ack_mode: AckMode::Individual,
            is_reserved: seed == 0,
        }
    }

    fn replace_consumer(&mut self) {
        let rng = &mut self.rng;
        self.ack_mode = *rng.choice(self.setup.ack_modes()).unwrap();
        let mut config = ConsumerConfig::new()
            .ack_mode(self.ack_mode)
            .prefetch(rng.usize(1..=2 * BATCH));
        if rng.u8(..4) == 0 {
            config = config.dispatch(Dispatch::Eager);
        }
        if self.is_reserved {
            config = config.min_priority(Priority::HIGH);
        }
        self.consumer = self.rig.queue.consumer_with(config).unwrap();
    }

    fn work_blocking(mut self) {
        loop {
            let consumer = &mut self.consumer;
            let received = match self.rng.u8(..8) {
                0 => consumer.try_recv().map(|it| vec![it]),
                1 => consumer.recv_timeout(TICK).map(|it| vec![it]),
                2 => consumer.recv_batch_within(BATCH, TICK).map(Vec::from_iter),
                3 | 4 => consumer.recv_batch(BATCH).map(Vec::from_iter),
                _ => consumer.recv().map(|it| vec![it]),
            };
            if !self.carries_on_after(received) {
                return;
            }
        }
    }

    async fn work_async(mut self) {
        loop {
            let consumer = &mut self.consumer;
            let received = match self.rng.u8(..8) {
                0 => tokio::select! {
                    result = consumer.recv_async() => result.map(|it| vec![it]),
                    () = yield_now() => Err(RecvError::Empty),
                },
                #[cfg(feature = "futures")]
                1 => tokio::select! {
                    next = futures::StreamExt::next(consumer) => Ok(Vec::from_iter(next)),
                    () = yield_now() => Err(RecvError::Empty),
                },
                2 => (consumer.recv_batch_within_async(BATCH, TICK).await).map(Vec::from_iter),
                3 | 4 => consumer.recv_batch_async(BATCH).await.map(Vec::from_iter),
                _ => consumer.recv_async().await.map(|it| vec![it]),
            };
            if !self.carries_on_after(received) {
                return;
            }
        }
    }

    fn carries_on_after(&mut self, received: Received) -> bool {
        let deliveries = match received {
            Ok(deliveries) => deliveries,
            Err(RecvError::Empty) => return true,
            Err(RecvError::Closed) => return false,
            Err(error) => panic!("{error}"),
        };
        match self.ack_mode {
            AckMode::Auto => self.rig.ledger.end_all(deliveries.iter().map(|it| **it)),
            AckMode::Cumulative => self.settle_together(deliveries),
            _ => deliveries.into_iter().for_each(|it| self.settle(it)),
        }
        if self.rng.u8(..32) == 0 {
            self.replace_consumer();
        }
        true
    }

    fn settle_together(&mut self, deliveries: Vec<Delivery<Serial>>) {
        let serials = Vec::from_iter(deliveries.into_iter().map(|dropped| *dropped));
        match self.rng.u8(..16) {
            0 => assert_eq!(self.consumer.recover(), Ok(serials.len())),
            1 => self.replace_consumer(),
            _ => {
                assert_eq!(self.consumer.ack_all(), Ok(serials.len()));
                self.rig.ledger.end_all(serials);
            }
        }
    }

    fn settle(&mut self, delivery: Delivery<Serial>) {
        let ledger = &self.rig.ledger;
        let result = match self.rng.u8(..64) {
            0 => delivery.nack(),
            1 => delivery.nack_after(TICK),
            2 => delivery.fail("scripted"),
            3 => delivery.reject("scripted"),
            4 => delivery.release(),
            5 => return drop(delivery),
            6 => {
                return drop(panic::catch_unwind(AssertUnwindSafe(|| {
                    panic_holding(delivery)
                })));
            }
            7 => ack_at_the_deadline(delivery, ledger),
            _ => ack(delivery, ledger),
        };
        let may_be_late = self.setup == Setup::Impatient;
        assert!(result.is_ok() || (may_be_late && result == Err(SettleError::Stale)));
    }
}

fn panic_holding(_delivery: Delivery<Serial>) {
    scripted_panic()
}

fn ack(delivery: Delivery<Serial>, ledger: &Ledger) -> Result<(), SettleError> {
    delivery.ack().map(|serial| ledger.end(serial))
}

/// Races the ack timeout, and then whoever receives the copy.
fn ack_at_the_deadline(delivery: Delivery<Serial>, ledger: &Ledger) -> Result<(), SettleError> {
    delivery.extend(Duration::ZERO)?;
    std::thread::yield_now();
    ack(delivery, ledger)
}
