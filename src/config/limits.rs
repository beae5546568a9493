//! The three limits that a queue and a tenant have alike, and that can change at run time.

use std::time::Duration;

use crate::{ConfigError, SendOptions};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) capacity: Option<usize>,
    pub(crate) max_in_flight: Option<usize>,
    pub(crate) rate_limit: Option<RateLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RateLimit {
    pub(crate) deliveries: u32,
    pub(crate) per: Duration,
}

impl Limits {
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        ConfigError::unless_positive("capacity", self.capacity)?;
        ConfigError::unless_positive("max_in_flight", self.max_in_flight)?;
        if let Some(RateLimit { deliveries, per }) = self.rate_limit
            && (deliveries == 0 || per.is_zero())
        {
            let value = format_args!("{deliveries} per {per:?}");
            let allowed = "at least 1 delivery, in a span of more than zero";
            return Err(ConfigError::new("rate_limit", value, allowed));
        }
        Ok(())
    }
}

/// The share and the limits of a [tenant](SendOptions::tenant), for
/// [`QueueBuilder::tenant_limits`](crate::QueueBuilder::tenant_limits) and
/// [`Tenant::set_limits`](crate::Tenant::set_limits).
///
/// A tenant at a limit is skipped in every lane, and holds nobody else back. Its next place goes to
/// its most urgent message. A message in an [eager](crate::Dispatch::Eager) buffer has taken its
/// place already.
///
/// ```
/// use std::time::Duration;
/// use overtake::{PriorityQueue, TenantLimits};
///
/// let ordinary = TenantLimits::new().capacity(10_000).rate_limit(5, Duration::from_secs(1));
/// let queue = PriorityQueue::<String>::builder().tenant_limits(ordinary).build()?;
/// queue.tenant("acme").set_limits(Some(TenantLimits::new().weight(3)))?;
/// # Ok::<(), overtake::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TenantLimits {
    pub(crate) weight: u32,
    pub(crate) limits: Limits,
}

impl TenantLimits {
    /// A weight of 1, and no limit.
    pub fn new() -> Self {
        Self {
            weight: 1,
            limits: Limits::default(),
        }
    }

    /// How many deliveries the tenant gets in one turn. Each lane has turns of its own. At least 1.
    pub fn weight(mut self, deliveries: u32) -> Self {
        self.weight = deliveries;
        self
    }

    /// Limits how many of its messages may be in flight.
    pub fn max_in_flight(mut self, limit: usize) -> Self {
        self.limits.max_in_flight = Some(limit);
        self
    }

    /// Allows it at most `deliveries` in any span of length `per`, redeliveries included.
    pub fn rate_limit(mut self, deliveries: u32, per: Duration) -> Self {
        self.limits.rate_limit = Some(RateLimit { deliveries, per });
        self
    }

    /// Limits how many of its messages may be waiting. There the queue's
    /// [overflow policy](crate::Overflow) and [headroom](crate::QueueBuilder::headroom) apply to
    /// this tenant alone. On a bounded queue, this keeps one tenant from taking all the room.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.limits.capacity = Some(capacity);
        self
    }

    /// Checks the limits of the tenant with this name, or else the default ones.
    pub(crate) fn check(&self, name: Option<&str>) -> Result<(), ConfigError> {
        if let Some(name) = name.filter(|name| name.len() > SendOptions::MAX_KEY_LEN) {
            let len = name.len();
            let value = format_args!("name of {len} bytes");
            return Err(ConfigError::new("tenant", value, "at most 65536 bytes"));
        }
        ConfigError::unless_positive("weight", Some(self.weight as usize))
            .and_then(|()| self.limits.check())
            .map_err(|error| error.of_tenant(name))
    }
}

impl Default for TenantLimits {
    fn default() -> Self {
        Self::new()
    }
}
