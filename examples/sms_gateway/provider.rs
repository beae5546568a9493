//! A stand-in for an SMS provider. It "sends" an SMS by printing it as a line of JSON.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::settings::ProviderSettings;
use crate::sms::Sms;

pub struct Provider {
    settings: ProviderSettings,
    calls: AtomicU64,
}

/// Why a call sent nothing.
pub enum Refusal {
    /// HTTP 429.
    TooManyRequests {
        retry_after: Duration,
    },
    /// HTTP 503.
    Busy,
    UnknownNumber,
    Io(io::Error),
}

impl Provider {
    pub fn new(settings: ProviderSettings) -> Self {
        let calls = AtomicU64::new(0);
        Self { settings, calls }
    }

    pub async fn send(&self, sms: &Sms) -> Result<(), Refusal> {
        let settings = &self.settings;
        let call = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        let is_hit = |every: Option<NonZeroU64>| every.is_some_and(|every| call % every == 0);
        tokio::time::sleep(settings.call_time).await;

        if is_hit(settings.throttle_every) {
            let retry_after = settings.retry_after;
            Err(Refusal::TooManyRequests { retry_after })
        } else if is_hit(settings.busy_every) {
            Err(Refusal::Busy)
        } else if settings.unknown_numbers.contains(&sms.to) {
            Err(Refusal::UnknownNumber)
        } else {
            writeln!(io::stdout(), "{}", json!(sms)).map_err(Refusal::Io)
        }
    }
}
