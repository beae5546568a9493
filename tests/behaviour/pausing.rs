//! Timed pauses, and the pause that nobody is left to end.

use crate::support::*;

#[test]
fn a_timed_pause_ends_by_itself_on_time() {
    let (q, mut c, clock) = plain();
    assert!(!q.is_paused());
    q.pause_for(secs(30));
    send(&q, P1, ["low"]);
    send(&q, P9, ["urgent"]);
    assert!(q.is_paused());
    take_after(&mut c, &clock, secs(30), "urgent")
        .ack()
        .unwrap();
    assert!(!q.is_paused());
    assert_eq!(work_off(&mut c), ["low"]);
}

#[test]
fn of_several_pauses_the_latest_end_wins() {
    for (first, second, left) in [(30, 5, 20), (30, 25, 25), (30, 0, 20), (5, 7, 7)] {
        let (q, mut c, clock) = plain();
        send(&q, P4, ["a"]);
        q.pause_for(secs(first));
        clock.advance(secs(10));
        q.pause_for(secs(second));
        drop(take_after(&mut c, &clock, secs(left), "a"));
    }
}

#[test]
fn a_pause_of_no_length_is_none() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    q.pause_for(Duration::ZERO);
    assert!(!q.is_paused());
    assert_eq!(work_off(&mut c), ["a"]);
}

const OPEN_ENDED: [fn(&Queue); 2] = [Queue::pause, |q| q.pause_for(NEVER)];

#[test]
fn an_open_ended_pause_outlasts_timed_ones_before_and_after_it() {
    for pause in OPEN_ENDED {
        let (q, mut c, clock) = plain();
        send(&q, P4, ["a"]);
        q.pause_for(secs(5));
        pause(&q);
        q.pause_for(secs(6));
        clock.advance(NEVER);
        assert_eq!((q.is_paused(), refusal(&mut c)), (true, Empty));
    }
}

#[test]
fn resume_ends_them_all_and_leaves_nothing_to_cut_the_next_pause_short() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a", "b"]);
    q.pause_for(secs(5));
    q.pause_for(secs(50));
    q.pause();
    q.resume();
    assert!(!q.is_paused());
    take(&mut c, "a").ack().unwrap();

    q.pause_for(secs(10));
    drop(take_after(&mut c, &clock, secs(10), "b"));
}

#[test]
fn its_end_wakes_every_kind_of_consumer() {
    let (q, c, clock) = plain();
    q.pause_for(secs(30));
    let (buffering, mut batching) = (eager(&q, 1), q.consumer());
    send(&q, P4, ["a"]);
    let buffering = blocked_recv(&q, buffering);
    let single = blocked_recv(&q, c);
    let batch = blocked_in(&q, move || batching.recv_batch(1).unwrap().ack());
    clock.advance(secs(29));
    until(|| q.stats().waiting_receivers == 3);
    send(&q, P4, ["b"; 3]);

    clock.advance(secs(1));

    assert_eq!(buffering.join(), Ok("a"));
    assert_eq!((single.join(), batch.join()), (Ok("b"), Ok(vec!["b"])));
}

#[test]
fn on_the_real_clock_it_ends_with_no_call_to_the_queue() {
    let q = Queue::new();
    let mut c = q.consumer();
    send(&q, P4, ["a"]);
    let start = std::time::Instant::now();
    q.pause_for(3 * MOMENT);
    assert_eq!(c.recv_timeout(PATIENCE).unwrap().ack(), Ok("a"));
    assert!(start.elapsed() >= 3 * MOMENT && !q.is_paused());
}

#[test]
fn delays_ttls_and_ack_timeouts_run_on() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["slow"]);
    let _slow = take(&mut c, "slow");
    send(&q, delayed(P4, 5), ["delayed"]);
    send(&q, expiring(P4, 5), ["stale"]);
    q.pause_for(secs(30));
    clock.advance(secs(5));
    assert_stats!(q, ready: 2, dead_letters: 1, expired: 1, retried: 1, ack_timeouts: 1);
    assert_eq!(refusal(&mut c), Empty);
}

#[test]
fn beside_a_spent_rate_limit_the_later_end_holds() {
    for (pause, wait) in [(5, 10), (15, 15)] {
        let (q, mut c, clock) = setup(|b| b.rate_limit(1, secs(10)));
        send(&q, P4, ["a", "b"]);
        take(&mut c, "a").ack().unwrap();
        q.pause_for(secs(pause));
        let receiver = blocked_recv(&q, c);
        clock.advance(secs(wait) - NANO);
        assert_stats!(q, ready: 1, acked: 1);
        clock.advance(NANO);
        assert_eq!(receiver.join(), Ok("b"));
    }
}

#[test]
fn its_end_does_not_undo_a_shutdown() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    q.pause_for(secs(5));
    assert_eq!(q.shutdown(Duration::ZERO).in_flight, 1);
    a.release().unwrap();
    clock.advance(secs(5));
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn dropping_the_last_handle_ends_an_open_ended_pause() {
    for pause in OPEN_ENDED {
        let (q, mut c, _) = plain();
        send(&q, P4, ["a", "b"]);
        pause(&q);
        let worker = blocked_in(&q, move || Vec::from_iter(c.iter().map(Delivery::ack)));
        q.close();
        drop(q.clone());
        assert!(q.is_paused());

        drop(q);

        assert_eq!(worker.join(), [Ok("a"), Ok("b")]);
    }
}

#[test]
fn a_timed_pause_outlasts_the_last_handle() {
    for beside_an_open_ended_one in [false, true] {
        let (q, mut c, clock) = plain();
        send(&q, P4, ["a"]);
        if beside_an_open_ended_one {
            q.pause();
        }
        q.pause_for(secs(30));
        drop(q);
        take_after(&mut c, &clock, secs(30), "a").ack().unwrap();
        assert_eq!(refusal(&mut c), Closed);
    }
}
