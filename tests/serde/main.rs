//! Feature `serde`: settings from files, and values that go to files.

#![cfg(feature = "serde")]

mod bad_settings;
mod leftovers;
mod settings;
mod values;

use std::time::Duration;

use overtake::{Consumer, QueueConfig};

fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[track_caller]
fn load(toml: &str) -> QueueConfig {
    toml::from_str(toml).unwrap()
}

/// Receives and acks all that is ready.
fn ack_ready<T: Send + 'static>(consumer: &mut Consumer<T>) -> Vec<T> {
    std::iter::from_fn(|| Some(consumer.try_recv().ok()?.ack().unwrap())).collect()
}

#[track_caller]
fn assert_mentions(error: impl ToString, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}
