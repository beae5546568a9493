//! Who waits for which sync, with the queue's own thread running.

use std::sync::{Arc, mpsc};
use std::task::{Poll, Wake, Waker};
use std::thread;

use fastrand::Rng;

use super::double::Double;
use super::harness::{self, Stored, encode};
use crate::durable::open::Tolerate;
use crate::durable::store::LogStore;
use crate::runtime::store::{Job, Store};
use crate::types::record::{Change, Stage};
use crate::{MessageId, StorageError};

type Shared = Arc<dyn Store<String>>;

fn open() -> (Double, Shared) {
    let disk = Double::default();
    let (log, _) = harness::open_log(&disk, None, Tolerate::Nothing).unwrap();
    (disk, Arc::new(LogStore::new(log).unwrap()))
}

fn put(store: &Shared, id: u64) -> Job {
    let (messages, payloads) = encode(&[(MessageId(id), Stored::plain("payload"))]);
    store.put(messages, payloads)
}

fn ids(image: &super::double::Image) -> Vec<u64> {
    let found = harness::read(image, Tolerate::Nothing).unwrap();
    found.held.messages.keys().map(|id| id.0).collect()
}

struct Call<F>(F);

impl<F: Fn() + Send + Sync + 'static> Wake for Call<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

fn waker(call: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(Call(call)).into()
}

/// Waits as a task does, so that it is the queue's thread that does the work.
fn poll_to_end(store: &Shared, job: &Job) -> Result<(), StorageError> {
    let (sender, woken) = mpsc::channel();
    let waker = waker(move || sender.send(()).unwrap_or_default());
    loop {
        match store.poll(job, &waker) {
            Poll::Ready(result) => return result,
            Poll::Pending => woken.recv().unwrap(),
        }
    }
}

#[test]
fn a_send_is_done_only_once_it_is_synced() {
    let (disk, store) = open();
    disk.hold_syncs(true);
    let job = put(&store, 1);
    disk.wait_for_held_sync();
    assert!(store.poll(&job, Waker::noop()).is_pending());

    disk.hold_syncs(false);
    poll_to_end(&store, &job).unwrap();
    for seed in 0..10 {
        assert_eq!(ids(&disk.after_power_cut(&mut Rng::with_seed(seed))), [1]);
    }
}

#[test]
fn a_receive_is_one_write_and_waits_for_no_sync() {
    let (disk, store) = open();
    store.wait(&put(&store, 1)).unwrap();
    disk.hold_syncs(true);
    let job = put(&store, 2);
    disk.wait_for_held_sync();

    let writes = disk.controls().writes;
    assert_eq!(store.load(MessageId(1)).unwrap(), "payload");
    store.record(&mut vec![Change::Received(MessageId(1))]);
    store.write().unwrap();
    let writes = disk.controls().writes - writes;
    let killed = disk.image();
    disk.hold_syncs(false);

    assert_eq!(writes, 1);
    let found = harness::read(&killed, Tolerate::Nothing).unwrap();
    let stage = found.held.messages[&MessageId(1)].progress.stage;
    assert_eq!(stage, Stage::InFlight);
    store.wait(&job).unwrap();
}

#[test]
fn sends_that_come_during_a_sync_share_the_next() {
    let (disk, store) = open();
    disk.hold_syncs(true);
    let first = put(&store, 1);
    disk.wait_for_held_sync();
    let syncs = disk.controls().syncs;
    let jobs: Vec<_> = (2..=17).map(|id| put(&store, id)).collect();

    thread::scope(|scope| {
        for job in jobs.iter().chain([&first]) {
            scope.spawn(|| store.wait(job).unwrap());
        }
        disk.hold_syncs(false);
    });
    // A third is the head's, if a second has passed.
    assert!((2..=3).contains(&(disk.controls().syncs - syncs)));
}

#[test]
fn a_change_is_written_without_being_asked_for() {
    let (disk, store) = open();
    store.wait(&put(&store, 1)).unwrap();
    let writes = disk.controls().writes;
    store.record(&mut vec![Change::Gone(MessageId(1))]);
    disk.wait_for_write_after(writes);
    assert_eq!(ids(&disk.image()), [0; 0]);
}

#[test]
fn a_change_follows_a_send_that_is_not_written_yet() {
    let (disk, store) = open();
    disk.hold_syncs(true);
    let first = put(&store, 1);
    disk.wait_for_held_sync();
    let second = put(&store, 2);
    store.record(&mut vec![Change::Gone(MessageId(2))]);
    store.write().unwrap();
    disk.hold_syncs(false);

    store.wait(&first).and(store.wait(&second)).unwrap();
    assert_eq!(ids(&disk.image()), [1]);
}

#[test]
fn a_waker_may_release_the_folder_from_the_queue_s_own_thread() {
    let (disk, store) = open();
    disk.hold_syncs(true);
    let job = put(&store, 1);
    let (sender, released) = mpsc::channel();
    let inner = store.clone();
    let waker = waker(move || sender.send(inner.wait(&inner.release())).unwrap());
    assert!(store.poll(&job, &waker).is_pending());
    disk.hold_syncs(false);

    released.recv().unwrap().unwrap();
    assert!(disk.shared().lock("").unwrap());
    assert!(store.wait(&put(&store, 2)).is_err());
    assert_eq!(store.wait(&store.release()), Ok(()));
    assert_eq!(ids(&disk.image()), [1]);
}

#[test]
fn a_waker_that_panics_holds_up_nobody() {
    let (disk, store) = open();
    disk.hold_syncs(true);
    let job = put(&store, 1);
    assert!(store.poll(&job, &waker(|| panic!("on cue"))).is_pending());
    disk.hold_syncs(false);
    poll_to_end(&store, &put(&store, 2)).unwrap();
}

#[test]
fn a_failed_sync_stops_the_store_and_is_reported_to_all() {
    let (disk, store) = open();
    let (sender, stopped) = mpsc::channel();
    store.on_failure(Box::new(move |cause| sender.send(cause).unwrap()));
    disk.hold_syncs(true);
    let job = put(&store, 1);
    disk.wait_for_held_sync();
    let next_call = disk.controls().calls + 1;
    disk.controls().failing_call = Some(next_call);
    disk.hold_syncs(false);

    let failure = Err(stopped.recv().unwrap());
    assert_eq!(store.wait(&job), failure);
    assert_eq!(store.write(), failure);
    assert_eq!(poll_to_end(&store, &put(&store, 2)), failure);
    assert_eq!(poll_to_end(&store, &store.release()), failure);
    assert!(disk.shared().lock("").unwrap());
}

#[test]
fn threads_send_load_and_ack_beside_constant_compaction() {
    let disk = Double::default();
    let (log, _) = harness::open_log(&disk, harness::TINY, Tolerate::Nothing).unwrap();
    let store: Shared = Arc::new(LogStore::new(log).unwrap());
    let send = |id: u64| {
        let message = (MessageId(id), Stored::plain(format!("{id:>900}")));
        let (messages, payloads) = encode(&[message]);
        let job = store.put(messages, payloads);
        match id % 2 {
            0 => store.wait(&job).unwrap(),
            _ => poll_to_end(&store, &job).unwrap(),
        }
        store.forget(job);
    };
    let check = |id: u64| assert_eq!(store.load(MessageId(id)).unwrap().trim(), id.to_string());
    let work = |kept: u64| {
        send(kept);
        for id in kept + 1..kept + 200 {
            send(id);
            [id, kept].into_iter().for_each(check);
            store.record(&mut vec![Change::Gone(MessageId(id))]);
            store.write().unwrap();
        }
    };

    let kept = [1000, 2000, 3000, 4000];
    thread::scope(|scope| _ = kept.map(|kept| scope.spawn(move || work(kept))));
    store.wait(&store.release()).unwrap();
    assert_eq!(ids(&disk.after_power_cut(&mut Rng::with_seed(0))), kept);
}
