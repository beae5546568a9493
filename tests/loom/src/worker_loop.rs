//! An async handler that hangs, against its ack timeout and against the end of its loop.

use std::future::pending;
use std::time::Duration;

use loom::future::block_on;
use loom::thread;
use overtake::{ManualClock, QueueBuilder};

use crate::support::*;

const TIMEOUT: Duration = Duration::from_secs(5);

fn timing_out(clock: &ManualClock) -> QueueBuilder<u8> {
    builder().clock(clock.clone()).ack_timeout(TIMEOUT)
}

#[test]
fn an_ack_timeout_reaches_a_loop_that_is_going_to_sleep() {
    model(|| {
        let clock = ManualClock::new();
        let queue = holding(timing_out(&clock).max_redeliveries(0), &[1]);
        queue.close();
        let mut consumer = queue.consumer();

        let end = block_on(consumer.run_async(async |_| {
            let clock = clock.clone();
            thread::spawn(move || clock.advance(TIMEOUT));
            pending().await
        }));

        assert_eq!((end, queue.stats().ack_timeouts), (Ok(()), 1));
    });
}

#[test]
fn a_dropped_loop_passes_on_the_place_of_its_overdue_handler() {
    model(|| {
        let clock = ManualClock::new();
        let queue = holding(timing_out(&clock).max_in_flight(1), &[1]);
        let mut consumer = queue.consumer();
        let mut worker = Box::pin(consumer.run_async(async |_| pending().await));
        assert!(poll_once(&mut worker).is_pending());
        clock.advance(TIMEOUT);
        let taker = spawn_take(queue.consumer());

        drop(worker);

        assert_eq!(taker.join().unwrap(), 1);
    });
}
