//! Our interfaces against the peers: ns a message on each shape, and the headline ratios.

mod chart;
mod report;
mod results;
mod suite;
#[path = "../support/mod.rs"]
mod support;

use std::{fs, num::NonZeroUsize, path::PathBuf};

use clap::Parser;

use results::Results;
use suite::{Plan, Suite};
use support::{
    cli::{self, Common},
    contenders::{self, Contender, Role},
    job::Shape,
    ours::Interface,
    payload::{Block, PayloadKind},
    traffic::Mix,
};

/// Times overtake and its peers on the same traffic, and prints the ratios.
#[derive(Debug, Parser)]
#[command(mut_arg("rounds", |rounds| rounds.default_value("5")))]
struct Options {
    /// What to compare
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "headline,string,256-bytes"
    )]
    suite: Vec<Suite>,

    /// Only these interfaces, and what they are compared with
    #[arg(long, value_delimiter = ',')]
    interface: Vec<Interface>,

    /// Shapes in place of the suite's: backlog-N, backlog-all or PRODUCERS:CONSUMERS
    #[arg(long, value_delimiter = ',')]
    shape: Vec<Shape>,

    /// Only these mixes of priorities
    #[arg(long, value_delimiter = ',')]
    mix: Vec<Mix>,

    /// Messages in a run, in place of the suite's number
    #[arg(long)]
    messages: Option<NonZeroUsize>,

    /// Draw the figures of the first suite as an SVG bar chart
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,

    /// Only queues whose name contains one of these, such as `overtake` or `lanes`
    filters: Vec<String>,

    #[command(flatten)]
    common: Common,
}

impl Options {
    fn plan(&self, suite: Suite) -> Plan {
        let mut plan = suite.plan();
        if !self.shape.is_empty() {
            plan.shapes.clone_from(&self.shape);
        }
        let usual = self.common.scaled(plan.messages);
        plan.messages = self.messages.map_or(usual, NonZeroUsize::get);
        if plan.capacity.is_some() && plan.shapes.iter().any(|shape| shape.on_one_thread()) {
            cli::refuse("a bounded queue needs a shape with a consumer of its own, such as 1:1");
        }
        plan
    }

    fn contenders(&self, plan: &Plan) -> Vec<Contender> {
        let interfaces = cli::chosen_or_all(&self.interface);
        let mut contenders = match plan.payload {
            PayloadKind::U64 => contenders::all::<u64>(),
            PayloadKind::String => contenders::all::<String>(),
            PayloadKind::Block => contenders::all::<Block>(),
        };
        contenders.retain(|it| {
            (it.bounded || plan.capacity.is_none())
                && (it.role != Role::Reference || plan.references)
                && it.beside.iter().any(|ours| interfaces.contains(ours))
                && cli::selects(&self.filters, it.name)
        });
        if contenders.is_empty() {
            cli::refuse(&format!("no queue's name contains {:?}", self.filters));
        }
        contenders
    }
}

fn main() {
    let Some(options) = cli::parse::<Options>() else {
        return;
    };
    options.common.print_method();
    let mut suites = Vec::new();
    for &suite in &options.suite {
        let plan = options.plan(suite);
        let contenders = options.contenders(&plan);
        println!("\n## {}: {plan}", cli::spelling(&suite));
        let mixes = cli::chosen_or_all(&options.mix);
        let results = Results::measure(&plan, mixes, &contenders, &options.common);
        report::print(&results);
        if let Some(file) = &options.chart
            && suites.is_empty()
            && let Err(error) = fs::write(file, chart::draw(&plan, &results))
        {
            cli::refuse(&format!("cannot write {}: {error}", file.display()));
        }
        suites.push((suite, results));
    }
    report::print_summary(&suites);
}
