use std::collections::BTreeMap;
use std::time::Duration;

use super::Limits;
use crate::types::priority::LANES;
use crate::{Backoff, ConfigError, TenantLimits};

/// The settings of a queue that a file can hold, for
/// [`QueueBuilder::config`](crate::QueueBuilder::config).
///
/// With feature `serde` it loads from TOML, JSON and the like. Its keys are the names of the
/// builder's methods, and the builder checks them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueConfig {
    pub(crate) order: Order,
    pub(crate) max_redeliveries: u32,
    pub(crate) backoff: Backoff,
    pub(crate) dead_letter_limit: Option<usize>,
    pub(crate) ack_timeout: Option<Duration>,
    pub(crate) limits: Limits,
    /// As given for each priority, here and below.
    pub(crate) headroom: [usize; LANES],
    pub(crate) rate_reserve: [u32; LANES],
    pub(crate) overflow: Overflow,
    /// For each tenant that is not in `tenants`.
    pub(crate) tenant_limits: TenantLimits,
    pub(crate) tenants: BTreeMap<String, TenantLimits>,
    pub(crate) close_with_last_consumer: bool,
    pub(crate) observe: bool,
    pub(crate) name: Option<String>,
    pub(crate) memory_limit: usize,
    pub(crate) disk_limit: Option<u64>,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self {
            order: Order::default(),
            max_redeliveries: 6,
            backoff: Backoff::default(),
            dead_letter_limit: None,
            ack_timeout: None,
            limits: Limits::default(),
            headroom: [0; LANES],
            rate_reserve: [0; LANES],
            overflow: Overflow::default(),
            tenant_limits: TenantLimits::new(),
            tenants: BTreeMap::new(),
            close_with_last_consumer: false,
            observe: false,
            name: None,
            memory_limit: 64 << 20,
            disk_limit: None,
        }
    }
}

impl QueueConfig {
    pub(crate) fn check(
        &self,
        has_dead_letter_callback: bool,
        can_clone: bool,
    ) -> Result<(), ConfigError> {
        self.check_limits(&self.limits)?;
        self.tenant_limits.check(None)?;
        for (name, limits) in &self.tenants {
            limits.check(Some(name))?;
        }
        self.backoff.check()?;

        if let Order::Weighted(weights) = self.order
            && weights.contains(&0)
        {
            let allowed = "a weight of at least 1 for every priority";
            return Err(ConfigError::new("order", self.order, allowed));
        }
        if let Some(timeout @ Duration::ZERO) = self.ack_timeout {
            return Err(ConfigError::new("ack_timeout", timeout, "more than zero"));
        }
        if let Some(timeout) = self.ack_timeout.filter(|_| !can_clone) {
            return Err(ConfigError::new(
                "ack_timeout",
                timeout,
                "none, as the payload is not Clone",
            ));
        }
        if let Some(kept) = self.rate_reserve.iter().find(|kept| **kept > 0)
            && self.limits.rate_limit.is_none()
        {
            let allowed = "a rate_limit to keep it from";
            return Err(ConfigError::new("rate_reserve", kept, allowed));
        }
        let mut tenants = self.tenants.values().chain([&self.tenant_limits]);
        if let Some(places) = self.headroom.iter().find(|places| **places > 0)
            && self.limits.capacity.is_none()
            && tenants.all(|tenant| tenant.limits.capacity.is_none())
        {
            return Err(ConfigError::new(
                "headroom",
                places,
                "a capacity to add it to",
            ));
        }
        // Otherwise a full queue would only move its growth to the dead letters.
        if self.overflow.evicts() && self.dead_letter_limit.is_none() && !has_dead_letter_callback {
            let allowed = "dead_letter_limit or on_dead_letter beside it, for what it evicts";
            return Err(ConfigError::new("overflow", self.overflow, allowed));
        }
        Ok(())
    }

    /// Checks the limits that the queue starts with, or is to change to.
    pub(crate) fn check_limits(&self, limits: &Limits) -> Result<(), ConfigError> {
        limits.check()?;
        let kept = self.rate_reserve.into_iter().max().unwrap_or(0);
        match limits.rate_limit {
            Some(limit) if limit.deliveries <= kept => {
                let value = format_args!("{kept} of a rate_limit of {}", limit.deliveries);
                let allowed = "fewer than the limit, so that lower priorities get some";
                Err(ConfigError::new("rate_reserve", value, allowed))
            }
            _ => Ok(()),
        }
    }
}

/// Which lane a receive takes from. Within a lane, [tenants](crate::SendOptions::tenant) take
/// turns, and then the highest [rank](crate::SendOptions::rank) or the message sent first goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The highest lane that has a ready message.
    #[default]
    Priority,
    /// The oldest ready message, whatever its priority, tenant and rank. Limits still apply.
    Fifo,
    /// Busy lanes share deliveries in the ratio of these weights, smoothly interleaved, so that
    /// none starves. The index is the priority, and every weight is at least 1.
    ///
    /// A lane is busy while it has a message that no limit or pause keeps back.
    Weighted([u32; LANES]),
}

/// What a send does when the queue is at its [capacity](crate::QueueBuilder::capacity), or its
/// tenant is at [its own](TenantLimits::capacity). A tenant only evicts its own messages for that.
///
/// An evicted message becomes a dead letter, so the evicting policies need a
/// [`dead_letter_limit`](crate::QueueBuilder::dead_letter_limit) or
/// [`on_dead_letter`](crate::QueueBuilder::on_dead_letter). They take any waiting message, be it
/// delayed, held or buffered, and at most one for each newcomer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Waits for room. Blocked senders enter by priority, then by arrival; a batch stands in line
    /// at its lowest priority. Each gets its ids when it gets its room.
    #[default]
    Block,
    /// Fails with [`Full`](crate::SendError::Full).
    Reject,
    /// Evicts the message that was sent first.
    EvictOldest,
    /// Evicts the oldest message of the lowest lane. Fails with [`Full`](crate::SendError::Full)
    /// if the newcomer, or any message of a batch, is lower than one that would have to go.
    EvictLowest,
}

impl Overflow {
    pub(crate) fn evicts(self) -> bool {
        matches!(self, Self::EvictOldest | Self::EvictLowest)
    }
}
