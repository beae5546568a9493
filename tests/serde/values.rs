//! Ids, priorities, stats and dead letters.

use std::collections::BTreeMap;
use std::fmt::Debug;

use overtake::{ManualClock, MessageId, Priority, PriorityQueue, SendOptions, Stats};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{assert_mentions, assert_survives_every_format, secs};

/// The value as JSON, which must read back as the same value.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Value {
    let text = serde_json::to_string(value).unwrap();
    assert_eq!(serde_json::from_str::<T>(&text).unwrap(), *value);
    text.parse().unwrap()
}

#[test]
fn ids_and_priorities_are_plain_numbers_and_can_be_keys() {
    let id: MessageId = "42".parse().unwrap();
    assert_eq!(round_trip(&(id, Priority::HIGH)), json!([42, 7]));
    assert_eq!(round_trip(&BTreeMap::from([(id, 1)])), json!({ "42": 1 }));
    assert_eq!(
        round_trip(&BTreeMap::from([(Priority::HIGH, 1)])),
        json!({ "7": 1 })
    );
}

#[test]
fn a_priority_is_read_by_number_or_name() {
    let read: Vec<Priority> = serde_json::from_str(r#"[7, "7", "high", "HIGH"]"#).unwrap();
    assert_eq!(read, [Priority::HIGH; 4]);
}

#[test]
fn a_priority_out_of_range_is_never_clamped() {
    for text in ["10", "-1", "256", "4.5", "null"] {
        assert_mentions(
            serde_json::from_str::<Priority>(text).unwrap_err(),
            &[text, "0 to 9"],
        );
    }
}

#[test]
fn stats_keep_their_field_names() {
    let queue = PriorityQueue::new();
    queue.send((), Priority::LOW).unwrap();
    let stats: Stats = queue.stats();
    let json = round_trip(&stats);
    assert_eq!(json["sent"], 1);
    assert_eq!(json["depth"], json!([0, 0, 1, 0, 0, 0, 0, 0, 0, 0]));
}

#[test]
fn ages_are_a_table_of_the_priorities_that_have_one() {
    let clock = ManualClock::new();
    let builder = PriorityQueue::builder().clock(clock.clone()).observe();
    let queue = builder.build().unwrap();
    assert_survives_every_format(&queue.stats());

    queue.send((), Priority::LOW).unwrap();
    clock.advance(secs(3));
    assert_survives_every_format(&queue.stats());
    let expected = json!({ "2": { "secs": 3, "nanos": 0 } });
    assert_eq!(round_trip(&queue.stats())["oldest_ready"], expected);
}

#[test]
fn a_dead_letter_keeps_its_tenant_rank_and_key_in_every_format() {
    let queue = PriorityQueue::new();
    let low = || SendOptions::new(Priority::LOW).group("g");
    for options in [
        low(),
        low().tenant("a"),
        low().rank(-1),
        low().coalesce_key("k"),
    ] {
        queue.send(1, options).unwrap();
        queue.consumer().recv().unwrap().reject("bad").unwrap();
    }
    assert_survives_every_format(&BTreeMap::from([(
        "dead".to_owned(),
        queue.take_dead_letters(),
    )]));
}

#[test]
fn a_dead_letter_keeps_its_reason_and_error() {
    let queue = PriorityQueue::new();
    queue.send("hello".to_owned(), Priority::LOW).unwrap();
    queue
        .consumer()
        .recv()
        .unwrap()
        .reject("no such number")
        .unwrap();
    let expected = json!([{
        "id": 1,
        "payload": "hello",
        "priority": 2,
        "redelivery_count": 0,
        "reason": "rejected",
        "error": "no such number",
        "terms": { "group": null, "dedup_key": null, "timing": null },
    }]);
    assert_eq!(round_trip(&queue.take_dead_letters()), expected);
}
