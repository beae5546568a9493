//! The command line.

use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use clap::{Parser, ValueEnum, value_parser};
use overtake::{Dispatch, Order};

use crate::Result;
use crate::experiment::{ARRIVAL, Setup, Traffic};

/// Beyond this, a mark for each SMS is no longer a picture.
const MOST_SMS: i64 = 10_000;

const ONE_RUN: &str = "Watch one run in real time (any of these)";

/// Shows where an urgent SMS goes out behind a backlog, in five set-ups or in one live run.
#[derive(Debug, Parser)]
#[command(
    name = "sms_demo",
    allow_negative_numbers = true,
    after_help = "A burst of 600 through a broker, 50 times faster than life:\n  \
                  sms_demo --backlog 600 --dispatch eager --time-per-sms 10ms"
)]
pub struct Flags {
    /// Ordinary SMS, queued at the start
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(ARRIVAL)..=MOST_SMS))]
    backlog: u32,

    /// Urgent SMS (priority 9), queued during the third call
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=MOST_SMS))]
    urgent: u32,

    /// How long a call to the provider takes
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = call_time)]
    #[arg(allow_hyphen_values = true)]
    pub time_per_sms: Duration,

    /// Show a campaign ahead of three small customers, with and without tenants
    #[arg(long, conflicts_with_all = ["urgent", "live", "flow_limit", "dispatch", "fifo"])]
    pub tenants: bool,

    /// Print each call as it is made
    #[arg(long, help_heading = ONE_RUN)]
    live: bool,

    /// Most SMS that the consumer may hold [default: 1000]
    #[arg(long, visible_alias = "prefetch", value_name = "COUNT", help_heading = ONE_RUN)]
    #[arg(value_parser = RangedI64ValueParser::<usize>::new().range(1..=1_000_000))]
    flow_limit: Option<usize>,

    /// Choose each SMS at the receive, or in advance as brokers do [default: on-demand]
    #[arg(long, value_name = "WHEN", ignore_case = true, help_heading = ONE_RUN)]
    dispatch: Option<DispatchFlag>,

    /// Ignore priorities
    #[arg(long, help_heading = ONE_RUN)]
    fifo: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DispatchFlag {
    OnDemand,
    Eager,
}

impl Flags {
    pub fn traffic(&self) -> Traffic {
        Traffic {
            backlog: self.backlog,
            urgent: self.urgent,
        }
    }

    /// The set-up to watch, if the flags ask for one.
    pub fn watched_setup(&self) -> Option<Setup> {
        let asked = self.live || self.fifo || self.flow_limit.is_some() || self.dispatch.is_some();
        asked.then(|| Setup {
            order: if self.fifo {
                Order::Fifo
            } else {
                Order::Priority
            },
            dispatch: match self.dispatch {
                Some(DispatchFlag::Eager) => Dispatch::Eager,
                Some(DispatchFlag::OnDemand) | None => Dispatch::OnDemand,
            },
            flow_limit: self.flow_limit.unwrap_or(Setup::DEFAULT.flow_limit),
        })
    }
}

fn call_time(text: &str) -> Result<Duration> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(60) => Ok(time),
        _ => Err("expected a time with its unit, such as 20ms or 0.5s, of at most a minute".into()),
    }
}
