//! Fairness among customers, the reserve for login codes, and changing limits.

use serde_json::json;

use super::process::Site;
use super::{STUCK, login_code, sms, sms_from};

/// One SMS an hour for bulk, and one more for a login code.
const SCARCE: &str = "
    provider.call_time = '0s'
    queue = { rate_limit = '2 per 1h', rate_reserve = { highest = 1 } }
";

#[test]
fn customers_take_turns_once_the_rate_limit_is_lifted() {
    let site = Site::new();
    let gateway = site.start(SCARCE);
    gateway.accept(&sms("uses up the rate", "normal"));
    gateway.wait_for("acked", 1);
    for customer in ["big", "big", "big", "small"] {
        gateway.accept(&sms_from(customer));
    }

    assert_eq!(gateway.put("/limits/rate_limit", json!("50/s")).0, 204);
    gateway.wait_until_idle();
    assert_eq!(gateway.stop()[1..], ["big", "small", "big", "big"]);
}

#[test]
fn a_login_code_goes_out_when_bulk_has_used_up_its_rate() {
    let site = Site::new();
    let gateway = site.start(SCARCE);
    gateway.accept(&sms("a", "high"));
    gateway.accept(&sms("b", "high"));
    gateway.wait_for("acked", 1);
    gateway.accept(&login_code("code"));
    gateway.wait_for("acked", 2);
    assert_eq!(gateway.stop(), ["a", "code"]);
}

#[test]
fn a_customer_at_its_capacity_keeps_nobody_else_out() {
    let site = Site::new();
    let gateway = site.start(&format!("{STUCK} queue.tenant_limits.capacity = 1"));
    gateway.accept(&sms("at the provider", "low"));
    gateway.wait_for("in_flight", 1);
    let post = |customer| gateway.post(&sms_from(customer)).0;
    assert_eq!(["big", "big", "small"].map(post), [202, 429, 202]);

    gateway.put("/limits/customers/big", json!({ "capacity": 2 }));
    assert_eq!(["big", "big", "small"].map(post), [202, 429, 429]);
}

#[test]
fn a_changed_limit_applies_at_once_and_outlasts_a_kill() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    for _ in 0..4 {
        gateway.accept(&sms("news", "low"));
    }
    gateway.put("/limits/max_in_flight", json!(3));
    gateway.wait_for("in_flight", 3);
    gateway.put("/limits/capacity", json!(1));
    assert_eq!(gateway.post(&sms("news", "low")).0, 429);
    gateway.kill();

    let gateway = site.start(STUCK);
    gateway.wait_for("in_flight", 3);
    assert_eq!(gateway.post(&sms("news", "low")).0, 429);
    gateway.put("/limits/capacity", json!(null));
    gateway.accept(&sms("news", "low"));
}

#[test]
fn a_senseless_limit_is_refused_with_its_cause() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    for (limit, value, cause) in [
        ("capacity", json!(0), "at least 1"),
        ("rate_limit", json!("fast"), "100 per 5m"),
        ("rate_limit", json!("10/s"), "rate_reserve"),
        ("customers/acme", json!({ "wait": 2 }), "weight"),
    ] {
        let (status, answer) = gateway.put(&format!("/limits/{limit}"), value);
        assert_eq!(status, 422);
        assert!(answer.to_string().contains(cause), "{answer}");
    }
}
