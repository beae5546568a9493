//! Producers and workers race, and every message ends once, as its script says.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{panic, thread};

use fastrand::Rng;
use overtake::{
    AckMode, Backoff, Consumer, ConsumerConfig, DeadReason, Delivery, Dispatch, Priority,
    PriorityQueue, QueueBuilder, RecvError,
};

const PRODUCERS: u32 = 4;
const WORKERS: u64 = 4;
const MESSAGES: u32 = 20_000;
const MAX_REDELIVERIES: u32 = 2;

/// Not `Clone`, so only the queue could make one end twice.
struct Job {
    number: u32,
    /// How often a worker failed it, to compare with the queue's count.
    failures: AtomicU32,
}

/// A job's number, and the reason if it ended as a dead letter.
type Ending = (u32, Option<DeadReason>);

fn scripted_death(number: u32) -> Option<DeadReason> {
    match number % 16 {
        0 => Some(DeadReason::TooManyRedeliveries),
        1 => Some(DeadReason::Rejected),
        _ => None,
    }
}

fn produce(queue: &PriorityQueue<Job>, producer: u32) {
    let mut rng = Rng::with_seed(producer.into());
    let numbers = Vec::from_iter((producer..MESSAGES).step_by(PRODUCERS as usize));
    for numbers in numbers.chunks(4) {
        let as_batch = rng.bool();
        let jobs = numbers.iter().map(|&number| {
            let failures = AtomicU32::new(0);
            (Job { number, failures }, rng.choice(Priority::ALL).unwrap())
        });
        if as_batch {
            queue.send_batch(jobs).unwrap();
        } else {
            jobs.for_each(|(job, priority)| _ = queue.send(job, priority).unwrap());
        }
    }
}

/// Settles in one of all possible ways, and returns the job's number if that was an ack.
fn handle(delivery: Delivery<Job>, rng: &mut Rng) -> Option<u32> {
    assert_eq!(delivery.redelivery_count(), delivery.failures.load(SeqCst));
    match scripted_death(delivery.number) {
        _ if rng.u8(..8) == 0 => delivery.release().unwrap(),
        Some(DeadReason::Rejected) => delivery.reject("scripted").unwrap(),
        None if delivery.is_last_attempt() || rng.u8(..4) > 0 => {
            return Some(delivery.ack().unwrap().number);
        }
        _ => fail(delivery, rng),
    }
    None
}

fn fail(delivery: Delivery<Job>, rng: &mut Rng) {
    delivery.failures.fetch_add(1, SeqCst);
    match rng.u8(..4) {
        0 => delivery.nack().unwrap(),
        1 => delivery.nack_after(Duration::from_micros(50)).unwrap(),
        2 => delivery.fail("scripted").unwrap(),
        _ => {
            let handler = panic::AssertUnwindSafe(move || {
                let _held = delivery;
                // Unlike `panic!`, this prints nothing.
                panic::resume_unwind(Box::new("scripted"))
            });
            panic::catch_unwind::<_, ()>(handler).unwrap_err();
        }
    }
}

fn receive(consumer: &mut Consumer<Job>, rng: &mut Rng) -> Result<Vec<Delivery<Job>>, RecvError> {
    match rng.u8(..4) {
        0 => consumer.recv().map(|delivery| vec![delivery]),
        1 => consumer.try_recv().map(|delivery| vec![delivery]),
        2 => (consumer.recv_timeout(Duration::from_micros(20))).map(|delivery| vec![delivery]),
        _ => consumer.recv_batch(8).map(Vec::from_iter),
    }
}

fn work(queue: &PriorityQueue<Job>, config: &ConsumerConfig, seed: u64) -> Vec<Ending> {
    let mut rng = Rng::with_seed(seed);
    let attach = || queue.consumer_with(config.clone()).unwrap();
    let mut consumer = attach();
    let mut acked = Vec::new();
    loop {
        let deliveries = match receive(&mut consumer, &mut rng) {
            Ok(deliveries) => deliveries,
            Err(RecvError::Closed) => return acked,
            Err(_) => continue,
        };
        if rng.u8(..32) == 0 {
            // The deliveries outlive the consumer that received them.
            consumer = attach();
        }
        let numbers = deliveries.into_iter().filter_map(|it| handle(it, &mut rng));
        acked.extend(numbers.map(|number| (number, None)));
    }
}

fn stress(builder: QueueBuilder<Job>, config: &ConsumerConfig) {
    let builder = builder.max_redeliveries(MAX_REDELIVERIES);
    let queue = &builder.backoff(Backoff::none()).build().unwrap();

    let mut endings: Vec<Ending> = thread::scope(|scope| {
        let worker = |seed| scope.spawn(move || work(queue, config, seed));
        let workers = Vec::from_iter((0..WORKERS).map(worker));
        thread::scope(|scope| {
            for producer in 0..PRODUCERS {
                scope.spawn(move || produce(queue, producer));
            }
        });
        queue.close();
        workers
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });

    let stats = queue.stats();
    assert_eq!((stats.waiting, stats.in_flight), (0, 0));
    assert_eq!(stats.acked, endings.len() as u64);
    let dead = queue.take_dead_letters().into_iter();
    endings.extend(dead.map(|letter| (letter.payload.number, Some(letter.reason))));
    endings.sort_by_key(|&(number, _)| number);
    assert_eq!(endings.len(), MESSAGES as usize);
    for (ending, number) in endings.into_iter().zip(0..) {
        assert_eq!(ending, (number, scripted_death(number)));
    }
}

#[test]
fn under_default_settings() {
    stress(PriorityQueue::builder(), &ConsumerConfig::new());
}

#[test]
fn when_senders_and_receivers_keep_blocking() {
    let builder = PriorityQueue::builder().capacity(8).max_in_flight(3);
    stress(builder, &ConsumerConfig::new().prefetch(2));
}

#[test]
fn under_eager_dispatch() {
    let config = ConsumerConfig::new().dispatch(Dispatch::Eager).prefetch(16);
    stress(PriorityQueue::builder().capacity(64), &config);
}

#[test]
fn under_cumulative_acks() {
    let config = ConsumerConfig::new().ack_mode(AckMode::Cumulative);
    stress(PriorityQueue::builder().capacity(64), &config);
}
