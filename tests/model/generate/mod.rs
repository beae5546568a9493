//! Random scenarios. Numbers are small and names are few, so that limits are reached and deadlines
//! coincide. Everything shrinks towards the plainest choice.

mod features;
mod settings;
mod steps;

use std::time::Duration;

use overtake::Priority;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

pub use settings::{order, tenant_settings};
pub use steps::{letter, settlement};

use crate::scenario::{End, Life, NAMES, NEVER, Name, Op, Pick, TICK};

pub fn lives() -> impl Strategy<Value = Vec<Life>> {
    vec((life(), any::<bool>()), 1..5).prop_map(|drafts| {
        let mut lives: Vec<Life> = Vec::new();
        for (mut life, is_reconfigured) in drafts {
            // A limit that was changed on a running queue only survives under the same settings.
            if let Some(previous) = lives.last().filter(|_| !is_reconfigured) {
                life.settings = previous.settings.clone();
            }
            lives.push(life);
        }
        lives
    })
}

fn life() -> impl Strategy<Value = Life> {
    let steps = (
        vec(steps::consumer().prop_map(Op::Attach), 1..4),
        vec(steps::op(), 0..120),
    )
        .prop_map(|(first, rest)| [first, rest].concat());
    let inspected = select(&[true, true, true, false]);
    let end = select(&[
        End::Orderly,
        End::Orderly,
        End::Abrupt,
        End::Abrupt,
        End::Dropped,
    ]);
    let life = (settings::settings(), steps, inspected, end, ticks(0, 4)).prop_map(
        |(settings, steps, inspected, end, downtime)| Life {
            settings,
            steps,
            inspected,
            end,
            downtime,
        },
    );
    (features::features(), life).prop_map(|(features, life)| features.restrict(life))
}

/// Mostly one of three, so that messages share a lane.
pub fn priority() -> impl Strategy<Value = Priority> {
    prop_oneof![
        4 => select(&[Priority::LOWEST, Priority::NORMAL, Priority::NORMAL, Priority::HIGHEST]),
        1 => select(&Priority::ALL),
    ]
}

pub fn name() -> impl Strategy<Value = Name> {
    select(&[NAMES[0], NAMES[0], NAMES[1], NAMES[2]])
}

pub fn pick() -> impl Strategy<Value = Pick> {
    (0..60usize).prop_map(Pick)
}

fn span(min: u32) -> impl Strategy<Value = Duration> {
    prop_oneof![15 => ticks(min, 5), 1 => Just(NEVER)]
}

pub fn ticks(min: u32, max: u32) -> impl Strategy<Value = Duration> {
    (min..=max).prop_map(|count| TICK * count)
}
