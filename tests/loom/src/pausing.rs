//! The end of a pause against a consumer that goes to sleep on it.

use std::time::Duration;

use loom::thread;
use overtake::ManualClock;

use crate::support::*;

#[test]
fn the_end_of_a_timed_pause_wakes_a_consumer() {
    model(|| {
        let (clock, span) = (ManualClock::new(), Duration::from_secs(30));
        let queue = holding(builder().clock(clock.clone()), &[1]);
        queue.pause_for(span);
        let taker = spawn_take(queue.consumer());

        clock.advance(span);

        assert_eq!(taker.join().unwrap(), 1);
    });
}

#[test]
fn the_last_of_two_handles_ends_a_pause() {
    model(|| {
        let queue = queue(&[1]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, Queue::pause);
        thread::spawn(move || drop(queue));

        assert_eq!(take_all(&mut consumer), [1]);
    });
}
