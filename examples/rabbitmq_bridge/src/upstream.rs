//! The queue on RabbitMQ, and the queue of its dead letters.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Confirmation, Connection, Consumer};
use overtake::Priority;
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// AMQP's delivery mode for a message that is written to disk.
const PERSISTENT: u8 = 2;

/// Where a queue is.
#[derive(Clone, clap::Args)]
pub struct Address {
    /// The broker, as amqp://USER:PASSWORD@HOST:PORT/VHOST
    #[arg(long, env = "AMQP_URL", hide_env_values = true)]
    pub url: String,

    /// The queue; its dead letters go to QUEUE.dead
    #[arg(long, global = true, default_value = "sms")]
    pub queue: String,
}

/// A connection to one durable priority queue.
pub struct Upstream {
    connection: Connection,
    channel: Channel,
    queue: ShortString,
    dead_letters: ShortString,
    /// Kept until the end: lapin cancels a dropped consumer in the background, and fails the whole
    /// connection if that races with a close.
    subscription: Option<Consumer>,
}

impl Upstream {
    /// Connects, and declares both queues unless they exist.
    pub async fn connect(address: &Address) -> Result<Self> {
        // To AMQP an empty name means a new, unnamed queue, which no other process would share.
        ensure!(!address.queue.is_empty(), "the queue's name is empty");
        let name = |suffix| {
            ShortString::try_new(format!("{}{suffix}", address.queue))
                .context("the queue's name is too long")
        };
        let (queue, dead_letters) = (name("")?, name(".dead")?);

        let connection = timeout(
            CONNECT_TIMEOUT,
            Connection::connect(&address.url, Default::default()),
        )
        .await
        .context("RabbitMQ does not answer")?
        .context("cannot connect to RabbitMQ")?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;

        let upstream = Self {
            connection,
            channel,
            queue,
            dead_letters,
            subscription: None,
        };
        upstream
            .declare()
            .await
            .with_context(|| format!("cannot declare queue {:?}", address.queue))?;
        Ok(upstream)
    }

    async fn declare(&self) -> lapin::Result<()> {
        let text = |text: &str| AMQPValue::LongString(text.into());
        let mut arguments = FieldTable::default();
        // The broker's default may be quorum queues, which refuse `x-max-priority`.
        arguments.insert("x-queue-type".into(), text("classic"));
        arguments.insert(
            "x-max-priority".into(),
            AMQPValue::LongInt(Priority::HIGHEST.get().into()),
        );
        arguments.insert("x-dead-letter-exchange".into(), text(""));
        arguments.insert(
            "x-dead-letter-routing-key".into(),
            text(self.dead_letters.as_str()),
        );

        for (name, arguments) in [
            (&self.dead_letters, FieldTable::default()),
            (&self.queue, arguments),
        ] {
            self.channel
                .queue_declare(name.clone(), QueueDeclareOptions::durable(), arguments)
                .await?;
        }
        Ok(())
    }

    /// Publishes the messages in order, and returns once the broker has confirmed them all.
    pub async fn publish(
        &self,
        priority: Priority,
        messages: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<()> {
        let options = BasicPublishOptions {
            mandatory: true,
            ..Default::default()
        };
        let properties = BasicProperties::default()
            .with_priority(priority.get())
            .with_delivery_mode(PERSISTENT);

        let mut confirmations = Vec::new();
        for message in messages {
            let (exchange, queue) = ("".into(), self.queue.clone());
            let publish = self.channel.basic_publish(
                exchange,
                queue,
                options,
                message.as_ref(),
                properties.clone(),
            );
            confirmations.push(publish.await?);
        }
        for confirmation in confirmations {
            let queued = matches!(confirmation.await?, Confirmation::Ack(None));
            ensure!(queued, "RabbitMQ did not queue a message");
        }
        Ok(())
    }

    /// Has the broker push messages, up to `prefetch` unsettled ones.
    pub async fn subscribe(&mut self, prefetch: u16) -> lapin::Result<&mut Consumer> {
        self.channel.basic_qos(prefetch, Default::default()).await?;
        let (queue, any_tag) = (self.queue.clone(), "".into());
        let consume =
            self.channel
                .basic_consume(queue, any_tag, Default::default(), Default::default());
        Ok(self.subscription.insert(consume.await?))
    }

    /// Stops the pushing. Messages that have come can still be settled.
    pub async fn unsubscribe(&self) -> lapin::Result<()> {
        match &self.subscription {
            Some(consumer) => {
                self.channel
                    .basic_cancel(consumer.tag(), Default::default())
                    .await
            }
            None => Ok(()),
        }
    }

    /// Deletes both queues with all that they hold.
    pub async fn delete(&self) -> lapin::Result<()> {
        for name in [&self.queue, &self.dead_letters] {
            self.channel
                .queue_delete(name.clone(), Default::default())
                .await?;
        }
        Ok(())
    }

    /// Disconnects. The broker takes back every message that is not settled.
    pub async fn close(self) -> lapin::Result<()> {
        // Only a channel's own close is sure to come after the acks that were sent on it.
        self.channel.close(REPLY_SUCCESS, "OK".into()).await?;
        self.connection.close(REPLY_SUCCESS, "OK".into()).await
    }
}
