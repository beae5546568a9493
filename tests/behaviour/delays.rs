//! Delayed sends, and the manual clock that ends them.

use crate::support::*;

#[test]
fn a_delayed_message_waits_exactly_its_delay_from_the_send() {
    let (q, mut c, clock) = plain();
    clock.advance(secs(100));
    send(&q, delayed(P9, 10), ["a"]);
    assert_stats!(q, delayed: 1);
    assert_eq!(
        take_after(&mut c, &clock, secs(10), "a").redelivery_count(),
        0
    );
}

#[test]
fn a_zero_delay_is_none() {
    let (q, _, _) = plain();
    send(&q, delayed(P4, 0), ["a"]);
    assert_stats!(q, ready: 1);
}

#[test]
fn messages_that_fell_due_leave_in_send_order() {
    let (q, mut c, clock) = plain();
    q.send_batch([
        ("a", delayed(P4, 3)),
        ("b", P4.into()),
        ("c", delayed(P4, 1)),
    ])
    .unwrap();
    clock.advance(secs(3));
    assert_eq!(work_off(&mut c), ["a", "b", "c"]);
}

#[test]
fn one_advance_plays_each_event_at_its_own_time() {
    let (q, _, clock) = plain();
    let mut c = eager(&q, 9);
    q.send_batch([("late", delayed(P9, 3)), ("early", delayed(P1, 1))])
        .unwrap();
    clock.advance(secs(60));
    assert_eq!(work_off(&mut c), ["early", "late"]);
}

#[test]
fn one_clock_drives_several_queues_in_step() {
    let (second, mut c, clock) = plain();
    let sink = second.clone();
    let forward = move |d: DeadLetter<Text>| {
        send(&sink, delayed(P4, 5), [d.payload]);
    };
    let (first, _, _) = setup(|b| b.clock(clock.clone()).on_dead_letter(forward));
    send(&first, expiring(P4, 3), ["a"]);
    drop(take_after(&mut c, &clock, secs(8), "a"));
}

#[test]
fn real_time_does_not_move_a_manual_clock() {
    let (q, mut c, _) = plain();
    send(&q, SendOptions::new(P4).delay(NANO), ["a"]);
    assert_eq!(c.recv_timeout(MOMENT).unwrap_err(), Empty);
}

#[test]
fn a_manual_clock_does_not_end_a_real_timeout() {
    let (q, mut c, clock) = plain();
    let receiver = blocked_in(&q, move || c.recv_timeout(secs(60)).unwrap().ack());
    clock.advance(secs(3600));
    send(&q, P4, ["a"]);
    assert_eq!(receiver.join(), Ok("a"));
}
