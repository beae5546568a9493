//! How long one message takes, and how much memory a backlog does.

mod memory;
mod probes;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZeroUsize;

use clap::{Parser, ValueEnum};

use probes::{PingPong, Probe, Urgent, WakeUp};
use support::{
    cli::{self, Common},
    ours::Interface,
    peers::{
        fifo,
        lanes::{self, SKIP_EMPTY},
        locked::{self, Heap, SINGLY},
    },
    rounds,
    table::{Table, figure},
};

/// Measures the latency of single messages, and the memory of a backlog.
#[derive(Debug, Parser)]
struct Options {
    /// Only these parts
    parts: Vec<Part>,

    /// Timed messages in a round: wake-ups, and ten times as many for the quicker parts
    #[arg(long, default_value = "1000")]
    samples: NonZeroUsize,

    /// Messages in the deep backlog
    #[arg(long, default_value = "1000000")]
    messages: NonZeroUsize,

    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// From a send until a parked consumer has the message
    WakeUp,
    /// A round trip between two threads
    PingPong,
    /// From the send of an urgent message until it is received, behind a backlog
    Urgent,
    /// Bytes a message, and what stays after the acks
    Memory,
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

fn main() {
    let Some(options) = cli::parse::<Options>() else {
        return;
    };
    let Options { common, .. } = &options;
    let (samples, messages) = (options.samples.get(), options.messages.get());
    let many = samples.saturating_mul(10);
    let all_queues = || PRIORITY_QUEUES.into_iter().chain([Queue::Crossbeam]);

    common.print_method();
    for part in cli::chosen_or_all(&options.parts) {
        match part {
            Part::WakeUp => {
                let rows = all_queues().map(|queue| (queue, WakeUp { samples }));
                compare(rows, common).print("Wake-up of a parked consumer, ns");
            }
            Part::PingPong => {
                let rows = all_queues().map(|queue| (queue, PingPong { samples: many }));
                compare(rows, common).print("Round trip between two threads, ns");
            }
            Part::Urgent => {
                let behind = |backlog| Urgent {
                    samples: many,
                    backlog,
                };
                let rows = PRIORITY_QUEUES
                    .into_iter()
                    .flat_map(|queue| [(queue, behind(10)), (queue, behind(messages))]);
                compare(rows, common)
                    .print("An urgent message on one thread, ns (one clock reading included)");
            }
            Part::Memory => memory::print(messages, common.seed),
        }
    }
}

/// Takes both quantiles in each round, and reports the median round for each.
fn compare(rows: impl Iterator<Item = (Queue, impl Probe)>, common: &Common) -> Table {
    let rows = Vec::from_iter(rows);
    let results = rounds::interleave(common.rounds, &rows, |(queue, probe)| {
        let mut samples = queue.sample(probe);
        [0.5, 0.99].map(|fraction| rounds::quantile(&mut samples, fraction))
    });
    let mut table = Table::new("", ["median", "p99"]);
    for ((queue, probe), by_round) in rows.iter().zip(results) {
        let cells = [0, 1].map(|column| {
            let mut values = Vec::from_iter(by_round.iter().map(|round| round[column]));
            figure(rounds::quantile(&mut values, 0.5))
        });
        table.row(&probe.label(queue.name()), cells);
    }
    table
}
