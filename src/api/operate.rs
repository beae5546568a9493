use std::time::Duration;

use crate::{DeadLetter, MessageId, Priority, PriorityQueue};

/// # Operating
impl<T: Send + 'static> PriorityQueue<T> {
    /// Stops delivering, from eager buffers too. Sends are still accepted, and time goes on.
    ///
    /// The pause lasts until [`resume`](Self::resume), or until the last handle is dropped. It does
    /// not outlast a restart.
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
            .with(|core, now| core.engine.pause_for(span, now));
    }

    /// Ends every pause, timed or not.
    pub fn resume(&self) {
        self.shared.with(|core, _| core.engine.resume());
    }

    /// Whether a [`pause`](Self::pause) or a [`pause_for`](Self::pause_for) is in force.
    pub fn is_paused(&self) -> bool {
        self.shared.with(|core, now| core.engine.is_paused(now))
    }

    /// Takes out a waiting message. `None` if it is in flight, dead or gone, which
    /// [`status`](Self::status) tells apart. On a durable queue it then stays gone after a kill.
    pub fn cancel(&self, id: MessageId) -> Option<T> {
        self.shared.cancel(id)
    }

    /// Gives a waiting message another priority, and says whether it was waiting.
    ///
    /// It takes its place in the new lane by send order, and keeps its delay, its TTL and its
    /// place in its group. If it was in an eager buffer, it leaves that.
    pub fn reprioritize(&self, id: MessageId, priority: Priority) -> bool {
        self.shared
            .with_all_done(|core, now| core.engine.reprioritize(id, priority, now))
    }

    /// Gives a waiting message another [rank](crate::SendOptions::rank), and says whether it was
    /// waiting. If it was in an eager buffer, it leaves that.
    pub fn rerank(&self, id: MessageId, rank: i64) -> bool {
        self.shared
            .with_all_done(|core, now| core.engine.rerank(id, rank, now))
    }

    /// Takes out every waiting message: the highest lane first, and within a lane in send order.
    /// Under [`Order::Fifo`](crate::Order::Fifo), all in send order. Ranks and tenants' turns play no
    /// part.
    ///
    /// A large backlog is taken a slice at a time, and the queue carries on meanwhile. What is sent
    /// during the call stays.
    pub fn drain(&self) -> Vec<T> {
        self.shared.drain(None)
    }

    /// Takes out the dead letters, oldest death first.
    pub fn take_dead_letters(&self) -> Vec<DeadLetter<T>> {
        self.shared.take_dead_letters()
    }

    /// Removes one dead letter, and says whether it was there. To save letters elsewhere with no
    /// moment in which a crash could lose them, [browse](Self::browse), save, and then discard.
    ///
    /// It also removes a stored message that a durable queue left out because it does not decode.
    pub fn discard_dead_letter(&self, id: MessageId) -> bool {
        let was_there = self
            .shared
            .with_all_done(|core, _| core.engine.discard_dead_letter(id));
        self.shared.write();
        was_there
    }

    /// Puts the dead letters that `choose` picks back in their old places, with a count of 0, and
    /// says how many went back.
    ///
    /// A letter stays dead if its TTL has ended, if another message now holds its key, or if the
    /// queue or its tenant has no room for it. A closed queue takes them too.
    ///
    /// `choose` runs outside the lock, and other calls do not see the letters that it is looking at
    /// or has picked. If it panics, they all stay dead. A revived message is ready at once, even if it died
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
    pub fn redrive(&self, choose: impl FnMut(&DeadLetter<T>) -> bool) -> usize {
        self.shared.redrive(choose)
    }
}
