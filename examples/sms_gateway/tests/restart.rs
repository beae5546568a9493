//! Stopping and starting again, in every way that could lose a message.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::{fs, thread};

use super::process::{Gateway, Site};
use super::{QUICK, STUCK, login_code, sms, sms_to_unknown_number};

/// A running gateway with "a" at the provider and "b" waiting.
fn start_with_two_messages(site: &Site, changes: &str) -> Gateway {
    let gateway = site.start(&format!("{STUCK}{changes}"));
    gateway.accept(&sms("a", "low"));
    gateway.accept(&sms("b", "low"));
    gateway.wait_for("in_flight", 1);
    gateway
}

#[track_caller]
fn assert_next_run_sends<const N: usize>(site: &Site, texts: [&str; N]) {
    let gateway = site.start(QUICK);
    assert_eq!(gateway.get_json("/stats")["sent"], N, "messages restored");
    gateway.wait_for("acked", N);
    assert_eq!(gateway.stop(), texts);
}

#[test]
fn every_sms_accepted_around_a_sigterm_goes_out_once() {
    let site = Site::new();
    let gateway = site.start(
        "provider = { call_time = '20ms', busy_every = 3 }
        queue = { backoff = '1ms', capacity = 1_000_000 }",
    );
    let post_until_refused = |priority| -> Vec<String> {
        (0..)
            .map(|n| format!("{priority} {n}"))
            .take_while(|text| matches!(gateway.try_post(&sms(text, priority)), Ok((202, _))))
            .collect()
    };
    let mut accepted = thread::scope(|scope| {
        let clients = ["low", "high"].map(|name| scope.spawn(move || post_until_refused(name)));
        gateway.wait_for("acked", 4);
        gateway.signal("TERM");
        clients.map(|client| client.join().unwrap()).concat()
    });
    let mut sent = gateway.wait().sent;

    let gateway = site.start(QUICK);
    gateway.wait_for("acked", accepted.len() - sent.len());
    sent.extend(gateway.stop());

    accepted.sort();
    sent.sort();
    assert_eq!(sent, accepted);
    assert_next_run_sends(&site, []);
}

#[test]
fn the_backlog_comes_back_urgent_first() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    gateway.accept(&login_code("code"));
    assert!(gateway.stop().is_empty());
    assert_next_run_sends(&site, ["code", "a", "b"]);
}

#[test]
fn a_call_cut_off_on_its_last_attempt_is_made_again() {
    let site = Site::new();
    start_with_two_messages(&site, "queue.max_redeliveries = 0").stop();
    assert_next_run_sends(&site, ["a", "b"]);
}

#[test]
fn a_call_that_ends_within_the_grace_is_not_repeated() {
    let site = Site::new();
    let gateway = site.start("grace = '1h'\n provider.call_time = '300ms'");
    gateway.accept(&sms("a", "low"));
    gateway.wait_until_none_waits();
    assert_eq!(gateway.stop(), ["a"]);
    assert_next_run_sends(&site, []);
}

#[test]
fn ctrl_c_saves_too() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    gateway.signal("INT");
    assert!(gateway.wait().success);
    assert_next_run_sends(&site, ["a", "b"]);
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
    assert_next_run_sends(&site, ["a", "b"]);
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
fn a_failed_start_keeps_the_file() {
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
    assert_next_run_sends(&site, ["a", "b"]);
}

#[test]
fn a_kill_keeps_what_was_restored() {
    let site = Site::new();
    start_with_two_messages(&site, "").stop();
    let gateway = site.start(STUCK);
    gateway.signal("KILL");
    assert!(!gateway.wait().success);
    assert_next_run_sends(&site, ["a", "b"]);
}

#[test]
fn a_damaged_file_stops_the_start_and_stays() {
    let site = Site::new();
    start_with_two_messages(&site, "").stop();
    let mut json = fs::read(site.leftovers()).unwrap();
    json.truncate(json.len() / 2);
    fs::write(site.leftovers(), &json).unwrap();

    assert!(site.fail_to_start(QUICK).contains("leftovers.json"));
    assert_eq!(fs::read(site.leftovers()).unwrap(), json);
}

#[test]
fn a_second_gateway_does_not_start_on_the_same_file() {
    let site = Site::new();
    let _first = site.start(QUICK);
    assert!(site.fail_to_start(QUICK).contains("another gateway"));
}

#[test]
fn messages_that_cannot_be_saved_are_in_the_error() {
    let site = Site::new();
    let gateway = start_with_two_messages(&site, "");
    fs::create_dir(site.leftovers()).unwrap();
    gateway.signal("TERM");
    let exit = gateway.wait();
    assert!(!exit.success);

    fs::remove_dir(site.leftovers()).unwrap();
    fs::write(site.leftovers(), exit.log.lines().last().unwrap()).unwrap();
    assert_next_run_sends(&site, ["a", "b"]);
}
