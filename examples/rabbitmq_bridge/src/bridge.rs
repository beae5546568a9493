//! From the broker, through a local queue, to the workers, and their verdicts back.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use futures_lite::StreamExt;
use futures_lite::future::block_on;
use lapin::options::{BasicAckOptions, BasicRejectOptions};
use overtake::{DeadLetter, Delivery, Failure, Priority, PriorityQueue, RecvError};
use tokio::task::JoinSet;

use crate::{Address, Upstream, explain};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// A message as RabbitMQ delivered it. Leave its acker to the bridge.
pub type Message = lapin::message::Delivery;

/// Handles one message on a worker's thread, as for [`overtake::Consumer::run`].
pub type Handler = Arc<dyn Fn(&Delivery<Message>) -> Result<(), Failure> + Send + Sync>;

/// How one process consumes.
#[derive(Clone, Copy, clap::Args)]
pub struct Settings {
    /// Most messages that the broker pushes to this process before one is settled
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..))]
    pub prefetch: u16,

    /// How many messages are handled at once
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    pub workers: u8,

    /// Retries in this process before a message is rejected upstream
    #[arg(long, default_value_t = 6)]
    pub max_redeliveries: u32,
}

/// Handles the queue's messages, most urgent first, until `stop` completes and the handlers that
/// are running have returned.
///
/// # Errors
///
/// If the first connection fails, since that is most likely a wrong address. A connection that is
/// lost later is made again, for as long as it takes.
pub async fn serve(
    address: &Address,
    settings: Settings,
    handler: Handler,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut stop = pin!(stop);
    let mut upstream = Upstream::connect(address).await?;
    loop {
        let local = Local::start(settings, &handler)?;
        let pumping = pump(&mut upstream, settings.prefetch, &local.queue);
        let Some(Err(error)) = until(&mut stop, pumping).await else {
            // New messages go to other processes while the last handlers finish.
            let (stopped, unsubscribed) = tokio::join!(local.stop(), upstream.unsubscribe());
            stopped?;
            return unsubscribed
                .and(upstream.close().await)
                .context("cannot disconnect cleanly");
        };

        eprintln!("reconnecting: {}", explain(&error));
        local.stop().await?;
        // If only the subscription ended, this is what gives the messages back.
        drop(upstream);
        match until(&mut stop, reconnect(address)).await {
            Some(fresh) => upstream = fresh,
            None => return Ok(()),
        }
    }
}

/// Empties the client's first-in, first-out buffer into the local queue, until that fails.
async fn pump(
    upstream: &mut Upstream,
    prefetch: u16,
    local: &PriorityQueue<Message>,
) -> Result<Infallible> {
    let messages = upstream.subscribe(prefetch).await?;
    loop {
        let message = messages
            .next()
            .await
            .context("RabbitMQ ended the subscription")??;
        let priority = priority_of(&message);
        // Never blocks: the local queue has no limit of its own, as the prefetch bounds it.
        local.send(message, priority)?;
    }
}

/// The rank that the broker gave it: none counts as 0, and more than the queue's maximum as that.
fn priority_of(message: &Message) -> Priority {
    Priority::new(message.properties.priority().unwrap_or(0)).unwrap_or(Priority::HIGHEST)
}

async fn reconnect(address: &Address) -> Upstream {
    loop {
        tokio::time::sleep(RECONNECT_PAUSE).await;
        match Upstream::connect(address).await {
            Ok(upstream) => return upstream,
            Err(error) => eprintln!("reconnecting: {}", explain(&error)),
        }
    }
}

/// The work's result, or `None` if `stop` comes first.
pub(crate) async fn until<T>(
    stop: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = stop => None,
        result = work => Some(result),
    }
}

/// The local queue and its workers. A message can be settled only on the connection that brought
/// it, so each connection has its own.
struct Local {
    queue: PriorityQueue<Message>,
    workers: JoinSet<Result<(), RecvError>>,
}

impl Local {
    fn start(settings: Settings, handler: &Handler) -> Result<Self> {
        let queue = PriorityQueue::builder()
            .max_redeliveries(settings.max_redeliveries)
            .on_dead_letter(reject)
            .build()?;

        let mut workers = JoinSet::new();
        for _ in 0..settings.workers {
            let (mut consumer, handler) = (queue.consumer(), Arc::clone(handler));
            workers.spawn_blocking(move || {
                consumer.run(|delivery| handler(delivery).map(|()| ack(delivery)))
            });
        }
        Ok(Self { queue, workers })
    }

    async fn stop(self) -> Result<()> {
        // The leftovers are only copies: the broker has them still, as they were never acked.
        drop(self.queue.shutdown_async(Duration::ZERO).await);
        Ok(self
            .workers
            .join_all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?)
    }
}

fn ack(message: &Message) {
    settle(message.ack(BasicAckOptions::default()));
}

/// Without requeueing, so that the broker moves it to the dead letters.
fn reject(dead: DeadLetter<Message>) {
    eprintln!("dead letter: {:?}", dead.error.unwrap_or_default());
    settle(dead.payload.reject(BasicRejectOptions { requeue: false }));
}

/// Blocks a worker's thread until the verdict is on its way.
fn settle(verdict: impl Future<Output = lapin::Result<bool>>) {
    // lapin gives `Ok(false)` if the channel was already gone, and `Err` if it goes meanwhile.
    if !matches!(block_on(verdict), Ok(true)) {
        eprintln!("too late to settle a message: RabbitMQ will deliver it again");
    }
}
