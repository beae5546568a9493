//! A crash counts against all that was in flight, but only a message that causes one dies of it.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use overtake::{
    Backoff, ConsumerConfig, DeadReason, Dispatch, Priority, PriorityQueue, SendOptions, Status,
};
use tempfile::TempDir;

use crate::child::{Child, assigned_case, assigned_folder, crash, report};
use crate::support::{HOUR, builder, deaths, folder, normal, open, send_all, take_ready, waiting};

const MESSAGES: u32 = 600;
/// How long a healthy message takes, so that others are in flight beside the one that crashes.
const WORK: Duration = Duration::from_micros(200);
const REDELIVERIES: [u32; 3] = [0, 1, 4];

type Handler<'a> = &'a (dyn Fn(u32) + Sync);

fn open_with_case(folder: &Path, case: usize) -> PriorityQueue<u32> {
    let settings = builder().max_redeliveries(REDELIVERIES[case]);
    // A crash must not be followed by a backoff.
    settings.backoff(Backoff::fixed(HOUR)).open(folder).unwrap()
}

/// Restarts a child that does `work` until it gets through, with an open `in_between` if asked for.
fn assert_only_these_die(
    culprits: &[u32],
    in_between: bool,
    work: fn(&PriorityQueue<u32>, Handler),
) {
    if let Some(folder) = assigned_folder() {
        let queue = open_with_case(&folder, assigned_case());
        queue.close();
        return work(&queue, &|message| match culprits.contains(&message) {
            true => crash(),
            false => report(message),
        });
    }
    for (case, redeliveries) in REDELIVERIES.into_iter().enumerate() {
        let folder = folder();
        send_all(&open(&folder), 0..MESSAGES);
        let (mut handled, mut crashes) = (BTreeSet::new(), 0);
        loop {
            let run = Child::spawn_for_case(folder.path(), case).finish();
            handled.extend(run.reports.iter().map(|it| it.parse::<u32>().unwrap()));
            if !run.crashed {
                break;
            }
            crashes += 1;
            assert!(
                crashes <= (redeliveries as usize + 6) * culprits.len(),
                "it never ends"
            );
            if in_between {
                drop(open_with_case(folder.path(), case));
            }
        }

        let queue = open::<u32>(&folder);
        let mut dead = deaths(&queue);
        dead.sort_by_key(|(message, _)| *message);
        let expected = culprits
            .iter()
            .map(|it| (*it, DeadReason::TooManyRedeliveries));
        assert_eq!(
            dead,
            Vec::from_iter(expected),
            "max_redeliveries {redeliveries}"
        );
        assert!(queue.is_empty());
        assert_eq!(handled.len() + culprits.len(), MESSAGES as usize);
    }
}

fn in_threads(queue: &PriorityQueue<u32>, config: ConsumerConfig, handle: Handler) {
    thread::scope(|scope| {
        for _ in 0..4 {
            let mut consumer = queue.consumer_with(config.clone()).unwrap();
            scope.spawn(move || {
                consumer.run(|message| {
                    thread::sleep(WORK);
                    handle(**message);
                    Ok(())
                })
            });
        }
    });
}

fn in_batches(queue: &PriorityQueue<u32>, handle: Handler) {
    let mut consumer = queue.consumer();
    while let Ok(batch) = consumer.recv_batch(256) {
        batch.iter().copied().for_each(handle);
        batch.ack().unwrap();
    }
}

fn in_tasks(queue: &PriorityQueue<u32>, handle: Handler) {
    let task = |_| async {
        let handler = async |message: &overtake::Delivery<u32>| {
            tokio::task::yield_now().await;
            handle(**message);
            Ok(())
        };
        queue.consumer().run_async(handler).await.unwrap();
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime
        .unwrap()
        .block_on(futures::future::join_all((0..32).map(task)));
}

#[test]
fn among_threads_only_the_culprit_dies() {
    assert_only_these_die(&[20], false, |queue, handle| {
        in_threads(queue, ConsumerConfig::new(), handle);
    });
}

#[test]
fn among_eager_consumers_only_the_culprit_dies() {
    assert_only_these_die(&[20], false, |queue, handle| {
        let eager = ConsumerConfig::new().dispatch(Dispatch::Eager).prefetch(8);
        in_threads(queue, eager, handle);
    });
}

#[test]
fn in_a_batch_only_the_culprit_dies() {
    assert_only_these_die(&[100], false, in_batches);
}

#[test]
fn among_tasks_only_the_culprit_dies() {
    assert_only_these_die(&[40], false, in_tasks);
}

#[test]
fn in_batches_with_several_culprits_only_those_die() {
    assert_only_these_die(&[5, 100, 300, 590], false, in_batches);
}

#[test]
fn among_tasks_with_several_culprits_only_those_die() {
    assert_only_these_die(&[10, 11, 50, 90, 130], false, in_tasks);
}

#[test]
fn an_open_between_two_crashes_changes_nothing() {
    assert_only_these_die(&[5, 300, 590], true, in_batches);
}

/// A folder with 0, 1 and 2, of which the first two were in flight in each of some crashes.
fn after_crashes(count: usize) -> TempDir {
    if let Some(folder) = assigned_folder() {
        let queue = open_with_case(&folder, 0);
        let batch = queue.consumer().recv_batch(2).unwrap();
        assert!(batch.iter().eq(&[0, 1]));
        crash();
    }
    let folder = folder();
    send_all(&open(&folder), 0..3);
    for _ in 0..count {
        assert!(Child::spawn(folder.path()).finish().crashed);
    }
    folder
}

#[test]
fn one_crash_is_counted_and_slows_nothing_down() {
    let folder = after_crashes(1);
    let queue = open_with_case(folder.path(), 0);
    let batch = queue.consumer().try_recv_batch(9).unwrap();
    let counts = batch.into_iter().map(|it| (*it, it.redelivery_count()));
    assert_eq!(Vec::from_iter(counts), [(0, 1), (1, 1), (2, 0)]);
}

#[test]
fn what_two_crashes_interrupted_goes_out_one_at_a_time_while_the_rest_flows() {
    let folder = after_crashes(2);
    let queue = open_with_case(folder.path(), 0);
    let suspect = queue.consumer().try_recv().unwrap();
    queue.send(3, Priority::HIGH).unwrap();
    assert_eq!(take_ready(&queue), [3, 2]);
    assert_eq!(waiting(&queue), [1]);
    let next = queue.browse(|view| view.waiting().next().unwrap().id);
    assert_eq!(queue.status(next), Status::Held);

    assert_eq!(suspect.ack(), Ok(0));
    assert_eq!(take_ready(&queue), [1]);
}

#[test]
fn a_suspect_of_a_paused_tenant_holds_up_no_other() {
    let folder = folder();
    let of = |tenant: u32| SendOptions::new(Priority::LOW).tenant(tenant.to_string());
    open(&folder)
        .send_batch([0, 1, 2].map(|n| (n, of(n))))
        .unwrap();
    for _ in 0..2 {
        let queue = open::<u32>(&folder);
        let _interrupted = queue.consumer().recv_batch(3).unwrap();
        assert_eq!(queue.shutdown(Duration::ZERO).in_flight, 3);
    }

    let queue = open::<u32>(&folder);
    let first = queue.consumer().recv_batch(3).unwrap();
    queue.tenant("1").pause_for(HOUR);
    assert_eq!(first.ack().unwrap(), [0]);
    assert_eq!(take_ready(&queue), [2]);
    queue.tenant("1").resume();
    assert_eq!(take_ready(&queue), [1]);
}

/// Leaves the first `count` messages in flight, as a crash would.
fn interrupt(folder: &Path, count: usize) {
    let queue = open_with_case(folder, 0);
    let _interrupted = queue.consumer().recv_batch(count).unwrap();
    assert_eq!(queue.shutdown(Duration::ZERO).in_flight, count);
}

#[test]
fn what_one_crash_interrupted_flows_beside_a_suspect_and_frees_no_other() {
    let folder = folder();
    send_all(&open(&folder), 0..3);
    interrupt(folder.path(), 2);
    interrupt(folder.path(), 3);

    let queue = open::<u32>(&folder);
    let suspect = queue.consumer().try_recv().unwrap();
    assert_eq!(take_ready(&queue), [2]);
    assert_eq!(suspect.ack(), Ok(0));
    assert_eq!(take_ready(&queue), [1]);
}

#[test]
fn a_suspect_that_is_replaced_still_waits_for_its_turn() {
    let folder = folder();
    let keyed = |key: u32| normal().coalesce_key(key.to_string());
    open(&folder)
        .send_batch([0, 1].map(|n| (n, keyed(n))))
        .unwrap();
    (0..2).for_each(|_| interrupt(folder.path(), 2));

    let queue = open::<u32>(&folder);
    let suspect = queue.consumer().try_recv().unwrap();
    assert_eq!(take_ready(&queue), [0; 0]);
    queue.send(11, keyed(1)).unwrap();
    assert_eq!(take_ready(&queue), [0; 0]);
    assert_eq!(suspect.ack(), Ok(0));
    assert_eq!(take_ready(&queue), [11]);
}

#[test]
fn a_suspect_with_attempts_left_keeps_its_turn() {
    let folder = folder();
    send_all(&open(&folder), 0..3);
    (0..3).for_each(|_| interrupt(folder.path(), 2));

    let queue = builder::<u32>().max_redeliveries(3).open(&folder).unwrap();
    assert_eq!(take_ready(&queue), [0, 1, 2]);
}

#[test]
fn an_accused_message_is_spared_by_a_run_that_allows_one_more_attempt() {
    let folder = folder();
    send_all(&open(&folder), 0..3);
    (0..3).for_each(|_| interrupt(folder.path(), 2));
    drop(open_with_case(folder.path(), 0));

    let queue = builder::<u32>().max_redeliveries(3).open(&folder).unwrap();
    assert_eq!(take_ready(&queue), [1, 2, 0]);
}

/// Runs a queue until it is idle, or comes to a culprit. Says whether it did, in which case the
/// shutdown leaves the deliveries in flight as a crash would.
fn crashes_at_random(queue: &PriorityQueue<u32>, culprits: &[u32], random: &mut Rng) -> bool {
    let (mut consumer, mut in_flight) = (queue.consumer(), Vec::new());
    loop {
        let batch = consumer.try_recv_batch(random.usize(1..12));
        in_flight.extend(batch.into_iter().flatten());
        if in_flight.is_empty() {
            return false;
        }
        random.shuffle(&mut in_flight);
        for _ in 0..random.usize(1..=in_flight.len()) {
            let delivery = in_flight.pop().unwrap();
            if culprits.contains(&delivery) {
                assert_eq!(queue.shutdown(Duration::ZERO).storage_error, None);
                return true;
            }
            delivery.ack().unwrap();
        }
    }
}

#[test]
fn in_any_order_and_under_any_options_only_the_culprits_die() {
    for seed in 0..15 {
        let (folder, random) = (folder(), &mut Rng::with_seed(seed));
        let mut culprits = random.choose_multiple(0..60, 1 + seed as usize % 5);
        culprits.sort_unstable();
        let messages = (0..60).map(|message| {
            let options = SendOptions::new(random.choice(Priority::ALL).unwrap());
            let name = random.u8(..3).to_string();
            match random.u8(..4) {
                0 => (message, options.group(name)),
                1 => (message, options.tenant(name)),
                _ => (message, options),
            }
        });
        open(&folder).send_batch(messages).unwrap();

        let case = seed as usize % REDELIVERIES.len();
        let mut run = || crashes_at_random(&open_with_case(folder.path(), case), &culprits, random);
        assert!((0..100).any(|_| !run()), "seed {seed} never ends");
        let queue = open::<u32>(&folder);
        let mut dead = Vec::from_iter(deaths(&queue).into_iter().map(|(message, _)| message));
        dead.sort_unstable();
        assert_eq!((dead, queue.len()), (culprits, 0), "seed {seed}");
    }
}
