//! From the queue to the provider.

use std::sync::Arc;
use std::time::Duration;

use overtake::{Delivery, Failure, RecvError};
use tracing::{Instrument, info, info_span};

use crate::Gateway;
use crate::provider::Refusal;
use crate::sms::Sms;

/// Makes one call at a time, until the queue is shut down.
pub async fn run(gateway: Arc<Gateway>) -> Result<(), RecvError> {
    let mut consumer = gateway.queue.consumer();
    let handler = async move |sms: &Delivery<Sms>| {
        let span = info_span!("sms", id = %sms.id(), customer = sms.info().tenant());
        deliver(&gateway, sms).instrument(span).await
    };
    consumer.run_async(handler).await
}

async fn deliver(gateway: &Gateway, sms: &Delivery<Sms>) -> Result<(), Failure> {
    gateway.metrics.record_wait(sms);
    let sent = gateway.provider.send(sms).await;
    sent.map_err(|refusal| match refusal {
        Refusal::TooManyRequests { retry_after } => {
            // The limit holds for every SMS, so the whole queue waits, and this one keeps its place.
            info!(?retry_after, "the provider answered 429");
            gateway.queue.pause_for(retry_after);
            Failure::postpone(Duration::ZERO)
        }
        Refusal::Busy => "the provider is busy".into(),
        Refusal::UnknownNumber => Failure::permanent("unknown number"),
        Refusal::Io(error) => error.into(),
    })
}
