//! The table: for each run a strip with a mark for each SMS, and how the urgent ones fared.

use std::fmt;
use std::time::Duration;

use overtake::{Dispatch, Order};

use crate::experiment::{ARRIVAL, Setup, Sms, urgent_places};

/// Longer strips wrap.
pub const MARKS_PER_LINE: usize = 60;

const HEADINGS: [&str; 5] = [
    "queue",
    "limit",
    "order of sending: · ordinary, █ urgent",
    "place",
    "wait",
];

pub struct Chart {
    time_per_sms: Duration,
    lines: Vec<[String; 5]>,
}

impl Chart {
    pub fn new(time_per_sms: Duration) -> Self {
        Self {
            time_per_sms,
            lines: vec![HEADINGS.map(String::from)],
        }
    }

    pub fn add(&mut self, setup: Setup, sent: &[Sms]) {
        let (place, wait) = match urgent_places(sent)[..] {
            [] => Default::default(),
            [only] => (only.to_string(), self.wait(only)),
            [first, .., last] => (
                format!("{first}-{last}"),
                format!("up to {}", self.wait(last)),
            ),
        };
        let mut cells = [
            name(setup).into(),
            setup.flow_limit.to_string(),
            String::new(),
            place,
            wait,
        ];
        for chunk in sent.chunks(MARKS_PER_LINE) {
            cells[2] = chunk.iter().map(mark).collect();
            // Taking the cells leaves them blank beside the rest of a wrapped strip.
            self.lines.push(std::mem::take(&mut cells));
        }
    }

    /// From the start of the call during which an urgent SMS arrived to the start of its own.
    fn wait(&self, place: u32) -> String {
        seconds(self.time_per_sms * (place - ARRIVAL))
    }

    fn width(&self, column: usize) -> usize {
        let widths = self.lines.iter().map(|line| line[column].chars().count());
        widths.max().unwrap_or(0)
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e] = std::array::from_fn(|column| self.width(column));
        for [name, limit, strip, place, wait] in &self.lines {
            let line = format!("{name:a$} {limit:>b$}  {strip:c$} {place:>d$}  {wait:>e$}");
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

pub fn seconds(duration: Duration) -> String {
    // Whole nanoseconds divide to the nearest float, which prints without a tail of digits.
    format!("{} s", duration.as_nanos() as f64 / 1e9)
}

fn name(setup: Setup) -> &'static str {
    match (setup.order, setup.dispatch) {
        (Order::Fifo, _) => "FIFO",
        (_, Dispatch::Eager) => "broker",
        _ => "overtake",
    }
}

fn mark(sms: &Sms) -> char {
    match sms {
        Sms::Ordinary(_) => '·',
        Sms::Urgent(_) => '█',
    }
}
