//! What a queue remembers from one run to the next.

use std::thread;
use std::time::Duration;

use overtake::{
    Backoff, DeadReason, ManualClock, Order, Overflow, Priority, SendError, SendOptions,
};

use crate::support::{
    HOUR, builder, deaths, folder, normal, open, open_at, send_all, take_ready, waiting,
};

#[test]
fn priority_and_send_order_survive() {
    let folder = folder();
    let priorities = [Priority::LOW, Priority::HIGH, Priority::LOW, Priority::HIGH];
    open(&folder).send_batch((1..).zip(priorities)).unwrap();

    let fifo = builder::<u32>().order(Order::Fifo).open(&folder).unwrap();
    assert_eq!(waiting(&fifo), [1, 2, 3, 4]);
    drop(fifo);
    assert_eq!(take_ready(&open::<u32>(&folder)), [2, 4, 1, 3]);
    assert!(open::<u32>(&folder).is_empty());
}

#[test]
fn ids_keep_growing_even_after_the_queue_was_empty() {
    let folder = folder();
    let mut last = None;
    for n in 0..3 {
        let queue = open(&folder);
        let id = Some(queue.send(n, normal()).unwrap());
        assert!(id > last);
        assert_eq!(take_ready(&queue), [n]);
        last = id;
    }
}

#[test]
fn concurrent_senders_each_keep_their_order() {
    let folder = folder();
    let queue = open(&folder);
    thread::scope(|scope| {
        for sender in 0..8 {
            let queue = &queue;
            scope.spawn(move || {
                (0..20).try_for_each(|n| queue.send((sender, n), normal()).map(drop))
            });
        }
    });
    drop(queue);

    let mut received = take_ready(&open::<(u8, u8)>(&folder));
    received.sort_by_key(|&(sender, _)| sender);
    assert!(
        received
            .into_iter()
            .eq((0..8).flat_map(|sender| (0..20).map(move |n| (sender, n))))
    );
}

#[test]
fn a_failure_counts_and_a_release_does_not() {
    let folder = folder();
    send_all(&open::<u32>(&folder), [1]);
    let receive = || open::<u32>(&folder).consumer().try_recv().unwrap();
    receive().nack().unwrap();
    receive().release().unwrap();
    drop(receive());
    assert_eq!(receive().redelivery_count(), 2);
}

#[test]
fn a_group_keeps_its_order_and_its_turn() {
    let folder = folder();
    let member = |priority| SendOptions::new(priority).group("customer");
    let messages = [
        (1, member(Priority::LOW)),
        (2, normal()),
        (3, member(Priority::HIGH)),
    ];
    open(&folder).send_batch(messages).unwrap();

    let queue = open::<u32>(&folder);
    let first = queue.consumer().try_recv().unwrap();
    assert_eq!(take_ready(&queue), [2]);
    assert_eq!(first.ack(), Ok(1));
    assert_eq!(take_ready(&queue), [3]);
}

#[test]
fn a_dedup_key_is_held_until_its_message_ends() {
    let folder = folder();
    let send = |n: u32| open(&folder).send(n, normal().dedup_key("once"));
    let first = send(1).unwrap();
    assert_eq!(send(2), Err(SendError::Duplicate { payload: 2, first }));
    assert_eq!(take_ready(&open::<u32>(&folder)), [1]);
    assert!(send(3).is_ok());
}

#[test]
fn the_longest_keys_survive() {
    let folder = folder();
    let key = "k".repeat(SendOptions::MAX_KEY_LEN);
    let send = |n: u32| open(&folder).send(n, normal().group(&*key).dedup_key(&*key));
    let first = send(1).unwrap();
    assert_eq!(send(2), Err(SendError::Duplicate { payload: 2, first }));
}

#[test]
fn time_spent_down_counts_against_delays_and_ttls() {
    let (folder, clock) = (folder(), ManualClock::new());
    let messages = [
        (1, normal().delay(HOUR)),
        (2, normal().delay(3 * HOUR)),
        (3, normal().ttl(HOUR)),
        (4, normal().delay(3 * HOUR).ttl(HOUR)),
        (5, normal().delay(Duration::MAX).ttl(Duration::MAX)),
    ];
    open_at(&folder, &clock).send_batch(messages).unwrap();
    clock.advance(2 * HOUR);

    let queue = open_at(&folder, &clock);
    assert_eq!(deaths(&queue), [(3, DeadReason::Expired)]);
    assert_eq!(take_ready(&queue), [1]);
    clock.advance(2 * HOUR);
    assert_eq!(
        deaths(&queue),
        [(3, DeadReason::Expired), (4, DeadReason::Expired)]
    );
    assert_eq!(take_ready(&queue), [2]);
    assert_eq!(waiting(&queue), [5]);
}

#[test]
fn a_backoff_goes_on_where_it_was() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = builder()
        .clock(clock.clone())
        .backoff(Backoff::fixed(HOUR))
        .open(&folder)
        .unwrap();
    send_all(&queue, [1]);
    queue.consumer().recv().unwrap().nack().unwrap();
    drop(queue);

    clock.advance(HOUR - Duration::from_nanos(1));
    let queue = open_at(&folder, &clock);
    assert!(take_ready(&queue).is_empty());
    clock.advance(Duration::from_nanos(1));
    assert_eq!(take_ready(&queue), [1]);
}

#[test]
fn dead_letters_keep_their_story_and_their_order_of_death() {
    let folder = folder();
    send_all(&open::<u32>(&folder), [1, 2, 3]);
    for victim in [3, 1, 2] {
        let queue = open::<u32>(&folder);
        for delivery in queue.consumer().recv_batch(3).unwrap() {
            match *delivery == victim {
                true => delivery.reject(&format!("bad {victim}")).unwrap(),
                false => delivery.nack().unwrap(),
            }
        }
    }
    let dead = open::<u32>(&folder).take_dead_letters();
    let story: Vec<_> = dead
        .iter()
        .map(|dead| {
            (
                dead.payload,
                dead.redelivery_count,
                dead.error.as_deref().unwrap(),
            )
        })
        .collect();
    assert_eq!(story, [(3, 0, "bad 3"), (1, 1, "bad 1"), (2, 2, "bad 2")]);
    assert!(deaths(&open::<u32>(&folder)).is_empty());
}

#[test]
fn a_redriven_message_stays_alive_in_its_old_place() {
    let folder = folder();
    send_all(&open::<u32>(&folder), [1, 2]);
    open::<u32>(&folder)
        .consumer()
        .recv()
        .unwrap()
        .reject("later")
        .unwrap();
    assert_eq!(open::<u32>(&folder).redrive(|_| true), 1);
    assert_eq!(take_ready(&open::<u32>(&folder)), [1, 2]);
}

#[test]
fn cancel_reprioritize_and_drain_survive() {
    let folder = folder();
    let ids = open(&folder)
        .send_batch([1, 2, 3].map(|n| (n, normal())))
        .unwrap();
    assert_eq!(open(&folder).cancel(ids[0]), Some(1));
    assert!(open::<u32>(&folder).reprioritize(ids[2], Priority::HIGH));
    assert_eq!(open::<u32>(&folder).drain(), [3, 2]);
    assert!(open::<u32>(&folder).is_empty());
}

#[test]
fn evictions_and_the_dead_letter_limit_survive() {
    let folder = folder();
    let bounded = builder()
        .capacity(1)
        .overflow(Overflow::EvictOldest)
        .dead_letter_limit(1);
    let queue = bounded.open(&folder).unwrap();
    for n in 1..=3 {
        send_all(&queue, [n]);
    }
    drop(queue);

    let queue = open::<u32>(&folder);
    assert_eq!(deaths(&queue), [(2, DeadReason::Evicted)]);
    assert_eq!(waiting(&queue), [3]);
}

#[test]
fn a_backlog_opens_whatever_the_capacity() {
    let folder = folder();
    send_all(&open::<u32>(&folder), [1, 2, 3]);
    let queue = builder().capacity(1).open(&folder).unwrap();
    assert_eq!(queue.try_send(4, normal()), Err(SendError::Full(4)));
    assert_eq!(take_ready(&queue), [1, 2, 3]);
}

#[test]
fn a_dead_letter_given_to_the_callback_is_gone() {
    let folder = folder();
    let (sender, received) = std::sync::mpsc::channel();
    let queue = builder().on_dead_letter(move |dead| sender.send(dead.payload).unwrap());
    let queue = queue.open(&folder).unwrap();
    send_all(&queue, [1]);
    queue.consumer().recv().unwrap().reject("no").unwrap();
    assert_eq!(received.recv(), Ok(1));
    drop(queue);
    assert_eq!(open::<u32>(&folder).stats().sent, 0);
}

#[test]
fn an_ack_timeout_counts_once() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = builder()
        .clock(clock.clone())
        .ack_timeout(HOUR)
        .open(&folder)
        .unwrap();
    send_all(&queue, [1]);
    let late = queue.consumer().recv().unwrap();
    clock.advance(HOUR);
    drop((late, queue));
    assert_eq!(
        open_at(&folder, &clock)
            .consumer()
            .try_recv()
            .unwrap()
            .redelivery_count(),
        1
    );
}

#[test]
fn a_postponed_message_keeps_its_wait_and_its_count() {
    let (folder, clock) = (folder(), ManualClock::new());
    let open = || builder::<u32>().clock(clock.clone()).open(&folder).unwrap();
    let wait = Duration::from_secs(30);
    let queue = open();
    queue.send(1, Priority::LOW).unwrap();
    queue
        .consumer()
        .recv()
        .unwrap()
        .release_after(wait)
        .unwrap();
    drop(queue);

    let queue = open();
    assert_eq!(queue.stats().delayed, 1);
    clock.advance(wait);
    assert_eq!(queue.consumer().try_recv().unwrap().redelivery_count(), 0);
}
