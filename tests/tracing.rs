//! Feature `tracing`: what the events say, and what a subscriber may do.

#![cfg(feature = "tracing")]

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use overtake::{
    Backoff, ManualClock, Overflow, Priority, PriorityQueue, QueueBuilder, SendOptions,
};

const SECOND: Duration = Duration::from_secs(1);
const PAYLOAD: &str = "your code is 271828";

/// Gives each event, formatted as a line, to a function.
#[derive(Clone)]
struct OnEvent<F>(F);

impl<F: Fn(&str)> Write for OnEvent<F> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        (self.0)(str::from_utf8(line).unwrap());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Subscribes on this thread only. Under a `ManualClock` that is where every event happens.
fn subscribed(on_event: impl Fn(&str) + Clone + Send + Sync + 'static, scenario: impl FnOnce()) {
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .without_time()
        .with_writer(move || OnEvent(on_event.clone()));
    tracing::subscriber::with_default(subscriber.finish(), scenario);
}

/// The lines of the log. The tests compare them whole, so a payload in one would show.
fn log_of(scenario: impl FnOnce()) -> Vec<String> {
    let log = Arc::new(Mutex::new(String::new()));
    let sink = Arc::clone(&log);
    subscribed(move |line| sink.lock().unwrap().push_str(line), scenario);
    log.lock()
        .unwrap()
        .lines()
        .map(|line| line.trim().to_owned())
        .collect()
}

fn builder(clock: &ManualClock) -> QueueBuilder<&'static str> {
    PriorityQueue::builder()
        .clock(clock.clone())
        .backoff(Backoff::fixed(SECOND))
}

#[test]
fn a_message_that_goes_well_is_not_logged() {
    let queue = PriorityQueue::new();
    let mut consumer = queue.consumer();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        consumer.recv().unwrap().release().unwrap();
        consumer.recv().unwrap().ack().unwrap();
    });
    assert_eq!(log, [""; 0]);
}

#[test]
fn a_retry_and_the_last_failure_are_logged() {
    let clock = ManualClock::new();
    let queue = builder(&clock).max_redeliveries(1).build().unwrap();
    let mut consumer = queue.consumer();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        consumer.recv().unwrap().fail("busy").unwrap();
        clock.advance(SECOND);
        consumer.recv().unwrap().nack().unwrap();
    });
    assert_eq!(
        log,
        [
            r#"INFO overtake: retry id=1 priority=7 redelivery_count=1 wait=1s error="busy""#,
            "WARN overtake: dead letter id=1 priority=7 reason=TooManyRedeliveries",
        ]
    );
}

#[test]
fn expiry_is_logged_without_the_keys() {
    let clock = ManualClock::new();
    let queue = builder(&clock).build().unwrap();
    let options = SendOptions::new(Priority::LOW).ttl(SECOND);
    let log = log_of(|| {
        queue
            .send(PAYLOAD, options.group("+15555550100").dedup_key("271828"))
            .unwrap();
        clock.advance(SECOND);
    });
    assert_eq!(
        log,
        ["WARN overtake: dead letter id=1 priority=2 reason=Expired"]
    );
}

#[test]
fn eviction_is_logged_for_the_victim_even_with_a_callback() {
    let builder = PriorityQueue::builder()
        .capacity(1)
        .overflow(Overflow::EvictLowest);
    let queue = builder.on_dead_letter(drop).build().unwrap();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::LOW).unwrap();
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
    });
    assert_eq!(
        log,
        ["WARN overtake: dead letter id=1 priority=2 reason=Evicted"]
    );
}

#[test]
fn an_ack_timeout_is_logged_before_its_retry() {
    let clock = ManualClock::new();
    let queue = builder(&clock).ack_timeout(SECOND).build().unwrap();
    let mut consumer = queue.consumer();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        let _held = consumer.recv().unwrap();
        clock.advance(SECOND);
    });
    assert_eq!(
        log,
        [
            "WARN overtake: ack timeout id=1 priority=7",
            r#"INFO overtake: retry id=1 priority=7 redelivery_count=1 wait=1s error="the ack timeout passed""#,
        ]
    );
}

#[test]
fn error_text_cannot_forge_a_line_or_a_field() {
    let queue = PriorityQueue::new();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        let text = "{id}\" id=9\nWARN \u{1b}[2J";
        queue.consumer().recv().unwrap().reject(text).unwrap();
    });
    assert_eq!(
        log,
        [
            r#"WARN overtake: dead letter id=1 priority=7 reason=Rejected error="{id}\" id=9\nWARN \u{1b}[2J""#
        ]
    );
}

#[test]
fn a_subscriber_may_call_the_queue() {
    let clock = ManualClock::new();
    let queue = builder(&clock).ack_timeout(SECOND).build().unwrap();
    let alerts = queue.clone();
    let alert = move |_: &str| _ = alerts.send("alert", Priority::LOWEST);
    subscribed(alert, || {
        let mut consumer = queue.consumer();
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        let _timed_out = consumer.recv().unwrap();
        clock.advance(2 * SECOND);
        consumer.recv().unwrap().reject("bad").unwrap();
    });
    assert_eq!(
        queue.drain(),
        ["alert"; 3],
        "the timeout, its retry and the dead letter"
    );
}

#[test]
fn a_subscriber_that_panics_loses_no_message() {
    let queue = PriorityQueue::new();
    queue.send(PAYLOAD, Priority::HIGH).unwrap();
    subscribed(
        |_| panic!("the log is full"),
        || queue.consumer().recv().unwrap().reject("bad").unwrap(),
    );
    assert_eq!(queue.take_dead_letters()[0].payload, PAYLOAD);
}

#[test]
fn every_event_of_a_named_queue_has_its_name() {
    let clock = ManualClock::new();
    let builder = builder(&clock).name("sms").ack_timeout(SECOND);
    let queue = builder.build().unwrap();
    let mut consumer = queue.consumer();
    let log = log_of(|| {
        queue.send(PAYLOAD, Priority::HIGH).unwrap();
        let _timed_out = consumer.recv().unwrap();
        clock.advance(2 * SECOND);
        consumer.recv().unwrap().reject("bad").unwrap();
    });
    assert_eq!(
        log,
        [
            r#"WARN overtake: ack timeout queue="sms" id=1 priority=7"#,
            r#"INFO overtake: retry queue="sms" id=1 priority=7 redelivery_count=1 wait=1s error="the ack timeout passed""#,
            r#"WARN overtake: dead letter queue="sms" id=1 priority=7 reason=Rejected error="bad""#,
        ]
    );
}
