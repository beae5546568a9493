//! Cancel, reprioritize, drain and browse.

use crate::support::*;

/// One message in each way of waiting, one in flight, and the consumer that has the buffer.
fn one_of_each(q: &Queue) -> ([MessageId; 4], Delivery<Text>, Consumer<Text>) {
    send(q, grouped(P4, "g"), ["in flight"]);
    let in_flight = take(&mut q.consumer(), "in flight");
    let buffering = eager(q, 1);
    let [buffered] = send(q, P1, ["buffered"]);
    let [held] = send(q, grouped(P4, "g"), ["held"]);
    let [ready] = send(q, P4, ["ready"]);
    let [later] = send(q, delayed(P9, 5), ["delayed"]);
    ([buffered, held, ready, later], in_flight, buffering)
}

#[test]
fn cancel_takes_any_waiting_message_once_and_no_other() {
    let (q, _, clock) = plain();
    let (ids, in_flight, _buffering) = one_of_each(&q);
    for (id, payload) in ids
        .into_iter()
        .zip(["buffered", "held", "ready", "delayed"])
        .rev()
    {
        assert_eq!((q.cancel(id), q.cancel(id)), (Some(payload), None));
    }
    clock.advance(secs(5));
    let unknown = "99".parse().unwrap();
    assert_eq!((q.cancel(in_flight.id()), q.cancel(unknown)), (None, None));
    assert_stats!(q, in_flight: 1, withdrawn: 4);
}

#[test]
fn cancel_and_reprioritize_find_messages_anywhere_in_a_long_lane() {
    let (q, mut c, _) = setup_for(|b| b);
    let ids = q.send_batch((0..3000).map(|n| (n, P4))).unwrap();
    drop(c.recv_batch(500).unwrap());
    let mut targets = Vec::from_iter(0..3000);
    fastrand::Rng::with_seed(2).shuffle(&mut targets);
    for n in targets {
        match n % 3 {
            0 => assert_eq!(q.cancel(ids[n]), Some(n)),
            1 => assert!(q.reprioritize(ids[n], P9)),
            _ => {}
        }
    }
    let expected = (1..3000).step_by(3).chain((2..3000).step_by(3));
    assert_eq!(work_off(&mut c), Vec::from_iter(expected));
}

#[test]
fn a_reprioritized_message_stands_by_its_send_order() {
    let (q, mut c, _) = plain();
    let ids = q
        .send_batch([("a", P9), ("b", P1), ("c", P9), ("d", P9), ("e", P1)])
        .unwrap();
    assert!(q.reprioritize(ids[1], P9) && q.reprioritize(ids[3], P1));
    let held = take_all(&mut c, ["a", "b", "c", "d", "e"]);
    assert_eq!(held.map(|d| d.priority()), [P9, P9, P9, P1, P1]);
    assert_eq!(q.stats().depth, [0, 2, 0, 0, 0, 0, 0, 0, 0, 3]);
}

#[test]
fn reprioritize_keeps_the_count_the_delay_and_the_ttl() {
    let (q, mut c, clock) = plain();
    let [id] = send(&q, expiring(P1, 9), ["a"]);
    take(&mut c, "a").nack_after(secs(5)).unwrap();
    assert!(q.reprioritize(id, P7));
    assert_eq!(q.stats().depth, [0, 0, 0, 0, 0, 0, 0, 1, 0, 0]);
    let a = take_after(&mut c, &clock, secs(5), "a");
    assert_eq!((a.priority(), a.redelivery_count()), (P7, 1));
    a.release().unwrap();
    assert!(q.reprioritize(id, P4));
    clock.advance(secs(4));
    assert_eq!(only_dead_letter(&q).priority, P4);
}

#[test]
fn a_message_in_flight_or_dead_cannot_be_changed() {
    let (q, mut c, _) = plain();
    let [id] = send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    assert!(!q.reprioritize(id, P9));
    a.reject("bad").unwrap();
    assert_eq!((q.reprioritize(id, P9), q.cancel(id)), (false, None));
    assert_eq!(only_dead_letter(&q).priority, P4);
}

#[test]
fn drain_takes_what_browse_shows_in_the_queues_order() {
    for (order, expected) in [
        (Order::Priority, ["delayed", "held", "ready", "buffered"]),
        (Order::Fifo, ["buffered", "held", "ready", "delayed"]),
    ] {
        let (q, _, clock) = setup(|b| b.order(order));
        let (_, _in_flight, mut buffering) = one_of_each(&q);
        assert_eq!(waiting(&q), expected);
        assert_stats!(q, ready: 1, delayed: 1, held: 1, buffered: 1, in_flight: 1);
        assert_eq!(q.drain(), expected);
        clock.advance(secs(5));
        assert_stats!(q, in_flight: 1, withdrawn: 4);
        assert_eq!(waiting(&q), NOTHING);
        send(&q, P4, ["new"]);
        assert_eq!(work_off(&mut buffering), ["new"]);
    }
}

#[test]
fn browse_shows_ids_own_priorities_and_counts() {
    let (q, mut c, _) = plain();
    let [other] = send(&q, P5, ["other"]);
    let [g1] = send(&q, grouped(P1, "g"), ["g1"]);
    let [g2] = send(&q, grouped(P7, "g"), ["g2"]);
    take(&mut c, "g1").nack().unwrap();
    let seen = q.browse(|view| {
        Vec::from_iter(
            view.waiting()
                .map(|m| (m.id, m.priority, m.redelivery_count)),
        )
    });
    assert_eq!(seen, [(g1, P1, 1), (g2, P7, 0), (other, P5, 0)]);
}

#[test]
fn an_old_message_is_found_by_its_id_after_many_have_passed_it() {
    let (q, mut c, _) = plain();
    let [raised, cancelled] = send(&q, P1, ["raised", "cancelled"]);
    for _ in 0..2000 {
        send(&q, P7, ["passes"]);
        take(&mut c, "passes").ack().unwrap();
    }
    assert_eq!(q.status(raised), Status::Ready);
    assert!(q.reprioritize(raised, P9));
    assert_eq!(q.cancel(cancelled), Some("cancelled"));
    assert_eq!(take(&mut c, "raised").priority(), P9);
}
