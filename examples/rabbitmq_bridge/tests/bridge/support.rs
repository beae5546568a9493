//! A scratch queue seen from outside, and a bridge whose handler the test plays.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection};
use overtake::{Failure, Priority};
use rabbitmq_bridge::{Address, Handler, Settings, Upstream, serve};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

pub const SETTINGS: Settings = Settings {
    prefetch: 1000,
    workers: 1,
    max_redeliveries: 1,
    consumer_timeout: Settings::DEFAULT_CONSUMER_TIMEOUT,
};

/// As `.ci/rabbitmq` sets it for the strict broker.
pub const STRICT_CONSUMER_TIMEOUT: Duration = Duration::from_secs(5);

/// Turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future)
        .await
        .expect("waited a minute in vain")
}

pub fn address(test: &str) -> Address {
    address_in("AMQP_URL", test)
}

/// On a broker with a short `consumer_timeout`, whose queues are quorum queues by default.
pub fn strict_address(test: &str) -> Address {
    address_in("STRICT_AMQP_URL", test)
}

fn address_in(variable: &str, test: &str) -> Address {
    let Ok(url) = std::env::var(variable) else {
        panic!("{variable} must name a RabbitMQ: run these tests under .ci/rabbitmq");
    };
    let queue = format!("overtake-test-{}-{test}", std::process::id());
    Address { url, queue }
}

/// Texts that sort in the order in which they are made.
pub fn texts(count: usize) -> Vec<String> {
    (0..count)
        .map(|number| format!("sms {number:03}"))
        .collect()
}

pub struct Queue {
    pub address: Address,
    pub upstream: Upstream,
    pub channel: Channel,
}

impl Queue {
    pub async fn new(test: &str) -> Self {
        Self::at(address(test)).await
    }

    pub async fn at(address: Address) -> Self {
        let upstream = Upstream::connect(&address).await.unwrap();
        let connection = Connection::connect(&address.url, Default::default())
            .await
            .unwrap();
        let channel = connection.create_channel().await.unwrap();
        Self {
            address,
            upstream,
            channel,
        }
    }

    pub async fn publish(&self, texts: &[impl AsRef<[u8]>]) {
        self.upstream.publish(Priority::LOW, texts).await.unwrap();
    }

    pub async fn publish_with(&self, text: &str, properties: BasicProperties) {
        let (name, body) = (self.address.queue.as_str().into(), text.as_bytes());
        self.channel
            .basic_publish("".into(), name, Default::default(), body, properties)
            .await
            .unwrap();
    }

    /// Waits for the broker to report so many consumers, and so many messages that none holds.
    pub async fn reaches(&self, consumers: u32, ready: u32) {
        self.poll(&self.address.queue, |queue| {
            (queue.consumer_count(), queue.message_count()) == (consumers, ready)
        })
        .await;
    }

    /// Once `count` dead letters have arrived, takes all that there are.
    pub async fn dead_letters(&self, count: u32) -> Vec<String> {
        let name = format!("{}.dead", self.address.queue);
        self.poll(&name, |queue| queue.message_count() >= count)
            .await;
        self.take_all(&name).await
    }

    /// Once no consumer is left, deletes the queue and returns what it held.
    pub async fn finish(self) -> Vec<String> {
        self.poll(&self.address.queue, |queue| queue.consumer_count() == 0)
            .await;
        let remaining = self.take_all(&self.address.queue).await;
        assert_eq!(
            self.dead_letters(0).await,
            [""; 0],
            "unexpected dead letters"
        );
        self.upstream.delete().await.unwrap();
        remaining
    }

    /// AMQP has no notice of a queue's counts, so this asks.
    async fn poll(&self, name: &str, reached: impl Fn(lapin::Queue) -> bool) {
        let passive = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        let look = || {
            self.channel
                .queue_declare(name.into(), passive, Default::default())
        };
        soon(async {
            while !reached(look().await.unwrap()) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    async fn take_all(&self, name: &str) -> Vec<String> {
        let mut texts = Vec::new();
        let get = || {
            self.channel
                .basic_get(name.into(), BasicGetOptions { no_ack: true })
        };
        while let Some(message) = get().await.unwrap() {
            texts.push(String::from_utf8(message.delivery.data).unwrap());
        }
        texts
    }
}

/// A handler that is waiting to be told its result. Dropped, the handler panics.
pub struct Call {
    pub text: String,
    pub priority: Priority,
    /// Whether the broker has delivered it before.
    pub redelivered: bool,
    result: oneshot::Sender<Result<(), Failure>>,
}

impl Call {
    pub fn succeed(self) -> String {
        self.result.send(Ok(())).unwrap();
        self.text
    }

    pub fn fail(self, failure: Failure) -> String {
        self.result.send(Err(failure)).unwrap();
        self.text
    }
}

pub struct Bridge {
    calls: mpsc::UnboundedReceiver<Call>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<anyhow::Result<()>>,
}

impl Bridge {
    pub fn start(address: &Address, settings: Settings) -> Self {
        let (caller, calls) = mpsc::unbounded_channel();
        let handler: Handler = Arc::new(move |message| {
            let (result, told) = oneshot::channel();
            caller.send(Call {
                text: String::from_utf8(message.data.clone())?,
                priority: message.priority(),
                redelivered: message.redelivered,
                result,
            })?;
            told.blocking_recv()
                .expect("the test makes this handler panic")
        });

        let (stop, stopped) = oneshot::channel();
        let address = address.clone();
        let task = tokio::spawn(async move {
            serve(&address, settings, handler, async { _ = stopped.await }).await
        });
        Self { calls, stop, task }
    }

    pub async fn next_call(&mut self) -> Call {
        soon(self.calls.recv()).await.expect("the bridge has ended")
    }

    /// Tells the bridge to stop; the future waits until it has. Calls not yet begun fail.
    pub fn stop(self) -> impl Future<Output = ()> {
        self.stop.send(()).unwrap();
        let task = self.task;
        async { soon(task).await.unwrap().unwrap() }
    }
}
