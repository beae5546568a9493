//! No receive returns a message while a better one stays ready throughout the call.

use std::thread;

use fastrand::Rng;
use overtake::{
    Consumer, ConsumerConfig, Dispatch, MessageId, Order, Priority, PriorityQueue, RecvError,
};

use crate::history::{Call, Event, Message, Ticks, Violation, find_violation};

const THREADS_A_SIDE: u64 = 3;
const SENDS_A_THREAD: usize = 600;
/// Small, so that producers and consumers have to take turns even on one core.
const CAPACITY: usize = 32;

fn produce(queue: &PriorityQueue<()>, sends: usize, ticks: &Ticks, seed: u64) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let send = |_| {
        let priority = rng.choice(Priority::ALL).unwrap();
        let (id, ticks) = ticks.time(|| queue.send((), priority).unwrap());
        (Call::Offer(Message::new(priority, id)), ticks)
    };
    (0..sends).map(send).collect()
}

fn consume(mut consumer: Consumer<()>, ticks: &Ticks, seed: u64) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let mut events = Vec::new();
    loop {
        let (result, span) = ticks.time(|| match rng.u8(..3) {
            0 => consumer.recv(),
            1 => futures::executor::block_on(consumer.recv_async()),
            _ => consumer.try_recv(),
        });
        match result {
            Ok(delivery) => {
                let message = Message::new(delivery.priority(), delivery.id());
                events.push((Call::Receive(Some(message)), span));
                if rng.u8(..8) == 0 {
                    let ((), span) = ticks.time(|| delivery.release().unwrap());
                    events.push((Call::Offer(message), span));
                } else {
                    delivery.ack().unwrap();
                }
            }
            Err(RecvError::Empty) => events.push((Call::Receive(None), span)),
            Err(RecvError::Closed) => return events,
            Err(error) => panic!("{error}"),
        }
    }
}

fn record(order: Order, dispatch: Dispatch) -> Vec<Event> {
    let ticks = &Ticks::default();
    let queue = PriorityQueue::builder().order(order).capacity(CAPACITY);
    let queue = queue.build().unwrap();
    let config = ConsumerConfig::new().dispatch(dispatch);
    let consumers: Vec<_> = (0..THREADS_A_SIDE)
        .map(|_| queue.consumer_with(config.clone()).unwrap())
        .collect();
    // With a backlog from the start, a wrong order shows however the threads are scheduled.
    let mut history = produce(&queue, CAPACITY, ticks, 0);

    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (consumer, seed) in consumers.into_iter().zip(1..) {
            let queue = queue.clone();
            threads.push(scope.spawn(move || produce(&queue, SENDS_A_THREAD, ticks, seed)));
            threads.push(scope.spawn(move || consume(consumer, ticks, !seed)));
        }
        drop(queue);
        history.extend(threads.into_iter().flat_map(|it| it.join().unwrap()));
    });
    history
}

#[test]
fn holds_under_default_order_and_dispatch() {
    let history = record(Order::Priority, Dispatch::OnDemand);

    assert_eq!(find_violation(history), None);
}

#[test]
fn the_check_catches_fifo_order() {
    assert!(find_violation(record(Order::Fifo, Dispatch::OnDemand)).is_some());
}

#[test]
fn the_check_catches_eager_dispatch() {
    assert!(find_violation(record(Order::Priority, Dispatch::Eager)).is_some());
}

#[test]
fn the_check_blames_a_receive_only_for_what_was_ready_throughout() {
    let message = |priority, id: &str| Message::new(priority, id.parse::<MessageId>().unwrap());
    let (low, high) = (message(Priority::LOW, "1"), message(Priority::HIGH, "2"));
    let check = |high_sent, high_received| {
        find_violation(vec![
            (Call::Offer(low), 0..1),
            (Call::Receive(Some(low)), 10..20),
            (Call::Offer(high), high_sent),
            (Call::Receive(Some(high)), high_received),
        ])
    };

    let violation = Violation {
        received: Some(low),
        passed_over: high,
    };
    assert_eq!(check(2..9, 21..30), Some(violation));
    assert_eq!(check(2..11, 21..30), None, "its send had not returned");
    assert_eq!(check(2..9, 19..30), None, "another may have taken it");
}
