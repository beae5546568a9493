//! overtake, with default settings.

use std::path::Path;

use overtake::{Priority, PriorityQueue};

use crate::{Contender, Result};

pub type Queue = PriorityQueue<String>;

impl Contender for Queue {
    fn open(folder: &Path) -> Result<Self> {
        Ok(Self::builder().open(folder)?)
    }

    fn send(&self, payload: String, priority: Priority) -> Result<()> {
        Self::send(self, payload, priority)?;
        Ok(())
    }

    fn send_batch(&self, messages: impl Iterator<Item = (String, Priority)>) -> Result<()> {
        Self::send_batch(self, messages)?;
        Ok(())
    }

    fn receive_and_ack(&self, count: usize) -> Result<usize> {
        let mut consumer = self.consumer();
        (0..count).map(|_| Ok(consumer.recv()?.ack()?.len())).sum()
    }

    async fn receive_and_ack_async(&self, count: usize) -> Result<usize> {
        let (mut consumer, mut bytes) = (self.consumer(), 0);
        for _ in 0..count {
            bytes += consumer.recv_async().await?.ack()?.len();
        }
        Ok(bytes)
    }
}
