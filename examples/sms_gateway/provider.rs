//! A stand-in for an SMS provider. It "sends" an SMS by printing it as a line of JSON.

use std::io::{self, Write};

use overtake::Failure;

use crate::settings::ProviderSettings;
use crate::sms::Sms;

pub struct Provider {
    settings: ProviderSettings,
    calls: u64,
}

impl Provider {
    pub fn new(settings: ProviderSettings) -> Self {
        Self { settings, calls: 0 }
    }

    /// Takes `&mut self`, because the provider allows one call at a time.
    pub async fn send(&mut self, sms: &Sms) -> Result<(), Failure> {
        self.calls += 1;
        tokio::time::sleep(self.settings.call_time).await;

        if self
            .settings
            .busy_every
            .is_some_and(|every| self.calls % every == 0)
        {
            return Err("the provider is busy".into());
        }
        if self.settings.unknown_numbers.contains(&sms.to) {
            return Err(Failure::permanent("unknown number"));
        }
        writeln!(io::stdout(), "{}", serde_json::to_string(sms)?)?;
        Ok(())
    }
}
