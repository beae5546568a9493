//! One run: a producer thread, a queue, and a provider that takes one call at a time.

use std::sync::mpsc::{self, Receiver, Sender};
use std::{fmt, io, thread};

use overtake::{Consumer, ConsumerConfig, Dispatch, Order, Priority, PriorityQueue};

use crate::Result;

/// The urgent SMS arrive during this call.
pub const ARRIVAL: u32 = 3;

/// A message, numbered from 1 within its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sms {
    Ordinary(u32),
    Urgent(u32),
}

/// How many SMS of each kind the producer sends.
#[derive(Clone, Copy)]
pub struct Traffic {
    pub backlog: u32,
    pub urgent: u32,
}

/// The settings that decide where an urgent SMS goes out.
#[derive(Clone, Copy)]
pub struct Setup {
    pub order: Order,
    pub dispatch: Dispatch,
    pub flow_limit: usize,
}

impl Setup {
    /// What the crate does when nothing is set.
    pub const DEFAULT: Self = Self {
        order: Order::Priority,
        dispatch: Dispatch::OnDemand,
        flow_limit: 1000,
    };

    pub const COMPARED: [Self; 5] = [
        Self {
            order: Order::Fifo,
            ..Self::DEFAULT
        },
        Self::broker(1000),
        Self::broker(10),
        Self::broker(1),
        Self::DEFAULT,
    ];

    const fn broker(flow_limit: usize) -> Self {
        Self {
            dispatch: Dispatch::Eager,
            flow_limit,
            ..Self::DEFAULT
        }
    }
}

/// Returns every SMS in the order in which it reached the provider. `call` is the provider's API,
/// and is told each SMS's place in that order.
pub fn run(
    setup: Setup,
    traffic: Traffic,
    call: impl FnMut(u32, Sms) -> io::Result<()>,
) -> Result<Vec<Sms>> {
    let queue = PriorityQueue::builder().order(setup.order).build()?;
    let config = ConsumerConfig::new()
        .prefetch(setup.flow_limit)
        .dispatch(setup.dispatch);
    let consumer = queue.consumer_with(config)?;

    // A handshake, not a sleep, times the urgent SMS, so every run gives the same order.
    let (cue, await_cue) = mpsc::channel();
    let (done, await_done) = mpsc::channel();
    let producer = thread::spawn(move || produce(queue, traffic, await_cue, done));
    let sent = provide(consumer, call, cue, await_done)?;
    producer.join().expect("the producer does not panic")?;
    Ok(sent)
}

/// Owns the only handle, so the queue closes when this returns.
fn produce(
    queue: PriorityQueue<Sms>,
    traffic: Traffic,
    cue: Receiver<()>,
    done: Sender<()>,
) -> Result<()> {
    for number in 1..=traffic.backlog {
        queue.send(Sms::Ordinary(number), Priority::new(1)?)?;
    }
    cue.recv()?;
    for number in 1..=traffic.urgent {
        queue.send(Sms::Urgent(number), Priority::HIGHEST)?;
    }
    Ok(done.send(())?)
}

fn provide(
    mut consumer: Consumer<Sms>,
    mut call: impl FnMut(u32, Sms) -> io::Result<()>,
    cue: Sender<()>,
    done: Receiver<()>,
) -> Result<Vec<Sms>> {
    let mut sent = Vec::new();
    for (place, delivery) in (1..).zip(consumer.iter()) {
        if place == ARRIVAL {
            cue.send(())?;
            done.recv()?;
        }
        call(place, *delivery)?;
        sent.push(delivery.ack()?);
    }
    Ok(sent)
}

/// The places, counted from 1, at which the urgent SMS went out.
pub fn urgent_places(sent: &[Sms]) -> Vec<u32> {
    (1..)
        .zip(sent)
        .filter_map(|(place, sms)| matches!(sms, Sms::Urgent(_)).then_some(place))
        .collect()
}

impl fmt::Display for Sms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ordinary(number) => write!(f, "ordinary {number}"),
            Self::Urgent(number) => write!(f, "URGENT {number}"),
        }
    }
}
