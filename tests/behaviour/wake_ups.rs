//! Whoever can use a message is woken for it.

use crate::support::*;

/// Waiting consumers that each keep what they get, so that no settlement wakes the next.
fn holders<const N: usize>(q: &Queue) -> [Background<Delivery<Text>>; N] {
    [(); N].map(|()| {
        let mut c = q.consumer();
        blocked_in(q, move || c.recv().unwrap())
    })
}

#[track_caller]
fn assert_each_got_one(holders: [Background<Delivery<Text>>; 2]) {
    let held = holders.map(Background::join);
    assert_ne!(held[0].id(), held[1].id());
}

#[test]
fn a_batch_wakes_as_many_as_it_feeds() {
    let (q, _, _) = plain();
    let both = holders(&q);
    assert_eq!(q.stats().waiting_receivers, 2);
    q.send_batch([("a", P4), ("b", P4)]).unwrap();
    assert_each_got_one(both);
    assert_eq!(q.stats().waiting_receivers, 0);
}

#[test]
fn messages_that_fall_due_together_wake_one_each() {
    let (q, _, clock) = plain();
    send(&q, delayed(P4, 5), ["a", "b"]);
    let both = holders(&q);
    clock.advance(secs(5));
    assert_each_got_one(both);
}

#[test]
fn a_resume_wakes_one_for_each_message() {
    let (q, _, _) = plain();
    q.pause();
    let both = holders(&q);
    send(&q, P4, ["a", "b"]);
    q.resume();
    assert_each_got_one(both);
}

#[test]
fn a_redrive_wakes_one_for_each_message() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["a", "b"]);
    drop(c.recv_batch(2));
    let both = holders(&q);
    q.redrive(|_| true);
    assert_each_got_one(both);
}

#[test]
fn a_dropped_buffer_wakes_one_for_each_message() {
    let (q, _, _) = plain();
    let buffering = eager(&q, 9);
    let both = holders(&q);
    send(&q, P4, ["a", "b"]);
    drop(buffering);
    assert_each_got_one(both);
}

#[test]
fn freed_places_in_flight_wake_one_each() {
    let (q, mut c, _) = setup(|b| b.max_in_flight(2));
    send(&q, P4, ["a", "b", "c", "d"]);
    let batch = c.recv_batch(2).unwrap();
    let both = holders(&q);
    batch.ack().unwrap();
    assert_each_got_one(both);
}

#[test]
fn freed_turns_of_the_rate_limit_wake_one_each() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(2, secs(5)));
    send(&q, P4, ["a", "b"]);
    assert_eq!(work_off(&mut c), ["a", "b"]);
    let both = holders(&q);
    send(&q, P4, ["c", "d"]);
    clock.advance(secs(5));
    assert_each_got_one(both);
}

#[test]
fn freed_groups_wake_one_each() {
    let (q, mut c, _) = plain();
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    send(&q, grouped(P4, "h"), ["h1", "h2"]);
    let batch = c.recv_batch(2).unwrap();
    let both = holders(&q);
    batch.ack().unwrap();
    assert_each_got_one(both);
}

#[test]
fn a_full_consumer_is_woken_by_its_own_ack() {
    for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
        let (q, _, _) = plain();
        let mut c = attach(&q, |c| c.prefetch(1).dispatch(dispatch));
        send(&q, P4, ["a", "b"]);
        let a = take(&mut c, "a");
        let receiver = blocked_recv(&q, c);
        a.ack().unwrap();
        assert_eq!(receiver.join(), Ok("b"));
    }
}

#[test]
fn a_full_consumer_is_woken_by_its_ack_timeout() {
    let (q, _, clock) = setup(|b| b.ack_timeout(secs(5)));
    let mut c = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a"]);
    let _slow = take(&mut c, "a");
    let receiver = blocked_recv(&q, c);
    clock.advance(secs(5));
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn consumers_that_cannot_use_a_message_do_not_swallow_its_wake_up() {
    let (q, able, _) = plain();
    send(&q, P4, ["held"; 2]);
    let mut held = Vec::new();
    let mut unable = || {
        let mut full = attach(&q, |c| c.prefetch(1));
        held.push(take(&mut full, "held"));
        [full, attach(&q, |c| c.min_priority(P9))]
    };
    let (before, after) = (unable(), unable());
    let before = before.map(|c| blocked_recv(&q, c));
    let able = blocked_recv(&q, able);
    let after = after.map(|c| blocked_recv(&q, c));
    send(&q, P4, ["a"]);
    assert_eq!(able.join(), Ok("a"));
    assert_eq!(q.shutdown(Duration::ZERO).in_flight, 2);
    for receiver in before.into_iter().chain(after) {
        assert_eq!(receiver.join(), Err(Closed));
    }
}

#[test]
fn a_low_message_is_not_stranded_when_a_reserved_worker_shares_the_wake_ups() {
    for _ in 0..50 {
        let (q, mut c, _) = plain();
        let any = blocked_in(&q, move || {
            c.iter().find_map(|d| d.ack().ok().filter(|m| *m == "low"))
        });
        let reserved = blocked_recv(&q, attach(&q, |c| c.min_priority(P9)));
        q.send_batch([("low", P1), ("urgent", P9)]).unwrap();
        assert_eq!(any.join(), Some("low"));
        q.close();
        assert!(matches!(reserved.join(), Ok("urgent") | Err(Closed)));
        assert_stats!(q, acked: 2);
    }
}

#[test]
fn a_reserved_worker_is_woken_when_a_message_rises_to_it() {
    let raises: [fn(&Queue, MessageId); 2] = [
        |q, id| assert!(q.reprioritize(id, P9)),
        |q, _| assert!(q.send("g2", grouped(P9, "g")).is_ok()),
    ];
    for raise in raises {
        let (q, _, _) = plain();
        let [id] = send(&q, grouped(P1, "g"), ["g1"]);
        let reserved = blocked_recv(&q, attach(&q, |c| c.min_priority(P9)));
        raise(&q, id);
        assert_eq!(reserved.join(), Ok("g1"));
    }
}

#[test]
fn the_eager_consumer_whose_buffer_got_the_message_is_woken() {
    let (q, _, _) = plain();
    let (first, second) = (eager(&q, 9), eager(&q, 9));
    let (second, first) = (blocked_recv(&q, second), blocked_recv(&q, first));
    send(&q, P4, ["a"]);
    assert_eq!(first.join(), Ok("a"));
    send(&q, P4, ["b"]);
    assert_eq!(second.join(), Ok("b"));
}

#[test]
fn a_freed_place_in_flight_reaches_the_eager_consumer_that_has_a_message() {
    let (q, mut c, _) = setup(|b| b.max_in_flight(1));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    let buffering = eager(&q, 9);
    send(&q, P4, ["b"]);
    let (idle, buffering) = (blocked_recv(&q, c), blocked_recv(&q, buffering));
    a.ack().unwrap();
    assert_eq!(buffering.join(), Ok("b"));
    q.close();
    assert_eq!(idle.join(), Err(Closed));
}

#[test]
fn two_threads_can_play_ping_pong() {
    let (ping, pong) = (PriorityQueue::new(), PriorityQueue::new());
    let (mut pings, mut pongs) = (ping.consumer(), pong.consumer());
    let echo = spawn(move || pings.run(|n| Ok(pong.send(**n, P4).map(drop)?)));
    for n in 0..500 {
        ping.send(n, P4).unwrap();
        assert_eq!(pongs.recv_timeout(PATIENCE).unwrap().ack(), Ok(n));
    }
    drop(ping);
    assert_eq!(echo.join(), Ok(()));
}

#[test]
fn a_consumer_that_attaches_as_a_departed_one_times_out_is_woken() {
    let (q, mut gone, _) = setup(|b| b.ack_timeout(secs(5)).max_redeliveries(0));
    send(&q, P4, ["a"]);
    let a = take(&mut gone, "a");
    drop(gone);
    a.extend(Duration::ZERO).unwrap();
    let receiver = blocked_recv(&q, eager(&q, 9));
    send(&q, P4, ["b"]);
    assert_eq!(receiver.join(), Ok("b"));
}

#[test]
fn extending_by_zero_wakes_a_receiver_for_the_copy() {
    let (q, mut c, _) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    let receiver = blocked_recv(&q, c);
    a.extend(Duration::ZERO).unwrap();
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn a_consumer_that_hands_its_deliveries_on_is_woken_by_every_ack() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a"; 200]);
    q.close();
    let (handler, deliveries) = std::sync::mpsc::channel();
    let receiver = spawn(move || c.iter().try_for_each(|d| handler.send(d)).is_ok());
    for round in 0..200 {
        let delivery = deliveries.recv_timeout(PATIENCE).unwrap();
        // Every other ack finds the consumer asleep; the rest race it.
        until(|| round % 2 == 0 || q.stats().waiting_receivers == 1);
        delivery.ack().unwrap();
    }
    assert!(receiver.join());
}

#[test]
fn the_end_is_seen_whichever_consumer_acks_last() {
    let (q, c, _) = plain();
    send(&q, P4, ["a", "b"]);
    let mut early = q.consumer();
    let [a, b] = take_all(&mut early, ["a", "b"]);
    q.close();
    let receiver = blocked_recv(&q, c);
    q.pause();
    b.release().unwrap();
    a.ack().unwrap();
    let mut late = eager(&q, 1);
    q.resume();
    take(&mut late, "b").ack().unwrap();
    assert_eq!(receiver.join(), Err(Closed));
}
