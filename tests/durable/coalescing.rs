//! The newest message with a key wins, and on disk that exchange is atomic.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use overtake::{ManualClock, Outcome, Priority, SendOptions};

use crate::child::{
    Child, after_a_crash, after_each_ending, assigned_folder, report, wait_for_the_kill,
};
use crate::stall::{Stall, begin};
use crate::support::{HOUR, builder, deaths, folder, normal, open, open_at, take_ready, waiting};

fn newest() -> SendOptions {
    normal().coalesce_key("key")
}

#[test]
fn a_replaced_message_keeps_its_id_its_place_and_its_key() {
    let run = |folder: &Path| {
        let queue = open::<u32>(folder);
        let urgent = SendOptions::new(Priority::HIGH);
        let id = queue
            .send(1, urgent.clone().coalesce_key("key").tenant("acme"))
            .unwrap();
        queue.send(2, urgent.tenant("acme").rank(7)).unwrap();
        assert_eq!(queue.send(3, newest().rank(7).ttl(HOUR)), Ok(id));
        queue
    };
    after_each_ending(run, |folder| {
        let queue = open::<u32>(folder);
        let id = queue.id_of("key").unwrap();
        assert_eq!((u64::from(id), queue.len()), (1, 2));
        let delivery = queue.consumer().recv().unwrap();
        assert_eq!(
            (*delivery, delivery.id(), delivery.priority()),
            (3, id, Priority::HIGH)
        );
        let info = delivery.info();
        assert_eq!((info.tenant(), info.rank()), (Some("acme"), 7));
        assert!(info.ttl_left().is_some());
    });
}

#[test]
fn a_kill_right_after_the_send_leaves_only_the_new_payload() {
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        queue.send(1, newest().delay(HOUR)).unwrap();
        let stall = Stall::of(&queue);
        queue
            .send_batch([(2, newest()), (3, newest().delay(HOUR))])
            .unwrap();
        (queue, stall)
    });
    for _ in 0..2 {
        let queue = builder::<u32>().memory_limit(1).open(&folder).unwrap();
        assert_eq!((waiting(&queue), queue.stats().ready), (vec![3], 1));
    }
}

#[test]
fn what_a_crash_interrupted_gives_way_to_its_successor() {
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        queue.send(1, newest()).unwrap();
        let running = queue.consumer().recv().unwrap();
        queue.send(2, newest()).unwrap();
        (queue, running)
    });
    let queue = open::<u32>(&folder);
    let delivery = queue.consumer().try_recv().unwrap();
    assert_eq!((*delivery, delivery.redelivery_count()), (2, 0));
    assert!(queue.is_empty() && deaths(&queue).is_empty());
}

#[test]
fn a_dropped_send_replaces_nothing() {
    let folder = folder();
    let queue = open(&folder);
    queue.send(1, newest()).unwrap();
    drop(begin(&queue, queue.send_async(2, newest())));
    assert_eq!(waiting(&queue), [1]);
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn the_later_of_two_sends_wins_even_if_it_finishes_first() {
    let run = |folder: &Path| {
        let queue = builder().memory_limit(1).open(folder).unwrap();
        let (options, ticket) = SendOptions::new(Priority::HIGH)
            .coalesce_key("key")
            .tracked();
        let earlier = begin(&queue, queue.send_async(1001, options));
        let id = queue.send(1002, newest()).unwrap();
        assert_eq!(block_on(earlier), Ok(id));
        assert_eq!(ticket.wait_timeout(Duration::ZERO), Some(Outcome::Replaced));
        assert_eq!((waiting(&queue), queue.stats().replaced), (vec![1002], 1));
        queue
    };
    after_each_ending(run, |folder| {
        let delivery = open::<u32>(folder).consumer().recv().unwrap();
        assert_eq!((*delivery, delivery.priority()), (1002, Priority::HIGH));
    });
}

#[test]
fn an_earlier_send_does_not_follow_a_later_one_that_is_done() {
    let folder = folder();
    let queue = open(&folder);
    let earlier = begin(&queue, queue.send_async(1, newest()));
    queue.send(2, newest()).unwrap();
    assert_eq!(take_ready(&queue), [2]);
    block_on(earlier).unwrap();
    assert!(queue.is_empty());
    drop(queue);
    assert!(open::<u32>(&folder).is_empty());
}

#[test]
fn a_send_that_is_overtaken_still_brings_its_earlier_due_time() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = open_at(&folder, &clock);
    let earlier = begin(&queue, queue.send_async(1, newest().delay(HOUR)));
    queue.send(2, newest().delay(2 * HOUR)).unwrap();
    block_on(earlier).unwrap();
    assert_eq!(queue.stats().delayed, 1);
    clock.advance(HOUR);
    assert_eq!(take_ready(&queue), [2]);
}

#[test]
fn a_send_with_a_dedup_key_overtakes_no_coalescing_one() {
    let folder = folder();
    let queue = open(&folder);
    let coalescing = begin(&queue, queue.send_async(1, newest()));
    let id = queue.send(2, normal().dedup_key("key")).unwrap();
    assert_eq!(block_on(coalescing), Ok(id));
    assert_eq!(take_ready(&queue), [1]);
}

#[test]
fn the_ttl_of_a_replacement_runs_while_it_waits_for_the_disk() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = open_at(&folder, &clock);
    queue.send(1, newest()).unwrap();
    let replacement = begin(&queue, queue.send_async(2, newest().ttl(2 * HOUR)));
    clock.advance(HOUR);
    block_on(replacement).unwrap();
    let delivery = queue.consumer().try_recv().unwrap();
    assert_eq!((*delivery, delivery.info().ttl_left()), (2, Some(HOUR)));
}

/// Each batch gives all of its keys one version, which a low `disk_limit` keeps compaction copying.
#[test]
fn no_kill_leaves_two_versions_none_or_an_old_one() {
    const KEYS: usize = 5;
    type Version = (u64, String);

    let open = |folder: &Path| {
        let settings = builder::<Version>()
            .disk_limit(128 << 10)
            .memory_limit(2000);
        settings.open(folder).unwrap()
    };
    if let Some(folder) = assigned_folder() {
        let queue = open(&folder);
        let last = waiting(&queue).first().map_or(0, |(version, _)| *version);
        thread::spawn(move || {
            for version in last + 1.. {
                let payload = (version, "x".repeat(version as usize * 97 % 2000));
                let update = |key: usize| (payload.clone(), normal().coalesce_key(key.to_string()));
                queue.send_batch((0..KEYS).map(update)).unwrap();
                report(version);
            }
        });
        wait_for_the_kill();
    }
    let (folder, mut random) = (folder(), fastrand::Rng::with_seed(7));
    for _ in 0..15 {
        let mut child = Child::spawn(folder.path());
        let mut reports = Vec::from_iter((0..random.u32(1..30)).flat_map(|_| child.next_report()));
        thread::sleep(Duration::from_micros(random.u64(..1000)));
        reports.extend(child.kill());
        let confirmed: u64 = reports.last().unwrap().parse().unwrap();

        let found: BTreeMap<_, _> = open(crate::support::copy_of(&folder).path()).browse(|view| {
            view.waiting()
                .map(|it| (u64::from(it.id), it.payload.0))
                .collect()
        });
        assert!(found.keys().copied().eq(1..=KEYS as u64), "{found:?}");
        assert!(
            found.values().all(|version| *version == found[&1]),
            "{found:?}"
        );
        assert!(
            (confirmed..=confirmed + 1).contains(&found[&1]),
            "{confirmed} {found:?}"
        );
    }
}
