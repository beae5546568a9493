//! The largest durations mean never, and the largest counts overflow nothing.

use crate::support::*;

/// Both `Duration::MAX` and finite spans that overflow a careless sum.
const HUGE: [Duration; 3] = [
    NEVER,
    Duration::from_secs(u64::MAX),
    Duration::from_nanos(u64::MAX - 1),
];
const CENTURY: Duration = Duration::from_secs(3600 * 24 * 36_525);

/// Starts a huge wait in each way, and returns the deliveries that are still held.
fn start_every_wait(builder: QueueBuilder<Text>, huge: Duration) -> (Queue, [Delivery<Text>; 2]) {
    let builder = builder.ack_timeout(huge).rate_limit(5, huge);
    let q = builder
        .backoff(Backoff::exponential(huge, NEVER).with_jitter())
        .build()
        .unwrap();
    send(&q, SendOptions::new(P4).delay(huge).ttl(huge), ["delayed"]);
    send(&q, SendOptions::new(P4).ttl(huge), ["a"; 6]);
    let [nacked, postponed, failed, extended, held] = take_all(&mut q.consumer(), ["a"; 5]);
    nacked.nack().unwrap();
    postponed.nack_after(huge).unwrap();
    failed.fail(Failure::retry_after("busy", huge)).unwrap();
    extended.extend(huge).unwrap();
    (q, [extended, held])
}

#[track_caller]
fn assert_no_wait_ended(q: &Queue) {
    assert_eq!(refusal(&mut q.consumer()), Empty);
    assert_stats!(q, ready: 1, delayed: 4, in_flight: 2, retried: 3);
}

#[test]
fn huge_waits_outlast_a_century() {
    for huge in HUGE {
        let clock = ManualClock::new();
        clock.advance(secs(9));
        let (q, _held) = start_every_wait(Queue::builder().clock(clock.clone()), huge);
        clock.advance(CENTURY);
        assert_no_wait_ended(&q);
    }
}

#[test]
fn never_does_not_come_even_at_the_end_of_time() {
    let clock = ManualClock::new();
    let (q, _held) = start_every_wait(Queue::builder().clock(clock.clone()), NEVER);
    clock.advance(NEVER);
    clock.advance(NEVER);
    assert_no_wait_ended(&q);
}

#[test]
fn huge_waits_work_on_the_real_clock_and_survive_a_restore() {
    for huge in HUGE {
        let (q, _held) = start_every_wait(Queue::builder(), huge);
        assert_no_wait_ended(&q);
        let restored = Queue::builder().restore(q.shutdown(Duration::ZERO)).build();
        assert_stats!(restored.unwrap(), ready: 1, delayed: 4);
    }
}

#[test]
fn extending_for_ever_lifts_the_deadline_until_the_next_extension() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    a.extend(NEVER).unwrap();
    clock.advance(CENTURY);
    a.extend(secs(1)).unwrap();
    let _again = take_after(&mut c, &clock, secs(1), "a");
}

#[test]
fn huge_timeouts_simply_wait() {
    for huge in HUGE {
        let (q, mut c, _) = setup(|b| b.capacity(2));
        let mut other = q.consumer();
        let receiver = blocked_in(&q, move || other.recv_timeout(huge).unwrap().ack());
        send(&q, P4, ["a"]);
        assert_eq!(receiver.join(), Ok("a"));

        send(&q, P4, ["b"]);
        let batch = blocked_in(&q, move || c.recv_batch_within(usize::MAX, huge).unwrap());
        send(&q, P4, ["c"]);
        let batch = batch.join();

        send(&q, P4, ["d", "e"]);
        let sender = blocked_with(&q, move |q| q.send_timeout("x", P4, huge));
        let (idler, stopper) = (q.clone(), q.clone());
        let idle = spawn(move || idler.wait_idle_timeout(huge));
        let shutdown = spawn(move || stopper.shutdown(huge).in_flight);
        assert_eq!(sender.join(), Err(SendError::Closed("x")));
        assert_eq!(batch.ack().unwrap(), ["b", "c"]);
        assert_eq!((shutdown.join(), idle.join()), (0, true));
    }
}

#[test]
fn the_largest_counts_limit_nothing_and_reserve_nothing() {
    for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
        let (q, _, _) = setup(|b| {
            b.capacity(usize::MAX)
                .headroom(P4, usize::MAX)
                .max_in_flight(usize::MAX)
                .dead_letter_limit(usize::MAX)
                .max_redeliveries(u32::MAX)
                .rate_limit(u32::MAX, secs(1))
        });
        let mut c = attach(&q, |c| c.prefetch(usize::MAX).dispatch(dispatch));
        q.send_batch([("a", P9), ("b", P1)]).unwrap();
        c.recv_batch(usize::MAX).unwrap().nack().unwrap();
        take(&mut c, "a").reject("bad").unwrap();
        assert_eq!(work_off(&mut c), ["b"]);
        assert_stats!(q, acked: 1, dead_letters: 1, retried: 2, rejected: 1);
    }
}
