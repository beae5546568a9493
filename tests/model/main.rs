//! Random settings and operations, checked after every step against a model of the rules.
//!
//! [`generate`] makes a [`scenario`], and the [`harness`] plays it to a real queue and to the
//! [`model`], on one thread and a `ManualClock`. Calls that wait are futures polled by hand, so
//! the lines of blocked senders, tickets and lost wake-ups are checked too.
//!
//! A model can share a mistake with the queue, so [`neighbours`] states the promise to tenants
//! once more, with no model.
//!
//! Every run tries the same cases. For more, or for others:
//!
//! ```text
//! PROPTEST_CASES=20000 PROPTEST_RNG_SEED=7 cargo test --test model
//! ```

mod generate;
mod harness;
mod model;
mod neighbours;
mod scenario;

use harness::Home;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed};

/// `proptest!` lets its environment variables override these.
fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        // The default generator would take half the time of a debug run.
        rng_algorithm: RngAlgorithm::XorShift,
        max_shrink_iters: 20_000,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn a_queue_agrees_with_the_model_across_restores(lives in generate::lives()) {
        harness::run(&lives, Home::Memory(Vec::new()));
    }

    #[test]
    fn no_receive_is_empty_while_a_tenant_within_its_limits_has_a_ready_message(
        traffic in neighbours::traffic(),
    ) {
        neighbours::check_that_nobody_is_held_back(&traffic);
    }

    #[test]
    fn busy_tenants_stay_within_one_turn_of_their_share(traffic in neighbours::traffic()) {
        neighbours::check_shares(&traffic);
    }
}

#[cfg(feature = "durable")]
proptest! {
    // Few, because every send waits for the disk.
    #![proptest_config(config(40))]

    #[test]
    fn a_durable_queue_agrees_with_the_model_across_reopening(lives in generate::lives()) {
        harness::run(&lives, Home::Folder(tempfile::tempdir()?));
    }
}
