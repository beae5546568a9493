//! Ages, status and info after a restart.

use std::path::Path;
use std::time::Duration;

use overtake::{ManualClock, Priority, SendOptions, Status};

use crate::child::{after_a_crash, after_each_ending};
use crate::support::{HOUR, MINUTE, clock_after, copy_of, folder, normal, open, open_at, send_all};

/// A few seconds of real time may pass between two processes.
fn minutes(span: Duration) -> u64 {
    (span + MINUTE / 2).as_secs() / 60
}

#[test]
fn ages_run_on_from_when_each_message_became_ready() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = open_at(&folder, &clock);
    let at = |lane: usize| SendOptions::new(Priority::ALL[lane]);
    let messages = [
        at(9).group("group"),
        at(8),
        at(0),
        at(1).delay(5 * MINUTE),
        at(2).delay(30 * MINUTE),
        at(3).group("group"),
        at(4).coalesce_key("key"),
    ];
    queue
        .send_batch(messages.map(|options| (0, options)))
        .unwrap();
    let mut consumer = queue.consumer();
    let (first_of_group, failing) = (consumer.recv().unwrap(), consumer.recv().unwrap());
    clock.advance(10 * MINUTE);
    first_of_group.ack().unwrap();
    failing.nack_after(10 * MINUTE).unwrap();
    queue.send(1, at(4).coalesce_key("key")).unwrap();
    drop((queue, consumer));

    clock.advance(50 * MINUTE);
    for _ in 0..2 {
        let ages = open_at(&folder, &clock).stats().oldest_ready;
        let ages = ages.map(|age| age.map_or(0, minutes));
        assert_eq!(ages, [60, 55, 30, 50, 60, 0, 0, 0, 40, 0]);
    }
    let waited = open_at(&folder, &clock)
        .consumer()
        .recv()
        .unwrap()
        .info()
        .waited();
    assert_eq!(waited, Some(40 * MINUTE));
}

#[test]
fn a_letter_that_was_redriven_behind_its_group_is_as_old_as_the_redrive() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = open_at(&folder, &clock);
    let mut consumer = queue.consumer();
    queue
        .send_batch([1, 2].map(|n| (n, normal().group("group"))))
        .unwrap();
    consumer.recv().unwrap().reject("no").unwrap();
    let second = consumer.recv().unwrap();
    clock.advance(10 * MINUTE);
    assert_eq!((queue.redrive(|_| true), queue.stats().held), (1, 1));
    queue.flush().unwrap();
    let killed = copy_of(&folder);
    drop((second, consumer, queue));

    clock.advance(20 * MINUTE);
    let queue = open_at(&killed, &clock);
    let first = queue.consumer().recv().unwrap();
    assert_eq!((*first, first.info().waited().map(minutes)), (1, Some(20)));
}

#[test]
fn status_and_info_are_as_they_were() {
    let run = |folder: &Path| {
        let queue = open::<u32>(folder);
        let named = normal().tenant("acme").group("chat").rank(-3).ttl(5 * HOUR);
        queue.send(1, normal()).unwrap();
        queue.send(2, named.clone().dedup_key("dead")).unwrap();
        let mut consumer = queue.consumer();
        consumer.recv().unwrap().ack().unwrap();
        consumer.recv().unwrap().reject("no").unwrap();
        queue.send(3, named.clone().dedup_key("ready")).unwrap();
        queue.send(4, named.dedup_key("held")).unwrap();
        queue
            .send(5, normal().dedup_key("delayed").delay(3 * HOUR))
            .unwrap();
        queue
    };
    after_each_ending(run, |folder| {
        let queue = open_at(folder, &clock_after(HOUR));
        let statuses =
            ["ready", "held", "delayed"].map(|key| queue.status(queue.id_of(key).unwrap()));
        assert_eq!(statuses, [Status::Ready, Status::Held, Status::Delayed]);
        let (dead, infos) = queue.browse(|view| {
            let dead = view.dead_letters().next().unwrap();
            let infos = view.waiting().map(|message| message.info());
            (dead.id, Vec::from_iter(infos.chain([dead.info()])))
        });
        assert_eq!(
            (queue.status(dead), queue.id_of("dead")),
            (Status::Dead, None)
        );
        for info in [&infos[0], &infos[1], &infos[3]] {
            assert_eq!(
                (info.tenant(), info.group(), info.rank()),
                (Some("acme"), Some("chat"), -3)
            );
            assert_eq!(info.ttl_left().map(minutes), Some(240));
        }
        assert_eq!(infos[0].waited().map(minutes), Some(60));
        assert_eq!(minutes(infos[2].delay_left()), 120);
    });
}

#[test]
fn what_was_in_flight_at_a_crash_is_ready_and_what_was_acked_is_gone() {
    let folder = after_a_crash(|folder| {
        let queue = open::<u32>(folder);
        let ids = send_all(&queue, [1, 2]);
        queue.consumer().recv().unwrap().ack().unwrap();
        let delivery = queue.consumer().recv().unwrap();
        assert_eq!(queue.status(ids[0]), Status::Gone);
        assert_eq!(queue.status(ids[1]), Status::InFlight);
        (queue, delivery)
    });
    let queue = open::<u32>(&folder);
    let left = queue.browse(|view| {
        assert_eq!(view.in_flight().count(), 0);
        Vec::from_iter(view.waiting().map(|message| message.id))
    });
    assert_eq!((left.len(), queue.status(left[0])), (1, Status::Ready));
    assert_eq!(queue.stats().longest_in_flight, None);
}
