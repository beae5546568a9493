use std::fmt;
use std::time::Duration;

use crate::types::key::Key;
use crate::{ConfigError, PriorityQueue, TenantLimits, TenantStats};

/// One [tenant](crate::SendOptions::tenant) of a queue, from [`PriorityQueue::tenant`].
///
/// It is a handle of the queue too, and keeps that open as a clone would.
///
/// ```
/// use std::time::Duration;
/// use overtake::{Priority, PriorityQueue, SendOptions};
///
/// let queue = PriorityQueue::new();
/// queue.send("campaign", SendOptions::new(Priority::HIGH).tenant("acme"))?;
/// queue.send("receipt", SendOptions::new(Priority::LOW).tenant("globex"))?;
///
/// let acme = queue.tenant("acme");
/// acme.pause_for(Duration::from_secs(60));
/// assert_eq!(queue.consumer().recv()?.ack()?, "receipt");
/// assert_eq!(acme.stats().waiting, 1);
/// assert_eq!(acme.drain(), ["campaign"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Tenant<T> {
    queue: PriorityQueue<T>,
    name: Key,
}

impl<T: Send + 'static> PriorityQueue<T> {
    /// A handle for the tenant with this name, which need not have sent anything.
    pub fn tenant(&self, key: impl AsRef<str>) -> Tenant<T> {
        Tenant {
            queue: self.clone(),
            name: Key::new(key.as_ref()),
        }
    }
}

impl<T: Send + 'static> Tenant<T> {
    /// Gives the tenant limits of its own, or with `None`, puts it back under the queue's
    /// [`tenant_limits`](crate::QueueBuilder::tenant_limits).
    ///
    /// They apply to its backlog at once, but nothing is evicted and no delivery is recalled. Its
    /// messages in eager buffers go back to their lanes. The limits outlast a restart as
    /// [the queue's own](PriorityQueue#changing-limits) do.
    ///
    /// # Errors
    ///
    /// If a limit is zero, if the name is longer than any message's can be, or if there is a
    /// `max_in_flight` while a consumer acks in [`Cumulative`](crate::AckMode::Cumulative) mode.
    pub fn set_limits(&self, limits: Option<TenantLimits>) -> Result<(), ConfigError> {
        let shared = &self.queue.shared;
        shared.with(|core, now| core.engine.set_tenant_limits(&self.name, limits, now))?;
        shared.write();
        Ok(())
    }

    /// Delivers none of its messages for `span`, from eager buffers either. With `Duration::MAX`,
    /// that lasts until [`resume`](Self::resume) or until the queue's last handle is dropped.
    ///
    /// Its sends are still accepted. Of several pauses the latest end wins, and a pause outlasts a
    /// restart.
    pub fn pause_for(&self, span: Duration) {
        // No message can have such a name, and no disk should have to store it.
        if !self.name.is_too_long() {
            let shared = &self.queue.shared;
            shared.with(|core, now| core.engine.pause_tenant_for(&self.name, span, now));
            shared.write();
        }
    }

    /// Ends all of its pauses.
    pub fn resume(&self) {
        let shared = &self.queue.shared;
        shared.with(|core, _| core.engine.resume_tenant(&self.name));
        shared.write();
    }

    /// Takes out its waiting messages, as [`PriorityQueue::drain`] does for all.
    pub fn drain(&self) -> Vec<T> {
        self.queue.shared.drain(Some(self.name.clone()))
    }

    /// How many of its messages are waiting and in flight.
    pub fn stats(&self) -> TenantStats {
        (self.queue.shared).with_all_done(|core, _| core.engine.tenant_stats(&self.name))
    }
}

impl<T> Clone for Tenant<T> {
    fn clone(&self) -> Self {
        Self {
            queue: self.queue.clone(),
            name: self.name.clone(),
        }
    }
}

impl<T> fmt::Debug for Tenant<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
