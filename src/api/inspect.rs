use super::view::Fetched;
use crate::types::key::Key;
use crate::{MessageId, PriorityQueue, Stats, Status, View};

/// # Seeing inside
impl<T: Send + 'static> PriorityQueue<T> {
    /// How many messages are waiting: ready, delayed, held behind their group or key, or in an
    /// eager buffer. Those in flight do not count.
    pub fn len(&self) -> usize {
        self.shared.with_all_done(|core, _| core.engine.waiting())
    }

    /// Whether no message is waiting.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Depths, totals and ages, as one consistent view. Its cost does not grow with the backlog.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Where a message is. Its cost does not grow with the backlog. To hear how a message ends,
    /// send it [tracked](crate::SendOptions::tracked).
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue, Status};
    ///
    /// let queue = PriorityQueue::builder().observe().build()?;
    /// let id = queue.send("hello", Priority::NORMAL)?;
    /// assert_eq!(queue.status(id), Status::Ready);
    ///
    /// let delivery = queue.consumer().recv()?;
    /// assert_eq!(queue.status(id), Status::InFlight);
    /// delivery.ack()?;
    /// assert_eq!(queue.status(id), Status::Gone);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn status(&self, id: MessageId) -> Status {
        self.shared.with_all_done(|core, _| core.engine.status(id))
    }

    /// Who holds a [dedup](crate::SendOptions::dedup_key) or
    /// [coalescing](crate::SendOptions::coalesce_key) key: the waiting message, else the one in flight.
    pub fn id_of(&self, key: impl AsRef<str>) -> Option<MessageId> {
        let key = Key::new(key.as_ref());
        self.shared.with_all_done(|core, _| core.engine.id_of(&key))
    }

    /// Looks at the waiting messages, the deliveries and the dead letters without taking them.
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
        let fetched = Fetched::default();
        self.shared
            .inspect(|engine| look(View::new(engine, &self.shared, &fetched)))
    }
}
