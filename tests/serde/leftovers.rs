//! Leftovers through a file and back.

use std::time::Duration;

use overtake::{
    Backoff, DeadReason, Leftovers, ManualClock, Priority, PriorityQueue, QueueBuilder, SendError,
    SendOptions,
};
use serde_json::{Value, json};

use crate::{ack_ready, assert_mentions, secs};

/// Written by version 1 of the format. It must load for ever, so never change it.
const V1: &str = include_str!("../fixtures/leftovers-v1.json");

fn builder(clock: &ManualClock) -> QueueBuilder<String> {
    PriorityQueue::builder()
        .clock(clock.clone())
        .backoff(Backoff::fixed(secs(10)))
}

fn normal() -> SendOptions {
    SendOptions::new(Priority::NORMAL)
}

fn send(queue: &PriorityQueue<String>, text: &str, options: impl Into<SendOptions>) {
    queue.send(text.to_owned(), options).unwrap();
}

/// Shuts `queue` down, keeps its leftovers as JSON for `down`, and starts another with them.
fn restart(
    queue: &PriorityQueue<String>,
    clock: &ManualClock,
    down: Duration,
) -> PriorityQueue<String> {
    let json = serde_json::to_string(&queue.shutdown(Duration::ZERO)).unwrap();
    clock.advance(down);
    builder(clock)
        .restore(serde_json::from_str(&json).unwrap())
        .build()
        .unwrap()
}

fn start() -> (PriorityQueue<String>, ManualClock) {
    let clock = ManualClock::new();
    (builder(&clock).build().unwrap(), clock)
}

/// The fixture with one value replaced, as a queue.
fn restore_with(
    pointer: &str,
    value: Value,
) -> Result<PriorityQueue<String>, Box<dyn std::error::Error>> {
    let mut json: Value = V1.parse().unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    Ok(builder(&ManualClock::new())
        .restore(serde_json::from_value(json)?)
        .build()?)
}

#[test]
fn order_survives_and_ids_keep_growing() {
    let (queue, clock) = start();
    send(&queue, "low 1", Priority::LOW);
    send(&queue, "high", Priority::HIGH);
    send(&queue, "low 2", Priority::LOW);
    let last = queue.send("cancelled".into(), Priority::LOW).unwrap();
    queue.cancel(last).unwrap();

    let queue = restart(&queue, &clock, secs(0));
    assert!(queue.send("low 3".into(), Priority::LOW).unwrap() > last);
    assert_eq!(
        ack_ready(&mut queue.consumer()),
        ["high", "low 1", "low 2", "low 3"]
    );
}

#[test]
fn a_failed_message_keeps_its_id_count_and_backoff() {
    let (queue, clock) = start();
    let id = queue.send("flaky".into(), normal()).unwrap();
    queue.consumer().recv().unwrap().fail("busy").unwrap();

    let queue = restart(&queue, &clock, secs(9));
    let mut consumer = queue.consumer();
    assert!(consumer.try_recv().is_err());
    clock.advance(secs(1));
    let delivery = consumer.try_recv().unwrap();
    assert_eq!((delivery.id(), delivery.redelivery_count()), (id, 1));
}

#[test]
fn keys_survive() {
    let (queue, clock) = start();
    let first = queue
        .send("a".into(), normal().group("g").dedup_key("k"))
        .unwrap();
    send(&queue, "b", normal().group("g"));

    let queue = restart(&queue, &clock, secs(0));
    let again = queue.send(String::new(), normal().dedup_key("k"));
    assert_eq!(
        again,
        Err(SendError::Duplicate {
            payload: String::new(),
            first
        })
    );
    assert_eq!(queue.stats().held, 1);
}

#[test]
fn time_spent_down_counts_against_a_ttl() {
    let (queue, clock) = start();
    send(&queue, "short", normal().ttl(secs(5)));
    send(&queue, "long", normal().delay(secs(10)).ttl(secs(50)));

    let queue = restart(&queue, &clock, secs(59));
    assert_eq!((queue.stats().expired, queue.stats().ready), (1, 1));
    clock.advance(secs(1));
    assert_eq!(queue.stats().expired, 2);
}

#[test]
fn a_dead_letter_can_be_redriven_with_its_key() {
    let (queue, clock) = start();
    send(&queue, "poison", normal().dedup_key("k"));
    queue.consumer().recv().unwrap().reject("bad").unwrap();

    let queue = restart(&queue, &clock, secs(0));
    assert_eq!(
        queue.redrive(|letter| letter.error.as_deref() == Some("bad")),
        1
    );
    assert!(queue.send(String::new(), normal().dedup_key("k")).is_err());
    assert_eq!(ack_ready(&mut queue.consumer()), ["poison"]);
}

#[test]
fn version_1_restores() {
    let leftovers: Leftovers<String> = serde_json::from_str(V1).unwrap();
    assert_eq!(leftovers.in_flight, 1);
    let queue = builder(&ManualClock::new())
        .restore(leftovers)
        .build()
        .unwrap();

    // Every deadline in the file has long passed.
    assert_eq!(
        ack_ready(&mut queue.consumer()),
        ["retried", "first of group", "second of group", "plain"]
    );
    assert_eq!(queue.stats().delayed, 1, "the one that is never due");
    let deaths: Vec<_> = queue
        .take_dead_letters()
        .into_iter()
        .map(|letter| letter.reason)
        .collect();
    use DeadReason::{Evicted, Expired, Rejected, TooManyRedeliveries};
    assert_eq!(
        deaths,
        [TooManyRedeliveries, Rejected, Expired, Evicted, Expired]
    );
    assert_eq!(
        queue.send(String::new(), normal()).unwrap().to_string(),
        "12"
    );
}

#[test]
fn version_1_is_what_is_written() {
    let leftovers: Leftovers<String> = serde_json::from_str(V1).unwrap();
    assert_eq!(
        serde_json::to_value(&leftovers).unwrap(),
        V1.parse::<Value>().unwrap()
    );
}

#[test]
fn a_format_without_null_holds_leftovers_too() {
    let leftovers: Leftovers<String> = serde_json::from_str(V1).unwrap();
    assert_eq!(
        toml::from_str(&toml::to_string(&leftovers).unwrap()),
        Ok(leftovers)
    );
}

#[test]
#[cfg(feature = "durable")] // For its MessagePack crate.
fn a_format_without_field_names_holds_leftovers_too() {
    let leftovers: Leftovers<String> = serde_json::from_str(V1).unwrap();
    let bytes = rmp_serde::to_vec(&leftovers).unwrap();
    assert_eq!(
        rmp_serde::from_slice::<Leftovers<String>>(&bytes).unwrap(),
        leftovers
    );
}

#[test]
fn a_newer_version_is_named_whatever_else_has_changed() {
    let newer = r#"{ "archive": [], "version": 2, "waiting": "compressed" }"#;
    let error = serde_json::from_str::<Leftovers<String>>(newer).unwrap_err();
    assert_mentions(error, &["version 2", "newer overtake", "reads version 1"]);
}

#[test]
fn a_missing_or_misspelt_field_is_an_error() {
    for (field, cause) in [
        ("version", "missing"),
        ("waiting", "missing"),
        ("group", "unknown"),
        ("expires_in", "unknown"),
    ] {
        let json = V1.replace(&format!("\"{field}\""), &format!("\"{field}s\""));
        let error = serde_json::from_str::<Leftovers<String>>(&json).unwrap_err();
        assert_mentions(error, &[cause, field]);
    }
}

#[test]
fn a_senseless_value_is_an_error() {
    let too_long = json!({ "secs": u64::MAX, "nanos": 1_000_000_000 });
    for (pointer, value, cause) in [
        ("/version", json!(0), "version 0"),
        ("/next_id", json!(u64::MAX), "ids up to"),
        ("/waiting/0/id", json!(u64::MAX), "ids up to"),
        ("/waiting/0/id", json!(1), "each id once"),
        ("/waiting/0/priority", json!(10), "priority 10"),
        ("/waiting/0/redelivery_count", json!(-1), "-1"),
        ("/waiting/0/terms/timing/due_in", too_long, "overflow"),
        ("/dead/0/reason", json!("bored"), "bored"),
    ] {
        assert_mentions(restore_with(pointer, value).unwrap_err(), &[cause]);
    }
}

#[test]
fn an_extreme_value_loses_no_message() {
    let ages = json!({ "secs": u64::MAX, "nanos": 0 });
    for (pointer, value) in [
        ("/next_id", json!(0)),
        ("/waiting/0/id", json!(0)),
        ("/waiting/0/redelivery_count", json!(u32::MAX)),
        ("/waiting/0/redelivery_count", json!(0)),
        ("/waiting/0/terms/timing/as_of", ages.clone()),
        ("/waiting/0/terms/timing/due_in", ages.clone()),
        ("/waiting/0/terms/timing/expires_in", ages),
        (
            "/waiting/0/terms/timing/expires_in",
            json!({ "secs": 0, "nanos": 0 }),
        ),
    ] {
        let queue = restore_with(pointer, value).unwrap();
        send(&queue, "new", normal());
        let mut consumer = queue.consumer();
        while let Ok(delivery) = consumer.try_recv() {
            delivery.nack().unwrap();
        }
        let left = queue.shutdown(Duration::ZERO);
        assert_eq!(left.waiting.len() + left.dead.len(), 11, "{pointer}");
        builder(&ManualClock::new())
            .restore(left)
            .build()
            .expect("ids are still distinct");
    }
}
