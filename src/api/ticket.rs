use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::Outcome;
use crate::runtime::pace::Pace;
use crate::runtime::{Deadline, Operation, Tracked, Tracker};

/// Tells what became of one message. Get it from [`SendOptions::tracked`](crate::SendOptions::tracked),
/// and await it or [wait](Self::wait) for it.
///
/// Every ticket gets exactly one [`Outcome`], whatever happens to the send, the message or the
/// queue. A retry is not an outcome. Dropping a ticket cancels nothing.
///
/// ```
/// use overtake::{Outcome, Priority, PriorityQueue, SendOptions};
///
/// let queue = PriorityQueue::new();
/// let (options, ticket) = SendOptions::new(Priority::HIGH).tracked();
/// queue.send("login code", options)?;
///
/// let mut consumer = queue.consumer();
/// std::thread::spawn(move || consumer.run(|_| Ok(())));
/// assert_eq!(ticket.wait(), Outcome::Acked);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "await it, or `wait` for it"]
pub struct Ticket {
    tracked: Tracked,
    pace: Pace,
}

impl Ticket {
    #[inline]
    pub(crate) fn new() -> (Tracker, Self) {
        let ((tracker, tracked), pace) = (Tracker::new(), Pace::default());
        (tracker, Self { tracked, pace })
    }

    /// Blocks until the message has its outcome.
    pub fn wait(self) -> Outcome {
        let outcome = self.wait_timeout(Duration::MAX);
        outcome.expect("an endless wait does not time out")
    }

    /// Like [`wait`](Self::wait), for at most `timeout`. With zero it only looks.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Outcome> {
        self.tracked.waiting(Deadline::In(timeout)).wait()
    }
}

/// It runs on any executor, and is safe to cancel.
impl Future for Ticket {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let Self { tracked, pace } = self.get_mut();
        ready!(pace.poll(context));
        let outcome = ready!(tracked.waiting(Deadline::Never).poll_at(pace, context));
        Poll::Ready(outcome.expect("an endless wait does not time out"))
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket")
            .field("outcome", &self.tracked.outcome())
            .finish()
    }
}
