use std::pin::pin;
use std::task::{Context, Poll, Waker};

use loom::thread::{self, JoinHandle};
use overtake::{
    Backoff, Consumer, ConsumerConfig, Delivery, Priority, PriorityQueue, QueueBuilder,
};

pub type Queue = PriorityQueue<u8>;

/// Unless `LOOM_MAX_PREEMPTIONS` says otherwise.
const PREEMPTIONS: usize = 3;

pub fn model(model: impl Fn() + Copy + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(PREEMPTIONS);
    builder.check(move || {
        // Loom's own stack is too small to build a queue on.
        let main = thread::Builder::new().stack_size(1 << 15).spawn(model);
        main.unwrap().join().unwrap();
    });
}

/// With no backoff, which would need the timer thread.
pub fn builder() -> QueueBuilder<u8> {
    Queue::builder().backoff(Backoff::none())
}

pub fn holding(builder: QueueBuilder<u8>, payloads: &[u8]) -> Queue {
    let queue = builder.build().unwrap();
    payloads.iter().for_each(|&payload| send(&queue, payload));
    queue
}

pub fn queue(payloads: &[u8]) -> Queue {
    holding(builder(), payloads)
}

pub fn send(queue: &Queue, payload: u8) {
    queue.send(payload, Priority::NORMAL).unwrap();
}

pub fn with_prefetch(queue: &Queue, prefetch: usize) -> Consumer<u8> {
    let config = ConsumerConfig::new().prefetch(prefetch);
    queue.consumer_with(config).unwrap()
}

/// Waits for a message and acks it.
pub fn take(consumer: &mut Consumer<u8>) -> u8 {
    consumer.recv().unwrap().ack().unwrap()
}

/// Acks all there is until `Closed`.
pub fn take_all(consumer: &mut Consumer<u8>) -> Vec<u8> {
    consumer.iter().map(|it| it.ack().unwrap()).collect()
}

pub fn spawn_take(mut consumer: Consumer<u8>) -> JoinHandle<u8> {
    thread::spawn(move || take(&mut consumer))
}

pub fn spawn_ack(delivery: Delivery<u8>) -> JoinHandle<u8> {
    thread::spawn(move || delivery.ack().unwrap())
}

/// Runs `action` on another thread, with a handle of its own.
pub fn spawn_with<R: 'static>(queue: &Queue, action: fn(&Queue) -> R) -> JoinHandle<R> {
    let queue = queue.clone();
    thread::spawn(move || action(&queue))
}

/// Polls once, with a waker that leads nowhere, and then drops the future.
pub fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}
