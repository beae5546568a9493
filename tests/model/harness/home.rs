//! Where messages stay between two lives.

use std::task::Poll;
use std::time::Duration;

use overtake::{Leftovers, PriorityQueue, QueueBuilder};

use crate::model::Payload;
use crate::scenario::Settings;

pub enum Home {
    Memory(Vec<Leftovers<Payload>>),
    #[cfg(feature = "durable")]
    Folder(tempfile::TempDir),
}

impl Home {
    pub fn is_durable(&self) -> bool {
        !matches!(self, Self::Memory(_))
    }

    #[cfg_attr(not(feature = "durable"), allow(unused_variables))]
    pub(super) fn start(
        &mut self,
        builder: QueueBuilder<Payload>,
        settings: &Settings,
    ) -> PriorityQueue<Payload> {
        match self {
            Self::Memory(leftovers) => {
                let builder = leftovers.drain(..).fold(builder, QueueBuilder::restore);
                builder.build().expect("the settings are valid")
            }
            #[cfg(feature = "durable")]
            Self::Folder(folder) => {
                let builder = super::request::with(
                    builder,
                    settings.memory_limit,
                    QueueBuilder::memory_limit,
                );
                builder.open(folder).expect("the folder opens")
            }
        }
    }

    pub(super) fn keep(&mut self, leftovers: Leftovers<Payload>) {
        match self {
            Self::Memory(kept) => kept.push(leftovers),
            #[cfg(feature = "durable")]
            Self::Folder(_) => {}
        }
    }

    /// How long a send that the model expects to return may wait for the disk. A receive may not.
    pub(super) fn patience<T>(&self, expected: &Poll<T>) -> Option<Duration> {
        (self.is_durable() && expected.is_ready()).then_some(Duration::from_secs(30))
    }
}
