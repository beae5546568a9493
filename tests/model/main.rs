//! Random settings and operations, checked after every step against a model of the rules.
//!
//! [`generate`] makes a [`scenario`], and the [`harness`] plays it to a real queue and to the
//! [`model`], on one thread and a `ManualClock`. Calls that wait are futures polled by hand, so
//! the line of blocked senders and lost wake-ups are checked too.
//!
//! Every run tries the same cases. For more, or for others:
//!
//! ```text
//! PROPTEST_CASES=20000 PROPTEST_RNG_SEED=7 cargo test --test model
//! ```

mod generate;
mod harness;
mod model;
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
}

#[cfg(feature = "durable")]
proptest! {
    // Few, because every send waits for the disk.
    #![proptest_config(config(12))]

    #[test]
    fn a_durable_queue_agrees_with_the_model_across_reopening(lives in generate::lives()) {
        harness::run(&lives, Home::Folder(tempfile::tempdir()?));
    }
}
