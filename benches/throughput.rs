//! The main shapes under criterion, which keeps baselines to compare a change with.

mod support;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

use support::{
    cli,
    contenders::{self, Role},
    job::{Job, Shape},
    traffic::{Mix, Traffic},
};

const MESSAGES: usize = 100_000;
const SEED: u64 = 1;

fn main() {
    if !cli::benchmarking() {
        return;
    }
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let traffic = Traffic::new(MESSAGES, Mix::Even, SEED);
    let mut contenders = contenders::all::<u64>();
    contenders.retain(|contender| contender.role != Role::Reference);

    let mut group = criterion.benchmark_group("throughput");
    group.sampling_mode(SamplingMode::Flat);
    group.throughput(Throughput::Elements(MESSAGES as u64));
    for shape in Shape::HEADLINE {
        let job = Job::unbounded(traffic.clone(), shape);
        for contender in &contenders {
            group.bench_function(BenchmarkId::new(contender.name, shape), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| (contender.time)(&job)).sum());
            });
        }
    }
    group.finish();
    criterion.final_summary();
}
