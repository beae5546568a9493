//! The leftovers of an in-memory queue move into a folder.

use std::time::Duration;

use overtake::{
    Leftovers, ManualClock, OpenErrorKind, Priority, PriorityQueue, RecvError, SendOptions,
};

use crate::support::{Payload, builder, folder, open, take_ready, waiting};

const MINUTE: Duration = Duration::from_secs(60);

fn leftovers_of<T: Payload>(payloads: impl IntoIterator<Item = T>) -> Leftovers<T> {
    let queue = PriorityQueue::new();
    let messages = payloads.into_iter().map(|it| (it, Priority::LOW));
    queue.send_batch(messages).unwrap();
    queue.shutdown(Duration::ZERO)
}

#[test]
fn ids_counts_delays_pauses_and_dead_letters_all_move_in() {
    let (folder, clock) = (folder(), ManualClock::new());
    let builder = || builder::<u32>().clock(clock.clone());
    let old = builder().build().unwrap();
    let mut consumer = old.consumer();
    let low = || SendOptions::new(Priority::LOW);
    let dead = old.send(1, low()).unwrap();
    consumer.recv().unwrap().reject("bad number").unwrap();
    let failed = old.send(2, low()).unwrap();
    consumer.recv().unwrap().nack().unwrap();
    old.send(3, low().delay(2 * MINUTE)).unwrap();
    old.tenant("acme").pause_for(3 * MINUTE);
    old.send(4, low().tenant("acme")).unwrap();
    let last = old.send(5, low()).unwrap();
    old.cancel(last).unwrap();
    let leftovers = old.shutdown(Duration::ZERO);

    clock.advance(MINUTE);
    drop(builder().restore(leftovers).open(&folder).unwrap());
    let queue = builder().open(&folder).unwrap();

    let letter = &queue.take_dead_letters()[0];
    assert_eq!(letter.id, dead);
    assert_eq!(letter.error.as_deref(), Some("bad number"));
    let mut consumer = queue.consumer();
    let retry = consumer.try_recv().unwrap();
    assert_eq!((retry.id(), retry.redelivery_count()), (failed, 1));
    retry.ack().unwrap();
    for payload in [3, 4] {
        assert_eq!(consumer.try_recv().unwrap_err(), RecvError::Empty);
        clock.advance(MINUTE);
        assert_eq!(take_ready(&queue), [payload]);
    }
    assert!(queue.send(6, low()).unwrap() > last);
}

#[test]
fn the_same_leftovers_are_taken_only_once() {
    let folder = folder();
    let start = || builder().restore(leftovers_of([1, 2])).open(&folder);
    let queue = start().unwrap();
    assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(1));
    queue.send(3, Priority::LOW).unwrap();
    drop(queue);

    assert_eq!(take_ready(&start().unwrap()), [2, 3]);
    assert!(start().unwrap().is_empty());
}

#[test]
fn a_folder_that_was_opened_but_never_used_takes_them() {
    let folder = folder();
    drop(open::<u32>(&folder));
    let queue = builder().restore(leftovers_of([1, 2])).open(&folder);
    assert_eq!(waiting(&queue.unwrap()), [1, 2]);
}

#[test]
fn a_folder_that_has_held_a_message_refuses_them_and_hands_them_back() {
    let folder = folder();
    let queue = open::<u32>(&folder);
    queue.send(7, Priority::LOW).unwrap();
    assert_eq!(take_ready(&queue), [7]);
    drop(queue);

    let refusal = builder().restore(leftovers_of([1_u32, 2])).open(&folder);
    let OpenErrorKind::Config(error) = refusal.unwrap_err().into_kind() else {
        panic!("its ids would be given twice");
    };
    assert!(error.to_string().contains("has held other messages"));
    assert_eq!(error.take_leftovers(), Some(leftovers_of([1_u32, 2])));
}

#[test]
fn other_leftovers_with_the_same_ids_are_refused() {
    let folder = folder();
    let start = |payloads: [u32; 2]| builder().restore(leftovers_of(payloads)).open(&folder);
    drop(start([1, 2]).unwrap());

    let error = start([2, 1]).unwrap_err();
    assert_eq!(error.take_leftovers(), Some(leftovers_of([2_u32, 1])));
    assert_eq!(waiting(&open::<u32>(&folder)), [1, 2]);
}

#[test]
fn leftovers_without_a_message_go_with_any_folder() {
    let folder = folder();
    open(&folder).send(7, Priority::LOW).unwrap();
    let queue = builder::<u32>().restore(Leftovers::default()).open(&folder);
    assert_eq!(waiting(&queue.unwrap()), [7]);
}

#[test]
fn a_folder_in_use_hands_them_back() {
    let folder = folder();
    let _first = open::<u32>(&folder);
    let refusal = builder().restore(leftovers_of([1_u32])).open(&folder);
    let error = refusal.unwrap_err();
    assert!(matches!(error.kind(), OpenErrorKind::InUse));
    assert_eq!(error.take_leftovers(), Some(leftovers_of([1_u32])));
}

#[test]
fn one_payload_that_cannot_be_stored_keeps_them_all_out() {
    let (folder, payloads) = (folder(), [Some(Some(1_u32)), Some(None)]);
    let refusal = builder().restore(leftovers_of(payloads)).open(&folder);
    let error = refusal.unwrap_err();
    assert_eq!(error.take_leftovers(), Some(leftovers_of(payloads)));
    assert!(open::<Option<Option<u32>>>(&folder).is_empty());
}
