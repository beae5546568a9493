//! One run of the gateway.

use std::fs;

use serde_json::json;
use tempfile::NamedTempFile;

use super::process::{Site, eventually};
use super::{QUICK, STUCK, login_code, sms, sms_from, sms_to_unknown_number};
use crate::settings::Settings;

#[test]
fn a_full_queue_answers_429_but_admits_urgent_messages() {
    let site = Site::new();
    let gateway = site.start(&format!(
        "{STUCK} queue.capacity = 2\n queue.headroom.high = 1"
    ));
    gateway.accept(&sms("at the provider", "low"));
    gateway.wait_for("in_flight", 1);

    let statuses = ["low", "low", "normal", "high", "highest"]
        .map(|priority| gateway.post(&sms("hello", priority)).0);
    assert_eq!(statuses, [202, 202, 429, 202, 429]);
}

#[test]
fn a_busy_provider_means_a_retry() {
    let site = Site::new();
    let gateway =
        site.start("provider = { call_time = '0s', busy_every = 2 }\n queue.backoff = '1ms'");
    gateway.accept(&sms("first", "low"));
    gateway.accept(&sms("second", "low"));
    gateway.wait_for("acked", 2);

    assert_eq!(gateway.get_json("/stats")["retried"], 1);
    assert_eq!(gateway.stop(), ["first", "second"]);
}

#[test]
fn a_429_pauses_the_whole_queue() {
    let site = Site::new();
    let gateway =
        site.start("provider = { call_time = '0s', throttle_every = 1, retry_after = '1h' }");
    let first = gateway.accept(&sms("first", "low"));
    eventually("a pause", || {
        (gateway.metric("sms_paused") == 1.0 && gateway.status(first) == "ready").then_some(())
    });
    let second = gateway.accept(&login_code("second"));

    assert_eq!(gateway.status(second), "ready");
    assert_eq!(
        gateway.metric(r#"sms_wait_seconds_count{priority="2"}"#),
        1.0
    );
}

#[test]
fn a_429_spends_no_attempt_and_changes_no_order() {
    let site = Site::new();
    let gateway = site.start(
        "provider = { call_time = '0s', throttle_every = 2, retry_after = '20ms' }
        queue.max_redeliveries = 0",
    );
    for text in ["a", "b", "c"] {
        gateway.accept(&sms(text, "low"));
    }
    gateway.wait_until_idle();
    assert_eq!(gateway.stop(), ["a", "b", "c"]);
}

#[test]
fn a_call_that_hangs_is_cut_off_and_the_next_is_made() {
    let site = Site::new();
    let gateway = site.start(&format!(
        "{STUCK} queue.ack_timeout = '10ms'\n queue.max_redeliveries = 0"
    ));
    gateway.accept(&sms("first", "low"));
    gateway.accept(&sms("second", "low"));
    gateway.wait_for("ack_timeouts", 2);

    assert_eq!(gateway.get_json("/stats")["dead_letters"], 2);
}

#[test]
fn an_unknown_number_is_a_dead_letter_at_once() {
    let site = Site::new();
    let gateway = site.start(QUICK);
    let id = gateway.accept(&sms_to_unknown_number());
    gateway.wait_for("rejected", 1);

    let dead = &gateway.get_json("/dead-letters")[0];
    assert_eq!(dead["id"], id);
    assert_eq!(dead["error"], "unknown number");
    assert_eq!(dead["redelivery_count"], 0);
}

#[test]
fn a_login_code_expires_while_other_messages_wait_on() {
    let site = Site::new();
    let gateway = site.start(&format!("{STUCK} login_code_ttl = '10ms'"));
    gateway.accept(&sms("at the provider", "low"));
    gateway.wait_for("in_flight", 1);
    gateway.accept(&sms("news", "low"));
    let code = gateway.accept(&login_code("271828"));
    gateway.wait_for("expired", 1);

    assert_eq!(gateway.get_json("/dead-letters")[0]["id"], code);
    assert!(!gateway.get("/dead-letters").contains("271828"));
    assert_eq!(gateway.get_json("/stats")["waiting"], 1);
}

#[test]
fn metrics_show_the_queue() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    for _ in 0..3 {
        gateway.accept(&sms("news", "low"));
    }
    eventually("the first call", || {
        gateway.get("/metrics").find("sms_wait_seconds_count")
    });

    let metrics = gateway.get("/metrics");
    for expected in [
        "sms_accepted_total 3",
        "sms_sent_total 0",
        "sms_in_flight 1",
        r#"sms_waiting{priority="2"} 2"#,
        r#"sms_failed_total{reason="expired"} 0"#,
        r#"sms_wait_seconds_bucket{le="+Inf",priority="2"} 1"#,
    ] {
        assert!(
            metrics.lines().any(|line| line == expected),
            "{expected} in {metrics}"
        );
    }
    assert!(gateway.metric(r#"sms_oldest_ready_seconds{priority="2"}"#) > 0.0);
    assert!(gateway.metric(r#"sms_oldest_ready_seconds{priority="9"}"#) == 0.0);
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let site = Site::new();
    let gateway = site.start(QUICK);
    for (request, cause) in [
        (sms("hello", "urgent"), "urgent"),
        (sms("", "low"), "text: it is empty"),
        (sms(&"x".repeat(2_000_000), "low"), "1600 are allowed"),
        (sms_from(&"x".repeat(65)), "customer"),
        (
            json!({ "to": "+15555550100", "text": "hello", "priority": 10 }),
            "10",
        ),
        (json!({ "to": "Mum", "text": "hello" }), "Mum"),
        (json!({ "to": "+15555550100" }), "text"),
        (
            json!({ "to": "+15555550100", "text": "hello", "prio": 9 }),
            "prio",
        ),
    ] {
        let (status, answer) = gateway.post(&request);
        assert_eq!(status, 422);
        assert!(
            answer["error"].as_str().unwrap().contains(cause),
            "{answer}"
        );
    }
    assert_eq!(gateway.get_json("/stats")["sent"], 0);
}

#[test]
fn a_text_goes_out_unchanged_and_stays_out_of_the_log() {
    let text = "secret \"é\"\n{\"to\":\"+1\",\"text\":\"forged\"}\u{1b}[2J";
    let site = Site::new();
    let gateway = site.start(QUICK);
    gateway.accept(&json!({ "to": "+15555550199", "text": text }));
    gateway.accept(&sms(text, "low"));
    gateway.wait_for("acked", 1);
    gateway.signal("TERM");

    let exit = gateway.wait();
    assert_eq!(exit.sent, [text]);
    assert!(
        exit.log.contains("unknown number") && !exit.log.contains("secret"),
        "{}",
        exit.log
    );
}

#[test]
fn settings_keys_read_in_any_letter_case() {
    let load = |text: &str| {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Settings::load(file.path())
    };
    let settings = load("PORT = 1\n Login-Code-TTL = '3s'\n [Provider]\n callTime = '2s'").unwrap();
    assert_eq!(settings.port, 1);
    assert_eq!(settings.login_code_ttl.as_secs(), 3);
    assert_eq!(settings.provider.call_time.as_secs(), 2);

    for (text, cause) in [
        ("port = 1\n PORT = 2", "twice"),
        ("[provider]\n call_tim = '1s'", "call_tim"),
        ("port = 1\n workers = 0", "line 2"),
    ] {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
