//! What one timed run does: which traffic, in which shape.

use std::{fmt, num::NonZeroUsize, str::FromStr, time::Duration};

use super::traffic::Traffic;

#[derive(Clone)]
pub struct Job {
    pub traffic: Traffic,
    pub shape: Shape,
    pub capacity: Option<usize>,
}

impl Job {
    pub fn unbounded(traffic: Traffic, shape: Shape) -> Self {
        Self {
            traffic,
            shape,
            capacity: None,
        }
    }

    pub fn consumers(&self) -> usize {
        match self.shape {
            Shape::Backlog(_) => 1,
            Shape::Parallel(_, consumers) => consumers,
        }
    }

    /// The most messages that can wait at once.
    pub fn depth(&self) -> usize {
        match self.shape {
            Shape::Backlog(depth) => depth.min(self.traffic.len()),
            Shape::Parallel(..) => self.traffic.len(),
        }
    }

    pub fn ns_a_message(&self, time: Duration) -> f64 {
        time.as_secs_f64() * 1e9 / self.traffic.len() as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One thread or task sends this many, receives them, and starts over.
    Backlog(usize),
    /// This many producers and consumers run at once.
    Parallel(usize, usize),
}

impl Shape {
    pub const THOUSANDS: Self = Self::Backlog(4000);
    pub const ALL_AT_ONCE: Self = Self::Backlog(usize::MAX);

    /// The shapes behind a headline ratio.
    pub const HEADLINE: [Self; 6] = [
        Self::THOUSANDS,
        Self::ALL_AT_ONCE,
        Self::Parallel(1, 1),
        Self::Parallel(3, 1),
        Self::Parallel(1, 3),
        Self::Parallel(4, 4),
    ];

    pub fn on_one_thread(self) -> bool {
        matches!(self, Self::Backlog(_))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ALL_AT_ONCE => f.write_str("backlog-all"),
            Self::Backlog(depth) => write!(f, "backlog-{depth}"),
            Self::Parallel(producers, consumers) => write!(f, "{producers}:{consumers}"),
        }
    }
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected backlog-N, backlog-all or PRODUCERS:CONSUMERS, above zero";
        let count = |text: &str| text.parse().map(NonZeroUsize::get).map_err(|_| EXPECTED);
        match (text.strip_prefix("backlog-"), text.split_once(':')) {
            (Some("all"), _) => Ok(Self::ALL_AT_ONCE),
            (Some(depth), _) => Ok(Self::Backlog(count(depth)?)),
            (_, Some((producers, consumers))) => {
                Ok(Self::Parallel(count(producers)?, count(consumers)?))
            }
            (None, None) => Err(EXPECTED),
        }
    }
}
