//! Feature `serde`: settings from files, and values that go to files.

#![cfg(feature = "serde")]

mod bad_settings;
mod leftovers;
mod old_formats;
mod settings;
mod values;
mod yaml;

use std::fmt::Debug;
use std::time::Duration;

use overtake::{Consumer, QueueConfig};
use serde::Serialize;
use serde::de::DeserializeOwned;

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

/// TOML has no null, postcard does not describe itself, and MessagePack has both kinds of struct.
#[track_caller]
fn assert_survives_every_format<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let copies: [T; 5] = [
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap(),
        toml::from_str(&toml::to_string(value).unwrap()).unwrap(),
        postcard::from_bytes(&postcard::to_stdvec(value).unwrap()).unwrap(),
        rmp_serde::from_slice(&rmp_serde::to_vec(value).unwrap()).unwrap(),
        rmp_serde::from_slice(&rmp_serde::to_vec_named(value).unwrap()).unwrap(),
    ];
    assert_eq!(copies.each_ref(), [value; 5]);
}
