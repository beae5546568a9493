//! What each feature costs, against our plain path and against the crates that specialize in it.

mod catalogue;
mod feature;
mod floors;
mod operations;
mod peers;
mod settling;
mod specialists;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZeroUsize;

use clap::Parser;

use feature::Feature;
use support::{
    cli::{self, Common},
    job::{Job, Shape},
    ours::Interface,
    payload::{Block, Payload, PayloadKind},
    rounds,
    table::{Table, figure},
    traffic::{Mix, Traffic},
};

/// Times every feature through each interface that reaches it, beside the plain path or a specialist.
#[derive(Debug, Parser)]
struct Options {
    /// Only rows whose name contains one of these, such as `group`, `TTL` or `firq`
    filters: Vec<String>,

    /// Only these interfaces
    #[arg(long, value_delimiter = ',')]
    interface: Vec<Interface>,

    /// Payloads, each with tables of its own
    #[arg(long, value_delimiter = ',', default_value = "u64")]
    payload: Vec<PayloadKind>,

    /// One thread sends this many, receives them and starts over [default: 4000, and 500000 for
    /// specialists, main features and operations]
    #[arg(long, value_delimiter = ',')]
    depth: Vec<NonZeroUsize>,

    /// One producer sends to this many consumers
    #[arg(long, value_delimiter = ',')]
    consumers: Vec<NonZeroUsize>,

    /// Messages in a run, or the depth if that is more [default: 100000]
    #[arg(long)]
    messages: Option<NonZeroUsize>,

    /// The mix of priorities
    #[arg(long, default_value = "even")]
    mix: Mix,

    #[command(flatten)]
    common: Common,
}

impl Options {
    /// The shapes that were asked for, or else the backlogs of these depths.
    fn shapes(&self, usual: &[usize]) -> Vec<Shape> {
        let depths = self.depth.iter().map(|n| Shape::Backlog(n.get()));
        let pools = self.consumers.iter().map(|n| Shape::Parallel(1, n.get()));
        let shapes = Vec::from_iter(depths.chain(pools));
        if shapes.is_empty() {
            usual.iter().copied().map(Shape::Backlog).collect()
        } else {
            shapes
        }
    }

    fn job(&self, shape: Shape) -> Job {
        let usual = self.common.scaled(100_000);
        let messages = self.messages.map_or(usual, NonZeroUsize::get);
        let messages = match shape {
            Shape::Backlog(depth) if shape != Shape::ALL_AT_ONCE => messages.max(depth),
            _ => messages,
        };
        Job::unbounded(self.traffic(messages), shape)
    }

    fn traffic(&self, messages: usize) -> Traffic {
        Traffic::new(messages, self.mix, self.common.seed)
    }

    /// The ns a message that `subject` gives, and its multiple of the plain path in the same rounds.
    fn compare<T: Payload>(
        &self,
        job: &Job,
        interface: Interface,
        subject: impl Fn() -> f64,
    ) -> String {
        let plain = || job.ns_a_message(interface.time::<T>(job));
        let runs: [&dyn Fn() -> f64; 2] = [&subject, &plain];
        let ns = rounds::medians(self.common.rounds, &runs, |run| run());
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
    const AGAINST_PEER: &str = "ns a message (the peer's time over ours: above 1, we are faster)";
    const AGAINST_PLAIN: &str = "ns a message (multiple of the plain path)";

    let (shallow, deep) = (4000, options.common.scaled(500_000));
    let shapes = options.shapes(&[shallow, deep]);
    let backlogs = Vec::from_iter(shapes.iter().copied().filter(|shape| shape.on_one_thread()));

    let mut tables = Vec::new();
    let mut print = |table: Table, title: &str, unit: &str| {
        table.print(&format!("{title}: {unit}"));
        tables.push(table);
    };
    for &shape in &backlogs {
        let table = specialist_table::<T>(options, shape);
        print(table, &format!("Specialists at {shape}"), AGAINST_PEER);
    }
    for (title, features, shapes) in [
        ("Main", catalogue::main_features::<T> as fn() -> _, shapes),
        (
            "Other",
            catalogue::other_features,
            options.shapes(&[shallow]),
        ),
    ] {
        for shape in shapes {
            let table = feature_table(options, features().into_iter().map(|it| (it, shape)));
            print(
                table,
                &format!("{title} features at {shape}"),
                AGAINST_PLAIN,
            );
        }
    }
    let rows = catalogue::hard_cases::<T>(Shape::Backlog(deep)).into_iter();
    print(feature_table(options, rows), "Hard cases", AGAINST_PLAIN);
    let table = operation_table::<T>(options, &backlogs);
    print(table, "Operations on a backlog", AGAINST_PLAIN);
    print(floor_table(options, &backlogs), "Floors", "ns a message");
    if tables.iter().all(Table::is_empty) {
        cli::refuse(&format!("no row's name contains {:?}", options.filters));
    }
}

fn specialist_table<T: Payload>(options: &Options, shape: Shape) -> Table {
    let interfaces = cli::chosen_or_all(&options.interface);
    let columns = interfaces.iter().map(cli::spelling);
    let mut table = Table::new("", ["peer".to_owned()].into_iter().chain(columns));
    // `None` stands for the peer.
    let subjects = Vec::from_iter([None].into_iter().chain(interfaces.iter().map(Some)));
    let job = options.job(shape);
    for pairing in specialists::pairings::<T>() {
        let name = format!("{}, against {}", pairing.ours.name, pairing.peer);
        if !cli::selects(&options.filters, &name) {
            continue;
        }
        let ns = rounds::medians(options.common.rounds, &subjects, |subject| {
            job.ns_a_message(match subject {
                Some(interface) => pairing.ours.time(**interface, &job),
                None => (pairing.time_peer)(&job),
            })
        });
        let cell = |&ours: &f64| format!("{} ({:.2})", figure(ours), ns[0] / ours);
        let ours = ns[1..].iter().map(cell);
        table.row(&name, [figure(ns[0])].into_iter().chain(ours));
    }
    table
}

fn feature_table<T: Payload>(
    options: &Options,
    rows: impl Iterator<Item = (Feature<T>, Shape)>,
) -> Table {
    let interfaces = cli::chosen_or_all(&options.interface);
    let mut table = Table::new("", interfaces.iter().map(cli::spelling));
    for (feature, shape) in rows.filter(|row| cli::selects(&options.filters, row.0.name)) {
        let job = options.job(shape);
        let cells = interfaces.iter().map(|&interface| {
            let subject = || job.ns_a_message(feature.time(interface, &job));
            if feature.settle.reaches(interface) {
                options.compare::<T>(&job, interface, subject)
            } else {
                "n/a".to_owned()
            }
        });
        table.row(feature.name, cells);
    }
    table
}

/// The plain path here is `send`, `recv` and `ack` on a backlog of the same size.
fn operation_table<T: Payload>(options: &Options, backlogs: &[Shape]) -> Table {
    let mut table = Table::new("", backlogs);
    for (name, operation) in operations::all::<T>() {
        if backlogs.is_empty() || !cli::selects(&options.filters, name) {
            continue;
        }
        let cells = backlogs.iter().map(|&shape| {
            let job = options.job(shape);
            let once = Job::unbounded(options.traffic(job.depth()), shape);
            let backlog = operations::Backlog {
                traffic: &once.traffic,
                seed: options.common.seed,
            };
            let subject = || once.ns_a_message(operation(backlog));
            options.compare::<T>(&job, Interface::Recv, subject)
        });
        table.row(name, cells);
    }
    table
}

fn floor_table(options: &Options, backlogs: &[Shape]) -> Table {
    let mut table = Table::new("", backlogs);
    for (name, floor) in floors::ALL {
        if backlogs.is_empty() || !cli::selects(&options.filters, name) {
            continue;
        }
        let ns = rounds::medians(options.common.rounds, backlogs, |&shape| {
            let messages = options.job(shape).depth();
            floor(messages as u64).as_nanos() as f64 / messages as f64
        });
        table.row(name, ns.into_iter().map(figure));
    }
    table
}
