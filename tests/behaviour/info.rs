//! `info` gives a message's names, rank and times, wherever the message is.

use crate::support::*;

fn with_everything() -> SendOptions {
    let named = of_tenant(P4, "acme").group("orders").dedup_key("order 7");
    named.rank(-3).ttl(secs(60))
}

#[track_caller]
fn assert_has_everything(info: &MessageInfo) {
    let names = [info.tenant(), info.group(), info.key()];
    assert_eq!(names, ["acme", "orders", "order 7"].map(Some));
    assert_eq!(info.rank(), -3);
}

fn first_waiting(queue: &Queue) -> MessageInfo {
    queue.browse(|view| view.waiting().next().unwrap().info())
}

#[test]
fn a_plain_message_has_nothing_to_tell() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let (waiting, delivery) = (first_waiting(&q), take(&mut c, "a"));
    let received = delivery.info();
    delivery.reject("bad").unwrap();
    for info in [waiting, received, only_dead_letter(&q).info()] {
        assert_eq!([info.tenant(), info.group(), info.key()], [None; 3]);
        assert_eq!((info.rank(), info.delay_left()), (0, Duration::ZERO));
        assert_eq!((info.ttl_left(), info.waited()), (None, None));
    }
}

#[test]
fn a_waiting_message_shows_what_is_left_of_its_delay_and_ttl() {
    let (q, _c, clock) = setup(QueueBuilder::observe);
    send(&q, with_everything().delay(secs(10)), ["a"]);
    let times = |info: MessageInfo| (info.delay_left(), info.ttl_left(), info.waited());
    clock.advance(secs(4));
    assert_has_everything(&first_waiting(&q));
    assert_eq!(times(first_waiting(&q)), (secs(6), Some(secs(66)), None));
    clock.advance(secs(8));
    let ready = (secs(0), Some(secs(58)), Some(secs(2)));
    assert_eq!(times(first_waiting(&q)), ready);
}

#[test]
fn a_deliverys_ttl_runs_on_and_its_wait_does_not_in_every_ack_mode() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        let (q, _c, clock) = setup(QueueBuilder::observe);
        let mut c = attach(&q, |c| c.ack_mode(mode));
        send(&q, with_everything(), ["a"]);
        clock.advance(secs(5));
        let delivery = take(&mut c, "a");
        clock.advance(secs(10));
        let info = delivery.info();
        assert_has_everything(&info);
        assert_eq!(
            (info.waited(), info.ttl_left()),
            (Some(secs(5)), Some(secs(45)))
        );
        clock.advance(secs(99));
        assert_eq!(delivery.info().ttl_left(), Some(Duration::ZERO));
    }
}

#[test]
fn a_stale_delivery_still_tells_of_its_own_message() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, with_everything(), ["a"]);
    let stale = take(&mut c, "a");
    clock.advance(secs(5));
    q.drain();
    send(&q, of_tenant(P4, "another"), ["b"]);
    assert_has_everything(&stale.info());
}

#[test]
fn the_deliveries_of_a_batch_each_have_their_own() {
    let (q, mut c, _) = plain();
    send(&q, with_everything(), ["a"]);
    send(&q, P4, ["b"]);
    let batch = c.recv_batch(2).unwrap().into_iter();
    let infos: Vec<_> = batch.map(|delivery| delivery.info()).collect();
    assert_has_everything(&infos[0]);
    assert_eq!(infos[1].tenant(), None);
}

#[test]
fn a_dead_letter_has_its_names_and_no_wait() {
    let (q, _c, clock) = setup(QueueBuilder::observe);
    send(&q, with_everything(), ["a"]);
    clock.advance(secs(60));
    let info = only_dead_letter(&q).info();
    assert_has_everything(&info);
    assert_eq!((info.ttl_left(), info.waited()), (Some(secs(0)), None));
}
