//! End-to-end tests: real processes, HTTP on loopback, and signals.

mod following;
mod limits;
mod process;
mod restart;
mod serving;
mod takeover;

use serde_json::{Value, json};

/// A provider that takes everything at once.
const QUICK: &str = "
    provider.call_time = '0s'
    provider.busy_every = 1_000_000
    provider.throttle_every = 1_000_000
    queue.rate_limit = '1000000 per 1s'
";

/// A provider that never ends its first call, and a stop that does not wait long for it.
const STUCK: &str = "
    grace = '20ms'
    provider.call_time = '1h'
";

fn sms(text: &str, priority: &str) -> Value {
    json!({ "to": "+15555550100", "text": text, "priority": priority })
}

fn sms_from(customer: &str) -> Value {
    json!({ "to": "+15555550100", "text": customer, "customer": customer })
}

fn login_code(text: &str) -> Value {
    json!({ "to": "+15555550101", "text": text, "login_code": true })
}

fn sms_to_unknown_number() -> Value {
    json!({ "to": "+15555550199", "text": "anyone there?" })
}
