//! The default backoff spreads retries out, and under a manual clock does so the same way each time.

use std::collections::BTreeSet;
use std::iter;

use crate::support::*;

const STEP: Duration = Duration::from_millis(10);

/// Fails all that is ready, and returns what comes back in each step until all have.
fn fail_together(q: &PriorityQueue<u32>, clock: &ManualClock, step: Duration) -> Vec<Vec<u32>> {
    let mut c = q.consumer();
    c.recv_batch(1000).unwrap().nack().unwrap();
    let (mut held, mut steps) = (Vec::new(), Vec::new());
    while !q.is_empty() {
        clock.advance(step);
        let back: Vec<_> = iter::from_fn(|| c.try_recv().ok()).collect();
        steps.push(back.iter().map(|delivery| **delivery).collect());
        held.extend(back);
    }
    held.into_iter().for_each(|it| it.release().unwrap());
    steps
}

fn a_thousand_on_default_settings() -> (PriorityQueue<u32>, ManualClock) {
    let (q, _, clock) = setup_for(|b| b.backoff(Backoff::default()));
    q.send_batch((0..1000).map(|n| (n, P4))).unwrap();
    (q, clock)
}

#[test]
fn the_default_has_jitter_and_a_chosen_backoff_only_if_asked() {
    let doubling = Backoff::exponential(secs(1), secs(60));
    assert_eq!(Backoff::default(), doubling.with_jitter());
    assert_ne!(Backoff::default(), doubling);
}

#[test]
fn messages_that_fail_together_return_apart_every_time() {
    let (q, clock) = a_thousand_on_default_settings();
    for _ in 0..6 {
        let steps = fail_together(&q, &clock, STEP);
        let busiest = steps.iter().map(Vec::len).max().unwrap();
        assert!(busiest <= 50, "{busiest} came back in the same 10 ms");
    }
}

#[test]
fn a_message_draws_anew_at_each_failure() {
    let (q, clock) = a_thousand_on_default_settings();
    let first_hundred = || {
        let order = fail_together(&q, &clock, STEP).concat();
        BTreeSet::from_iter(order.into_iter().take(100))
    };
    let early_twice = first_hundred().intersection(&first_hundred()).count();
    assert!(early_twice < 30, "{early_twice}");
}

#[test]
fn under_a_manual_clock_every_run_agrees() {
    let run = |idle| {
        let (q, clock) = a_thousand_on_default_settings();
        clock.advance(idle);
        [(); 2].map(|()| fail_together(&q, &clock, STEP))
    };
    assert_eq!(run(secs(0)), spawn(move || run(secs(77))).join());
}

#[test]
fn on_the_real_clock_each_queue_and_each_message_draws_for_itself() {
    let order_of_return = || {
        let backoff = Backoff::exponential(secs(3600), secs(3600)).with_jitter();
        let q = PriorityQueue::builder().backoff(backoff).build().unwrap();
        q.send_batch((0..1000).map(|n| (n, P4))).unwrap();
        q.consumer().recv_batch(1000).unwrap().nack().unwrap();
        let mut waits = q.browse(|view| {
            let waiting = view.waiting();
            Vec::from_iter(waiting.map(|it| (it.info().delay_left().as_secs(), *it.payload)))
        });
        waits.sort_unstable();
        // A thousand draws from 1,800 seconds hit 767 of them, give or take 11.
        let seconds = waits.chunk_by(|a, b| a.0 == b.0).count();
        assert!(seconds > 600, "{seconds}");
        BTreeSet::from_iter(waits.into_iter().take(100).map(|(_, n): (_, u32)| n))
    };
    let early_in_both = order_of_return().intersection(&order_of_return()).count();
    assert!(early_in_both < 50, "{early_in_both}");
}
