//! Runs each operation on a real queue and on the model, and compares them. In every assertion
//! the left side is the library's and the right side the model's.

pub mod answer;
mod compare;
mod home;
mod operator;
pub mod request;
mod senders;
mod task;
mod workers;

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use overtake::{ManualClock, PriorityQueue};

use crate::model::{Dead, Estate, Model, Payload};
use crate::scenario::{End, Life, Op, Pick, Settlement};
pub use home::Home;
use senders::{Sending, Tracking, check_tickets};
use workers::{Held, Worker};

pub fn run(lives: &[Life], home: Home) {
    let mut estate = None;
    let mut world = World {
        home,
        clock: ManualClock::new(),
        now: Duration::ZERO,
        last_payload: 0,
    };
    for life in lives {
        let mut harness = Harness::start(life, world, estate);
        if harness.model.is_seeking_a_culprit() {
            return;
        }
        harness.compare();
        for op in &life.steps {
            harness.step(op);
        }
        (world, estate) = harness.stop(life);
    }
}

/// What outlives a queue.
struct World {
    home: Home,
    clock: ManualClock,
    now: Duration,
    last_payload: Payload,
}

impl World {
    fn advance(&mut self, span: Duration) {
        self.clock.advance(span);
        self.now += span;
    }
}

struct Harness {
    world: World,
    queue: PriorityQueue<Payload>,
    model: Model,
    senders: Vec<Sending>,
    tickets: Vec<Tracking>,
    workers: Vec<Worker>,
    held: Vec<Held>,
    called_back: Receiver<Dead>,
    inspected: bool,
}

impl Harness {
    fn start(life: &Life, mut world: World, estate: Option<Estate>) -> Self {
        let (callback, called_back) = channel();
        let builder = request::builder(&life.settings, callback).clock(world.clock.clone());
        let durable = world.home.is_durable();
        let mut harness = Self {
            queue: world.home.start(builder, &life.settings),
            model: Model::new(life.settings.clone(), durable, world.now, estate),
            world,
            senders: Vec::new(),
            tickets: Vec::new(),
            workers: Vec::new(),
            held: Vec::new(),
            called_back,
            inspected: life.inspected,
        };
        let listed = harness.queue.browse(|view| answer::waiting(&view));
        harness.model.adopt_doubtful_ages(&listed);
        harness
    }

    fn stop(mut self, life: &Life) -> (World, Option<Estate>) {
        if life.end == End::Abrupt {
            self.step(&Op::Shutdown);
        }
        self.let_go();
        if life.end != End::Dropped {
            self.step(&Op::Shutdown);
        }
        self.compare();
        let mut downtime = life.downtime;
        if self.model.has_left_its_folder() {
            // Nothing falls due any more, though the handle is still there.
            self.world.advance(std::mem::take(&mut downtime));
            self.compare();
        }

        drop((self.senders, self.held, self.workers, self.queue));
        let estate = self.model.drop_queue();
        check_tickets(&mut self.tickets, |payload| self.model.outcome(payload));
        assert_eq!(self.tickets.len(), 0, "tickets that never got an outcome");
        self.world.advance(downtime);
        (self.world, estate)
    }

    /// Drops every waiting send, delivery and consumer, each as a step of its own.
    fn let_go(&mut self) {
        while !self.model.has_left_its_folder() {
            self.step(&if !self.senders.is_empty() {
                Op::AbandonSend(Pick(0))
            } else if !self.held.is_empty() {
                Op::Settle(Pick(0), Settlement::Drop)
            } else if !self.workers.is_empty() {
                Op::Detach(Pick(0))
            } else {
                return;
            });
        }
    }

    fn step(&mut self, op: &Op) {
        // Nothing that happens after this is stored.
        if self.model.has_left_its_folder() {
            return;
        }
        self.apply(op);
        self.run_woken_tasks();
        self.check_that_none_oversleeps();
        check_tickets(&mut self.tickets, |payload| self.model.outcome(payload));
        if self.inspected {
            self.compare();
        }
    }

    fn apply(&mut self, op: &Op) {
        match *op {
            Op::TrySend(letter) => self.try_send(letter),
            Op::Send(letter) => self.send(letter),
            Op::SendBatch(ref letters) => self.send_batch(letters),
            Op::AbandonSend(sender) => self.abandon_send(sender),

            Op::Attach(settings) => self.attach(settings),
            Op::Detach(consumer) => self.detach(consumer),
            Op::TryRecv(consumer) => self.try_recv(consumer, None),
            Op::TryRecvBatch(consumer, max) => self.try_recv(consumer, Some(max)),
            Op::Recv(consumer) => self.recv(consumer, None),
            Op::RecvBatch(consumer, max) => self.recv(consumer, Some(max)),

            Op::Settle(held, how) => self.settle(held, how),
            Op::Split(held) => self.split(held),
            Op::Extend(held, span) => self.extend(held, span),
            Op::AckAll(consumer) => self.ack_all(consumer),
            Op::Recover(consumer) => self.recover(consumer),

            Op::Advance(span) => {
                self.world.advance(span);
                self.model.advance(span);
            }
            Op::Operate(command) => self.operate(command),
            Op::Tenant(name, command) => self.operate_tenant(name, command),
            Op::Shutdown => self.shutdown(),
        }
    }

    /// An executor's work. Which of several waiters is woken is the library's choice.
    fn run_woken_tasks(&mut self) {
        loop {
            if let Some(index) = self.senders.iter().position(|it| it.task.is_woken()) {
                self.poll_sender(index);
            } else if let Some(index) = self.workers.iter().position(Worker::is_woken) {
                self.poll_receiver(index);
            } else {
                return;
            }
        }
    }

    fn check_that_none_oversleeps(&self) {
        for Sending { parcels, .. } in &self.senders {
            assert!(
                self.model.is_blocked(parcels),
                "the sender of {parcels:?} was not woken"
            );
        }
        for worker in &self.workers {
            if let Some(receiving) = &worker.receiving {
                let missed = self.model.overdue(worker.serial, receiving.max);
                assert!(
                    missed.is_pending(),
                    "a receiver was not woken for {missed:?}"
                );
            }
        }
    }
}
