//! Random scenarios. Numbers are small and keys are few, so that limits are reached and deadlines
//! coincide. Everything shrinks towards the plainest choice.

use std::time::Duration;

use overtake::{AckMode, Dispatch, Order, Overflow, Priority};
use proptest::collection::{btree_map, vec};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use crate::scenario::{
    Bound, ConsumerSettings, Graveyard, Letter, Life, NEVER, Op, Pick, Settings, Settlement, TICK,
    Wait,
};

pub fn lives() -> impl Strategy<Value = Vec<Life>> {
    let steps = (
        vec(consumer().prop_map(Op::Attach), 1..4),
        vec(op(), 0..120),
    )
        .prop_map(|(first, rest)| [first, rest].concat());
    let inspected = select(&[true, true, true, false]);
    let life = (settings(), steps, inspected, any::<bool>(), ticks(0, 4)).prop_map(
        |(settings, steps, inspected, ends_abruptly, downtime)| Life {
            settings,
            steps,
            inspected,
            ends_abruptly,
            downtime,
        },
    );
    vec(life, 1..4)
}

fn settings() -> impl Strategy<Value = Settings> {
    let order = prop_oneof![
        2 => Just(Order::Priority),
        1 => Just(Order::Fifo),
        1 => prop::array::uniform10(1..5u32).prop_map(Order::Weighted),
    ];
    let backoff = prop_oneof![
        3 => Just(Wait::None),
        1 => span(0).prop_map(Wait::Fixed),
        2 => (ticks(1, 2), span(2)).prop_map(|(first, max)| Wait::Exponential { first, max }),
    ];
    let graveyard = prop_oneof![
        2 => Just(Graveyard::Unlimited),
        2 => (0..6usize).prop_map(Graveyard::Limited),
        1 => Just(Graveyard::Callback),
    ];
    let limits = (
        weighted(0.35, span(1)),
        weighted(0.5, bound()),
        weighted(0.2, 1..4usize),
        weighted(0.2, (1..5u32, span(1))),
    );
    (order, 0..4u32, backoff, graveyard, limits)
        .prop_map(|(order, max_redeliveries, backoff, graveyard, limits)| {
            let (ack_timeout, bound, max_in_flight, rate_limit) = limits;
            Settings {
                order,
                max_redeliveries,
                backoff,
                graveyard,
                ack_timeout,
                bound,
                max_in_flight,
                rate_limit,
            }
        })
        .prop_filter("evicting needs a limit on dead letters", |settings| {
            let overflow = settings.bound.as_ref().map(|bound| bound.overflow);
            let evicts = matches!(
                overflow,
                Some(Overflow::EvictOldest | Overflow::EvictLowest)
            );
            !evicts || settings.graveyard != Graveyard::Unlimited
        })
}

fn bound() -> impl Strategy<Value = Bound> {
    use Overflow::{Block, EvictLowest, EvictOldest, Reject};
    let headroom = btree_map(priority(), 0..4usize, 0..3).prop_map(Vec::from_iter);
    (
        1..8usize,
        headroom,
        select(&[Block, Block, Reject, EvictOldest, EvictLowest]),
    )
        .prop_map(|(capacity, headroom, overflow)| Bound {
            capacity,
            headroom,
            overflow,
        })
}

fn consumer() -> impl Strategy<Value = ConsumerSettings> {
    use AckMode::{Auto, Cumulative, Individual};
    (
        prop_oneof![3 => 1..6usize, 1 => Just(1000)],
        select(&[Dispatch::OnDemand, Dispatch::OnDemand, Dispatch::Eager]),
        select(&[
            Individual, Individual, Individual, Cumulative, Cumulative, Auto,
        ]),
        prop_oneof![3 => Just(Priority::LOWEST), 1 => priority()],
    )
        .prop_map(
            |(prefetch, dispatch, ack_mode, min_priority)| ConsumerSettings {
                prefetch,
                dispatch,
                ack_mode,
                min_priority,
            },
        )
}

fn op() -> impl Strategy<Value = Op> {
    let sending = prop_oneof![
        8 => letter().prop_map(Op::TrySend),
        6 => letter().prop_map(Op::Send),
        4 => vec(letter(), 0..5).prop_map(Op::SendBatch),
        2 => pick().prop_map(Op::AbandonSend),
    ];
    let receiving = prop_oneof![
        14 => pick().prop_map(Op::TryRecv),
        6 => pick().prop_map(Op::Recv),
        5 => (pick(), 0..5usize).prop_map(|(consumer, max)| Op::RecvBatch(consumer, max)),
        2 => consumer().prop_map(Op::Attach),
        1 => pick().prop_map(Op::Detach),
    ];
    let settling = prop_oneof![
        20 => (pick(), settlement()).prop_map(|(held, how)| Op::Settle(held, how)),
        2 => (pick(), span(0)).prop_map(|(held, span)| Op::Extend(held, span)),
        1 => pick().prop_map(Op::AckAll),
        1 => pick().prop_map(Op::Recover),
    ];
    let operating = prop_oneof![
        16 => (pick(), priority()).prop_map(|(id, priority)| Op::Reprioritize(id, priority)),
        8 => pick().prop_map(Op::Cancel),
        20 => (1..3u32).prop_map(Op::Redrive),
        2 => Just(Op::TakeDeadLetters),
        2 => Just(Op::Drain),
        3 => Just(Op::Pause),
        16 => Just(Op::Resume),
        1 => Just(Op::Close),
        1 => Just(Op::Shutdown),
    ];
    prop_oneof![
        5 => sending,
        7 => receiving,
        6 => settling,
        2 => ticks(0, 3).prop_map(Op::Advance),
        2 => operating,
    ]
}

fn letter() -> impl Strategy<Value = Letter> {
    let key = || select(&['a', 'a', 'b', 'c']);
    (
        priority(),
        weighted(0.15, span(0)),
        weighted(0.25, span(0)),
        weighted(0.4, key()),
        weighted(0.25, key()),
    )
        .prop_map(|(priority, delay, ttl, group, dedup_key)| Letter {
            priority,
            delay,
            ttl,
            group,
            dedup_key,
        })
}

fn settlement() -> impl Strategy<Value = Settlement> {
    prop_oneof![
        6 => Just(Settlement::Ack),
        2 => Just(Settlement::Nack),
        2 => Just(Settlement::Release),
        4 => Just(Settlement::Drop),
        1 => span(0).prop_map(Settlement::NackAfter),
        1 => Just(Settlement::Fail("no signal")),
        1 => span(0).prop_map(|wait| Settlement::RetryAfter("busy", wait)),
        1 => select(&[Settlement::Reject("spam"), Settlement::Permanent("no such number")]),
        1 => Just(Settlement::DropInPanic),
    ]
}

/// Mostly one of three, so that messages share a lane.
fn priority() -> impl Strategy<Value = Priority> {
    prop_oneof![
        2 => select(&[Priority::LOWEST, Priority::NORMAL, Priority::HIGHEST]),
        1 => select(&Priority::ALL),
    ]
}

fn pick() -> impl Strategy<Value = Pick> {
    (0..60usize).prop_map(Pick)
}

fn span(min: u32) -> impl Strategy<Value = Duration> {
    prop_oneof![15 => ticks(min, 5), 1 => Just(NEVER)]
}

fn ticks(min: u32, max: u32) -> impl Strategy<Value = Duration> {
    (min..=max).prop_map(|count| TICK * count)
}
