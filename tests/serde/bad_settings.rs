//! A fault in a file is an error that names the key and the value.

use overtake::{ConsumerConfig, PriorityQueue, QueueConfig};
use serde::de::DeserializeOwned;

use crate::{assert_mentions, load};

/// Goes through JSON values, whose errors, unlike TOML's, do not quote the faulty line.
#[track_caller]
fn assert_refused<T: DeserializeOwned + std::fmt::Debug>(toml: &str, parts: &[&str]) {
    let json = serde_json::to_value(toml.parse::<toml::Table>().unwrap()).unwrap();
    assert_mentions(serde_json::from_value::<T>(json).unwrap_err(), parts);
}

#[test]
fn an_unknown_key_is_named_beside_the_known_ones() {
    assert_refused::<QueueConfig>("capacty = 5", &["unknown key", "capacty", "capacity"]);
    assert_refused::<QueueConfig>("backoff.factor = 2", &["`backoff`", "factor", "jitter"]);
    assert_refused::<ConsumerConfig>("capacity = 5", &["capacity", "prefetch"]);
}

#[test]
fn a_bad_queue_value_is_named_with_its_key() {
    for (toml, parts) in [
        ("capacity = -1", ["`capacity`", "-1"]),
        ("capacity = 1.5", ["`capacity`", "1.5"]),
        ("capacity = 1e300", ["`capacity`", "1e300"]),
        ("capacity = '1,000'", ["`capacity`", "1,000"]),
        (
            "max_redeliveries = 4294967296",
            ["`max_redeliveries`", "4294967296"],
        ),
        ("overflow = 'drop'", ["drop", "evict_lowest"]),
        ("order = 'weighted'", ["`order`", "{ weighted = "]),
        (
            "order.weighted = [1, 2]",
            ["`order.weighted`", "a list of 2"],
        ),
        ("headroom = 5", ["`headroom`", "by priority"]),
        ("headroom.10 = 5", ["`headroom`", "priority 10"]),
        ("headroom.high = 'lots'", ["`headroom.high`", "lots"]),
        ("ack_timeout = 30", ["`ack_timeout`", "with its unit"]),
        ("ack_timeout = '-1s'", ["`ack_timeout`", "-1s"]),
        (
            "ack_timeout = '99999999999999999999s'",
            ["`ack_timeout`", "99999"],
        ),
        (
            "ack_timeout = '18446744073709551615s 1000ms'",
            ["`ack_timeout`", "1000ms"],
        ),
        ("backoff = 'exponential'", ["exponential", "{ first = "]),
        ("backoff.first = 'soon'", ["`backoff.first`", "soon"]),
        ("backoff.jitter = 0.5", ["`backoff.jitter`", "0.5"]),
        (
            "backoff = { fixed = '1s', max = '2s' }",
            ["`fixed`", "`max`"],
        ),
        ("rate_limit = 10", ["`rate_limit`", "10/s"]),
        ("rate_limit = 'many/s'", ["`rate_limit`", "many"]),
        ("rate_limit.deliveries = 5", ["`rate_limit`", "`per`"]),
        ("rate_reserve.high = -1", ["`rate_reserve.high`", "-1"]),
        ("tenant_limits = 5", ["`tenant_limits`", "weight"]),
        ("tenants = ['acme']", ["`tenants`", "a list"]),
        (
            "tenants.Acme.weight = 0.5",
            ["`tenants.Acme.weight`", "0.5"],
        ),
        ("tenants.Acme.prefetch = 1", ["`tenants.Acme`", "prefetch"]),
        ("observe = 'often'", ["`observe`", "often"]),
        ("name = ['sms']", ["`name`", "a name"]),
        ("memory_limit = 0.5", ["`memory_limit`", "64 MiB"]),
        ("memory_limit = '-1 MB'", ["`memory_limit`", "-1 MB"]),
        ("disk_limit = '1,5 GB'", ["`disk_limit`", "1,5 GB"]),
        ("disk_limit = '99 EB'", ["`disk_limit`", "99 EB"]),
    ] {
        assert_refused::<QueueConfig>(toml, &parts);
    }
}

#[test]
fn a_bad_consumer_value_is_named_with_its_key() {
    for (toml, parts) in [
        ("prefetch = true", ["`prefetch`", "true"]),
        ("dispatch = 'lazy'", ["lazy", "on_demand"]),
        ("ack_mode = 'manual'", ["manual", "client-individual"]),
        ("min_priority = 10", ["`min_priority`", "10"]),
        ("min_priority = 'urgent'", ["urgent", "highest"]),
    ] {
        assert_refused::<ConsumerConfig>(toml, &parts);
    }
}

#[test]
fn a_capital_m_is_not_guessed_at() {
    assert_refused::<QueueConfig>("ack_timeout = '1M 30S'", &["`min` or `months`"]);
    assert_refused::<QueueConfig>("rate_limit = '5/M'", &["`min` or `months`"]);
}

#[test]
fn a_key_given_twice_is_refused_however_it_is_spelled() {
    assert_refused::<QueueConfig>(
        "capacity = 1\n Capacity = 2",
        &["`capacity` is given twice"],
    );
    assert_refused::<QueueConfig>("headroom = { high = 1, 7 = 2 }", &["7 is given twice"]);
    let error = serde_json::from_str::<QueueConfig>(r#"{"backoff": {"max": "1s", "max": "2s"}}"#);
    assert_mentions(error.unwrap_err(), &["`max` is given twice"]);
    let error = serde_json::from_str::<QueueConfig>(r#"{"tenants": {"a": {}, "a": {}}}"#);
    assert_mentions(error.unwrap_err(), &["`tenants`", r#""a" is given twice"#]);
}

#[test]
fn an_error_has_the_line_of_its_key() {
    for fault in ["capacty = 5", "capacity = 'five'"] {
        let toml = format!("order = 'fifo'\n\n{fault}\nmax_in_flight = 1");
        assert_mentions(
            toml::from_str::<QueueConfig>(&toml).unwrap_err(),
            &["line 3"],
        );
    }
}

#[test]
fn an_error_in_an_inner_table_has_its_own_line() {
    let toml = "[tenants.acme]\nweight = 2\ncapacity = 'five'";
    let error = toml::from_str::<QueueConfig>(toml).unwrap_err();
    assert_mentions(error, &["line 3", "`tenants.acme.capacity`"]);
}

#[test]
fn a_senseless_setting_meets_the_builders_check() {
    for (toml, setting) in [
        ("capacity = 0", "capacity"),
        ("ack_timeout = '0s'", "ack_timeout"),
        ("order.weighted.low = 0", "order"),
        ("backoff.first = '2m'", "backoff"),
        ("rate_limit = '0/s'", "rate_limit"),
        ("headroom.high = 1", "headroom"),
        ("overflow = 'evict_oldest'", "overflow"),
        ("rate_reserve.high = 1", "rate_reserve"),
        ("tenant_limits.weight = 0", "weight"),
        ("tenants.acme.capacity = 0", "capacity"),
    ] {
        let built = PriorityQueue::<()>::builder().config(load(toml)).build();
        assert_eq!(built.unwrap_err().setting(), setting);
    }
    let consumer =
        PriorityQueue::<()>::new().consumer_with(toml::from_str("prefetch = 0").unwrap());
    assert_eq!(consumer.unwrap_err().setting(), "prefetch");
}
