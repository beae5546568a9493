//! Pause, `max_in_flight` and the rate limit.

use crate::support::*;

#[test]
fn a_paused_queue_accepts_and_settles_but_delivers_nothing() {
    let (q, mut c, _) = plain();
    send(&q, P1, ["a", "b"]);
    let a = take(&mut c, "a");
    q.pause();
    q.pause();
    send(&q, P9, ["urgent"]);
    a.ack().unwrap();
    assert_eq!(refusal(&mut c), Empty);
    assert_stats!(q, ready: 2, acked: 1);
    q.resume();
    assert_eq!(work_off(&mut c), ["urgent", "b"]);
}

#[test]
fn max_in_flight_spans_all_consumers_and_caps_a_batch() {
    let (q, mut c, _) = setup(|b| b.max_in_flight(2));
    let mut other = q.consumer();
    send(&q, P1, ["a", "b", "c"]);
    let a = take(&mut other, "a");
    let batch = c.recv_batch(9).unwrap();
    assert_eq!(
        (batch.len(), refusal(&mut c), refusal(&mut other)),
        (1, Empty, Empty)
    );
    send(&q, P9, ["urgent"]);
    a.ack().unwrap();
    assert_eq!(work_off(&mut c), ["urgent", "c"]);
}

#[test]
fn the_rate_limit_holds_over_any_span() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(2, secs(10)));
    send(&q, P4, ["a", "b", "c", "d", "e"]);
    take(&mut c, "a").ack().unwrap();
    clock.advance(secs(7));
    assert_eq!(work_off(&mut q.consumer()), ["b"]);
    for (wait, payload) in [(3, "c"), (7, "d"), (3, "e")] {
        take_after(&mut c, &clock, secs(wait), payload)
            .ack()
            .unwrap();
    }
}

#[test]
fn idle_time_saves_up_no_more_than_one_burst() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(3, secs(1)));
    send(&q, P4, ["a"; 9]);
    for _ in 0..2 {
        clock.advance(secs(60));
        assert_eq!(c.recv_batch(9).unwrap().ack().unwrap().len(), 3);
        assert_eq!(refusal(&mut c), Empty);
    }
}

#[test]
fn the_message_is_chosen_when_its_turn_comes() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(1, secs(5)));
    send(&q, P1, ["a", "b"]);
    assert_eq!(work_off(&mut c), ["a"]);
    let receiver = blocked_recv(&q, c);
    send(&q, P9, ["urgent"]);
    clock.advance(secs(5));
    assert_eq!(receiver.join(), Ok("urgent"));
}

#[test]
fn a_redelivery_uses_a_turn_and_an_empty_receive_does_not() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(1, secs(5)));
    assert_eq!(refusal(&mut c), Empty);
    send(&q, P4, ["a"]);
    take(&mut c, "a").release().unwrap();
    let _a = take_after(&mut c, &clock, secs(5), "a");
}

#[test]
fn a_spent_rate_limit_does_not_delay_the_end() {
    let (q, mut c, _) = setup(|b| b.rate_limit(1, secs(5)));
    send(&q, P4, ["a"]);
    q.close();
    assert_eq!(work_off(&mut c), ["a"]);
    assert_eq!(refusal(&mut c), Closed);
}
