//! The late SMS: where does an urgent message go out when a backlog is ahead of it?
//!
//! ```text
//! cargo run --example sms_demo
//! cargo run --example sms_demo -- --backlog 600 --dispatch eager --time-per-sms 10ms
//! cargo run --example sms_demo -- --tenants
//! ```
//!
//! `experiment.rs` and `tenants.rs` use the queue; the other files present what they observed.

mod chart;
mod experiment;
mod flags;
mod tenants;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;

use chart::{Chart, seconds};
use experiment::{ARRIVAL, Setup, Traffic};
use flags::Flags;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const KEY: &str = "\
limit     the flow limit, or prefetch: how many SMS the consumer may hold
FIFO      no priorities
broker    priorities, but SMS are pushed to the consumer's buffer in advance
overtake  priorities, and each SMS is chosen when the provider is ready for it";

fn main() -> ExitCode {
    match demo(&Flags::parse(), &mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn demo(flags: &Flags, out: &mut impl Write) -> Result<()> {
    let (traffic, time_per_sms) = (flags.traffic(), flags.time_per_sms);
    if flags.tenants {
        return tenants::compare(traffic.backlog, time_per_sms, out);
    }
    writeln!(
        out,
        "The provider takes one SMS at a time, {} each. {} ordinary SMS are queued.\n\
         While the third is at the provider, {} urgent SMS {}.\n",
        seconds(time_per_sms),
        traffic.backlog,
        traffic.urgent,
        if traffic.urgent == 1 {
            "arrives"
        } else {
            "arrive"
        },
    )?;
    match flags.watched_setup() {
        Some(setup) => watch(setup, traffic, time_per_sms, out),
        None => compare(traffic, time_per_sms, out),
    }
}

/// Runs every set-up. The order does not depend on how long a call takes, so none waits here.
fn compare(traffic: Traffic, time_per_sms: Duration, out: &mut impl Write) -> Result<()> {
    let mut chart = Chart::new(time_per_sms);
    for setup in Setup::COMPARED {
        chart.add(setup, &experiment::run(setup, traffic, |_, _| Ok(()))?);
    }
    writeln!(out, "{chart}\n{KEY}\n")?;
    writeln!(
        out,
        "To watch one run, add `-- --live`; for fairness among customers, `-- --tenants`; for more, `-- --help`."
    )?;
    Ok(())
}

/// Runs one set-up in real time, with a line for each call.
fn watch(
    setup: Setup,
    traffic: Traffic,
    time_per_sms: Duration,
    out: &mut impl Write,
) -> Result<()> {
    let length = seconds(time_per_sms * (traffic.backlog + traffic.urgent));
    writeln!(out, "This takes {length}; --time-per-sms sets the pace.\n")?;

    let start = Instant::now();
    let outcome = experiment::run(setup, traffic, |place, sms| {
        let now = start.elapsed().as_secs_f64();
        let note = if place == ARRIVAL {
            "  <- urgent SMS queued"
        } else {
            ""
        };
        writeln!(out, "{now:>8.2} s  call {place:<5} {sms}{note}")?;
        thread::sleep(time_per_sms);
        Ok(())
    })?;

    let mut chart = Chart::new(time_per_sms);
    chart.add(setup, &outcome);
    Ok(write!(out, "\n{chart}")?)
}
