//! What has fallen due counts for a receive, even while the timer thread is stuck in a callback.
//!
//! A manual clock is never late, so these use the real one.

use crate::support::*;

/// Far more than a receive sees to at a time.
const MANY: usize = 2000;

/// Runs `check` once the delays of `prepare` have ended, with the timer thread stuck throughout.
fn with_stuck_timer(prepare: impl FnOnce(&Queue), check: impl FnOnce(&mut Consumer<Text>)) {
    let (stuck, is_stuck) = crossbeam_channel::bounded(0);
    let callback = move |letter: DeadLetter<Text>| {
        if letter.payload == "trap" {
            (0..2).for_each(|_| stuck.send(()).unwrap_or_default());
        }
    };
    let q = Queue::builder().on_dead_letter(callback).build().unwrap();
    let mut c = q.consumer();
    send(&q, SendOptions::new(P0).ttl(MOMENT), ["trap"]);
    is_stuck.recv_timeout(PATIENCE).unwrap();

    prepare(&q);
    let_pass(MOMENT);
    check(&mut c);
    drop(is_stuck);
}

fn soon(priority: Priority) -> SendOptions {
    SendOptions::new(priority).delay(NANO)
}

#[test]
fn an_urgent_message_whose_delay_has_ended_goes_first() {
    let prepare = |q: &Queue| {
        send(q, P4, ["ready"]);
        send(q, soon(P9), ["urgent"]);
    };
    with_stuck_timer(prepare, |c| drop(take_all(c, ["urgent", "ready"])));
}

#[test]
fn a_batch_takes_each_ended_delay_in_its_turn() {
    let prepare = |q: &Queue| {
        send(q, P9, ["first"]);
        send(q, P5, ["third"]);
        q.send_batch([("second", soon(P7)), ("fourth", soon(P4))])
            .unwrap();
    };
    with_stuck_timer(prepare, |c| {
        let batch = c.try_recv_batch(4).unwrap();
        assert_eq!(batch.ack().unwrap(), ["first", "second", "third", "fourth"]);
    });
}

#[test]
fn the_highest_rank_is_found_among_many_ended_delays() {
    let prepare = |q: &Queue| {
        let mut batch = vec![("many", soon(P7)); MANY];
        batch.push(("best", soon(P7).rank(1)));
        q.send_batch(batch).unwrap();
    };
    with_stuck_timer(prepare, |c| _ = take(c, "best").ack());
}

#[test]
fn a_tenant_whose_pause_has_ended_is_served() {
    let prepare = |q: &Queue| {
        send(q, P4, ["ready"]);
        send(q, of_tenant(P9, "a"), ["urgent"]);
        q.tenant("a").pause_for(NANO);
    };
    with_stuck_timer(prepare, |c| drop(take_all(c, ["urgent", "ready"])));
}

#[test]
fn the_last_of_many_tenants_whose_pauses_have_ended_is_served() {
    let prepare = |q: &Queue| {
        send(q, of_tenant(P9, &MANY.to_string()), ["last"]);
        (0..=MANY).for_each(|n| q.tenant(n.to_string()).pause_for(NANO));
    };
    with_stuck_timer(prepare, |c| _ = take(c, "last").ack());
}

#[test]
fn expired_messages_are_passed_over_even_if_their_end_was_far_off() {
    let prepare = |q: &Queue| {
        let expiring = SendOptions::new(P9).ttl(5 * MOMENT);
        q.send_batch(vec![("expired", expiring); MANY]).unwrap();
        send(q, P4, ["live"]);
        let_pass(5 * MOMENT);
    };
    with_stuck_timer(prepare, |c| assert_eq!(work_off(c), ["live"]));
}
