//! Leftovers through a file and back.

use std::time::Duration;

use overtake::{
    Backoff, DeadReason, Leftovers, ManualClock, Overflow, Priority, PriorityQueue, QueueBuilder,
    SendError, SendOptions, TenantLimits,
};
use serde_json::{Value, json};

use crate::{ack_ready, assert_mentions, assert_survives_every_format, secs};

/// A file of each version of the format. They must load for ever, so never change them.
const V1: &str = include_str!("../fixtures/leftovers-v1.json");
const V2: &str = include_str!("../fixtures/leftovers-v2.json");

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
fn version_2_restores() {
    let queue = builder(&ManualClock::new())
        .restore(serde_json::from_str(V2).unwrap())
        .overflow(Overflow::Reject)
        .build()
        .unwrap();
    let acme = || normal().tenant("acme");

    let newer = queue.send("newer position".into(), acme().coalesce_key("position"));
    assert_eq!(newer.unwrap().to_string(), "4");
    let refused = queue.send(String::new(), acme());
    assert!(
        matches!(refused, Err(SendError::Full(_))),
        "its capacity is 3"
    );
    assert_eq!(
        ack_ready(&mut queue.consumer()),
        ["high rank", "newer position", "low rank"]
    );
    queue.tenant("paused").resume();
    assert_eq!(ack_ready(&mut queue.consumer()), ["behind a pause"]);

    let info = queue.take_dead_letters().remove(0).info();
    assert_eq!((info.tenant(), info.rank()), (Some("acme"), 7));
}

#[test]
fn version_2_is_what_is_written() {
    let leftovers: Leftovers<String> = serde_json::from_str(V2).unwrap();
    assert_eq!(
        serde_json::to_value(&leftovers).unwrap(),
        V2.parse::<Value>().unwrap()
    );
}

#[test]
fn formats_without_null_or_field_names_hold_leftovers_too() {
    for json in [V1, V2] {
        let leftovers: Leftovers<String> = serde_json::from_str(json).unwrap();
        assert_survives_every_format(&leftovers);
    }
}

#[test]
fn a_rate_limit_and_a_pause_hold_across_a_restart() {
    let (queue, clock) = start();
    let two_a_minute = TenantLimits::new().rate_limit(2, secs(60));
    queue.tenant("a").set_limits(Some(two_a_minute)).unwrap();
    queue.tenant("b").pause_for(secs(70));
    for tenant in ["a", "a", "a", "b"] {
        send(&queue, tenant, normal().tenant(tenant));
    }
    assert_eq!(ack_ready(&mut queue.consumer()), ["a", "a"]);

    let queue = restart(&queue, &clock, secs(59));
    let mut consumer = queue.consumer();
    assert!(consumer.try_recv().is_err());
    clock.advance(secs(1));
    assert_eq!(ack_ready(&mut consumer), ["a"]);
    clock.advance(secs(10));
    assert_eq!(ack_ready(&mut consumer), ["b"]);
}

#[test]
fn a_senseless_note_is_an_error() {
    let ages = json!({ "secs": u64::MAX, "nanos": 0 });
    for (pointer, value, cause) in [
        ("/clock", ages.clone(), "584 years"),
        ("/entries/0/delivery/at", ages, "up to `clock`"),
        (
            "/entries/3/tenant_limits/current/weight",
            json!(0),
            "weight 0",
        ),
        (
            "/entries/4/queue_limits/current/capacity",
            json!(0),
            "capacity 0",
        ),
    ] {
        let mut json: Value = V2.parse().unwrap();
        *json["notes"].pointer_mut(pointer).unwrap() = value;
        let error = serde_json::from_value::<Leftovers<String>>(json).unwrap_err();
        assert_mentions(error, &[cause]);
    }
}

#[test]
fn a_newer_version_is_named_whatever_else_has_changed() {
    let newer = r#"{ "archive": [], "version": 3, "waiting": "compressed" }"#;
    let error = serde_json::from_str::<Leftovers<String>>(newer).unwrap_err();
    assert_mentions(error, &["version 3", "newer overtake", "up to version 2"]);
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
