//! The task that takes messages from the queue to the provider.

use overtake::Consumer;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing::warn;

use crate::provider::Provider;
use crate::sms::Sms;

pub struct Worker {
    hang_up: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Worker {
    pub fn spawn(mut consumer: Consumer<Sms>, mut provider: Provider) -> Self {
        let (hang_up, mut hung_up) = oneshot::channel();
        let task = tokio::spawn(async move {
            while let Ok(delivery) = consumer.recv_async().await {
                let id = delivery.id();
                let settled = tokio::select! {
                    biased;
                    outcome = provider.send(&delivery) => match outcome {
                        Ok(()) => delivery.ack().map(drop),
                        Err(failure) => delivery.fail(failure),
                    },
                    // Not the message's fault, so it must not cost an attempt, as a drop would.
                    _ = &mut hung_up => delivery.release(),
                };
                if let Err(error) = settled {
                    warn!(%id, %error, "the call outlasted the ack timeout");
                }
            }
        });
        Self { hang_up, task }
    }

    /// Cuts off the call in progress, if any, and returns its SMS to the queue. The queue must
    /// be shut down first, or the worker would take the next one.
    pub async fn hang_up(self) {
        drop(self.hang_up);
        // A worker that panicked has returned its SMS too, and the leftovers must still be saved.
        _ = self.task.await;
    }
}
