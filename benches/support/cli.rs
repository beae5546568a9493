//! The command line that the benchmarks have in common.

use std::num::NonZeroUsize;

use clap::{Args, Parser, ValueEnum};

#[derive(Args, Debug)]
pub struct Common {
    /// Interleaved rounds; each figure is their median
    #[arg(long, default_value = "3", default_value_if("quick", "true", "1"))]
    pub rounds: NonZeroUsize,

    /// One round with a tenth of the messages: enough to see that all is in order, not to quote
    #[arg(long)]
    quick: bool,

    /// Seed of the random priorities and orders
    #[arg(long, default_value_t = 1)]
    pub seed: u64,

    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// Whether to measure at all. `cargo test --all-targets` starts the benchmarks too, unoptimized
/// and with the arguments of the test harness.
pub fn benchmarking() -> bool {
    let asked = std::env::args_os().any(|argument| argument == "--bench");
    if !asked {
        eprintln!("Nothing measured: use `cargo bench`, or pass --bench.");
    }
    asked
}

pub fn parse<Options: Parser>() -> Option<Options> {
    benchmarking().then(Options::parse)
}

/// The values that were asked for, or else all of them.
pub fn chosen_or_all<V: ValueEnum>(chosen: &[V]) -> &[V] {
    if chosen.is_empty() {
        V::value_variants()
    } else {
        chosen
    }
}

/// Whether `name` contains one of `filters`, in any case. No filter lets every name through.
pub fn selects(filters: &[String], name: &str) -> bool {
    let name = name.to_lowercase();
    let matches = |filter: &String| name.contains(&filter.to_lowercase());
    filters.is_empty() || filters.iter().any(matches)
}

/// A value as it is spelled on the command line.
pub fn spelling(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is skipped");
    value.get_name().to_owned()
}

/// Ends the program as clap does for a bad argument.
pub fn refuse(reason: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{reason}\n")).exit()
}

impl Common {
    /// How many messages to use where a full run has `usual`.
    pub fn scaled(&self, usual: usize) -> usize {
        if self.quick { usual / 10 } else { usual }
    }

    /// The line that tells how the figures below it were taken.
    pub fn print_method(&self) {
        let cores = std::thread::available_parallelism().expect("the number of cores is known");
        println!(
            "Medians of interleaved rounds. Rounds: {}, seed: {}, cores: {cores}.",
            self.rounds, self.seed
        );
    }
}
