//! Runs each operation on a real queue and on the model, and compares them. In every assertion
//! the left side is the library's and the right side the model's.

mod home;
mod senders;
mod task;
mod translate;
mod workers;

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use overtake::{ManualClock, MessageId, PriorityQueue, Stats};

use crate::model::{Dead, Estate, Id, Listed, Model, Payload};
use crate::scenario::{Life, Op, Pick, Settlement};
pub use home::Home;
use senders::Sending;
use workers::{Held, Worker};

pub fn run(lives: &[Life], home: Home) {
    let mut estate = Estate::new(home.is_durable());
    let mut world = World {
        home,
        clock: ManualClock::new(),
        last_payload: 0,
    };
    for life in lives {
        let mut harness = Harness::start(life, world, estate);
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
    last_payload: Payload,
}

struct Harness {
    world: World,
    queue: PriorityQueue<Payload>,
    model: Model,
    senders: Vec<Sending>,
    workers: Vec<Worker>,
    held: Vec<Held>,
    called_back: Receiver<Dead>,
    inspected: bool,
}

impl Harness {
    fn start(life: &Life, mut world: World, estate: Estate) -> Self {
        let (callback, called_back) = channel();
        let builder = translate::builder(&life.settings, callback).clock(world.clock.clone());
        let mut harness = Self {
            queue: world.home.start(builder),
            world,
            model: Model::new(life.settings.clone(), estate),
            senders: Vec::new(),
            workers: Vec::new(),
            held: Vec::new(),
            called_back,
            inspected: life.inspected,
        };
        harness.compare();
        harness
    }

    fn stop(mut self, life: &Life) -> (World, Estate) {
        if life.ends_abruptly {
            self.step(&Op::Shutdown);
        }
        self.let_go();
        // A durable queue must also end well when it is only dropped.
        if !self.world.home.is_durable() {
            self.step(&Op::Shutdown);
        }
        self.compare();
        drop((self.senders, self.held, self.workers, self.queue));
        self.world.clock.advance(life.downtime);
        (self.world, self.model.into_estate(life.downtime))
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
            Op::TryRecv(consumer) => self.try_recv(consumer),
            Op::Recv(consumer) => self.recv(consumer, None),
            Op::RecvBatch(consumer, max) => self.recv(consumer, Some(max)),

            Op::Settle(held, how) => self.settle(held, how),
            Op::Extend(held, span) => self.extend(held, span),
            Op::AckAll(consumer) => self.ack_all(consumer),
            Op::Recover(consumer) => self.recover(consumer),

            Op::Advance(span) => {
                self.world.clock.advance(span);
                self.model.advance(span);
            }
            Op::Cancel(pick) => {
                let (id, number) = self.recent_id(pick);
                assert_eq!(
                    self.queue.cancel(id),
                    self.model.cancel(number),
                    "cancel of {id}"
                );
            }
            Op::Reprioritize(pick, priority) => {
                let (id, number) = self.recent_id(pick);
                let found = self.queue.reprioritize(id, priority);
                assert_eq!(
                    found,
                    self.model.reprioritize(number, priority),
                    "reprioritize {id}"
                );
            }
            Op::Redrive(divisor) => {
                let chosen = |payload: Payload| payload.is_multiple_of(divisor);
                let redriven = self.queue.redrive(|letter| chosen(letter.payload));
                assert_eq!(redriven, self.model.redrive(chosen), "redrive");
            }
            Op::TakeDeadLetters => {
                let taken = translate::dead_letters(&self.queue.take_dead_letters());
                assert_eq!(taken, self.model.take_dead_letters(), "take_dead_letters");
            }
            Op::Drain => assert_eq!(self.queue.drain(), self.model.drain(), "drain"),
            Op::Pause => {
                self.queue.pause();
                self.model.set_paused(true);
            }
            Op::Resume => {
                self.queue.resume();
                self.model.set_paused(false);
            }
            Op::Close => {
                self.queue.close();
                self.model.close();
            }
            Op::Shutdown => self.shutdown(),
        }
    }

    fn shutdown(&mut self) {
        let leftovers = self.queue.shutdown(Duration::ZERO);
        let waiting = leftovers.waiting.iter().map(|left| Listed {
            id: translate::number(left.id),
            payload: left.payload,
            priority: left.priority,
            redelivery_count: left.redelivery_count,
        });
        let dead = translate::dead_letters(&leftovers.dead);
        assert_eq!(
            (waiting.collect(), dead, leftovers.in_flight),
            self.model.shutdown(),
            "shutdown"
        );
        self.world.home.keep(leftovers);
    }

    /// One of the last few ids, whatever has become of it, or the next one to be given.
    fn recent_id(&self, Pick(pick): Pick) -> (MessageId, Id) {
        let number = (self.model.last_id() + 1)
            .saturating_sub(pick as Id % 10)
            .max(1);
        (translate::message_id(number), number)
    }

    /// An executor's work. Which of several waiters is woken is the library's choice.
    fn run_woken_tasks(&mut self) {
        loop {
            if let Some(index) = self
                .senders
                .iter()
                .position(|sender| sender.task.is_woken())
            {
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
            let missed = self.model.clone().poll_send(parcels);
            assert!(missed.is_pending(), "a sender was not woken for {missed:?}");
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

    fn compare(&mut self) {
        let (waiting, dead) = self.queue.browse(|view| {
            let waiting = view.waiting().map(|message| Listed {
                id: translate::number(message.id),
                payload: *message.payload,
                priority: message.priority,
                redelivery_count: message.redelivery_count,
            });
            (
                waiting.collect::<Vec<_>>(),
                translate::dead_letters(view.dead_letters()),
            )
        });
        assert_eq!(waiting, self.model.waiting(), "the waiting messages");
        assert_eq!(dead, self.model.dead_letters(), "the dead letters");
        let called_back: Vec<_> = self.called_back.try_iter().collect();
        assert_eq!(
            called_back,
            std::mem::take(&mut self.model.called_back),
            "the callback"
        );

        let stats = self.queue.stats();
        let receivers = self
            .workers
            .iter()
            .filter(|worker| worker.receiving.is_some())
            .count();
        assert_eq!(stats, self.model.stats(receivers));
        assert_eq!(stats.sent, accounted_for(&stats), "the totals of {stats:?}");

        assert_eq!(self.queue.len(), waiting.len(), "len");
        assert_eq!(self.queue.is_empty(), waiting.is_empty(), "is_empty");
        assert_eq!(self.queue.is_closed(), self.model.is_closed(), "is_closed");
        let is_idle = stats.waiting + stats.in_flight == 0;
        assert_eq!(
            self.queue.wait_idle_timeout(Duration::ZERO),
            is_idle,
            "wait_idle_timeout"
        );
    }
}

fn accounted_for(stats: &Stats) -> u64 {
    let present = stats.waiting + stats.in_flight + stats.dead_letters;
    let gone =
        stats.acked + stats.withdrawn + stats.dead_letters_taken + stats.dead_letters_dropped;
    present as u64 + gone
}
