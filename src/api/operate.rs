use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use crate::{DeadLetter, MessageId, Priority, PriorityQueue, View};

/// # Operating
impl<T: Send + 'static> PriorityQueue<T> {
    /// Stops delivering, from eager buffers too. Sends are still accepted, and time goes on.
    ///
    /// The pause lasts until [`resume`](Self::resume), or until the last handle is dropped.
    pub fn pause(&self) {
        self.pause_for(Duration::MAX);
    }

    /// Like [`pause`](Self::pause), but it ends by itself after `span` on the queue's clock, and
    /// outlasts the last handle. `Duration::MAX` is the same as `pause`.
    ///
    /// Of several pauses the latest end wins, so every worker that hears "try again in 30 s" may
    /// call this.
    ///
    /// ```
    /// use std::time::Duration;
    /// use overtake::{ManualClock, PriorityQueue};
    ///
    /// let clock = ManualClock::new();
    /// let queue = PriorityQueue::<String>::builder().clock(clock.clone()).build()?;
    ///
    /// queue.pause_for(Duration::from_secs(30));
    /// assert!(queue.is_paused());
    /// clock.advance(Duration::from_secs(30));
    /// assert!(!queue.is_paused());
    /// # Ok::<(), overtake::ConfigError>(())
    /// ```
    pub fn pause_for(&self, span: Duration) {
        self.shared
            .with(|core, now| core.state.pause_for(span, now));
    }

    /// Ends every pause, timed or not.
    pub fn resume(&self) {
        self.shared.with(|core, _| core.state.resume());
    }

    /// Whether a [`pause`](Self::pause) or a [`pause_for`](Self::pause_for) is in force.
    pub fn is_paused(&self) -> bool {
        self.shared.with(|core, now| core.state.is_paused(now))
    }

    /// Takes out a waiting message. `None` if it is in flight, dead or gone.
    pub fn cancel(&self, id: MessageId) -> Option<T> {
        self.shared.with(|core, _| core.state.cancel(id))
    }

    /// Gives a waiting message another priority, and says whether it was waiting.
    ///
    /// It takes its place in the new lane by send order, and keeps its delay, its TTL and its
    /// place in its group. If it was in an eager buffer, it leaves that.
    pub fn reprioritize(&self, id: MessageId, priority: Priority) -> bool {
        self.shared
            .with(|core, now| core.state.reprioritize(id, priority, now))
    }

    /// Takes out every waiting message: the highest lane first, and within a lane in send order.
    /// Under [`Order::Fifo`](crate::Order::Fifo), all in send order.
    pub fn drain(&self) -> Vec<T> {
        self.shared
            .with(|core, _| core.state.drain(|message| message.payload))
    }

    /// Looks at the waiting messages and the dead letters without taking them.
    ///
    /// **`look` runs under the queue's lock**, which no other code of yours ever does. Keep it
    /// short. If it uses the queue, a consumer or a delivery, it deadlocks.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::new();
    /// queue.send_batch([("later", Priority::LOW), ("sooner", Priority::HIGH)])?;
    ///
    /// let next = queue.browse(|view| view.waiting().next().map(|message| *message.payload));
    /// assert_eq!(next, Some("sooner"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn browse<R>(&self, look: impl FnOnce(View<'_, T>) -> R) -> R {
        self.shared.inspect(|state| look(View::new(state)))
    }

    /// Takes out the dead letters, oldest death first.
    pub fn take_dead_letters(&self) -> Vec<DeadLetter<T>> {
        self.shared.with(|core, _| core.state.take_dead_letters())
    }

    /// Puts the dead letters that `choose` picks back in their old places, with a count of 0, and
    /// says how many went back.
    ///
    /// A letter stays dead if its TTL has ended, if another message now holds its dedup key, or if
    /// a bounded queue has no room for it. A closed queue takes them too.
    ///
    /// `choose` runs outside the lock, and until it is done other calls do not see these letters.
    /// If it panics, they all stay dead. A revived message is ready at once, even if it died
    /// during a delay.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::new();
    /// let mut consumer = queue.consumer();
    /// queue.send("invoice", Priority::NORMAL)?;
    /// consumer.recv()?.reject("printer on fire")?;
    ///
    /// assert_eq!(queue.redrive(|letter| letter.error.as_deref() == Some("printer on fire")), 1);
    /// assert_eq!(consumer.recv()?.ack()?, "invoice");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn redrive(&self, mut choose: impl FnMut(&DeadLetter<T>) -> bool) -> usize {
        let graves = self.shared.with(|core, _| core.state.lend_graves());
        let choices = || {
            graves
                .iter()
                .map(|grave| choose(&grave.letter))
                .collect::<Vec<_>>()
        };
        let chosen = catch_unwind(AssertUnwindSafe(choices));
        let marks = chosen.as_deref().unwrap_or_default();
        let revived = self
            .shared
            .with(|core, now| core.state.redrive(graves, marks, now));
        chosen.map_or_else(|panic| resume_unwind(panic), |_| revived)
    }
}
