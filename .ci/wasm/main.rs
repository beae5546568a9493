//! What must work on `wasm32-unknown-unknown`, which has no threads and no system clock.

use std::error::Error;
use std::time::Duration;

use overtake::{ManualClock, Priority, PriorityQueue, SendOptions};

fn main() -> Result<(), Box<dyn Error>> {
    urgent_comes_first()?;
    a_delay_follows_a_manual_clock()
}

fn urgent_comes_first() -> Result<(), Box<dyn Error>> {
    let queue = PriorityQueue::new();
    let mut consumer = queue.consumer();
    queue.send("newsletter", Priority::LOW)?;
    queue.send("login code", Priority::HIGHEST)?;

    assert_eq!(consumer.recv()?.ack()?, "login code");
    assert_eq!(consumer.try_recv()?.ack()?, "newsletter");
    assert_eq!(queue.stats().acked, 2);
    Ok(())
}

fn a_delay_follows_a_manual_clock() -> Result<(), Box<dyn Error>> {
    let minute = Duration::from_secs(60);
    let clock = ManualClock::new();
    let queue = PriorityQueue::builder().clock(clock.clone()).build()?;
    let mut consumer = queue.consumer();
    queue.send("reminder", SendOptions::new(Priority::NORMAL).delay(minute))?;

    assert!(consumer.try_recv().is_err());
    clock.advance(minute);
    assert_eq!(consumer.try_recv()?.ack()?, "reminder");
    Ok(())
}
