//! `status` says where a message is.

use Status::{Dead, Delayed, Gone, Held, InFlight, InFlightOrGone, Ready};

use crate::support::*;

#[test]
fn it_follows_a_message_through_its_life() {
    let (q, mut c, clock) = setup(QueueBuilder::observe);
    let [id] = send(&q, delayed(P4, 1), ["a"]);
    assert_eq!(q.status(id), Delayed);
    clock.advance(secs(1));
    assert_eq!(q.status(id), Ready);
    let delivery = take(&mut c, "a");
    assert_eq!(q.status(id), InFlight);
    delivery.nack_after(secs(1)).unwrap();
    assert_eq!(q.status(id), Delayed);
    clock.advance(secs(1));
    take(&mut c, "a").reject("bad").unwrap();
    assert_eq!(q.status(id), Dead);
    q.redrive(|_| true);
    assert_eq!(q.status(id), Ready);
    take(&mut c, "a").ack().unwrap();
    assert_eq!(q.status(id), Gone);
}

#[test]
fn a_group_or_a_key_holds_a_message() {
    for options in [grouped(P4, "g"), coalescing(P4, "k")] {
        let (q, mut c, _) = plain();
        send(&q, options.clone(), ["first"]);
        let first = take(&mut c, "first");
        let [second] = send(&q, options, ["second"]);
        assert_eq!(q.status(second), Held);
        first.ack().unwrap();
        assert_eq!(q.status(second), Ready);
    }
}

#[test]
fn a_buffered_or_paused_message_is_ready() {
    let (q, _c, _) = plain();
    let _broker_style = eager(&q, 1);
    q.tenant("a").pause_for(NEVER);
    let [buffered] = send(&q, P4, ["buffered"]);
    let [paused] = send(&q, of_tenant(P4, "a"), ["paused"]);
    assert_eq!([buffered, paused].map(|id| q.status(id)), [Ready; 2]);
}

#[test]
fn a_queue_that_is_not_observed_says_where_it_cannot_tell() {
    for options in [P4.into(), of_tenant(P4, "a")] {
        let (q, mut c, _) = plain();
        let ids = send(&q, options, ["acked", "dead", "in flight", "ready"]);
        let [acked, dead, _held] = take_all(&mut c, ["acked", "dead", "in flight"]);
        acked.ack().unwrap();
        dead.reject("bad").unwrap();
        let expected = [InFlightOrGone, Dead, InFlightOrGone, Ready];
        assert_eq!(ids.map(|id| q.status(id)), expected);
    }
}

#[test]
fn an_id_that_was_never_given_is_gone() {
    let [foreign] = send(&Queue::new(), P4, ["a"]);
    assert_eq!(Queue::new().status(foreign), Gone);
}

#[test]
fn it_finds_every_plain_message_of_a_long_backlog() {
    let (q, _c, _) = setup_for::<usize>(|b| b);
    let ids = q.send_batch((0..5000).map(|n| (n, Priority::ALL[n % 7])));
    assert!(ids.unwrap().iter().all(|id| q.status(*id) == Ready));
}

#[test]
fn an_id_is_a_number_that_grows() {
    let [first, second] = send(&Queue::new(), P4, ["1", "2"]).map(u64::from);
    assert_eq!(first + 1, second);
}
