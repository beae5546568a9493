//! A restore takes all of the leftovers or none, whenever it is cut short.

use std::time::Duration;

use fastrand::Rng;

use super::double::{Double, Image};
use super::harness::seeds;
use crate::durable::OpenErrorKind;
use crate::durable::disk::Disk;
use crate::durable::open::Tolerate;
use crate::{Leftovers, Priority, PriorityQueue};

const PAYLOADS: [u32; 3] = [1, 2, 3];

fn leftovers() -> Leftovers<u32> {
    let queue = PriorityQueue::new();
    let messages = PAYLOADS.map(|payload| (payload, Priority::LOW));
    queue.send_batch(messages).unwrap();
    queue.shutdown(Duration::ZERO)
}

fn open(disk: &Double, leftovers: Option<&Leftovers<u32>>) -> Result<Vec<u32>, OpenErrorKind> {
    disk.close();
    let builder = PriorityQueue::builder().disk_limit(64 << 10);
    let (queue, _) = builder.open_disk(|| Ok(disk.shared()), Tolerate::Nothing, leftovers)?;
    Ok(queue.browse(|view| view.waiting().map(|it| *it.payload).collect()))
}

fn assert_finishes(left: &Image) {
    assert_eq!(
        open(&Double::of(left), Some(&leftovers())).unwrap(),
        PAYLOADS
    );

    // A plain open in between must not make the folder think that it has taken them.
    let disk = Double::of(left);
    let found = open(&disk, None).unwrap();
    assert!(found.is_empty() || found == PAYLOADS, "{found:?}");
    assert_eq!(open(&disk, Some(&leftovers())).unwrap(), PAYLOADS);
}

#[test]
fn a_power_cut_at_any_point_of_a_restore_loses_and_repeats_nothing() {
    for seed in seeds(3) {
        let disk = Double::default();
        disk.controls().cutter = Some(Rng::with_seed(seed));
        assert_eq!(open(&disk, Some(&leftovers())).unwrap(), PAYLOADS);
        let cuts = std::mem::take(&mut disk.controls().cuts);
        cuts.iter().for_each(assert_finishes);
    }
}

#[test]
fn any_call_of_a_restore_may_fail() {
    let rehearsal = Double::default();
    open(&rehearsal, Some(&leftovers())).unwrap();
    let calls = rehearsal.controls().calls;
    for call in 1..=calls {
        let disk = Double::default();
        disk.controls().failing_call = Some(call);
        if let Ok(found) = open(&disk, Some(&leftovers())) {
            assert_eq!(found, PAYLOADS);
        }
        assert_finishes(&disk.image());
        assert_finishes(&disk.after_power_cut(&mut Rng::with_seed(call)));
    }
}
