//! Senders that wait for room: their order, and what is left when one is dropped.

use overtake::{Overflow, Priority, SendError, SendOptions};

use crate::support::*;

#[test]
fn a_send_does_nothing_until_it_is_polled() {
    let queue = Queue::new();

    drop(queue.send_async("a", Priority::LOW));
    drop(queue.send_batch_async([("b", Priority::LOW)]));

    assert_eq!(queue.stats().sent, 0);
}

#[test]
fn a_receive_wakes_a_blocked_send() {
    let queue = full_queue(&["a"]);
    let send = Task::waiting(queue.send_async("b", Priority::LOW));

    let _unsettled = queue.consumer().try_recv().unwrap();

    let id = send.finish().unwrap();
    assert_eq!(queue.cancel(id), Some("b"));
}

#[test]
fn an_expiry_wakes_a_blocked_send() {
    let clock = overtake::ManualClock::new();
    let queue = Queue::builder().capacity(1).clock(clock.clone());
    let queue = queue.build().unwrap();
    let short_lived = SendOptions::new(Priority::LOW).ttl(HOUR);
    queue.send("a", short_lived).unwrap();
    let send = Task::waiting(queue.send_async("b", Priority::LOW));

    clock.advance(HOUR);

    send.finish().unwrap();
    assert_eq!(take_all(&queue), ["b"]);
}

#[test]
fn a_queue_that_rejects_never_makes_a_send_wait() {
    let queue = Queue::builder().capacity(1).overflow(Overflow::Reject);
    let queue = queue.build().unwrap();
    at_once(queue.send_async("a", Priority::LOW)).unwrap();

    let refused = at_once(queue.send_async("b", Priority::LOW));

    assert_eq!(refused, Err(SendError::Full("b")));
}

#[test]
fn blocked_sends_enter_by_priority_then_by_arrival() {
    let queue = full_queue(&["first"]);
    let arrivals = [
        ("low 1", Priority::LOW),
        ("high 1", Priority::HIGH),
        ("low 2", Priority::LOW),
        ("high 2", Priority::HIGH),
    ];
    let send = |(payload, priority)| Task::waiting(queue.send_async(payload, priority));
    let mut line = Vec::from(arrivals.map(send));

    let mut entered = Vec::new();
    while let Some(payload) = take(&queue) {
        entered.push(payload);
        for send in line.extract_if(.., |send| send.is_woken()) {
            send.finish().unwrap();
        }
    }

    assert_eq!(entered, ["first", "high 1", "high 2", "low 1", "low 2"]);
}

#[test]
fn polling_a_blocked_send_again_keeps_its_place() {
    let queue = full_queue(&["a"]);
    let mut first = Task::waiting(queue.send_async("b", Priority::LOW));
    let second = Task::waiting(queue.send_async("c", Priority::LOW));

    first.change_waker();
    first.assert_waits();
    take(&queue);

    assert!(!second.is_woken());
    first.finish().unwrap();
}

#[test]
fn a_newcomer_cannot_take_the_place_of_a_woken_send() {
    let queue = full_queue(&["a"]);
    let send = Task::waiting(queue.send_async("b", Priority::LOW));
    take(&queue);

    let newcomer = queue.try_send("c", Priority::LOW);

    assert_eq!(newcomer, Err(SendError::Full("c")));
    send.finish().unwrap();
}

#[test]
fn a_cancelled_send_queues_nothing_and_leaks_no_place() {
    for woken_first in [false, true] {
        let queue = full_queue(&["a"]);
        let options = SendOptions::new(Priority::LOW).dedup_key("key");
        let send = Task::waiting(queue.send_async("cancelled", options.clone()));
        if woken_first {
            take(&queue);
            assert!(send.is_woken());
        }

        drop(send);

        assert!(!take_all(&queue).contains(&"cancelled"));
        let stats = queue.stats();
        assert_eq!((stats.sent, stats.blocked_senders), (1, 0));
        queue.try_send("b", options).unwrap();
        let beyond_capacity = queue.try_send("c", Priority::LOW);
        assert_eq!(beyond_capacity, Err(SendError::Full("c")));
    }
}

#[test]
fn a_woken_send_that_is_cancelled_passes_its_place_on() {
    let queue = full_queue(&["a"]);
    let cancelled = Task::waiting(queue.send_async("cancelled", Priority::LOW));
    let next = Task::waiting(queue.send_async("next", Priority::LOW));
    take(&queue);

    drop(cancelled);

    next.finish().unwrap();
    assert_eq!(take_all(&queue), ["next"]);
}

#[test]
fn a_woken_send_keeps_its_place_from_an_urgent_one_that_comes_before_it_runs() {
    let queue = full_queue(&["a"]);
    let woken = Task::waiting(queue.send_async("woken", Priority::LOW));
    take(&queue);
    let mut urgent = Task::waiting(queue.send_async("urgent", Priority::HIGH));

    woken.finish().unwrap();

    urgent.assert_waits();
}

#[test]
fn a_blocked_batch_enters_whole_and_is_not_starved_by_single_sends() {
    let queue = full_queue(&["a", "b"]);
    let batch = [("c", Priority::LOW), ("d", Priority::LOW)];
    let mut batch = Task::waiting(queue.send_batch_async(batch));
    let mut single = Task::waiting(queue.send_async("e", Priority::LOW));

    take(&queue);
    batch.assert_waits();
    single.assert_waits();
    assert_eq!(queue.len(), 1);
    take(&queue);

    assert_eq!(batch.finish().unwrap().len(), 2);
    assert_eq!(take_all(&queue), ["c", "d"]);
    single.finish().unwrap();
}

#[test]
fn a_cancelled_batch_sends_nothing_and_lets_in_those_behind_it() {
    let queue = full_queue(&["a", "b"]);
    let batch = [("c", Priority::LOW), ("d", Priority::LOW)];
    let batch = Task::waiting(queue.send_batch_async(batch));
    let single = Task::waiting(queue.send_async("e", Priority::LOW));
    take(&queue);

    drop(batch);

    single.finish().unwrap();
    assert_eq!(take_all(&queue), ["e", "b"]);
}

#[test]
fn a_batch_that_can_never_fit_does_not_wait() {
    let queue = full_queue(&["a"]);

    let batch = [("b", Priority::LOW), ("c", Priority::LOW)];
    let refused = at_once(queue.send_batch_async(batch));

    assert_eq!(refused, Err(SendError::Full(vec!["b", "c"])));
}

#[test]
fn a_send_whose_key_was_taken_while_it_waited_passes_its_place_on() {
    let queue = full_queue(&["a", "b"]);
    let keyed = || SendOptions::new(Priority::LOW).dedup_key("key");
    let original = Task::waiting(queue.send_async("original", keyed()));
    let copy = Task::waiting(queue.send_async("copy", keyed()));
    let other = Task::waiting(queue.send_async("other", Priority::LOW));
    assert_eq!(take_all(&queue), ["a", "b"]);

    let first = original.finish().unwrap();

    let payload = "copy";
    assert_eq!(copy.finish(), Err(SendError::Duplicate { payload, first }));
    other.finish().unwrap();
}

#[test]
fn close_hands_blocked_sends_their_payloads_back() {
    let queue = full_queue(&["a", "b"]);
    let single = Task::waiting(queue.send_async("c", Priority::LOW));
    let batch = Task::waiting(queue.send_batch_async([("d", Priority::LOW)]));

    queue.close();

    assert_eq!(single.finish(), Err(SendError::Closed("c")));
    assert_eq!(batch.finish(), Err(SendError::Closed(vec!["d"])));
}

#[test]
fn a_send_woken_just_before_close_does_not_enter_behind_the_last_receive() {
    let queue = full_queue(&["a"]);
    let send = Task::waiting(queue.send_async("b", Priority::LOW));
    take(&queue);

    queue.close();

    let end = queue.consumer().try_recv().err();
    assert_eq!(end, Some(overtake::RecvError::Closed));
    assert_eq!(send.finish(), Err(SendError::Closed("b")));
}
