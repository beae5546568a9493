//! What became of one SMS: its status, cancelling it, and waiting for its outcome.

use std::thread;

use serde_json::{Value, json};

use super::process::Site;
use super::{QUICK, STUCK, sms, sms_to_unknown_number};

fn waiting_for(time: &str, mut sms: Value) -> Value {
    sms["wait"] = time.into();
    sms
}

#[test]
fn only_a_waiting_sms_can_be_cancelled() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    let ids = ["a", "b"].map(|text| gateway.accept(&sms(text, "low")));
    gateway.wait_for("in_flight", 1);
    let statuses = || ids.map(|id| gateway.status(id));
    let cancels = || ids.map(|id| gateway.delete(&format!("/sms/{id}")).0);

    assert_eq!(statuses(), ["in_flight", "ready"]);
    assert_eq!(cancels(), [409, 204]);
    assert_eq!(statuses(), ["in_flight", "gone"]);
    assert_eq!(cancels(), [409, 404]);
    assert_eq!(gateway.delete("/sms/first").0, 400);
}

#[test]
fn a_request_may_wait_for_its_outcome() {
    let site = Site::new();
    let gateway = site.start(QUICK);
    let sent = gateway.post(&waiting_for("1h", sms("hello", "low")));
    let dead = gateway.post(&waiting_for("1h", sms_to_unknown_number()));

    assert_eq!(sent, (200, json!({ "id": 1, "outcome": "acked" })));
    assert_eq!(dead, (200, json!({ "id": 2, "outcome": "dead: rejected" })));
    assert_eq!([1, 2].map(|id| gateway.status(id)), ["gone", "dead"]);
}

#[test]
fn a_wait_that_runs_out_cancels_nothing() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    gateway.accept(&waiting_for("10ms", sms("hello", "low")));
    gateway.stop();
    site.assert_next_run_sends(["hello"]);
}

#[test]
fn a_waiting_request_hears_of_a_cancel_but_is_only_accepted_at_a_stop() {
    let site = Site::new();
    let gateway = site.start(STUCK);
    let post = |text| gateway.post(&waiting_for("1h", sms(text, "low")));
    thread::scope(|scope| {
        let kept = scope.spawn(|| post("kept"));
        gateway.wait_for("in_flight", 1);
        let cancelled = scope.spawn(|| post("cancelled"));
        gateway.wait_for("waiting", 1);

        gateway.delete("/sms/2");
        assert_eq!(cancelled.join().unwrap().1["outcome"], "withdrawn");
        gateway.signal("TERM");
        assert_eq!(kept.join().unwrap(), (202, json!({ "id": 1 })));
    });
    assert!(gateway.wait().success);
    site.assert_next_run_sends(["kept"]);
}
