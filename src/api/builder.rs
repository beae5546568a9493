use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::config::{RateLimit, Unrestored};
use crate::runtime::{Callback, Parts, QueueClock, Shared, Store};
use crate::types::record::Contents;
use crate::types::time::{Moment, Now};
use crate::{
    Backoff, ConfigError, DeadLetter, Leftovers, ManualClock, MessageId, Order, Overflow, Priority,
    PriorityQueue, QueueConfig, TenantLimits,
};

/// Sets up a [`PriorityQueue`]. `Duration::MAX` means never, wherever a duration goes.
///
/// ```
/// use std::time::Duration;
/// use overtake::{Overflow, Priority, PriorityQueue};
///
/// let queue = PriorityQueue::<String>::builder()
///     .capacity(10_000)
///     .headroom(Priority::HIGH, 100)
///     .overflow(Overflow::Reject)
///     .rate_limit(2, Duration::from_secs(1))
///     .build()?;
/// # Ok::<(), overtake::ConfigError>(())
/// ```
#[must_use]
pub struct QueueBuilder<T> {
    config: QueueConfig,
    manual_clock: Option<ManualClock>,
    /// The queue's own clock, once it is known where that goes on from.
    clock: Option<Arc<QueueClock>>,
    on_dead_letter: Option<Callback<T>>,
    copy: Option<fn(&T) -> T>,
    leftovers: Option<Leftovers<T>>,
}

impl<T: Send + 'static> QueueBuilder<T> {
    /// Which lane a receive takes from. The default is [`Order::Priority`].
    pub fn order(mut self, order: Order) -> Self {
        self.config.order = order;
        self
    }

    /// Allows `limit + 1` deliveries of a message; when the last fails, it becomes a dead letter.
    /// The default is 6.
    pub fn max_redeliveries(mut self, limit: u32) -> Self {
        self.config.max_redeliveries = limit;
        self
    }

    /// The wait after a failure that names none. The default doubles from 1 s up to 60 s, with
    /// [jitter](Backoff::with_jitter).
    pub fn backoff(mut self, backoff: Backoff) -> Self {
        self.config.backoff = backoff;
        self
    }

    /// Takes the time from `clock` instead of the system's, which counts the time that the machine
    /// sleeps and ignores steps of the wall clock.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.manual_clock = Some(clock);
        self
    }

    /// Stores at most `limit` dead letters. Past that the oldest is dropped, and
    /// [counted](crate::Stats::dead_letters_dropped). By default all are kept.
    pub fn dead_letter_limit(mut self, limit: usize) -> Self {
        self.config.dead_letter_limit = Some(limit);
        self
    }

    /// Gives each dead letter to `callback` instead of storing it, for instance to send it to a
    /// second queue.
    ///
    /// The callback runs outside the lock, on whichever thread noticed the death: a consumer's, a
    /// sender's or the timer's. That thread waits for it, so it should not block: on the timer's, it
    /// would hold up every other deadline. A panic in it is contained.
    /// [`wait_idle`](PriorityQueue::wait_idle) and the grace of a
    /// [`shutdown`](PriorityQueue::shutdown) wait for it.
    ///
    /// It may use any queue. If that causes more deaths, their calls come after this one returns,
    /// or before it blocks in a queue.
    pub fn on_dead_letter(
        mut self,
        callback: impl Fn(DeadLetter<T>) + Send + Sync + 'static,
    ) -> Self {
        self.on_dead_letter = Some(Arc::new(callback));
        self
    }

    /// Fails a delivery that is still unsettled `timeout` after its receive, and frees its slot.
    /// The queue keeps a clone of each message in flight for that. By default there is none.
    ///
    /// A late [`ack`](crate::Delivery::ack) still wins while the clone is waiting, unless a
    /// [coalescing](crate::SendOptions::coalesce_key) send has replaced that. Any other late
    /// settlement is [`Stale`](crate::SettleError::Stale).
    pub fn ack_timeout(mut self, timeout: Duration) -> Self
    where
        T: Clone,
    {
        self.config.ack_timeout = Some(timeout);
        self.copy = Some(T::clone);
        self
    }

    /// Limits how many messages may be waiting, over all lanes. A message that returns from a
    /// consumer always gets in. By default the queue is unbounded.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.config.limits.capacity = Some(capacity);
        self
    }

    /// Allows `places` more than the [`capacity`](Self::capacity) for messages of `priority` and
    /// higher, so that a backlog cannot keep them out. Of several that apply, the largest counts.
    ///
    /// It is added to each [tenant's capacity](TenantLimits::capacity) too. With no capacity of
    /// either kind, it is a [`ConfigError`].
    pub fn headroom(mut self, priority: Priority, places: usize) -> Self {
        self.config.headroom[priority.lane()] = places;
        self
    }

    /// What a send does when the queue is full. The default is [`Overflow::Block`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = overflow;
        self
    }

    /// Limits how many messages may be in flight, over all consumers. 1 suits a provider that
    /// allows one call at a time. By default only each consumer's prefetch limit applies.
    pub fn max_in_flight(mut self, limit: usize) -> Self {
        self.config.limits.max_in_flight = Some(limit);
        self
    }

    /// Allows at most `deliveries` in any span of length `per`, redeliveries included. A message
    /// is chosen when its turn comes, so priority holds. By default there is no limit.
    pub fn rate_limit(mut self, deliveries: u32, per: Duration) -> Self {
        self.config.limits.rate_limit = Some(RateLimit { deliveries, per });
        self
    }

    /// Keeps `deliveries` of the [rate limit's](Self::rate_limit) in each span for `priority` and
    /// higher, so that a burst of bulk cannot make a login code wait out the span. Lower priorities
    /// share the rest, and urgent messages may use that too.
    ///
    /// Each of several reserves applies. A message that its group has pulled forward counts at the
    /// higher priority. A reserve with no rate limit, or one that would take all of it, is a
    /// [`ConfigError`].
    ///
    /// ```
    /// use std::time::Duration;
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::<String>::builder()
    ///     .rate_limit(100, Duration::from_secs(60))
    ///     .rate_reserve(Priority::HIGH, 10)
    ///     .build()?;
    /// # Ok::<(), overtake::ConfigError>(())
    /// ```
    pub fn rate_reserve(mut self, priority: Priority, deliveries: u32) -> Self {
        self.config.rate_reserve[priority.lane()] = deliveries;
        self
    }

    /// The limits of each [tenant](crate::SendOptions::tenant) that has none of
    /// [its own](crate::Tenant::set_limits). The default is a weight of 1, and no limit.
    pub fn tenant_limits(mut self, limits: TenantLimits) -> Self {
        self.config.tenant_limits = limits;
        self
    }

    /// Keeps each message's times, and a list of what is in flight. That gives the ages in
    /// [`Stats`](crate::Stats), an exact [`status`](PriorityQueue::status),
    /// [`waited`](crate::MessageInfo::waited) and [`View::in_flight`](crate::View::in_flight).
    ///
    /// It costs two clock readings and a slot for each message. A durable queue is always observed.
    pub fn observe(mut self) -> Self {
        self.config.observe = true;
        self
    }

    /// A name for the queue's tracing events and its `Debug` output.
    pub fn name(mut self, name: &str) -> Self {
        self.config.name = Some(name.to_owned());
        self
    }

    /// How many bytes of encoded payloads a durable queue keeps in memory, dead letters' too. The
    /// rest are only on disk until their turn, and come back decoded, as after a restart. The default
    /// is 64 MiB.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.config.memory_limit = bytes;
        self
    }

    /// How many bytes a durable queue's folder may take. At this limit, as on a full disk, sends fail
    /// with [`Storage`](crate::SendError::Storage) and all else carries on. They work again once
    /// there is room. By default there is no limit.
    pub fn disk_limit(mut self, bytes: u64) -> Self {
        self.config.disk_limit = Some(bytes);
        self
    }

    /// [Closes](PriorityQueue::close) the queue when its last consumer is dropped, as a channel
    /// would. Sends then fail with [`Closed`](crate::SendError::Closed), and blocked senders get
    /// their payloads back. By default the queue stays open for the next consumer.
    ///
    /// It stays open until there has been a consumer. Waiting messages remain, for
    /// [`drain`](PriorityQueue::drain), [`shutdown`](PriorityQueue::shutdown) or a later consumer.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue, SendError};
    ///
    /// let queue = PriorityQueue::builder().close_with_last_consumer().build()?;
    /// drop(queue.consumer());
    /// assert_eq!(queue.send("hello", Priority::LOW), Err(SendError::Closed("hello")));
    /// # Ok::<(), overtake::ConfigError>(())
    /// ```
    pub fn close_with_last_consumer(mut self) -> Self {
        self.config.close_with_last_consumer = true;
        self
    }

    /// Replaces every setting that a [`QueueConfig`] holds. Later calls can still change them, so
    /// call this first. Only [`close_with_last_consumer`](Self::close_with_last_consumer) stays on
    /// if it was on.
    ///
    /// `T` must be `Clone` because the settings may include an [`ack_timeout`](Self::ack_timeout).
    /// If it is not, use [`config_without_clone`](Self::config_without_clone).
    pub fn config(mut self, config: QueueConfig) -> Self
    where
        T: Clone,
    {
        self.copy = Some(T::clone);
        self.config_without_clone(config)
    }

    /// Like [`config`](Self::config), for any `T`. An ack timeout in it is a [`ConfigError`].
    pub fn config_without_clone(mut self, config: QueueConfig) -> Self {
        let closes = self.config.close_with_last_consumer;
        self.config = config;
        // The program relies on this one, so no file may switch it off.
        self.config.close_with_last_consumer |= closes;
        self
    }

    /// Starts with the messages of an earlier [`shutdown`](PriorityQueue::shutdown), in their old
    /// order and whatever the capacity. Rate limits, tenants' pauses and
    /// [changed limits](PriorityQueue#changing-limits) carry on too. Time spent down counts
    /// against those, delays and TTLs. [Ages](Self::observe) and the tenants' turns start
    /// afresh, and the queue is not paused.
    ///
    /// Call it again for the leftovers of a second `shutdown` of the same queue.
    ///
    /// Before `open`, it moves them into a folder that has never held a message: all of them or
    /// none, synced. That folder ignores the same leftovers from then on, and refuses any others.
    /// So delete your copy once `open` has succeeded, and no crash loses or repeats a message.
    pub fn restore(mut self, leftovers: Leftovers<T>) -> Self {
        match &mut self.leftovers {
            Some(earlier) => earlier.append(leftovers),
            none => *none = Some(leftovers),
        }
        self
    }

    /// Makes the queue.
    ///
    /// # Errors
    ///
    /// If a setting makes no sense. The error [gives back](ConfigError::take_leftovers) what was
    /// to be restored.
    pub fn build(mut self) -> Result<PriorityQueue<T>, ConfigError> {
        let leftovers = self.leftovers.take();
        if let Err(error) = self.check(leftovers.as_ref()) {
            return Err(error.returning(Unrestored::new(leftovers)));
        }
        let notes = leftovers.as_ref().and_then(|it| it.notes.as_ref());
        let clock = self.resume_clock(notes.map(|notes| notes.as_of));
        let contents = leftovers.map(|it| it.into_contents(&Now::new(&*clock)));
        Ok(self.start(None, contents))
    }

    /// The queue's clock, which goes on from the `last` moment of an earlier run.
    pub(crate) fn resume_clock(&mut self, last: Option<Moment>) -> Arc<QueueClock> {
        let start = || Arc::new(QueueClock::new(self.manual_clock.take(), last));
        self.clock.get_or_insert_with(start).clone()
    }

    fn start(
        mut self,
        store: Option<Box<dyn Store<T>>>,
        contents: Option<Contents<T>>,
    ) -> PriorityQueue<T> {
        let parts = Parts {
            clock: self.resume_clock(None),
            on_dead_letter: self.on_dead_letter,
            copy: self.copy,
            store,
        };
        let shared = Shared::new(self.config, parts);
        if let Some(contents) = contents {
            shared.with(|core, now| core.engine.restore(contents, now));
        }
        PriorityQueue { shared }
    }

    pub(crate) fn check(&mut self, leftovers: Option<&Leftovers<T>>) -> Result<(), ConfigError> {
        if self.copy.is_none() {
            // A timeout that never passes needs no clone.
            self.config
                .ack_timeout
                .take_if(|timeout| *timeout == Duration::MAX);
        }
        self.config
            .check(self.on_dead_letter.is_some(), self.copy.is_some())
            .and_then(|()| leftovers.map_or(Ok(()), check_ids))
    }
}

/// Leftovers can come from a file, or from two different queues.
fn check_ids<T>(leftovers: &Leftovers<T>) -> Result<(), ConfigError> {
    let refuse = |id, allowed| {
        Err(ConfigError::new(
            "restore",
            format_args!("with id {id}"),
            allowed,
        ))
    };
    let mut ids: Vec<_> = leftovers.ids().collect();
    ids.sort();
    if let Some([id, _]) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
        return refuse(id, "each id once");
    }
    match ids
        .last()
        .into_iter()
        .chain([&leftovers.next_id])
        .find(|id| **id > MessageId::LIMIT)
    {
        Some(id) => refuse(id, "ids up to 2^58"),
        None => Ok(()),
    }
}

#[cfg(feature = "durable")]
impl<T: Send + 'static> QueueBuilder<T> {
    pub(crate) fn take_leftovers(&mut self) -> Option<Leftovers<T>> {
        self.leftovers.take()
    }

    pub(crate) fn settings(&self) -> &QueueConfig {
        &self.config
    }

    /// Makes a durable queue that starts with what `store` held.
    pub(crate) fn build_durable(
        self,
        store: Box<dyn Store<T>>,
        contents: Contents<T>,
    ) -> PriorityQueue<T> {
        let queue = self.start(Some(store), Some(contents));
        // What the last crash interrupted must stay counted, however soon the next one comes.
        queue.shared.write();
        queue
    }
}

impl<T> Default for QueueBuilder<T> {
    fn default() -> Self {
        Self {
            config: QueueConfig::default(),
            manual_clock: None,
            clock: None,
            on_dead_letter: None,
            copy: None,
            leftovers: None,
        }
    }
}

impl<T> fmt::Debug for QueueBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueueBuilder")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
