//! Long-lived queues under every feature at once, with threads and tasks mixed,
//! handlers that panic and consumers that come and go. Every message must end exactly
//! once, and memory must stay flat.
//!
//! The default run is short. For the long one:
//!
//! ```text
//! OVERTAKE_SOAK_MESSAGES=50000000 cargo test --release --all-features --test soak -- --nocapture
//! ```

mod ledger;
mod producers;
mod setups;
mod tickets;
mod workers;

use std::alloc::System;
use std::env::{self, VarError};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{panic, process};

use overtake::{PriorityQueue, Stats};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::runtime::{Builder, Runtime};

use crate::ledger::{Ledger, Serial};
use crate::setups::Setup;
use crate::tickets::Tickets;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const MESSAGES_VARIABLE: &str = "OVERTAKE_SOAK_MESSAGES";
const DEFAULT_MESSAGES: u64 = 90_000;
/// Each queue's traffic comes in laps, and memory is read in the quiet after each.
const LAPS: u64 = 10;
/// Spare capacity comes and goes. Even in the short run, a leak of five bytes a message
/// exceeds this.
const MEMORY_SLACK: usize = 96 * 1024;

fn messages() -> u64 {
    match env::var(MESSAGES_VARIABLE).map(|text| text.parse()) {
        Err(VarError::NotPresent) => DEFAULT_MESSAGES,
        Ok(Ok(messages @ DEFAULT_MESSAGES..)) => messages,
        _ => panic!("{MESSAGES_VARIABLE} must be a whole number, at least {DEFAULT_MESSAGES}"),
    }
}

fn live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats
        .bytes_allocated
        .saturating_sub(stats.bytes_deallocated)
}

/// What all the threads and tasks round one queue share.
#[derive(Clone)]
struct Rig {
    queue: PriorityQueue<Serial>,
    ledger: Arc<Ledger>,
    tickets: Arc<Tickets>,
}

impl Rig {
    fn collect_dead_letters(&self) {
        let letters = self.queue.take_dead_letters();
        self.ledger.end_all(letters.iter().map(|it| it.payload));
    }

    fn checked_stats(&self) -> Stats {
        let stats = self.queue.stats();
        let present = (stats.waiting + stats.in_flight + stats.dead_letters) as u64;
        let dead = stats.dead_letters_taken + stats.dead_letters_dropped;
        let gone = stats.acked + stats.withdrawn + stats.replaced + dead;
        assert_eq!(stats.sent, present + gone, "{stats:?}");
        stats
    }

    /// Shuts down under load, and passes what is left through a second queue.
    fn shut_down(&self, setup: Setup, folder: &Path, runtime: &Runtime) {
        let leftovers = runtime.block_on(self.queue.shutdown_async(Duration::MAX));
        assert_eq!((leftovers.in_flight, &leftovers.storage_error), (0, &None));
        let successor = Self {
            queue: setup.successor(leftovers, folder),
            ..self.clone()
        };
        self.ledger.end_all(successor.queue.drain());
        successor.collect_dead_letters();
        self.tickets.collect(&self.ledger);
    }
}

fn soak(setup: Setup, messages: u64, runtime: &Runtime) {
    let start = Instant::now();
    let ledger = Arc::new(Ledger::new(messages));
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig {
        queue: setup.queue(&ledger, folder.path()),
        ledger,
        tickets: Arc::default(),
    };
    let head_start = setup.head_start();
    producers::send_all(&rig, 0..head_start, runtime);
    let workers = workers::start(&rig, setup, runtime);
    let serials_of = |lap| head_start.max(messages * lap / LAPS)..messages * (lap + 1) / LAPS;

    let mut memory = Vec::with_capacity(LAPS as usize);
    for lap in 0..LAPS - 1 {
        producers::send_all(&rig, serials_of(lap), runtime);
        rig.queue.wait_idle();
        rig.collect_dead_letters();
        rig.tickets.collect(&rig.ledger);
        memory.push(live_bytes());
    }
    producers::send_all(&rig, serials_of(LAPS - 1), runtime);
    rig.shut_down(setup, folder.path(), runtime);
    runtime.block_on(workers.join_all());

    let stats = rig.checked_stats();
    println!("{setup:?}: {:.1?}\n{stats}", start.elapsed());
    println!("live bytes after each lap: {memory:?}\n");
    assert_eq!(stats.sent, messages);
    assert_eq!(stats.replaced, rig.tickets.replaced());
    assert_eq!(rig.ledger.first_open(), None, "a message never ended");
    assert!(
        setup.was_exercised(&stats),
        "a feature was missed: {stats:?}"
    );
    let is_flat = memory.iter().all(|&it| it <= memory[0] + MEMORY_SLACK);
    assert!(is_flat, "memory grew under {setup:?}: {memory:?}");
}

/// The only test of this binary, since the allocator counts for the whole process.
#[test]
fn every_message_ends_once_and_memory_is_flat() {
    // `run` contains a handler's panic, and a dead worker would leave the rest waiting.
    // Scripted panics bypass this hook.
    panic::set_hook(Box::new(|panic| {
        // The harness would capture `eprintln!`, and the exit would then lose it.
        _ = writeln!(io::stderr(), "{panic}");
        process::exit(101);
    }));

    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build();
    let runtime = runtime.unwrap();
    for &setup in Setup::ALL {
        soak(setup, setup.share_of(messages()), &runtime);
    }
}
