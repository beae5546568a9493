//! The settings of a queue, a consumer and a tenant. A key that is left out keeps its default.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::MapAccess;

use super::keys::{error, read_struct, under};
use super::policies::{ByPriority, Rate};
use super::setting::{Given, Read, Setting};
use super::values::Size;
use crate::config::Limits;
use crate::{
    AckMode, Backoff, ConsumerConfig, Dispatch, Order, Overflow, Priority, QueueConfig,
    TenantLimits,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct QueueKeys {
    name: Option<Read<String>>,
    order: Given<Order>,
    max_redeliveries: Given<u32>,
    backoff: Given<Backoff>,
    dead_letter_limit: Given<Option<usize>>,
    ack_timeout: Given<Option<Duration>>,
    capacity: Given<Option<usize>>,
    headroom: Given<Option<ByPriority<usize>>>,
    overflow: Given<Overflow>,
    max_in_flight: Given<Option<usize>>,
    rate_limit: Given<Rate>,
    rate_reserve: Given<Option<ByPriority<u32>>>,
    tenant_limits: Given<Option<TenantLimits>>,
    tenants: Given<Option<BTreeMap<String, TenantLimits>>>,
    close_with_last_consumer: Given<bool>,
    observe: Given<bool>,
    memory_limit: Given<Size<usize>>,
    disk_limit: Given<Option<Size<u64>>>,
}

impl Setting for QueueConfig {
    const EXPECTED: &str = "a table of settings";

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let (keys, default): (QueueKeys, _) = (read_struct(table)?, Self::default());
        Ok(Self {
            name: keys.name.map(|Read(name)| name),
            order: keys.order.or(default.order),
            max_redeliveries: keys.max_redeliveries.or(default.max_redeliveries),
            backoff: keys.backoff.or(default.backoff),
            dead_letter_limit: keys.dead_letter_limit.or(default.dead_letter_limit),
            ack_timeout: keys.ack_timeout.or(default.ack_timeout),
            limits: limits(keys.capacity, keys.max_in_flight, keys.rate_limit),
            headroom: keys.headroom.or(None).unwrap_or_default().or_zero(),
            overflow: keys.overflow.or(default.overflow),
            rate_reserve: keys.rate_reserve.or(None).unwrap_or_default().or_zero(),
            tenant_limits: keys.tenant_limits.or(None).unwrap_or_default(),
            tenants: keys.tenants.or(None).unwrap_or_default(),
            close_with_last_consumer: keys.close_with_last_consumer.or(false),
            observe: keys.observe.or(default.observe),
            memory_limit: keys.memory_limit.or(Size(default.memory_limit)).0,
            disk_limit: keys.disk_limit.or(None).map(|Size(bytes)| bytes),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConsumerKeys {
    prefetch: Given<usize>,
    dispatch: Given<Dispatch>,
    ack_mode: Given<AckMode>,
    min_priority: Given<Priority>,
}

impl Setting for ConsumerConfig {
    const EXPECTED: &str = "a table of settings";

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let (keys, default): (ConsumerKeys, _) = (read_struct(table)?, Self::default());
        Ok(Self {
            prefetch: keys.prefetch.or(default.prefetch),
            dispatch: keys.dispatch.or(default.dispatch),
            ack_mode: keys.ack_mode.or(default.ack_mode),
            min_priority: keys.min_priority.or(default.min_priority),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TenantKeys {
    weight: Given<u32>,
    capacity: Given<Option<usize>>,
    max_in_flight: Given<Option<usize>>,
    rate_limit: Given<Rate>,
}

impl Setting for TenantLimits {
    const EXPECTED: &str = "a table of limits, such as { weight = 2, capacity = 100 }";

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        let keys: TenantKeys = read_struct(table)?;
        Ok(Self {
            weight: keys.weight.or(Self::default().weight),
            limits: limits(keys.capacity, keys.max_in_flight, keys.rate_limit),
        })
    }
}

fn limits(
    capacity: Given<Option<usize>>,
    max_in_flight: Given<Option<usize>>,
    rate_limit: Given<Rate>,
) -> Limits {
    Limits {
        capacity: capacity.or(None),
        max_in_flight: max_in_flight.or(None),
        rate_limit: rate_limit.or(Rate(None)).0,
    }
}

/// A tenant's name must match that in its sends, so its spelling is never folded.
impl Setting for BTreeMap<String, TenantLimits> {
    const EXPECTED: &str = "a table of limits for each name, such as { acme = { weight = 2 } }";

    fn from_table<'de, A: MapAccess<'de>>(mut table: A) -> Result<Self, A::Error> {
        let mut tenants = Self::new();
        while let Some(Read::<String>(name)) = table.next_key()? {
            if tenants.contains_key(&name) {
                return Err(error(format_args!("{name:?} is given twice")));
            }
            let limits: Read<Option<_>> = under(&name, || table.next_value())?;
            tenants.insert(name, limits.0.unwrap_or_default());
        }
        Ok(tenants)
    }
}
