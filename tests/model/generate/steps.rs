//! The steps of a life.

use overtake::{AckMode, Dispatch, Priority};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::settings::{rate, tenant_settings};
use super::{name, pick, priority, span, ticks};
use crate::scenario::{
    Command, ConsumerSettings, Key, Letter, Op, Settlement, TenantCommand, TenantSettings,
};

pub fn op() -> impl Strategy<Value = Op> {
    let sending = prop_oneof![
        8 => letter().prop_map(Op::TrySend),
        6 => letter().prop_map(Op::Send),
        5 => vec(letter(), 0..6).prop_map(Op::SendBatch),
        1 => pick().prop_map(Op::AbandonSend),
    ];
    let receiving = prop_oneof![
        14 => pick().prop_map(Op::TryRecv),
        6 => pick().prop_map(Op::Recv),
        2 => (pick(), 0..5usize).prop_map(|(consumer, max)| Op::TryRecvBatch(consumer, max)),
        3 => (pick(), 0..5usize).prop_map(|(consumer, max)| Op::RecvBatch(consumer, max)),
        2 => consumer().prop_map(Op::Attach),
        1 => pick().prop_map(Op::Detach),
    ];
    let settling = prop_oneof![
        20 => (pick(), settlement()).prop_map(|(held, how)| Op::Settle(held, how)),
        2 => pick().prop_map(Op::Split),
        2 => (pick(), span(0)).prop_map(|(held, span)| Op::Extend(held, span)),
        1 => pick().prop_map(Op::AckAll),
        1 => pick().prop_map(Op::Recover),
    ];
    let operating = prop_oneof![
        100 => command().prop_map(Op::Operate),
        40 => (name(), tenant_command()).prop_map(|(name, what)| Op::Tenant(name, what)),
        1 => Just(Op::Shutdown),
    ];
    prop_oneof![
        6 => sending,
        7 => receiving,
        6 => settling,
        2 => ticks(0, 3).prop_map(Op::Advance),
        4 => operating,
    ]
}

fn command() -> impl Strategy<Value = Command> {
    let on_messages = prop_oneof![
        8 => (pick(), priority()).prop_map(|(id, priority)| Command::Reprioritize(id, priority)),
        6 => (pick(), rank()).prop_map(|(id, rank)| Command::Rerank(id, rank)),
        4 => pick().prop_map(Command::Cancel),
        9 => (1..3u32).prop_map(Command::Redrive),
        2 => pick().prop_map(Command::DiscardDeadLetter),
        1 => select(&[Command::TakeDeadLetters, Command::Drain]),
    ];
    let on_the_flow = prop_oneof![
        14 => Just(Command::Resume),
        2 => Just(Command::Pause),
        5 => span(0).prop_map(Command::PauseFor),
        1 => Just(Command::Close),
    ];
    // A limit of zero is among these, to be refused.
    let on_limits = prop_oneof![
        weighted(0.7, 0..8usize).prop_map(Command::SetCapacity),
        weighted(0.5, 0..5usize).prop_map(Command::SetMaxInFlight),
        weighted(0.6, prop_oneof![9 => rate(), 1 => (0..2u32, ticks(0, 1))])
            .prop_map(Command::SetRateLimit),
    ];
    prop_oneof![4 => on_messages, 1 => on_the_flow, 1 => on_limits]
}

fn tenant_command() -> impl Strategy<Value = TenantCommand> {
    let weightless = TenantSettings {
        weight: 0,
        ..TenantSettings::default()
    };
    prop_oneof![
        16 => weighted(0.8, tenant_settings()).prop_map(TenantCommand::SetLimits),
        8 => span(0).prop_map(TenantCommand::PauseFor),
        6 => Just(TenantCommand::Resume),
        2 => Just(TenantCommand::Drain),
        1 => Just(TenantCommand::SetLimits(Some(weightless))),
    ]
}

pub fn consumer() -> impl Strategy<Value = ConsumerSettings> {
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

pub fn letter() -> impl Strategy<Value = Letter> {
    let key = (name(), prop::bool::weighted(0.7)).prop_map(|(name, coalesces)| {
        if coalesces {
            Key::Coalesce(name)
        } else {
            Key::Dedup(name)
        }
    });
    let times = (weighted(0.15, span(0)), weighted(0.25, span(0)));
    let names = (
        weighted(0.75, name()),
        weighted(0.35, name()),
        weighted(0.35, key),
    );
    (
        priority(),
        times,
        names,
        weighted(0.4, rank()),
        any::<bool>(),
    )
        .prop_map(
            |(priority, (delay, ttl), (tenant, group, key), rank, tracked)| Letter {
                priority,
                delay,
                ttl,
                tenant,
                group,
                key,
                rank,
                tracked,
            },
        )
}

pub fn settlement() -> impl Strategy<Value = Settlement> {
    let later = span(0).prop_flat_map(|wait| {
        select(vec![
            Settlement::NackAfter(wait),
            Settlement::RetryAfter("busy", wait),
            Settlement::ReleaseAfter(wait),
            Settlement::Postpone(wait),
        ])
    });
    prop_oneof![
        7 => Just(Settlement::Ack),
        2 => Just(Settlement::Nack),
        2 => Just(Settlement::Release),
        4 => Just(Settlement::Drop),
        2 => Just(Settlement::Fail("no signal")),
        4 => later,
        1 => select(&[Settlement::Reject("spam"), Settlement::Permanent("no such number")]),
        1 => Just(Settlement::DropInPanic),
    ]
}

fn rank() -> impl Strategy<Value = i64> {
    select(&[0, 1, 1, -1, -1, 2, i64::MAX, i64::MIN])
}
