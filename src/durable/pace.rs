//! When the next round of commits starts, and how threads wait for one. Only speed depends on it.
//!
//! Those whom a round has woken are likely to send again at once. Without a short wait for them,
//! busy senders fall into two halves that take turns, and need twice the syncs. And on a fast disk,
//! putting a dozen threads to sleep and waking them takes as long as the sync itself.

use std::time::{Duration, Instant};

/// The longest that a round waits for more jobs, and that a thread yields before it sleeps.
const SHORT: Duration = Duration::from_micros(300);
/// A yield that takes this long shows that other work wants the processor. Then a sleeper, whom the
/// system wakes ahead of that work, is served sooner.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const NO_YIELDS_FOR: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Pace {
    gathering: Option<Gathering>,
    was_short: bool,
    last_slow_yield: Option<Instant>,
}

/// The wait for more jobs.
pub(super) struct Gathering {
    /// It ends when this many are running,
    jobs: u64,
    /// or else at this time.
    until: Instant,
    /// The job whose thread wakes by itself then.
    pub(super) timekeeper: Option<u64>,
    pub(super) is_worker_waiting: bool,
}

impl Pace {
    pub(super) fn start_round(&mut self) {
        self.gathering = None;
    }

    /// `jobs` are those that the round has done, and those that began during it.
    pub(super) fn end_round(&mut self, took: Duration, jobs: u64) {
        self.was_short = took < SHORT;
        self.gathering = (jobs > 1).then(|| Gathering {
            jobs,
            until: Instant::now() + SHORT.min(2 * took),
            timekeeper: None,
            is_worker_waiting: false,
        });
    }

    /// The wait for more jobs and what is left of it, if it is still on.
    pub(super) fn gathering(&mut self, running: u64) -> Option<(&mut Gathering, Duration)> {
        let gathering = self.gathering.as_mut().filter(|next| running < next.jobs)?;
        let left = gathering.until.checked_duration_since(Instant::now())?;
        Some((gathering, left))
    }

    /// Whether a thread that began to wait at `since` should yield, and not sleep yet.
    pub(super) fn should_yield(&self, since: Instant) -> bool {
        let is_crowded = |at: Instant| at.elapsed() < NO_YIELDS_FOR;
        self.was_short && since.elapsed() < SHORT && !self.last_slow_yield.is_some_and(is_crowded)
    }

    pub(super) fn note_yield(&mut self, took: Duration) {
        if took > SLOW_YIELD {
            self.last_slow_yield = Some(Instant::now());
        }
    }
}
