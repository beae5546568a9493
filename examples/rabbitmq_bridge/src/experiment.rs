//! The late SMS on a real broker: 50 at priority 1, then one at priority 9 while the third is at a
//! provider that takes one call at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_lite::StreamExt;
use futures_lite::future::block_on;
use overtake::Priority;
use tokio::sync::{mpsc, oneshot};

use crate::bridge::until;
use crate::{Address, Handler, Settings, Upstream, serve};

const BACKLOG: usize = 50;
/// The urgent SMS is published during this call.
const ARRIVAL: usize = 3;
const URGENT: &[u8] = b"urgent";

/// What stands between the broker and the provider.
#[derive(Clone, Copy, Debug)]
pub enum Client {
    /// Handles messages in the order in which they arrive.
    Plain,
    /// [`serve`], with one worker.
    Bridge,
}

/// An SMS at the provider. The call ends when this is dropped.
struct Call {
    sms: Vec<u8>,
    _line: oneshot::Sender<()>,
}

/// The place, counted from 1, at which the urgent SMS reaches the provider.
///
/// Works on a scratch queue beside the one at `address`, and deletes it afterwards.
pub async fn urgent_place(
    address: &Address,
    client: Client,
    prefetch: u16,
    time_per_sms: Duration,
) -> Result<usize> {
    let scratch = &Address {
        url: address.url.clone(),
        queue: format!("{}.experiment-{}", address.queue, std::process::id()),
    };
    let upstream = Upstream::connect(scratch).await?;
    upstream
        .publish(Priority::new(1)?, ["ordinary"; BACKLOG])
        .await?;

    let (provider, calls) = mpsc::channel(1);
    let consume = async move {
        match client {
            Client::Plain => plain_client(scratch, prefetch, provider).await,
            Client::Bridge => bridged_client(scratch, prefetch, provider).await,
        }
    };
    let (consumed, place) = tokio::join!(consume, provide(calls, &upstream, time_per_sms));

    upstream.delete().await?;
    upstream.close().await?;
    consumed.and(place)
}

async fn provide(
    mut calls: mpsc::Receiver<Call>,
    upstream: &Upstream,
    time_per_sms: Duration,
) -> Result<usize> {
    let mut place = 0;
    while let Some(call) = calls.recv().await {
        place += 1;
        if call.sms == URGENT {
            return Ok(place);
        }
        if place == ARRIVAL {
            upstream.publish(Priority::HIGHEST, [URGENT]).await?;
        }
        tokio::time::sleep(time_per_sms).await;
    }
    bail!("the urgent SMS never reached the provider")
}

async fn plain_client(
    address: &Address,
    prefetch: u16,
    provider: mpsc::Sender<Call>,
) -> Result<()> {
    let mut upstream = Upstream::connect(address).await?;
    let messages = upstream.subscribe(prefetch).await?;
    while let Some(next) = until(provider.closed(), messages.next()).await {
        let message = next.context("RabbitMQ ended the subscription")??;
        call(&provider, &message.data).await;
        message.ack(Default::default()).await?;
    }
    Ok(upstream.close().await?)
}

async fn bridged_client(
    address: &Address,
    prefetch: u16,
    provider: mpsc::Sender<Call>,
) -> Result<()> {
    let settings = Settings {
        prefetch,
        workers: 1,
        max_redeliveries: 0,
        consumer_timeout: Settings::DEFAULT_CONSUMER_TIMEOUT,
    };
    let line = provider.clone();
    let handler: Handler = Arc::new(move |message| {
        block_on(call(&line, &message.data));
        Ok(())
    });
    serve(address, settings, handler, provider.closed()).await
}

/// Returns when the call is over, or at once if the experiment is.
async fn call(provider: &mpsc::Sender<Call>, sms: &[u8]) {
    let (_line, hung_up) = oneshot::channel();
    if provider
        .send(Call {
            sms: sms.into(),
            _line,
        })
        .await
        .is_ok()
    {
        _ = hung_up.await;
    }
}
