//! A dead letter stays stored until its callback has returned.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use overtake::{DeadReason, PriorityQueue};

use crate::child::{Child, after_a_crash, assigned_folder, crash, report};
use crate::support::{
    HOUR, builder, clock_after, deaths, folder, normal, open, send_all, take_ready,
};

/// A queue, and the payloads that its callback is given.
fn open_listening(folder: &Path) -> (PriorityQueue<u32>, Receiver<u32>) {
    let (sender, offers) = mpsc::channel();
    let settings = builder().on_dead_letter(move |dead| sender.send(dead.payload).unwrap());
    (settings.open(folder).unwrap(), offers)
}

#[track_caller]
fn assert_stored_and_not_offered(folder: &Path, letters: &[(u32, DeadReason)]) {
    let (queue, offers) = open_listening(folder);
    assert_eq!(deaths(&queue), letters);
    assert_eq!(offers.try_iter().count(), 0);
}

#[test]
fn a_letter_whose_callback_panics_is_stored_and_not_offered_again() {
    let folder = folder();
    let settings = builder().on_dead_letter(|_| std::panic::resume_unwind(Box::new("scripted")));
    let queue = settings.open(&folder).unwrap();
    send_all(&queue, [1, 2]);
    for delivery in queue.consumer().recv_batch(2).unwrap() {
        delivery.reject("no").unwrap();
    }
    let stats = queue.stats();
    assert_eq!((stats.dead_letters, stats.dead_letters_taken), (2, 0));
    assert_eq!(queue.redrive(|letter| letter.payload == 2), 1);
    assert_eq!(take_ready(&queue), [2]);
    drop(queue);
    assert_stored_and_not_offered(folder.path(), &[(1, DeadReason::Rejected)]);
}

#[test]
fn a_letter_whose_callback_kills_the_process_is_stored_and_not_offered_again() {
    let folder = after_a_crash(|folder| {
        let queue = builder().on_dead_letter(|_| crash()).open(folder).unwrap();
        send_all(&queue, [1]);
        queue.consumer().recv().unwrap().reject("no").unwrap();
        unreachable!("the callback was not called");
    });
    for _ in 0..2 {
        assert_stored_and_not_offered(folder.path(), &[(1, DeadReason::Rejected)]);
    }
}

#[test]
fn a_callback_that_kills_the_process_during_open_does_so_once() {
    if let Some(folder) = assigned_folder() {
        let settings = builder::<u32>().on_dead_letter(|dead| {
            report(dead.payload);
            if dead.payload == 2 {
                crash();
            }
        });
        return drop(settings.clock(clock_after(2 * HOUR)).open(folder).unwrap());
    }
    let folder = folder();
    let expiring = [1, 2, 3].map(|n| (n, normal().ttl(HOUR)));
    open::<u32>(&folder).send_batch(expiring).unwrap();

    let runs = [(); 3].map(|()| Child::spawn(folder.path()).finish());
    assert_eq!(runs.each_ref().map(|run| run.crashed), [true, false, false]);
    assert_eq!(runs.map(|run| run.reports.join(" ")), ["1 2", "3", ""]);
    assert_stored_and_not_offered(folder.path(), &[(2, DeadReason::Expired)]);
}

#[test]
fn a_letter_that_dies_with_the_last_delivery_still_goes_to_the_callback() {
    let folder = folder();
    let (queue, offers) = open_listening(folder.path());
    send_all(&queue, [1]);
    let delivery = queue.consumer().recv().unwrap();
    drop(queue);
    delivery.reject("no").unwrap();
    assert_eq!(offers.try_recv(), Ok(1));
    assert_stored_and_not_offered(folder.path(), &[]);
}

#[test]
fn a_rejection_after_a_shutdown_calls_nobody_and_is_not_stored() {
    let folder = folder();
    let (queue, offers) = open_listening(folder.path());
    send_all(&queue, [1]);
    let delivery = queue.consumer().recv().unwrap();
    assert_eq!(queue.shutdown(Duration::ZERO).in_flight, 1);
    drop(queue);
    delivery.reject("too late").unwrap_err();
    assert_eq!(offers.try_iter().count(), 0);
    assert_eq!(take_ready(&open::<u32>(&folder)), [1]);
}

#[test]
fn a_callback_can_send_to_its_own_queue() {
    let folder = folder();
    let (lend, lent) = mpsc::channel::<PriorityQueue<u32>>();
    let lent = std::sync::Mutex::new(lent);
    let settings = builder().on_dead_letter(move |dead| {
        send_all(&lent.lock().unwrap().recv().unwrap(), [dead.payload + 100]);
    });
    let queue = settings.open(&folder).unwrap();
    lend.send(queue.clone()).unwrap();
    send_all(&queue, [1]);
    queue.consumer().recv().unwrap().reject("no").unwrap();
    drop(queue);

    let queue = open::<u32>(&folder);
    assert_eq!((take_ready(&queue), deaths(&queue)), (vec![101], vec![]));
}
