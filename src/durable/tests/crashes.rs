//! After any crash or failure, nothing confirmed is lost and nothing unsent appears.

use fastrand::Rng;

use super::double::Double;
use super::harness::{self, Harness, Stored, TINY, seeds, waiting};
use super::workload::Workload;
use crate::MessageId;
use crate::durable::open::Tolerate;
use crate::types::record::{Change, Progress};

#[test]
fn a_power_cut_after_any_call_leaves_a_state_no_older_than_the_last_sync() {
    for seed in seeds(3) {
        let disk = Double::default();
        disk.controls().cutter = Some(Rng::with_seed(seed));
        let mut workload = Workload::new(disk, seed);
        (0..600).for_each(|_| workload.step());

        let has_first_segment = |name: &String| name.contains("0000000000000000");
        let image = workload.disk.image();
        assert!(!image.keys().any(has_first_segment), "no compaction");
    }
}

#[test]
fn long_runs_stay_within_the_disk_limit() {
    for seed in seeds(6) {
        let mut workload = Workload::new(Double::default(), seed);
        for _ in 0..3000 {
            workload.step();
            assert!(Some(workload.disk.size() as u64) <= TINY, "seed {seed}");
        }
        workload.check_power_cut();
    }
}

#[test]
fn any_one_call_may_fail() {
    const STEPS: usize = 150;
    for seed in seeds(1).map(|seed| seed + 2) {
        let mut rehearsal = Workload::new(Double::default(), seed).without_extras();
        (0..STEPS).for_each(|_| rehearsal.step());
        let calls = rehearsal.disk.controls().calls;

        for call in 1..=calls {
            let disk = Double::default();
            disk.controls().failing_call = Some(call);
            let mut workload = Workload::new(disk, seed).without_extras();
            while workload.disk.controls().calls < call {
                workload.step();
            }
            for _ in 0..3 {
                workload.check_power_cut();
                (0..5).for_each(|_| workload.step());
            }
        }
    }
}

#[test]
fn a_record_beyond_a_torn_one_does_not_follow_on_from_the_next_run() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    (1..=3).for_each(|id| store.send(id, "kept").unwrap());
    let before = disk.image();
    let ack = |store: &Harness, id| {
        store.record([Change::Gone(MessageId(id))]);
        store.write().unwrap();
    };
    ack(&store, 1);
    let between = disk.image();
    ack(&store, 2);

    // The first ack is lost, and the second is not.
    let mut torn = disk.image();
    for (name, bytes) in &mut torn {
        for (index, byte) in bytes.iter_mut().enumerate() {
            if before[name][index] != between[name][index] {
                *byte = before[name][index];
            }
        }
    }
    let disk = Double::of(&torn);
    ack(&Harness::open(&disk, TINY), 3);
    let found = harness::read(&disk.image(), Tolerate::Nothing).unwrap();
    assert!(found.held.messages.into_keys().eq([1, 2].map(MessageId)));
}

#[test]
fn a_power_cut_during_the_clean_end_of_an_empty_queue_keeps_its_ids() {
    for seed in seeds(10) {
        let disk = Double::default();
        let store = Harness::open(&disk, TINY);
        (1..=20).for_each(|id| store.send(id, "secret".repeat(100)).unwrap());
        store.record((1..=20).map(|id| Change::Gone(MessageId(id))));
        store.flush().unwrap();
        disk.controls().cutter = Some(Rng::with_seed(seed));
        store.release().unwrap();

        for image in std::mem::take(&mut disk.controls().cuts) {
            let found = harness::read(&image, Tolerate::Nothing).unwrap();
            assert_eq!((found.held.messages.len(), found.next_id.0), (0, 21));
        }
        let left = disk.after_power_cut(&mut Rng::with_seed(seed));
        let holds_secret = |bytes: &Vec<u8>| bytes.windows(6).any(|part| part == b"secret");
        assert!(!left.values().any(holds_secret));
    }
}

#[test]
fn changes_that_were_recorded_together_survive_together_when_room_runs_out() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    (1..=7).for_each(|id| store.send(id, "x").unwrap());
    for rank in 1..=150 {
        let progress = Progress { rank, ..waiting() };
        store.record((1..=7).map(|id| Change::Progress(MessageId(id), progress.clone())));
    }
    disk.controls().cutter = Some(Rng::with_seed(0));
    store.flush().unwrap();

    for image in std::mem::take(&mut disk.controls().cuts) {
        let messages = harness::read(&image, Tolerate::Nothing)
            .unwrap()
            .held
            .messages;
        let ranks = Vec::from_iter(messages.values().map(|m| m.progress.rank));
        assert_eq!(ranks, [ranks[0]; 7]);
    }
}

#[test]
fn a_change_to_an_unwritten_send_outlasts_the_refusal_of_a_later_send() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    let [undone, too_long] = [(1, 10), (2, 100_000)].map(|(id, len)| {
        let (messages, payloads) =
            harness::encode(&[(MessageId(id), Stored::plain("x".repeat(len)))]);
        store.committer.put(messages, payloads)
    });
    store.ack([1]);

    store.committer.wait(undone).unwrap();
    store.committer.wait(too_long).unwrap_err();
    assert_eq!(harness::ids_in(&disk), [0; 0]);
}

#[test]
fn a_change_that_comes_once_the_release_has_begun_is_ignored() {
    let disk = Double::default();
    let store = Harness::open(&disk, TINY);
    store.send(1, "the next run's").unwrap();
    let release = store.committer.release();
    store.record([Change::Gone(MessageId(1))]);
    store.committer.wait(release).unwrap();
    assert_eq!(harness::ids_in(&disk), [1]);
}
