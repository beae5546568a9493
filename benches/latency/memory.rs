//! The heap that a backlog of `u64` messages takes, as the allocator sees it.

use std::{alloc::System, convert::identity, time::Duration};

use overtake::{Priority, PriorityQueue, QueueBuilder, SendOptions};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, Stats, StatsAlloc};

use crate::{
    Options,
    support::{
        payload::Key,
        table::{Table, figure},
        traffic::{Checksum, Mix, Traffic},
    },
};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const HOUR: Duration = Duration::from_secs(3600);

struct Case {
    name: &'static str,
    mix: Mix,
    queue: fn(QueueBuilder<u64>) -> QueueBuilder<u64>,
    options: fn(u64, SendOptions) -> SendOptions,
}

fn cases() -> Vec<Case> {
    let case = |name, options| Case {
        name,
        mix: Mix::Even,
        queue: identity,
        options,
    };
    vec![
        case("plain", |_, plain| plain),
        Case {
            mix: Mix::Skewed,
            ..case("plain, skewed priorities", |_, plain| plain)
        },
        case("TTL", |_, plain| plain.ttl(HOUR)),
        case("TTL, 1 in 10,000 stays behind", |n, plain| {
            let stays = n.is_multiple_of(10_000);
            if stays { plain.delay(HOUR) } else { plain }.ttl(HOUR)
        }),
        case("500 groups", |n, plain| {
            plain.group(Key::new(n % 500).as_str())
        }),
        case("500 tenants", |n, plain| {
            plain.tenant(Key::new(n % 500).as_str())
        }),
        case("a tenant for each", |n, plain| {
            plain.tenant(Key::new(n).as_str())
        }),
        Case {
            queue: QueueBuilder::observe,
            ..case("observe", |_, plain| plain)
        },
        case("dedup keys", |n, plain| {
            plain.dedup_key(Key::new(n).as_str())
        }),
    ]
}

pub fn table(options: &Options) -> Table {
    let columns = ["bytes a message", "KiB after the acks", "allocations"];
    let mut table = Table::new("", columns);
    for case in cases() {
        if options.selects("memory", case.name) {
            let traffic = Traffic::new(options.messages(), case.mix, options.common.seed);
            table.row(case.name, measure(&case, &traffic));
        }
    }
    table
}

fn measure(case: &Case, traffic: &Traffic) -> [String; 3] {
    let region = Region::new(ALLOCATOR);
    let queue = (case.queue)(PriorityQueue::builder()).build();
    let queue = queue.expect("valid settings");
    let mut consumer = queue.consumer();
    let send = |(serial, priority): (u64, Priority)| {
        let options = (case.options)(serial, priority.into());
        queue.send(serial, options).expect("room");
    };
    traffic.messages(0..traffic.len()).for_each(send);
    let full = region.change();

    let ack_next = || Some(consumer.try_recv().ok()?.ack().expect("a live delivery"));
    let acked = Checksum::of(std::iter::from_fn(ack_next));
    let emptied = region.change();
    traffic.verify([acked, Checksum::of(queue.drain())].into_iter().sum());
    [
        figure(live_bytes(full) / traffic.len() as f64),
        figure(live_bytes(emptied) / 1024.0),
        (emptied.allocations + emptied.reallocations).to_string(),
    ]
}

/// Both counts already include what reallocations added and removed.
fn live_bytes(stats: Stats) -> f64 {
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}
