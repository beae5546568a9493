//! Processes that die without warning.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::thread;
use std::time::Duration;

use overtake::{
    AckMode, ConsumerConfig, DeadReason, Dispatch, MessageId, OpenErrorKind, Priority,
    PriorityQueue,
};

use crate::child::{Child, after_a_crash, assigned_folder, report, wait_for_the_kill};
use crate::stall::Stall;
use crate::support::{
    builder, deaths, folder, normal, open, refusal, send_all, take_ready, waiting,
};

const BATCH_LEN: usize = 3;

/// Senders and a worker at full speed. A payload is the name of its batch and a place in it.
fn send_and_work(folder: &Path) -> ! {
    let queue = builder().max_redeliveries(u32::MAX).open(folder).unwrap();
    for _ in 0..3 {
        let queue = queue.clone();
        thread::spawn(move || {
            loop {
                let batch = fastrand::u64(..);
                // The first of each batch is never handled, so that half a batch would show.
                let messages = (0..BATCH_LEN).map(|place| ((batch, place), Priority::ALL[place]));
                let ids = queue.send_batch(messages).unwrap();
                report(format_args!("sent {batch} {}", ids[0]));
            }
        });
    }
    let config = ConsumerConfig::new().min_priority(Priority::ALL[1]);
    let mut consumer = queue.consumer_with(config).unwrap();
    thread::spawn(move || {
        consumer.run(|delivery| {
            let (batch, place) = **delivery;
            report(format_args!("handled {batch} {place}"));
            Ok(())
        })
    });
    wait_for_the_kill()
}

#[test]
fn nothing_confirmed_is_lost_in_forty_kills() {
    if let Some(folder) = assigned_folder() {
        send_and_work(&folder);
    }
    let folder = folder();
    let mut random = fastrand::Rng::with_seed(5);
    let mut reports = Vec::new();
    for round in 0..40 {
        let mut child = Child::spawn(folder.path());
        // Every fourth kill comes early, to strike the recovery.
        if round % 4 != 0 {
            reports.extend((0..random.u32(1..30)).map(|_| child.next_report().unwrap()));
        }
        let latest = if round % 4 == 0 { 30_000 } else { 1_000 };
        thread::sleep(Duration::from_micros(random.u64(..latest)));
        reports.extend(child.kill());
    }

    let (mut confirmed, mut ids) = (Vec::new(), BTreeSet::new());
    let mut found = BTreeMap::<u64, BTreeSet<usize>>::new();
    for report in &reports {
        let words: Vec<_> = report.split(' ').collect();
        let (batch, number) = (words[1].parse().unwrap(), words[2].parse().unwrap());
        if words[0] == "sent" {
            confirmed.push(batch);
            assert!(ids.insert(number), "id {number} was given out twice");
        } else {
            found.entry(batch).or_default().insert(number);
        }
    }
    assert!(!confirmed.is_empty() && !found.is_empty());
    for (batch, place) in waiting(&open(&folder)) {
        found.entry(batch).or_default().insert(place);
    }
    assert!(confirmed.iter().all(|batch| found.contains_key(batch)));
    assert!(found.values().all(|places| places.len() == BATCH_LEN));
}

#[test]
fn a_kill_during_the_first_open_needs_no_clean_up() {
    if let Some(folder) = assigned_folder() {
        report("opening");
        let _queue = open::<u32>(folder);
        wait_for_the_kill();
    }
    for step in 0..12 {
        let folder = folder();
        let mut child = Child::spawn(folder.path());
        child.next_report().unwrap();
        thread::sleep(Duration::from_micros(step * step * 100));
        child.kill();

        open(&folder).send(step, Priority::NORMAL).unwrap();
        assert_eq!(waiting(&open::<u64>(&folder)), [step]);
    }
}

#[test]
fn a_message_that_kills_its_process_becomes_a_dead_letter() {
    let open = |folder: &Path| {
        builder::<String>()
            .max_redeliveries(2)
            .open(folder)
            .unwrap()
    };
    if let Some(folder) = assigned_folder() {
        let queue = open(&folder);
        let delivery = queue.consumer().recv().unwrap();
        report(format_args!(
            "{} {}",
            *delivery,
            delivery.redelivery_count()
        ));
        wait_for_the_kill();
    }
    let folder = folder();
    let messages = [("poison", Priority::HIGH), ("fine", Priority::LOW)];
    let messages = messages.map(|(text, priority)| (text.to_owned(), priority));
    open(folder.path()).send_batch(messages).unwrap();

    for expected in ["poison 0", "poison 1", "poison 2", "fine 0"] {
        let mut child = Child::spawn(folder.path());
        assert_eq!(child.next_report().unwrap(), expected);
        child.kill();
    }
    let dead = open(folder.path()).take_dead_letters();
    assert_eq!(dead.len(), 1);
    assert_eq!(
        (dead[0].payload.as_str(), dead[0].redelivery_count),
        ("poison", 2)
    );
    assert_eq!(dead[0].reason, DeadReason::TooManyRedeliveries);
}

/// Sends 1, 2 and 3, kills a child that holds one delivery, and lists what is left with its count.
fn left_after_one_receive(config: ConsumerConfig) -> Vec<(u32, u32)> {
    if let Some(folder) = assigned_folder() {
        let queue = open::<u32>(folder);
        let mut consumer = queue.consumer_with(config).unwrap();
        let delivery = consumer.recv().unwrap();
        report(*delivery);
        wait_for_the_kill();
    }
    let folder = folder();
    open(&folder)
        .send_batch([1, 2, 3].map(|n| (n, Priority::NORMAL)))
        .unwrap();
    assert_eq!(Child::spawn(folder.path()).next_report().unwrap(), "1");

    // The first of these two opens must not count the failure a second time.
    drop(open::<u32>(&folder));
    open::<u32>(&folder).browse(|view| {
        view.waiting()
            .map(|message| (*message.payload, message.redelivery_count))
            .collect()
    })
}

#[test]
fn a_kill_counts_against_what_was_received_and_not_against_an_eager_buffer() {
    let left = left_after_one_receive(ConsumerConfig::new().dispatch(Dispatch::Eager));
    assert_eq!(left, [(1, 1), (2, 0), (3, 0)]);
}

#[test]
fn a_message_acked_on_receipt_does_not_return_after_a_kill() {
    let left = left_after_one_receive(ConsumerConfig::new().ack_mode(AckMode::Auto));
    assert_eq!(left, [(2, 0), (3, 0)]);
}

#[test]
fn another_process_holds_the_folder_until_it_dies() {
    if let Some(folder) = assigned_folder() {
        let queue = open(folder);
        report(queue.send(7, Priority::NORMAL).unwrap());
        wait_for_the_kill();
    }
    let folder = folder();
    let mut child = Child::spawn(folder.path());
    child.next_report().unwrap();
    assert!(matches!(refusal::<u32>(&folder), OpenErrorKind::InUse));
    child.kill();
    assert_eq!(take_ready(&open::<u32>(&folder)), [7]);
}

/// Has 0 dead and 1, 2 and 3 waiting, and crashes as soon as `act` returns. The queue's own thread
/// is held up, so only what `act` itself has written can count. Returns the waiting and the dead.
fn left_after(act: impl FnOnce(&PriorityQueue<u32>, &[MessageId])) -> (Vec<u32>, usize) {
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        let ids = send_all(&queue, 0..3);
        queue.consumer().recv().unwrap().reject("no").unwrap();
        queue.send(3, normal().tenant("acme")).unwrap();
        let stall = Stall::of(&queue);
        act(&queue, &ids);
        (queue, stall)
    });
    let queue = open(&folder);
    (waiting(&queue), deaths(&queue).len())
}

#[test]
fn a_cancel_survives_a_kill() {
    let left = left_after(|queue, ids| assert_eq!(queue.cancel(ids[2]), Some(2)));
    assert_eq!(left, (vec![1, 3], 1));
}

#[test]
fn a_drain_survives_a_kill() {
    let left = left_after(|queue, _| assert_eq!(queue.drain(), [1, 2, 3]));
    assert_eq!(left, (vec![], 1));
}

#[test]
fn a_drain_of_one_tenant_survives_a_kill() {
    let left = left_after(|queue, _| assert_eq!(queue.tenant("acme").drain(), [3]));
    assert_eq!(left, (vec![1, 2], 1));
}

#[test]
fn discarding_a_dead_letter_survives_a_kill() {
    let left = left_after(|queue, ids| {
        assert!(!queue.discard_dead_letter(ids[1]));
        assert!(queue.discard_dead_letter(ids[0]));
    });
    assert_eq!(left, (vec![1, 2, 3], 0));
}

#[test]
fn taking_the_dead_letters_survives_a_kill() {
    let left = left_after(|queue, _| assert_eq!(queue.take_dead_letters().len(), 1));
    assert_eq!(left, (vec![1, 2, 3], 0));
}

#[test]
fn all_that_came_before_a_flush_survives_a_kill() {
    let left = left_after(|queue, ids| {
        queue.consumer().recv().unwrap().ack().unwrap();
        assert_eq!(queue.redrive(|_| true), 1);
        assert!(queue.reprioritize(ids[2], Priority::HIGH));
        queue.flush().unwrap();
    });
    assert_eq!(left, (vec![2, 0, 3], 0));
}

#[test]
fn all_that_came_before_an_async_flush_survives_a_kill() {
    let folder = after_a_crash(|folder| {
        let queue = open::<u32>(folder);
        send_all(&queue, [1, 2]);
        queue.consumer().recv().unwrap().ack().unwrap();
        futures::executor::block_on(queue.flush_async()).unwrap();
        queue
    });
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}
