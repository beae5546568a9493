//! How long one message takes, what can hold it up, and how much memory a backlog needs.

mod bulk;
mod delays;
mod idle;
mod memory;
mod pauses;
mod probes;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZeroUsize;

use clap::Parser;

use probes::{PingPong, Probe, Urgent, WakeUp, quantile_table};
use support::{
    cli::{self, Common},
    ours::Interface,
    peers::{
        fifo,
        lanes::{self, SKIP_EMPTY},
        locked::{self, Heap, SINGLY},
    },
    table::Table,
};

/// Measures the latency of single messages, the pauses that bulk work causes, and memory.
#[derive(Debug, Parser)]
struct Options {
    /// Only rows whose "part: name" contains one of these, such as `pause:` or `keys`. The parts
    /// are wake-up, ping-pong, urgent, delay, idle, pause and memory
    filters: Vec<String>,

    /// Timed wake-ups in a round; the quicker parts take twenty times as many [default: 300]
    #[arg(long)]
    samples: Option<NonZeroUsize>,

    /// Messages in the backlog of the parts urgent and memory [default: 1000000]
    #[arg(long)]
    messages: Option<NonZeroUsize>,

    #[command(flatten)]
    common: Common,
}

impl Options {
    fn selects(&self, part: &str, row: &str) -> bool {
        cli::selects(&self.filters, &format!("{part}: {row}"))
    }

    fn samples(&self) -> usize {
        self.samples
            .map_or(self.common.scaled(300), NonZeroUsize::get)
    }

    fn quick_samples(&self) -> usize {
        self.samples().saturating_mul(20)
    }

    fn messages(&self) -> usize {
        self.messages
            .map_or(self.common.scaled(1_000_000), NonZeroUsize::get)
    }
}

#[derive(Clone, Copy)]
enum Queue {
    Ours(Interface),
    Crossbeam,
    Lanes,
    Heap,
}

impl Queue {
    fn name(self) -> &'static str {
        match self {
            Self::Ours(interface) => interface.name(),
            Self::Crossbeam => "crossbeam-channel (FIFO)",
            Self::Lanes => "crossbeam lanes, is_empty",
            Self::Heap => "mutex + heap",
        }
    }

    fn sample(self, probe: &impl Probe) -> Vec<f64> {
        match self {
            Self::Ours(interface) => probe.sample(|| interface.open(1, None)),
            Self::Crossbeam => probe.sample(|| fifo::crossbeam(1)),
            Self::Lanes => probe.sample(|| lanes::open::<_, SKIP_EMPTY>(1)),
            Self::Heap => probe.sample(|| locked::open::<Heap<_>, SINGLY>(1)),
        }
    }
}

const PRIORITY_QUEUES: [Queue; 4] = [
    Queue::Ours(Interface::Recv),
    Queue::Ours(Interface::Run),
    Queue::Lanes,
    Queue::Heap,
];

type Measure = fn(&Options) -> Table;

const PARTS: [(&str, Measure); 7] = [
    ("Wake-up of a parked consumer, ns", wake_up),
    ("Round trip between two threads, ns", ping_pong),
    (
        "An urgent message on one thread, ns (one clock reading included)",
        urgent,
    ),
    (
        "How late a delay ends for a parked consumer, ns",
        delays::table,
    ),
    ("A message beside idle consumers, ns", idle::table),
    (
        "Another thread's urgent send, receive and ack during bulk work, µs",
        pauses::table,
    ),
    (
        "Memory for u64 messages, spare capacity included",
        memory::table,
    ),
];

fn main() {
    let Some(options) = cli::parse::<Options>() else {
        return;
    };
    options.common.print_method();
    let tables = PARTS.map(|(title, measure)| {
        let table = measure(&options);
        table.print(title);
        table
    });
    if tables.iter().all(Table::is_empty) {
        cli::refuse(&format!("no row's name contains {:?}", options.filters));
    }
}

fn wake_up(options: &Options) -> Table {
    let samples = options.samples();
    let rows = all_queues().map(|queue| (queue, WakeUp { samples }));
    compare(options, "wake-up", rows)
}

fn ping_pong(options: &Options) -> Table {
    let samples = options.quick_samples();
    let rows = all_queues().map(|queue| (queue, PingPong { samples }));
    compare(options, "ping-pong", rows)
}

fn urgent(options: &Options) -> Table {
    let samples = options.quick_samples();
    let rows = PRIORITY_QUEUES.into_iter().flat_map(|queue| {
        [10, options.messages()].map(|backlog| (queue, Urgent { samples, backlog }))
    });
    compare(options, "urgent", rows)
}

fn all_queues() -> impl Iterator<Item = Queue> {
    PRIORITY_QUEUES.into_iter().chain([Queue::Crossbeam])
}

fn compare(
    options: &Options,
    part: &str,
    rows: impl Iterator<Item = (Queue, impl Probe)>,
) -> Table {
    let rows = rows.map(|(queue, probe)| (probe.label(queue.name()), (queue, probe)));
    quantile_table(options, part, rows, |(queue, probe)| queue.sample(probe))
}
