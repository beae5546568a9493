//! The settings file.

use std::fs;
use std::num::{NonZeroU16, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use overtake::{QueueConfig, deserialize_duration, deserialize_settings};
use serde::Deserialize;

use crate::Result;
use crate::sms::PhoneNumber;

/// gateway.toml explains each key.
#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub port: u16,
    pub folder: PathBuf,
    pub leftovers: Option<PathBuf>,
    pub workers: NonZeroU16,
    #[serde(deserialize_with = "deserialize_duration")]
    pub grace: Duration,
    #[serde(deserialize_with = "deserialize_duration")]
    pub login_code_ttl: Duration,
    #[serde(deserialize_with = "deserialize_settings")]
    pub provider: ProviderSettings,
    pub queue: QueueConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProviderSettings {
    #[serde(deserialize_with = "deserialize_duration")]
    pub call_time: Duration,
    pub busy_every: Option<NonZeroU64>,
    pub throttle_every: Option<NonZeroU64>,
    #[serde(deserialize_with = "deserialize_duration")]
    pub retry_after: Duration,
    pub unknown_numbers: Vec<PhoneNumber>,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = fs::read_to_string(path)?;
            Ok(deserialize_settings(toml::Deserializer::parse(&text)?)?)
        };
        read().map_err(|error| format!("cannot load {}: {error}", path.display()).into())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            port: 8080,
            folder: "target/sms_gateway/queue".into(),
            leftovers: None,
            workers: NonZeroU16::MIN,
            grace: Duration::from_secs(5),
            login_code_ttl: Duration::from_secs(120),
            provider: ProviderSettings::default(),
            queue: QueueConfig::default(),
        }
    }
}
