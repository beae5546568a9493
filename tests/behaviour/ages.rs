//! An observed queue knows how long its messages have been ready and in flight.

use crate::support::*;

fn observed() -> (Queue, Consumer<Text>, ManualClock) {
    setup(QueueBuilder::observe)
}

/// In whole seconds.
fn oldest(queue: &Queue, priority: Priority) -> Option<u64> {
    queue.stats().oldest_ready[usize::from(priority.get())].map(|age| age.as_secs())
}

#[test]
fn a_queue_that_is_not_observed_has_no_ages() {
    let (q, mut c, clock) = plain();
    send(&q, of_tenant(P4, "a"), ["in flight", "ready"]);
    let delivery = take(&mut c, "in flight");
    clock.advance(secs(5));
    let stats = q.stats();
    assert_eq!(
        (stats.oldest_ready, stats.longest_in_flight),
        ([None; 10], None)
    );
    assert_eq!(delivery.info().waited(), None);
    assert_eq!(q.browse(|view| view.in_flight().count()), 0);
}

#[test]
fn each_priority_shows_its_oldest_ready_message() {
    let (q, mut c, clock) = observed();
    for (priority, payload) in [(P1, "low"), (P7, "old"), (P7, "new")] {
        send(&q, priority, [payload]);
        clock.advance(secs(1));
    }
    assert_eq!(
        [P1, P4, P7].map(|it| oldest(&q, it)),
        [Some(3), None, Some(2)]
    );
    take(&mut c, "old").ack().unwrap();
    assert_eq!(oldest(&q, P7), Some(1));
    q.drain();
    assert_eq!(q.stats().oldest_ready, [None; 10]);
}

#[test]
fn the_oldest_need_not_be_the_next() {
    let (q, mut c, clock) = observed();
    q.tenant("paused").pause_for(NEVER);
    send(&q, of_tenant(P4, "paused"), ["paused"]);
    clock.advance(secs(1));
    send(&q, ranked(P4, -1), ["outranked"]);
    clock.advance(secs(1));
    send(&q, P4, ["next"]);
    take(&mut c, "next").ack().unwrap();
    assert_eq!(oldest(&q, P4), Some(2));
    q.tenant("paused").drain();
    assert_eq!(oldest(&q, P4), Some(1));
}

#[test]
fn an_age_starts_at_the_end_of_a_delay_and_afresh_after_a_return() {
    let (q, mut c, clock) = observed();
    send(&q, delayed(P4, 10), ["a"]);
    assert_eq!(oldest(&q, P4), None);
    clock.advance(secs(13));
    let first = take(&mut c, "a");
    assert_eq!(first.info().waited(), Some(secs(3)));
    first.nack_after(secs(5)).unwrap();
    clock.advance(secs(7));
    assert_eq!(oldest(&q, P4), Some(2));
    take(&mut c, "a").release().unwrap();
    assert_eq!(oldest(&q, P4), Some(0));
}

#[test]
fn a_held_message_has_no_age_and_a_pulled_one_counts_under_its_own_priority() {
    let (q, mut c, clock) = observed();
    send(&q, grouped(P1, "g"), ["first"]);
    clock.advance(secs(1));
    send(&q, grouped(P9, "g"), ["second"]);
    clock.advance(secs(1));
    assert_eq!([P1, P9].map(|it| oldest(&q, it)), [Some(2), None]);
    take(&mut c, "first").ack().unwrap();
    clock.advance(secs(5));
    assert_eq!([P1, P9].map(|it| oldest(&q, it)), [None, Some(5)]);
}

#[test]
fn an_age_goes_on_through_every_change_and_an_eager_buffer() {
    let (q, _c, clock) = observed();
    let [id] = send(&q, coalescing(P1, "k"), ["old"]);
    clock.advance(secs(5));
    assert!(q.reprioritize(id, P7) && q.rerank(id, 1));
    send(&q, coalescing(P1, "k"), ["new"]);
    let mut broker_style = eager(&q, 1);
    clock.advance(secs(1));
    assert_eq!([P1, P7].map(|it| oldest(&q, it)), [None, Some(6)]);
    assert_eq!(
        take(&mut broker_style, "new").info().waited(),
        Some(secs(6))
    );
}

#[test]
fn the_longest_flight_is_that_of_the_oldest_unsettled_delivery() {
    let (q, mut c, clock) = setup(|b| b.observe().ack_timeout(secs(60)));
    send(&q, P4, ["1", "2"]);
    let first = take(&mut c, "1");
    clock.advance(secs(2));
    let _second = take(&mut c, "2");
    clock.advance(secs(1));
    first.extend(secs(99)).unwrap();
    assert_eq!(q.stats().longest_in_flight, Some(secs(3)));
    first.ack().unwrap();
    assert_eq!(q.stats().longest_in_flight, Some(secs(1)));
    clock.advance(secs(60));
    assert_eq!(q.stats().longest_in_flight, None);
}

#[test]
fn a_view_lists_the_deliveries_oldest_first() {
    let (q, mut c, clock) = observed();
    let [low] = send(&q, of_tenant(P1, "a"), ["low"]);
    clock.advance(secs(4));
    let _low = take(&mut c, "low");
    clock.advance(secs(1));
    let [high] = send(&q, P9, ["high"]);
    let _high = take(&mut c, "high");

    let listed: Vec<_> = q.browse(|view| view.in_flight().collect());
    let summary: Vec<_> = listed
        .iter()
        .map(|it| (it.id, it.priority, it.age))
        .collect();
    assert_eq!(summary, [(low, P1, secs(1)), (high, P9, secs(0))]);
    let info = &listed[0].info;
    assert_eq!((info.tenant(), info.waited()), (Some("a"), Some(secs(4))));
}
