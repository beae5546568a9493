//! The comparisons on offer: the headline, and those that are reported apart.

use std::fmt;

use clap::ValueEnum;

use crate::support::{cli, job::Shape, payload::PayloadKind};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Suite {
    /// `u64` messages on the six main shapes
    Headline,
    /// One thread, one message at a time
    #[value(name = "depth-1")]
    DepthOne,
    /// The main shapes with `String` payloads
    String,
    /// The main shapes with 256-byte payloads
    #[value(name = "256-bytes")]
    Block,
    /// Capacity 1024 at 1:1 and 4:4
    Bounded,
    /// One producer, and 16 or 256 consumers that it cannot keep busy
    Idle,
}

pub struct Plan {
    pub payload: PayloadKind,
    pub messages: usize,
    pub shapes: Vec<Shape>,
    pub capacity: Option<usize>,
    /// Whether to time the queues that are only shown for scale.
    pub references: bool,
}

impl Suite {
    /// Suites on which a peer is very slow have fewer messages, to end in about the same time.
    pub fn plan(self) -> Plan {
        let headline = Plan {
            payload: PayloadKind::U64,
            messages: 500_000,
            shapes: Shape::HEADLINE.to_vec(),
            capacity: None,
            references: true,
        };
        match self {
            Self::Headline => headline,
            Self::DepthOne => Plan {
                shapes: vec![Shape::Backlog(1)],
                ..headline
            },
            Self::String => Plan {
                payload: PayloadKind::String,
                messages: 100_000,
                references: false,
                ..headline
            },
            Self::Block => Plan {
                payload: PayloadKind::Block,
                messages: 100_000,
                references: false,
                ..headline
            },
            Self::Bounded => Plan {
                shapes: vec![Shape::Parallel(1, 1), Shape::Parallel(4, 4)],
                capacity: Some(1024),
                ..headline
            },
            Self::Idle => Plan {
                shapes: vec![Shape::Parallel(1, 16), Shape::Parallel(1, 256)],
                messages: 100_000,
                ..headline
            },
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let payload = cli::spelling(&self.payload);
        write!(f, "{} messages, {payload} payloads", self.messages)?;
        match self.capacity {
            Some(capacity) => write!(f, ", capacity {capacity}"),
            None => Ok(()),
        }
    }
}
