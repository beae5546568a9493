//! What each feature costs: ns a message, and as a multiple of the plain path.

mod catalogue;
mod feature;
mod operations;
mod settling;
#[path = "../support/mod.rs"]
mod support;

use std::{num::NonZeroUsize, time::Duration};

use clap::Parser;

use support::{
    cli::{self, Common},
    job::{Job, Shape},
    ours::Interface,
    payload::{Block, Payload, PayloadKind},
    rounds,
    table::{Table, figure},
    traffic::{Mix, Traffic},
};

/// Times every feature through each interface that reaches it, beside the plain path.
#[derive(Debug, Parser)]
struct Options {
    /// Only rows whose name contains one of these, such as `group` or `TTL`
    filters: Vec<String>,

    /// Only these interfaces
    #[arg(long, value_delimiter = ',')]
    interface: Vec<Interface>,

    /// Payloads, each with tables of its own
    #[arg(long, value_delimiter = ',', default_value = "u64")]
    payload: Vec<PayloadKind>,

    /// One thread sends this many, receives them and starts over [default: 4000]
    #[arg(long, value_delimiter = ',')]
    depth: Vec<NonZeroUsize>,

    /// One producer sends to this many consumers
    #[arg(long, value_delimiter = ',')]
    consumers: Vec<NonZeroUsize>,

    /// Messages in a run, or the depth if that is more [default: 100000; 400000 for operations]
    #[arg(long)]
    messages: Option<NonZeroUsize>,

    /// The mix of priorities
    #[arg(long, default_value = "even")]
    mix: Mix,

    #[command(flatten)]
    common: Common,
}

impl Options {
    fn shapes(&self) -> Vec<Shape> {
        let depths = self.depth.iter().map(|n| Shape::Backlog(n.get()));
        let pools = self.consumers.iter().map(|n| Shape::Parallel(1, n.get()));
        let shapes = Vec::from_iter(depths.chain(pools));
        if shapes.is_empty() {
            vec![Shape::THOUSANDS]
        } else {
            shapes
        }
    }

    fn job(&self, shape: Shape, usual_messages: usize) -> Job {
        let messages = self.messages.map_or(usual_messages, NonZeroUsize::get);
        let messages = match shape {
            Shape::Backlog(depth) if shape != Shape::ALL_AT_ONCE => messages.max(depth),
            _ => messages,
        };
        Job::unbounded(Traffic::new(messages, self.mix, self.common.seed), shape)
    }

    /// The cost of `subject`, and its multiple of the plain path in the same rounds.
    fn compare<T: Payload>(
        &self,
        job: &Job,
        interface: Interface,
        subject: impl Fn() -> Duration,
    ) -> String {
        let runs: [&dyn Fn() -> Duration; 2] = [&subject, &|| interface.time::<T>(job)];
        let ns = rounds::medians(self.common.rounds, &runs, |run| job.ns_a_message(run()));
        format!("{} ({:.1}×)", figure(ns[0]), ns[0] / ns[1])
    }
}

fn main() {
    let Some(options) = cli::parse::<Options>() else {
        return;
    };
    options.common.print_method();
    for payload in &options.payload {
        println!("\n## {} payloads", cli::spelling(payload));
        match payload {
            PayloadKind::U64 => print_tables::<u64>(&options),
            PayloadKind::String => print_tables::<String>(&options),
            PayloadKind::Block => print_tables::<Block>(&options),
        }
    }
}

fn print_tables<T: Payload>(options: &Options) {
    const UNIT: &str = "ns a message (multiple of the plain path)";

    let mut tables = Vec::new();
    let mut print = |table: Table, title: &str| {
        table.print(&format!("{title}: {UNIT}"));
        tables.push(table);
    };
    for shape in options.shapes() {
        let rows = catalogue::features::<T>().into_iter();
        let table = feature_table(options, rows.map(|feature| (feature, shape)));
        print(table, &format!("Features at {shape}"));
    }
    let rows = catalogue::hard_cases::<T>().into_iter();
    print(feature_table(options, rows), "Hard cases");
    print(operation_table::<T>(options), "Operations on a backlog");
    if tables.iter().all(Table::is_empty) {
        cli::refuse(&format!("no row's name contains {:?}", options.filters));
    }
}

fn feature_table<T: Payload>(
    options: &Options,
    rows: impl Iterator<Item = (feature::Feature<T>, Shape)>,
) -> Table {
    let interfaces = cli::chosen_or_all(&options.interface);
    let mut table = Table::new("", interfaces.iter().map(cli::spelling));
    for (feature, shape) in rows.filter(|row| cli::selects(&options.filters, row.0.name)) {
        let job = options.job(shape, 100_000);
        let cells = interfaces.iter().map(|&interface| {
            if feature.settle.reaches(interface) {
                options.compare::<T>(&job, interface, || feature.time(interface, &job))
            } else {
                "n/a".to_owned()
            }
        });
        table.row(feature.name, cells);
    }
    table
}

/// The plain path here is `send`, `recv` and `ack` on a backlog of the same size.
fn operation_table<T: Payload>(options: &Options) -> Table {
    let job = options.job(Shape::ALL_AT_ONCE, 400_000);
    let backlog = operations::Backlog {
        traffic: &job.traffic,
        seed: options.common.seed,
    };
    let mut table = Table::new("", [format!("{} messages", job.traffic.len())]);
    for (name, operation) in operations::all::<T>() {
        if cli::selects(&options.filters, name) {
            let cell = options.compare::<T>(&job, Interface::Recv, || operation(backlog));
            table.row(name, [cell]);
        }
    }
    table
}
