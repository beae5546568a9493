//! The heap that a backlog of `u64` messages takes, as the allocator sees it.

use std::alloc::System;

use clap::ValueEnum;
use overtake::PriorityQueue;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, Stats, StatsAlloc};

use crate::support::{
    cli,
    ours::Interface,
    table::{Table, figure},
    traffic::{Checksum, Mix, Traffic},
};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub fn print(messages: usize, seed: u64) {
    let columns = ["bytes a message", "KiB after the acks", "allocations"];
    let mut table = Table::new("priorities", columns);
    for mix in Mix::value_variants() {
        let traffic = Traffic::new(messages, *mix, seed);
        let region = Region::new(ALLOCATOR);

        let producer = Interface::Recv.producer(PriorityQueue::<u64>::new());
        let mut consumer = producer.queue.consumer();
        producer.send(traffic.messages(0..messages));
        let full = region.change();

        let acked = (0..messages).map(|_| {
            let delivery = consumer.try_recv().expect("a message is ready");
            delivery.ack().expect("a live delivery")
        });
        traffic.verify(Checksum::of(acked));
        let emptied = region.change();

        let cells = [
            figure(live_bytes(full) / messages as f64),
            figure(live_bytes(emptied) / 1024.0),
            (emptied.allocations + emptied.reallocations).to_string(),
        ];
        table.row(&cli::spelling(mix), cells);
    }
    table.print(&format!(
        "Memory for {messages} u64 messages, spare capacity included"
    ));
}

/// Both counts already include what reallocations added and removed.
fn live_bytes(stats: Stats) -> f64 {
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}
