//! Tenants, ranks, pauses and limits from one run to the next.

use std::path::Path;
use std::time::Duration;

use overtake::{ManualClock, Priority, PriorityQueue, SendError, SendOptions, TenantLimits};

use crate::child::{Child, after_each_ending, assigned_folder, crash, report};
use crate::support::{
    HOUR, MINUTE, builder, clock_after, folder, normal, open, open_at, send_all, take_ready,
};

fn send_for(tenant: &str, queue: &PriorityQueue<u32>, payloads: impl IntoIterator<Item = u32>) {
    let messages = payloads.into_iter().map(|n| (n, normal().tenant(tenant)));
    queue.send_batch(messages).unwrap();
}

#[test]
fn tenants_still_take_turns_and_ranks_still_order() {
    let run = |folder: &Path| {
        let queue = open(folder);
        send_for("campaign", &queue, 1..=3);
        queue.send(4, normal().tenant("campaign").rank(5)).unwrap();
        send_for("shop", &queue, [10, 11]);
        let last = queue.send(12, normal().tenant("shop")).unwrap();
        assert!(queue.rerank(last, i64::MAX));
        queue.flush().unwrap();
        queue
    };
    after_each_ending(run, |folder| {
        let queue = open::<u32>(folder);
        assert_eq!(queue.tenant("shop").stats().waiting, 3);
        assert_eq!(take_ready(&queue), [4, 12, 1, 10, 2, 11, 3]);
    });
}

#[test]
fn a_rate_limit_holds_across_crashes() {
    if let Some(folder) = assigned_folder() {
        let queue = builder::<u32>().rate_limit(10, HOUR).open(folder).unwrap();
        let batch = queue.consumer().try_recv_batch(6);
        report(batch.as_ref().map_or(0, |batch| batch.len()));
        crash();
    }
    let folder = folder();
    send_all(&open(&folder), 0..100);
    let runs = [(); 3].map(|()| Child::spawn(folder.path()).finish().reports.concat());
    assert_eq!(runs, ["6", "4", "0"]);
}

#[test]
fn a_rate_limit_holds_across_reopens_even_of_an_empty_queue() {
    let (folder, clock) = (folder(), ManualClock::new());
    let delivered_in_a_run = || {
        let settings = builder().clock(clock.clone()).rate_limit(10, HOUR);
        let queue = settings.open(&folder).unwrap();
        send_all(&queue, 0..6);
        let delivered = take_ready(&queue).len();
        queue.drain();
        drop(queue);
        clock.advance(20 * MINUTE);
        delivered
    };
    assert_eq!([(); 6].map(|()| delivered_in_a_run()), [6, 4, 0, 6, 4, 0]);
}

#[test]
fn the_rate_limit_of_a_tenant_and_a_reserve_hold_after_a_restart() {
    let open = |folder: &Path, clock| {
        let settings = builder()
            .rate_limit(5, HOUR)
            .rate_reserve(Priority::HIGH, 2);
        let settings = settings.tenant_limits(TenantLimits::new().rate_limit(2, HOUR));
        settings.clock(clock).open(folder).unwrap()
    };
    let run = |folder: &Path| {
        let queue = open(folder, ManualClock::new());
        send_for("acme", &queue, 1..=3);
        assert_eq!(take_ready(&queue), [1, 2]);
        queue.flush().unwrap();
        queue
    };
    after_each_ending(run, |folder| {
        let clock = ManualClock::new();
        let queue = open(folder, clock.clone());
        send_all(&queue, [10, 11]);
        assert_eq!(take_ready(&queue), [10]);
        queue.send(20, SendOptions::new(Priority::HIGH)).unwrap();
        assert_eq!(take_ready(&queue), [20]);
        clock.advance(HOUR);
        assert_eq!(take_ready(&queue), [3, 11]);
    });
}

#[test]
fn the_pause_of_a_tenant_goes_on_and_that_of_the_queue_does_not() {
    let run = |folder: &Path| {
        let queue = open(folder);
        queue.pause();
        for (n, name) in [(1, "hour"), (2, "open-ended"), (3, "resumed")] {
            send_for(name, &queue, [n]);
            queue
                .tenant(name)
                .pause_for(if n == 1 { HOUR } else { Duration::MAX });
        }
        queue.tenant("resumed").resume();
        queue
    };
    after_each_ending(run, |folder| {
        let clock = clock_after(30 * MINUTE);
        assert_eq!(take_ready(&open_at(folder, &clock)), [3]);
        clock.advance(31 * MINUTE);
        let queue = open_at(folder, &clock);
        assert_eq!(take_ready(&queue), [1]);
        queue.tenant("open-ended").resume();
        assert_eq!(take_ready(&queue), [2]);
    });
}

#[test]
fn a_changed_limit_holds_until_the_builder_changes_its_own() {
    let open = |folder: &Path, capacity| builder::<u32>().capacity(capacity).open(folder).unwrap();
    let run = |folder: &Path| {
        let queue = open(folder, 100);
        send_all(&queue, [1, 2]);
        queue.set_capacity(Some(2)).unwrap();
        queue.set_max_in_flight(Some(1)).unwrap();
        queue
    };
    after_each_ending(run, |folder| {
        for _ in 0..2 {
            assert_eq!(
                open(folder, 100).try_send(3, normal()),
                Err(SendError::Full(3))
            );
        }
        let queue = open(folder, 200);
        queue.try_send(3, normal()).unwrap();
        assert_eq!(queue.consumer().recv_batch(9).unwrap().len(), 1);
    });
}

#[test]
fn the_limits_of_a_tenant_hold_until_they_are_taken_away() {
    let run = |folder: &Path| {
        let queue = open::<u32>(folder);
        let limits = TenantLimits::new().weight(2).capacity(3);
        queue.tenant("acme").set_limits(Some(limits)).unwrap();
        queue
    };
    after_each_ending(run, |folder| {
        drop(open::<u32>(folder));
        let queue = open(folder);
        send_for("acme", &queue, 1..=3);
        send_for("shop", &queue, [10]);
        assert_eq!(
            queue.try_send(4, normal().tenant("acme")),
            Err(SendError::Full(4))
        );
        assert_eq!(take_ready(&queue), [1, 2, 10, 3]);
        queue.tenant("acme").set_limits(None).unwrap();
        drop(queue);

        let queue = open(folder);
        send_for("acme", &queue, 1..=4);
        assert_eq!(queue.len(), 4);
    });
}
