//! A file gives the settings that the same builder calls would.

use std::time::Duration;

use overtake::{
    AckMode, Backoff, ConsumerConfig, Dispatch, Order, Overflow, Priority, PriorityQueue,
    QueueBuilder, QueueConfig, SendError, SendOptions, TenantLimits,
};
use serde::Deserialize;

use crate::{ack_ready, load, secs};

fn builder() -> QueueBuilder<u8> {
    PriorityQueue::builder()
}

/// A builder's `Debug` shows every setting.
#[track_caller]
fn assert_means(toml: &str, expected: QueueBuilder<u8>) {
    let loaded = builder().config(load(toml));
    assert_eq!(format!("{loaded:?}"), format!("{expected:?}"), "{toml}");
}

#[test]
fn an_empty_file_gives_the_defaults() {
    assert_eq!(load(""), QueueConfig::default());
    assert_eq!(toml::from_str(""), Ok(ConsumerConfig::new()));
}

#[test]
fn every_queue_key_loads_from_toml_and_json() {
    let toml = r#"
        order = "fifo"
        max_redeliveries = 2
        backoff = { first = "2s", max = "1m 30s", jitter = true }
        dead_letter_limit = 3
        ack_timeout = "4s"
        capacity = 5
        headroom = { high = 6, 9 = 7 }
        overflow = "evict_lowest"
        max_in_flight = 8
        rate_limit = "9 per 10s"
        rate_reserve = { high = 2, 9 = 3 }
        tenant_limits = { weight = 11, capacity = 12, max_in_flight = 13, rate_limit = "14/s" }
        close_with_last_consumer = true
        observe = true
        name = "sms"
        memory_limit = "15 MiB"
        disk_limit = 16_000
    "#;
    let tenant = TenantLimits::new().weight(11).capacity(12);
    let expected = builder()
        .order(Order::Fifo)
        .max_redeliveries(2)
        .backoff(Backoff::exponential(secs(2), secs(90)).with_jitter())
        .dead_letter_limit(3)
        .ack_timeout(secs(4))
        .capacity(5)
        .headroom(Priority::HIGH, 6)
        .headroom(Priority::HIGHEST, 7)
        .overflow(Overflow::EvictLowest)
        .max_in_flight(8)
        .rate_limit(9, secs(10))
        .rate_reserve(Priority::HIGH, 2)
        .rate_reserve(Priority::HIGHEST, 3)
        .tenant_limits(tenant.max_in_flight(13).rate_limit(14, secs(1)))
        .close_with_last_consumer()
        .observe()
        .name("sms")
        .memory_limit(15 << 20)
        .disk_limit(16_000);
    assert_means(toml, expected);

    let json = serde_json::to_string(&toml.parse::<toml::Table>().unwrap()).unwrap();
    assert_eq!(
        serde_json::from_str::<QueueConfig>(&json).unwrap(),
        load(toml)
    );
}

#[test]
fn every_consumer_key_loads() {
    let toml = "prefetch = 10\n dispatch = 'eager'\n ack_mode = 'auto'\n min_priority = 'high'";
    let expected = ConsumerConfig::new()
        .prefetch(10)
        .dispatch(Dispatch::Eager)
        .ack_mode(AckMode::Auto)
        .min_priority(Priority::HIGH);
    assert_eq!(toml::from_str(toml), Ok(expected));
}

#[test]
fn loaded_settings_govern_the_queue() {
    let config = load("order = 'fifo'\n capacity = 1\n headroom.high = 1\n overflow = 'reject'");
    let queue = builder().config(config).build().unwrap();
    queue.send(1, Priority::LOW).unwrap();
    assert_eq!(queue.send(2, Priority::LOW), Err(SendError::Full(2)));
    queue.send(3, Priority::HIGH).unwrap();
    assert_eq!(ack_ready(&mut queue.consumer()), [1, 3]);
}

#[test]
fn keys_and_names_take_any_case_and_any_joining() {
    for toml in [
        "MAX_IN_FLIGHT = 1\n OVERFLOW = 'EVICT_OLDEST'",
        "maxInFlight = 1\n Overflow = 'EvictOldest'",
        "max-in-flight = 1\n overflow = ' evict oldest '",
    ] {
        assert_means(
            toml,
            builder().max_in_flight(1).overflow(Overflow::EvictOldest),
        );
    }
    assert_eq!(
        load("Backoff = { First = '2S', JITTER = 'True' }\n Headroom.HIGH = 1"),
        load("backoff = { first = '2s', jitter = true }\n headroom.high = 1"),
    );
}

#[test]
fn durations_are_as_people_write_them() {
    for (text, expected) in [
        ("250ms", Duration::from_millis(250)),
        ("1.5s", Duration::from_millis(1500)),
        ("1m 30s", secs(90)),
        ("1m30s", secs(90)),
        ("2 Minutes", secs(120)),
        ("5MS", Duration::from_millis(5)),
        ("Never", Duration::MAX),
    ] {
        assert_means(
            &format!("ack_timeout = '{text}'"),
            builder().ack_timeout(expected),
        );
    }
}

#[test]
fn a_whole_number_may_be_quoted_or_have_a_point() {
    for number in ["1_000", "'1000'", "1000.0", "1e3"] {
        assert_means(&format!("capacity = {number}"), builder().capacity(1000));
    }
}

#[test]
fn none_and_null_switch_a_limit_off() {
    for key in [
        "dead_letter_limit",
        "ack_timeout",
        "capacity",
        "headroom",
        "max_in_flight",
        "rate_limit",
        "rate_reserve",
        "tenant_limits",
        "tenants",
        "disk_limit",
    ] {
        assert_eq!(load(&format!("{key} = 'none'")), QueueConfig::default());
        let config: QueueConfig = serde_json::from_value(serde_json::json!({ key: null })).unwrap();
        assert_eq!(config, QueueConfig::default());
    }
}

#[test]
fn backoff_has_a_short_and_a_long_form() {
    for (form, expected) in [
        ("'none'", Backoff::none()),
        ("0", Backoff::none()),
        ("'5s'", Backoff::fixed(secs(5))),
        (
            "{ fixed = '5s', jitter = true }",
            Backoff::fixed(secs(5)).with_jitter(),
        ),
        ("{ max = '1h' }", Backoff::exponential(secs(1), secs(3600))),
        ("{ jitter = true }", Backoff::default()),
        (
            "{ jitter = false }",
            Backoff::exponential(secs(1), secs(60)),
        ),
        ("{}", Backoff::default()),
    ] {
        assert_means(&format!("backoff = {form}"), builder().backoff(expected));
    }
}

#[test]
fn a_named_weight_holds_up_to_the_next_one() {
    let expected = Order::Weighted([1, 1, 1, 1, 3, 3, 3, 8, 8, 8]);
    for weights in ["{ high = 8, 4 = 3 }", "[1, 1, 1, 1, 3, 3, 3, 8, 8, 8]"] {
        assert_means(
            &format!("order.weighted = {weights}"),
            builder().order(expected),
        );
    }
}

#[test]
fn a_rate_is_text_or_a_table() {
    for rate in [
        "'5 per 1m'",
        "'5 Per Minute'",
        "'5\u{a0}per\u{a0}1m'",
        "'5/min'",
        "'5 / 60s'",
        "{ deliveries = 5, per = '1m' }",
    ] {
        assert_means(
            &format!("rate_limit = {rate}"),
            builder().rate_limit(5, secs(60)),
        );
    }
}

#[test]
fn a_size_is_bytes_or_has_a_unit() {
    for (size, bytes) in [
        ("1000", 1000),
        ("'1000'", 1000),
        ("1e6", 1_000_000),
        ("'512 B'", 512),
        ("'64 MiB'", 64 << 20),
        ("'64mib'", 64 << 20),
        ("'64\u{a0}Mi'", 64 << 20),
        ("'1.5 GB'", 1_500_000_000),
        ("'2k'", 2000),
    ] {
        assert_means(
            &format!("memory_limit = {size}\n disk_limit = {size}"),
            builder().memory_limit(bytes).disk_limit(bytes as u64),
        );
    }
}

#[test]
fn a_tenants_name_is_taken_exactly() {
    let config = load(
        "overflow = 'reject'
         tenant_limits.capacity = 1
         Tenants.Big_Corp.CAPACITY = 2
         Tenants.big-corp.capacity = 3
         Tenants.' none'.capacity = 4",
    );
    let queue = builder().config(config).build().unwrap();
    let room = ["bigcorp", "Big_Corp", "big-corp", " none", "none"].map(|tenant| {
        let options = || SendOptions::new(Priority::LOW).tenant(tenant);
        (0..9).filter(|&n| queue.send(n, options()).is_ok()).count()
    });
    assert_eq!(room, [1, 2, 3, 4, 1]);
}

#[test]
fn tenant_limits_load_alone() {
    let expected = TenantLimits::new().weight(2).rate_limit(5, secs(1));
    assert_eq!(
        toml::from_str("Weight = 2\n rateLimit = '5/s'"),
        Ok(expected)
    );
    assert_eq!(toml::from_str(""), Ok(TenantLimits::new()));
}

#[test]
fn ack_modes_have_stomp_names_too() {
    let modes: Vec<AckMode> =
        serde_json::from_str(r#"["client-individual", "Client", "AUTO", "cumulative"]"#).unwrap();
    use AckMode::{Auto, Cumulative, Individual};
    assert_eq!(modes, [Individual, Cumulative, Auto, Cumulative]);
}

#[test]
fn settings_can_be_flattened_among_a_programs_own() {
    #[derive(Deserialize)]
    struct Settings {
        name: String,
        #[serde(flatten)]
        queue: QueueConfig,
    }
    let settings: Settings = toml::from_str("name = 'sms'\n capacity = 5").unwrap();
    assert_eq!(
        (settings.name.as_str(), settings.queue),
        ("sms", load("capacity = 5"))
    );
}

#[test]
fn a_file_saved_on_windows_loads() {
    assert_eq!(
        load("\u{feff}capacity = 5\r\norder = 'fifo'\r\n"),
        load("capacity = 5\norder = 'fifo'")
    );
}

#[test]
fn a_tenants_changed_limits_survive_unless_the_file_has_changed_them_too() {
    let room_after_restart = |capacity_in_file: usize| {
        let builder = |capacity| {
            let config = load(&format!("tenants.acme.capacity = {capacity}"));
            PriorityQueue::<u32>::builder().config(config)
        };
        let old = builder(1).build().unwrap();
        let raised = TenantLimits::new().capacity(5);
        old.tenant("acme").set_limits(Some(raised)).unwrap();
        let leftovers = old.shutdown(Duration::ZERO);
        let queue = builder(capacity_in_file)
            .restore(leftovers)
            .build()
            .unwrap();
        let options = || SendOptions::new(Priority::NORMAL).tenant("acme");
        (0..9)
            .filter(|n| queue.try_send(*n, options()).is_ok())
            .count()
    };
    assert_eq!([1, 2].map(room_after_restart), [5, 2]);
}
