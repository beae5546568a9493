//! How late a short delay ends for a consumer that is asleep.

use std::{
    thread,
    time::{Duration, Instant},
};

use overtake::{Priority, PriorityQueue, SendOptions};

use crate::{
    Options,
    probes::{TIME_TO_PARK, quantile_table},
    support::table::Table,
};

const DELAYS: [(&str, Duration); 3] = [
    ("no delay", Duration::ZERO),
    ("1 µs", Duration::from_micros(1)),
    ("100 µs", Duration::from_micros(100)),
];

pub fn table(options: &Options) -> Table {
    let rows = DELAYS.map(|(name, delay)| (name.to_owned(), delay));
    let samples = options.samples();
    quantile_table(options, "delay", rows, |&delay| lateness(delay, samples))
}

/// In ns, for each message.
fn lateness(delay: Duration, samples: usize) -> Vec<f64> {
    let queue = PriorityQueue::<Instant>::new();
    let mut consumer = queue.consumer();
    let sender = thread::spawn(move || {
        for _ in 0..samples {
            thread::sleep(TIME_TO_PARK);
            let options = SendOptions::new(Priority::NORMAL).delay(delay);
            queue.send(Instant::now(), options).expect("room");
        }
        queue.wait_idle();
    });
    let lateness = Vec::from_iter(consumer.iter().map(|delivery| {
        let late = delivery.elapsed().checked_sub(delay);
        delivery.ack().expect("a live delivery");
        late.expect("no message comes early").as_secs_f64() * 1e9
    }));
    sender.join().expect("the sender does not panic");
    assert_eq!(lateness.len(), samples, "each arrives once");
    lateness
}
