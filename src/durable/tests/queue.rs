//! Random use of a whole queue, with its own thread running, through power cut after power cut.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use fastrand::Rng;

use super::double::{Double, Image};
use super::harness::seeds;
use crate::durable::open::Tolerate;
use crate::{Backoff, Consumer, Delivery, ManualClock, MessageId, Priority, PriorityQueue};
use crate::{RecvError, SendError, SendOptions};

/// For each message, what a power cut may leave of it, from the last sync on. `None` is gone.
type Histories = BTreeMap<MessageId, Vec<Option<String>>>;

struct Run<'a> {
    rng: &'a mut Rng,
    histories: &'a mut Histories,
    clock: &'a ManualClock,
    queue: PriorityQueue<String>,
    consumer: Consumer<String>,
    in_hand: Vec<Delivery<String>>,
}

impl<'a> Run<'a> {
    fn open(
        disk: &Double,
        rng: &'a mut Rng,
        histories: &'a mut Histories,
        clock: &'a ManualClock,
    ) -> Self {
        let builder = PriorityQueue::builder()
            .clock(clock.clone())
            .backoff(Backoff::none())
            .max_redeliveries(2)
            .rate_limit(20, Duration::from_secs(1))
            .memory_limit([1, 3000, 1 << 20][rng.usize(..3)])
            .disk_limit(64 << 10);
        let opened = builder.open_disk(|| Ok(disk.shared()), Tolerate::Nothing, None);
        let (queue, _) = opened.unwrap();

        let mut found: BTreeMap<_, String> = queue.browse(|view| {
            let waiting = view.waiting().map(|it| (it.id, String::clone(it.payload)));
            let dead = view.dead_letters().map(|it| (it.id, it.payload.clone()));
            waiting.chain(dead).collect()
        });
        for (id, history) in histories.iter_mut() {
            let payload = found.remove(id);
            assert!(history.contains(&payload), "message {id}");
            *history = vec![payload];
        }
        assert_eq!(found, BTreeMap::new(), "these were never sent");
        Self {
            consumer: queue.consumer(),
            in_hand: Vec::new(),
            rng,
            histories,
            clock,
            queue,
        }
    }

    fn step(&mut self) {
        let ids = self.histories.keys().rev().take(30);
        let id = self.rng.choice(ids).copied().unwrap_or(MessageId::FIRST);
        match self.rng.u8(..20) {
            0..6 => self.send(),
            6..11 => self.receive(),
            11..15 if !self.in_hand.is_empty() => self.settle(),
            15 => {
                if let Some(payload) = self.queue.cancel(id) {
                    self.expect(id, &payload);
                    self.note(id, None);
                }
            }
            16 if self.queue.discard_dead_letter(id) => self.note(id, None),
            17 => _ = self.queue.redrive(|letter| letter.id == id),
            18 => self.clock.advance(Duration::from_millis(700)),
            19 => {
                self.queue.flush().unwrap();
                self.note_sync();
            }
            _ => _ = self.queue.reprioritize(id, Priority::HIGH),
        }
    }

    fn send(&mut self) {
        let message = |rng: &mut Rng| {
            let options = SendOptions::new(Priority::ALL[rng.usize(..10)]);
            let name = rng.u8(..3).to_string();
            let options = match rng.u8(..6) {
                0 => options.group(name),
                1 => options.tenant(name),
                2 => options.delay(Duration::from_secs(1)),
                3 => options.ttl(Duration::from_secs(1)),
                _ => options,
            };
            let padding = "x".repeat(rng.usize(..1500));
            (format!("{}{padding}", rng.u64(..)), options)
        };
        let batch: Vec<_> = (0..self.rng.u8(1..4)).map(|_| message(self.rng)).collect();
        let payloads: Vec<_> = batch.iter().map(|(payload, _)| payload.clone()).collect();
        match self.queue.send_batch(batch) {
            Ok(ids) => {
                for (id, payload) in ids.into_iter().zip(payloads) {
                    assert!(!self.histories.contains_key(&id), "id {id} was used twice");
                    self.note(id, Some(payload));
                }
                self.note_sync();
            }
            Err(SendError::Storage { cause, .. }) => {
                assert_eq!(cause.kind(), ErrorKind::StorageFull, "{cause}");
            }
            Err(other) => panic!("{other}"),
        }
    }

    fn receive(&mut self) {
        match self.consumer.try_recv() {
            Ok(delivery) => {
                self.expect(delivery.id(), delivery.payload());
                self.in_hand.push(delivery);
            }
            Err(error) => assert!(matches!(error, RecvError::Empty | RecvError::PrefetchFull)),
        }
    }

    fn settle(&mut self) {
        let delivery = (self.in_hand).swap_remove(self.rng.usize(..self.in_hand.len()));
        match self.rng.u8(..8) {
            0 => delivery.nack().unwrap(),
            1 => delivery.reject(&"no".repeat(500)).unwrap(),
            2 => delivery.release_after(Duration::from_secs(1)).unwrap(),
            _ => {
                self.note(delivery.id(), None);
                delivery.ack().unwrap();
            }
        }
    }

    fn expect(&self, id: MessageId, payload: &str) {
        let newest = self.histories[&id].last().unwrap();
        assert_eq!(newest.as_deref(), Some(payload), "message {id}");
    }

    fn note(&mut self, id: MessageId, state: Option<String>) {
        self.histories.entry(id).or_default().push(state);
    }

    fn note_sync(&mut self) {
        for history in self.histories.values_mut() {
            history.drain(..history.len() - 1);
        }
    }
}

#[test]
fn a_queue_loses_nothing_confirmed_and_revives_nothing_flushed() {
    for seed in seeds(12) {
        println!("seed {seed}");
        let (mut rng, clock) = (Rng::with_seed(seed), ManualClock::new());
        let (mut image, mut histories) = (Image::new(), Histories::new());
        for _ in 0..8 {
            let disk = Double::of(&image);
            let steps = rng.usize(..120);
            let mut run = Run::open(&disk, &mut rng, &mut histories, &clock);
            (0..steps).for_each(|_| run.step());
            image = disk.after_power_cut(run.rng);
            assert_eq!(run.queue.storage_error(), None);
        }
    }
}
