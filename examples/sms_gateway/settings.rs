//! The settings file.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use overtake::{QueueConfig, deserialize_duration};
use serde::Deserialize;

use crate::Result;
use crate::sms::PhoneNumber;

/// gateway.toml explains each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub port: u16,
    #[serde(deserialize_with = "deserialize_duration")]
    pub grace: Duration,
    pub leftovers: PathBuf,
    #[serde(deserialize_with = "deserialize_duration")]
    pub login_code_ttl: Duration,
    pub provider: ProviderSettings,
    #[serde(default)]
    pub queue: QueueConfig,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    #[serde(deserialize_with = "deserialize_duration")]
    pub call_time: Duration,
    pub busy_every: Option<NonZeroU64>,
    #[serde(default)]
    pub unknown_numbers: Vec<PhoneNumber>,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> { Ok(toml::from_str(&fs::read_to_string(path)?)?) };
        read().map_err(|error| format!("cannot load {}: {error}", path.display()).into())
    }
}
