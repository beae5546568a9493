//! The stored moment, which ties the queue's clock to the wall clock for the next run.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::double::Double;
use super::harness::{Harness, Stored, waiting};
use crate::MessageId;
use crate::durable::log::Replay;
use crate::types::record::Change;
use crate::types::time::{Clock, Moment, Time};

impl Clock for Mutex<Moment> {
    fn time(&self) -> Time {
        self.lock().time
    }

    fn wall(&self) -> Duration {
        self.lock().wall
    }
}

fn at(seconds: u64, wall_seconds: u64) -> Moment {
    Moment {
        time: Time::ZERO.after(Duration::from_secs(seconds)),
        wall: Duration::from_secs(wall_seconds),
    }
}

fn after_a_kill(disk: &Double) -> Option<Moment> {
    let copy = Double::of(&disk.image());
    Replay::read(copy.shared()).unwrap().moment()
}

#[test]
fn the_moment_is_stored_with_each_sync_and_when_it_has_gone_wrong() {
    let (disk, clock) = (Double::default(), Arc::new(Mutex::new(at(0, 10_000))));
    drop(Harness::open(&disk, None));
    let replay = Replay::read(disk.shared()).unwrap();
    let store = Harness::new(replay.into_log(None, clock.clone()).unwrap());
    let look_at = |now| {
        *clock.lock() = now;
        store.committer.log.note_time().unwrap();
        after_a_kill(&disk)
    };

    assert_eq!(look_at(at(1, 10_001)), Some(at(0, 10_000)));
    for stepped_or_stale in [at(2, 17_202), at(3, 3), at(60, 60)] {
        assert_eq!(look_at(stepped_or_stale), Some(stepped_or_stale));
    }
    *clock.lock() = at(61, 61);
    store.send(1, "any").unwrap();
    assert_eq!(after_a_kill(&disk), Some(at(61, 61)));
    *clock.lock() = at(62, 62);
    store.release().unwrap();
    assert_eq!(after_a_kill(&disk), Some(at(62, 62)));
}

#[test]
fn the_clocks_need_watching_only_while_something_has_a_deadline() {
    let store = Harness::open(&Double::default(), None);
    let log = &store.committer.log;
    store.send(1, "plain").unwrap();
    assert!(!log.has_deadline());

    let mut expiring = Stored::plain("expiring");
    expiring.progress.expires = Time(5);
    store.put(&[(MessageId(2), expiring)]).unwrap();
    assert!(log.has_deadline());

    store.record([Change::Progress(MessageId(2), waiting())]);
    store.write().unwrap();
    assert!(!log.has_deadline());
}
