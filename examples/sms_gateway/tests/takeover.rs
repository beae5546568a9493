//! The first start after a gateway that kept a leftovers file.

use std::fs::{self, File};

use super::process::Site;
use super::{QUICK, STUCK, sms};

/// What such a gateway wrote: two waiting SMS, one of which has failed once, and a dead letter.
const OLD_FILE: &str = r#"{"version": 1, "next_id": 9, "in_flight": 0, "waiting": [
    {"id": 7, "payload": {"to": "+15555550100", "text": "urgent"}, "priority": 7,
     "redelivery_count": 1, "just_failed": true, "error": "the provider is busy",
     "terms": {"group": null, "dedup_key": null, "timing": null}},
    {"id": 5, "payload": {"to": "+15555550100", "text": "news"}, "priority": 2,
     "redelivery_count": 0, "just_failed": false, "error": null,
     "terms": {"group": null, "dedup_key": null, "timing": null}}
], "dead": [
    {"id": 3, "payload": {"to": "+15555550199", "text": "anyone there?"}, "priority": 4,
     "redelivery_count": 0, "reason": "rejected", "error": "unknown number",
     "terms": {"group": null, "dedup_key": null, "timing": null}}
]}"#;

fn site_with(file: &str) -> Site {
    let site = Site::new();
    fs::write(site.leftovers(), file).unwrap();
    site
}

#[test]
fn the_old_file_moves_into_the_folder_with_its_ids() {
    let site = site_with(OLD_FILE);
    let gateway = site.start(STUCK);
    assert!(!site.leftovers().exists());
    gateway.wait_for("in_flight", 1);
    let statuses = [7, 5, 3].map(|id| gateway.status(id));
    assert_eq!(statuses, ["in_flight", "ready", "dead"]);
    assert_eq!(gateway.accept(&sms("new", "low")), 9);

    gateway.kill();
    site.assert_next_run_sends(["urgent", "news", "new"]);
}

#[test]
fn a_file_that_a_crash_left_undeleted_is_not_taken_twice() {
    let site = site_with(OLD_FILE);
    site.assert_next_run_sends(["urgent", "news"]);
    fs::write(site.leftovers(), OLD_FILE).unwrap();
    site.assert_next_run_sends([]);
    assert!(!site.leftovers().exists());
}

#[test]
fn a_damaged_file_stops_the_start_and_stays() {
    let half = &OLD_FILE[..OLD_FILE.len() / 2];
    let site = site_with(half);
    assert!(site.fail_to_start(QUICK).contains("leftovers.json"));
    assert_eq!(fs::read_to_string(site.leftovers()).unwrap(), half);
}

#[test]
fn a_file_that_comes_too_late_stops_the_start_and_stays() {
    let site = Site::new();
    site.start(QUICK).accept(&sms("new", "low"));
    fs::write(site.leftovers(), OLD_FILE).unwrap();
    assert!(site.fail_to_start(QUICK).contains("held other messages"));
    assert!(site.leftovers().exists());
}

#[test]
fn the_old_gateway_must_have_ended() {
    let site = site_with(OLD_FILE);
    let lock = File::create(site.leftovers().with_extension("json.lock")).unwrap();
    lock.lock().unwrap();
    assert!(site.fail_to_start(QUICK).contains("another gateway"));
}
