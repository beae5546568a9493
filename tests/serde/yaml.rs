//! YAML shows a table with no entries as null, and does not quote names.

use overtake::{ConsumerConfig, QueueConfig};
use serde::Deserialize;

use crate::{assert_mentions, load};

#[track_caller]
fn load_yaml(yaml: &str) -> QueueConfig {
    serde_norway::from_str(yaml).unwrap()
}

#[test]
fn an_empty_section_gives_the_defaults() {
    #[derive(Deserialize)]
    struct Settings {
        queue: QueueConfig,
        consumer: ConsumerConfig,
    }
    let yaml = "queue:\n  # capacity: 5\nconsumer:\n";
    let settings: Settings = serde_norway::from_str(yaml).unwrap();
    assert_eq!(settings.queue, QueueConfig::default());
    assert_eq!(settings.consumer, ConsumerConfig::new());
    assert_eq!(load_yaml("# nothing yet"), QueueConfig::default());
}

#[test]
fn a_table_whose_entries_are_commented_out_gives_the_defaults() {
    for key in [
        "order",
        "backoff",
        "headroom",
        "rate_limit",
        "rate_reserve",
        "tenant_limits",
        "tenants",
    ] {
        for empty in ["\n  # first: 2s", "{}"] {
            let yaml = format!("{key}: {empty}");
            assert_eq!(load_yaml(&yaml), QueueConfig::default(), "{yaml}");
        }
    }
    assert_eq!(load_yaml("tenants:\n  acme:"), load("tenants.acme = {}"));
    assert_eq!(
        load_yaml("order:\n  weighted:"),
        load("order.weighted = {}")
    );
}

#[test]
fn a_number_that_is_left_blank_is_refused() {
    let error = serde_norway::from_str::<QueueConfig>("max_redeliveries:").unwrap_err();
    assert_mentions(error, &["`max_redeliveries`", "found null"]);
}

#[test]
fn a_name_that_looks_like_a_number_keeps_its_spelling() {
    assert_eq!(
        load_yaml("name: 1.0\nheadroom: { 9: 1 }\ntenants: { 007: {}, 0x10: {}, true: {} }"),
        load("name = '1.0'\nheadroom.9 = 1\ntenants = { '007' = {}, '0x10' = {}, 'true' = {} }")
    );
}

#[test]
fn a_priority_may_be_a_bare_number_in_flattened_settings() {
    #[derive(Deserialize)]
    struct Settings {
        #[serde(flatten)]
        queue: QueueConfig,
    }
    let settings: Settings = serde_norway::from_str("headroom: { 9: 1 }").unwrap();
    assert_eq!(settings.queue, load("headroom.highest = 1"));
}
