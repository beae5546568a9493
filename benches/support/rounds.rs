//! Interleaved rounds, and the statistics taken over them.

use std::num::NonZeroUsize;

/// Measures every subject once a round, and gives the results of each.
///
/// A slow spell of the machine thus hits all of them, and since each round has a new order, none
/// always inherits the caches and the heap of the same neighbour.
pub fn interleave<S, R>(
    rounds: NonZeroUsize,
    subjects: &[S],
    mut measure: impl FnMut(&S) -> R,
) -> Vec<Vec<R>> {
    let mut results = Vec::from_iter(subjects.iter().map(|_| Vec::new()));
    let mut order = Vec::from_iter(0..subjects.len());
    for round in 0..rounds.get() {
        fastrand::Rng::with_seed(round as u64).shuffle(&mut order);
        for &subject in &order {
            results[subject].push(measure(&subjects[subject]));
        }
    }
    results
}

/// The median of each subject over interleaved rounds.
pub fn medians<S>(
    rounds: NonZeroUsize,
    subjects: &[S],
    measure: impl FnMut(&S) -> f64,
) -> Vec<f64> {
    let results = interleave(rounds, subjects, measure).into_iter();
    results.map(|mut all| quantile(&mut all, 0.5)).collect()
}

/// The median of each figure over the rounds.
pub fn median_of_each<const N: usize>(by_round: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| {
        let mut values = Vec::from_iter(by_round.iter().map(|round| round[column]));
        quantile(&mut values, 0.5)
    })
}

/// Interpolates between the two nearest samples.
pub fn quantile(samples: &mut [f64], fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let rank = (samples.len() - 1) as f64 * fraction;
    let (below, above) = (samples[rank as usize], samples[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
