//! A feature is a set of departures from the plain path. This runs traffic through one.

use std::{
    convert::identity,
    iter, mem,
    sync::Arc,
    time::{Duration, Instant},
};

use overtake::{
    ConsumerConfig, Delivery, ManualClock, Outcome, Priority, PriorityQueue, QueueBuilder,
    SendOptions, Ticket,
};
use parking_lot::Mutex;

use crate::{
    settling::{Settle, Settler},
    support::{
        ends::{AsyncSender, Messages, Sender},
        job::Job,
        ours::{Interface, Producer},
        payload::Payload,
    },
};

/// Longer than any run.
pub const HOUR: Duration = Duration::from_secs(3600);

/// Gives the options of a message from its serial number and priority.
type MakeOptions = fn(u64, Priority) -> SendOptions;

/// Leaves bystanders in the queue, and may give a delivery to hold throughout the run.
type Prepare<T> = fn(&PriorityQueue<T>) -> Option<Delivery<T>>;

pub struct Feature<T: Payload> {
    pub name: &'static str,
    pub settle: Settle,
    queue: fn(QueueBuilder<T>) -> QueueBuilder<T>,
    consumer: fn(ConsumerConfig) -> ConsumerConfig,
    options: Option<MakeOptions>,
    prepare: Option<Prepare<T>>,
    manual_clock: bool,
    tracked: bool,
    sends: usize,
}

impl<T: Payload> Feature<T> {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            settle: Settle::Ack,
            queue: identity,
            consumer: identity,
            options: None,
            prepare: None,
            manual_clock: false,
            tracked: false,
            sends: 1,
        }
    }

    pub fn queue(self, queue: fn(QueueBuilder<T>) -> QueueBuilder<T>) -> Self {
        Self { queue, ..self }
    }

    pub fn consumer(self, consumer: fn(ConsumerConfig) -> ConsumerConfig) -> Self {
        Self { consumer, ..self }
    }

    pub fn settle(self, settle: Settle) -> Self {
        Self { settle, ..self }
    }

    pub fn options(mut self, options: MakeOptions) -> Self {
        self.options = Some(options);
        self
    }

    /// For one-thread shapes only: there the queue is cleared after the clock has stopped.
    pub fn beforehand(mut self, prepare: Prepare<T>) -> Self {
        self.prepare = Some(prepare);
        self
    }

    /// An hour passes after each backlog is sent.
    pub fn manual_clock(mut self) -> Self {
        self.manual_clock = true;
        self
    }

    /// Every message has a ticket, whose outcome is read.
    pub fn tracked(mut self) -> Self {
        self.tracked = true;
        self
    }

    /// Each backlog is sent this many times over. For one-thread shapes, and keys that coalesce.
    pub fn sends(self, sends: usize) -> Self {
        Self { sends, ..self }
    }

    pub fn time(&self, interface: Interface, job: &Job) -> Duration {
        let clock = self.manual_clock.then(ManualClock::new);
        let mut builder = (self.queue)(PriorityQueue::builder());
        if let Some(clock) = &clock {
            builder = builder.clock(clock.clone());
        }
        let queue = builder.build().expect("valid settings");

        let bystanders = self.prepare.map(|prepare| Bystanders {
            held: prepare(&queue),
            queue: queue.clone(),
        });
        let settlers = Vec::from_iter((0..job.consumers()).map(|_| {
            let consumer = queue.consumer_with((self.consumer)(ConsumerConfig::new()));
            let worker = interface.worker(consumer.expect("valid settings"));
            Settler::new(worker, self.settle)
        }));
        let tickets = self.tracked.then(Arc::<Tickets>::default);
        let sender = Arc::new(Sending {
            producer: interface.producer(queue),
            options: self.options,
            sends: self.sends,
            tickets: tickets.clone(),
            clock,
            _bystanders: bystanders,
        });
        let time = interface.drive((sender, settlers), job);
        time + tickets.map_or(Duration::ZERO, |tickets| tickets.read_the_last())
    }
}

/// The tickets whose outcome has not been read yet.
#[derive(Default)]
struct Tickets(Mutex<Vec<Ticket>>);

impl Tickets {
    /// Checks the outcomes that have come, and hands over the tickets that are still open.
    fn read(&self) -> Vec<Ticket> {
        let mut tickets = mem::take(&mut *self.0.lock());
        tickets.retain(|ticket| {
            let outcome = ticket.wait_timeout(Duration::ZERO);
            assert!(matches!(outcome, None | Some(Outcome::Acked)));
            outcome.is_none()
        });
        tickets
    }

    fn keep(&self, tickets: Vec<Ticket>) {
        *self.0.lock() = tickets;
    }

    /// The last backlog's tickets outlast the timed run, but reading them is part of its cost.
    fn read_the_last(&self) -> Duration {
        let start = Instant::now();
        assert!(self.read().is_empty(), "every message was acked");
        start.elapsed()
    }
}

/// Messages that are no part of the traffic. They leave with the sender, so that the consumer
/// sees the queue end.
struct Bystanders<T: Payload> {
    queue: PriorityQueue<T>,
    held: Option<Delivery<T>>,
}

impl<T: Payload> Drop for Bystanders<T> {
    fn drop(&mut self) {
        drop(self.queue.drain());
        if let Some(held) = self.held.take() {
            held.ack().expect("a live delivery");
        }
    }
}

struct Sending<T: Payload> {
    producer: Producer<T>,
    options: Option<MakeOptions>,
    sends: usize,
    tickets: Option<Arc<Tickets>>,
    clock: Option<ManualClock>,
    _bystanders: Option<Bystanders<T>>,
}

impl<T: Payload> Sending<T> {
    fn let_time_pass(&self) {
        if let Some(clock) = &self.clock {
            clock.advance(HOUR);
        }
    }
}

impl<T: Payload> Sender<T> for Arc<Sending<T>> {
    fn send_all(&self, messages: impl Messages<T>) {
        if let Some(tickets) = &self.tickets {
            let mut open = tickets.read();
            self.producer.send(with_tickets(messages, &mut open));
            tickets.keep(open);
        } else if let Some(options) = self.options {
            for messages in iter::repeat_n(messages, self.sends) {
                self.producer.send(with_options(messages, options));
            }
        } else {
            self.producer.send_all(messages);
        }
        self.let_time_pass();
    }
}

impl<T: Payload> AsyncSender<T> for Arc<Sending<T>> {
    async fn send_all_async(&self, messages: impl Messages<T>) {
        let Sending { producer, .. } = &**self;
        if let Some(tickets) = &self.tickets {
            let mut open = tickets.read();
            producer.send_async(with_tickets(messages, &mut open)).await;
            tickets.keep(open);
        } else if let Some(options) = self.options {
            for messages in iter::repeat_n(messages, self.sends) {
                producer.send_async(with_options(messages, options)).await;
            }
        } else {
            producer.send_all_async(messages).await;
        }
        self.let_time_pass();
    }
}

fn with_tickets<T: Payload>(
    messages: impl Messages<T>,
    tickets: &mut Vec<Ticket>,
) -> impl ExactSizeIterator<Item = (T, SendOptions)> + Send {
    messages.map(|(payload, priority)| {
        let (options, ticket) = SendOptions::new(priority).tracked();
        tickets.push(ticket);
        (payload, options)
    })
}

pub fn with_options<T: Payload>(
    messages: impl Messages<T>,
    options: MakeOptions,
) -> impl ExactSizeIterator<Item = (T, SendOptions)> + Send {
    messages.map(move |(payload, priority)| {
        let options = options(payload.serial(), priority);
        (payload, options)
    })
}
