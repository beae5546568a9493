//! Stopping and starting again, in every way that could lose a message.

use std::collections::HashSet;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use super::process::{Gateway, Site};
use super::{QUICK, STUCK, login_code, sms, sms_to_unknown_number};

/// Sends outrun a provider that often fails.
const UNDER_LOAD: &str = "
    provider = { call_time = '20ms', busy_every = 3, throttle_every = 7, retry_after = '1ms' }
    queue = { backoff = '1ms', max_redeliveries = 99, max_in_flight = 4, rate_limit = '1000/s' }
";

/// A running gateway with "a" at the provider and "b" waiting.
fn start_with_two_messages(site: &Site, changes: &str) -> Gateway {
    let gateway = site.start(&format!("{STUCK}{changes}"));
    gateway.accept(&sms("a", "low"));
    gateway.accept(&sms("b", "low"));
    gateway.wait_for("in_flight", 1);
    gateway
}

/// Posts from two clients, and sends the signal `end` once the gateway is busy. Returns the
/// texts that were accepted.
fn load_until(gateway: &Gateway, round: u32, end: &str) -> Vec<String> {
    let post_until_refused = |priority| -> Vec<String> {
        (0..)
            .map(|n| format!("{round} {priority} {n}"))
            .take_while(|text| matches!(gateway.try_post(&sms(text, priority)), Ok((202, _))))
            .collect()
    };
    let restored = gateway.get_json("/stats")["sent"].as_u64().unwrap() as usize;
    thread::scope(|scope| {
        let clients = ["low", "high"].map(|name| scope.spawn(move || post_until_refused(name)));
        gateway.wait_for("sent", restored + 20);
        gateway.wait_for("acked", 4);
        gateway.signal(end);
        clients.map(|client| client.join().unwrap()).concat()
    })
}

#[test]
fn every_sms_accepted_before_a_kill_under_load_goes_out() {
    let site = Site::new();
    let (mut accepted, mut sent) = (Vec::new(), HashSet::new());
    for round in 0..3 {
        let gateway = site.start(UNDER_LOAD);
        accepted.extend(load_until(&gateway, round, "KILL"));
        sent.extend(gateway.wait().sent);
    }
    let gateway = site.start(QUICK);
    gateway.wait_until_idle();
    sent.extend(gateway.stop());

    assert!(accepted.len() > 50);
    accepted.retain(|text| !sent.contains(text));
    assert_eq!(accepted, [""; 0], "lost");
}

#[test]
fn every_sms_accepted_around_a_sigterm_goes_out_once() {
    let site = Site::new();
    let gateway = site.start(UNDER_LOAD);
    let mut accepted = load_until(&gateway, 0, "TERM");
    let mut sent = gateway.wait().sent;

    let gateway = site.start(QUICK);
    gateway.wait_for("acked", accepted.len() - sent.len());
    sent.extend(gateway.stop());

    accepted.sort();
    sent.sort();
    assert_eq!(sent, accepted);
    site.assert_next_run_sends([]);
}

#[test]
fn the_backlog_comes_back_urgent_first() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    gateway.accept(&login_code("code"));
    assert!(gateway.stop().is_empty());
    site.assert_next_run_sends(["code", "a", "b"]);
}

#[test]
fn a_call_cut_off_on_its_last_attempt_is_made_again() {
    let site = Site::new();
    start_with_two_messages(&site, "queue.max_redeliveries = 0").stop();
    site.assert_next_run_sends(["a", "b"]);
}

#[test]
fn a_call_that_ends_within_the_grace_is_not_repeated() {
    let site = Site::new();
    let gateway = site.start("grace = '1h'\n provider.call_time = '300ms'");
    gateway.accept(&sms("a", "low"));
    gateway.wait_until_none_waits();
    assert_eq!(gateway.stop(), ["a"]);
    site.assert_next_run_sends([]);
}

#[test]
fn ctrl_c_stops_it_too() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    gateway.signal("INT");
    assert!(gateway.wait().success);
    site.assert_next_run_sends(["a", "b"]);
}

#[test]
fn a_stalled_client_does_not_hold_up_the_stop() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    let mut client = TcpStream::connect(&gateway.address).unwrap();
    client
        .write_all(b"POST /sms HTTP/1.1\r\ncontent-length: 99\r\n\r\n{")
        .unwrap();
    gateway.get("/stats");
    gateway.stop();
    site.assert_next_run_sends(["a", "b"]);
}

#[test]
fn dead_letters_come_back() {
    let site = Site::new();
    let gateway = site.start(QUICK);
    gateway.accept(&sms_to_unknown_number());
    gateway.wait_for("dead_letters", 1);
    let before = gateway.get_json("/dead-letters");
    gateway.stop();
    assert_eq!(site.start(QUICK).get_json("/dead-letters"), before);
}

#[test]
fn a_failed_start_keeps_the_backlog() {
    let site = Site::new();
    start_with_two_messages(&site, "").stop();

    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port();
    assert!(
        site.fail_to_start(&format!("port = {port}"))
            .contains("cannot listen")
    );
    assert!(
        site.fail_to_start("queue.capacity = 0")
            .contains("capacity")
    );
    site.assert_next_run_sends(["a", "b"]);
}

#[test]
fn a_cancel_outlasts_a_kill() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    let id = gateway.accept(&sms("cancelled", "low"));
    assert_eq!(gateway.delete(&format!("/sms/{id}")).0, 204);
    gateway.kill();
    site.assert_next_run_sends(["a", "b"]);
}

#[test]
fn a_second_gateway_does_not_start_on_the_same_folder() {
    let site = Site::new();
    let _first = site.start(QUICK);
    assert!(site.fail_to_start(QUICK).contains("another queue"));
}
