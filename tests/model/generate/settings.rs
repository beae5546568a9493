//! Settings that a builder accepts.

use overtake::{Order, Overflow};
use proptest::collection::btree_map;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::{priority, span, ticks};
use crate::scenario::{Graveyard, Limits, Rate, Settings, TenantSettings, Wait};

pub fn settings() -> impl Strategy<Value = Settings> {
    use Overflow::{Block, EvictLowest, EvictOldest, Reject};
    let retrying = (0..4u32, backoff(), weighted(0.4, span(1)), graveyard());
    let limiting = (
        limits(8, 0.25),
        select(&[Block, Block, Block, Reject, EvictOldest, EvictLowest]),
        btree_map(priority(), 0..4usize, 0..3),
        btree_map(priority(), 1..4u32, 0..3),
        prop_oneof![Just(TenantSettings::default()), tenant_settings()],
    );
    let closes = prop::bool::weighted(0.1);
    let memory_limit = weighted(0.6, select(&[1, 16, 256]));
    (order(), retrying, limiting, closes, memory_limit).prop_map(
        |(order, retrying, limiting, closes_with_last_consumer, memory_limit)| {
            let (max_redeliveries, backoff, ack_timeout, graveyard) = retrying;
            let (limits, overflow, headroom, reserves, tenants) = limiting;
            made_valid(Settings {
                order,
                max_redeliveries,
                backoff,
                graveyard,
                ack_timeout,
                limits,
                overflow,
                headroom: Vec::from_iter(headroom),
                reserves: Vec::from_iter(reserves),
                tenants,
                observed: true,
                closes_with_last_consumer,
                memory_limit,
            })
        },
    )
}

fn made_valid(mut settings: Settings) -> Settings {
    let Limits { capacity, rate, .. } = settings.limits;
    settings.headroom.retain(|_| capacity.is_some());
    let fits = |reserve| rate.is_some_and(|(limit, _)| reserve < limit);
    settings.reserves.retain(|&(_, reserve)| fits(reserve));
    let evicts = matches!(
        settings.overflow,
        Overflow::EvictOldest | Overflow::EvictLowest
    );
    if evicts && settings.graveyard == Graveyard::Unlimited {
        settings.graveyard = Graveyard::Limited(100);
    }
    settings
}

pub fn order() -> impl Strategy<Value = Order> {
    prop_oneof![
        3 => Just(Order::Priority),
        1 => Just(Order::Fifo),
        1 => prop::array::uniform10(1..5u32).prop_map(Order::Weighted),
    ]
}

pub fn tenant_settings() -> impl Strategy<Value = TenantSettings> {
    (1..4u32, limits(4, 0.3)).prop_map(|(weight, limits)| TenantSettings { weight, limits })
}

pub fn rate() -> impl Strategy<Value = Rate> {
    (1..6u32, span(1))
}

/// `share` is how often each of the two limits on deliveries is set.
fn limits(most_places: usize, share: f64) -> impl Strategy<Value = Limits> {
    (
        weighted(0.5, 1..=most_places),
        weighted(share, 1..4usize),
        weighted(share, rate()),
    )
        .prop_map(|(capacity, max_in_flight, rate)| Limits {
            capacity,
            max_in_flight,
            rate,
        })
}

fn backoff() -> impl Strategy<Value = Wait> {
    prop_oneof![
        3 => Just(Wait::None),
        1 => span(0).prop_map(Wait::Fixed),
        2 => (ticks(1, 2), span(2)).prop_map(|(first, max)| Wait::Exponential { first, max }),
    ]
}

fn graveyard() -> impl Strategy<Value = Graveyard> {
    prop_oneof![
        2 => Just(Graveyard::Unlimited),
        2 => (0..6usize).prop_map(Graveyard::Limited),
        1 => Just(Graveyard::Callback),
    ]
}
