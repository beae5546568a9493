//! From the broker, through a local queue, to the workers, and their verdicts back.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use futures_lite::StreamExt;
use futures_lite::future::block_on;
use lapin::options::{BasicAckOptions, BasicRejectOptions};
use overtake::{
    Backoff, DeadLetter, DeadReason, Delivery, Failure, Priority, PriorityQueue, RecvError,
    SendOptions,
};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::{Address, Upstream, explain};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// An `expiration` of zero means "now or never", so an idle worker needs time to take the message.
const SHORTEST_HOLD: Duration = Duration::from_millis(100);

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

    /// The broker's consumer_timeout; a message that has waited here half as long is given back
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[arg(default_value = humantime::format_duration(Self::DEFAULT_CONSUMER_TIMEOUT).to_string())]
    pub consumer_timeout: Duration,
}

impl Settings {
    /// What RabbitMQ allows unless it is configured otherwise. AMQP has no way to ask.
    pub const DEFAULT_CONSUMER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

    /// How long a message may wait here. The other half is for a handler that starts just in time.
    fn longest_hold(self) -> Duration {
        self.consumer_timeout / 2
    }

    /// All retries must fit in one hold. A message that is given back starts counting afresh, and
    /// would never become a dead letter.
    fn backoff(self) -> Backoff {
        let longest = self.longest_hold() / 2 / self.max_redeliveries.max(1);
        let [first, max] = [1, 60].map(|seconds| Duration::from_secs(seconds).min(longest));
        Backoff::exponential(first, max).with_jitter()
    }
}

/// Handles the queue's messages, most urgent first, until `stop` completes and the handlers that
/// are running have returned.
///
/// # Errors
///
/// If the consumer timeout is under a second, or the first connection fails, since that is most
/// likely a wrong address. A connection that is lost later is made again, for as long as it takes.
pub async fn serve(
    address: &Address,
    settings: Settings,
    handler: Handler,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    ensure!(
        settings.consumer_timeout >= Duration::from_secs(1),
        "the consumer timeout must be at least a second"
    );
    let mut stop = pin!(stop);
    let mut upstream = Upstream::connect(address).await?;
    loop {
        let local = Local::start(settings, &handler)?;
        let pumping = pump(&mut upstream, settings, &local.queue);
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
    settings: Settings,
    local: &PriorityQueue<Message>,
) -> Result<Infallible> {
    let messages = upstream.subscribe(settings.prefetch).await?;
    loop {
        let message = messages
            .next()
            .await
            .context("RabbitMQ ended the subscription")??;
        let hold = expiration_of(&message).clamp(SHORTEST_HOLD, settings.longest_hold());
        let options = SendOptions::new(priority_of(&message)).ttl(hold);
        // Never blocks: the local queue has no limit of its own, as the prefetch bounds it.
        local.send(message, options)?;
    }
}

/// The rank that the broker gave it: none counts as 0, and more than the queue's maximum as that.
fn priority_of(message: &Message) -> Priority {
    Priority::new(message.properties.priority().unwrap_or(0)).unwrap_or(Priority::HIGHEST)
}

/// The broker stops applying it once it has delivered the message. It travels as milliseconds in
/// text, which the broker has checked.
fn expiration_of(message: &Message) -> Duration {
    let text = message.properties.expiration().as_ref();
    let milliseconds = text.and_then(|text| text.as_str().parse().ok());
    milliseconds.map_or(Duration::MAX, Duration::from_millis)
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
        let runtime = Handle::current();
        let queue = PriorityQueue::builder()
            .max_redeliveries(settings.max_redeliveries)
            .backoff(settings.backoff())
            .on_dead_letter(move |dead| match dead.reason {
                DeadReason::Expired => give_back(dead.payload, &runtime),
                _ => reject(dead),
            })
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

/// The broker puts it in its old place, or among the dead letters if its `expiration` has passed.
///
/// Any thread may notice that a hold has ended, the runtime's too, so this must not block.
fn give_back(message: Message, runtime: &Handle) {
    // If the channel is gone, the broker has taken the message back already.
    runtime.spawn(async move { _ = message.reject(BasicRejectOptions { requeue: true }).await });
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
