//! `Consumer::run`.

use crate::support::*;

/// Closes the queue, runs `handler` to the end and returns what it was given.
fn run_to_end(
    q: &Queue,
    mut c: Consumer<Text>,
    mut handler: impl FnMut(&Delivery<Text>) -> Result<(), Failure> + Send + 'static,
) -> Vec<Text> {
    q.close();
    let worker = spawn(move || {
        let mut seen = Vec::new();
        let end = c.run(|delivery| {
            seen.push(**delivery);
            handler(delivery)
        });
        end.map(|()| seen)
    });
    worker.join().unwrap()
}

#[test]
fn ok_acks_and_an_error_fails_with_its_text() {
    let (q, c, _) = setup(|b| b.max_redeliveries(1));
    send(&q, P4, ["1", "x", "3"]);
    let seen = run_to_end(&q, c, |d| {
        d.parse::<u8>()?;
        Ok(())
    });
    assert_eq!(seen, ["1", "x", "x", "3"]);
    assert_stats!(q, acked: 2, dead_letters: 1, retried: 1, exhausted: 1);
    assert_eq!(
        only_dead_letter(&q).error.unwrap(),
        "invalid digit found in string"
    );
}

#[test]
fn a_permanent_failure_is_not_retried() {
    let (q, c, _) = plain();
    send(&q, P4, ["a"]);
    assert_eq!(run_to_end(&q, c, |_| Err(Failure::permanent("bad"))), ["a"]);
    assert_eq!(dead(&q), [("a", Rejected)]);
}

#[test]
fn a_panic_fails_the_delivery_with_its_text_and_the_loop_goes_on() {
    let (q, c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["literal", "formatted", "opaque", "fine"]);
    run_to_end(&q, c, |d| match **d {
        "literal" => panic!("a literal"),
        "formatted" => panic!("a {} one", **d),
        "opaque" => std::panic::panic_any(7),
        _ => Ok(()),
    });
    assert_stats!(q, acked: 1, dead_letters: 3, exhausted: 3);
    let errors = Vec::from_iter(q.take_dead_letters().into_iter().map(|d| d.error.unwrap()));
    assert!(errors[0].ends_with("a literal") && errors[1].ends_with("a formatted one"));
    assert!(errors[2].contains("panic"), "{}", errors[2]);
}

#[test]
fn the_loop_holds_one_message_and_picks_the_next_afterwards() {
    let (q, mut c, _) = plain();
    send(&q, P1, ["a", "b"]);
    let worker = spawn(move || {
        let mut seen = Vec::new();
        let end = c.run(|d| {
            if **d == "a" {
                send(&q, P9, ["urgent"]);
                q.close();
            }
            seen.push((**d, q.stats().in_flight, q.stats().acked));
            Ok(())
        });
        end.map(|()| seen)
    });
    assert_eq!(
        worker.join().unwrap(),
        [("a", 1, 0), ("urgent", 1, 1), ("b", 1, 2)]
    );
}

#[test]
fn the_last_message_is_acked_before_the_loop_waits() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let worker = blocked_in(&q, move || c.run(|_| Ok(())));
    assert_stats!(q, acked: 1);
    q.close();
    assert_eq!(worker.join(), Ok(()));
}

#[test]
fn the_loop_works_in_every_mode_at_prefetch_one() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
            let (q, _, _) = plain();
            let c = attach(&q, |c| c.ack_mode(mode).dispatch(dispatch).prefetch(1));
            send(&q, P4, ["a", "b"]);
            let seen = run_to_end(&q, c, |d| match d.redelivery_count() {
                0 => Err("busy".into()),
                _ => Ok(()),
            });
            assert_eq!(
                seen.concat(),
                if mode == AckMode::Auto { "ab" } else { "aabb" }
            );
            assert_eq!(counts(&q).acked, 2);
        }
    }
}

#[test]
fn a_handler_that_overran_its_ack_timeout_does_not_end_the_loop() {
    let (q, c, clock) = setup(|b| b.ack_timeout(secs(5)).max_redeliveries(0));
    send(&q, P4, ["a", "b"]);
    let seen = run_to_end(&q, c, move |_| {
        clock.advance(secs(5));
        Ok(())
    });
    assert_eq!(seen, ["a", "b"]);
    assert_stats!(q, dead_letters: 2, ack_timeouts: 2, exhausted: 2);
}

#[test]
fn the_next_message_is_chosen_after_the_last_payload_was_dropped() {
    /// Sends an urgent message as it is dropped, and closes.
    struct Job(Text, Option<PriorityQueue<Job>>);
    impl Drop for Job {
        fn drop(&mut self) {
            if let Some(q) = self.1.take() {
                assert!(q.send(Job("urgent", None), P9).is_ok());
                q.close();
            }
        }
    }

    let q = PriorityQueue::new();
    let jobs = [Job("first", Some(q.clone())), Job("low", None)];
    assert!(q.send_batch(jobs.map(|job| (job, P1))).is_ok());
    let mut seen = Vec::new();
    let end = q.consumer().run(|job| {
        seen.push(job.0);
        Ok(())
    });
    assert_eq!((end, seen), (Ok(()), vec!["first", "urgent", "low"]));
}
