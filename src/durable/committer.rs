//! Shares each sync among all the jobs that wait for one.
//!
//! One thread at a time leads a round: it writes all that is pending, syncs, and wakes those whose
//! jobs are done. Jobs that begin meanwhile make up the next round. A thread that waits leads if
//! nobody else does, so a lone sender pays for no hand-over. The queue's own thread leads for tasks.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::task::{Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::jobs::{JobResult, Jobs, Waiter};
use super::log::{Log, Outcome, Reach};
use super::pace::{Gathering, Pace};
use crate::StorageError;
use crate::runtime::store::NewMessage;

pub(super) type Stop = Box<dyn FnOnce(StorageError) + Send>;

pub(super) struct Committer {
    pub(super) log: Log,
    state: Mutex<State>,
    /// The queue's own thread.
    pub(super) worker: OnceLock<Thread>,
}

#[derive(Default)]
struct State {
    jobs: Jobs,
    has_leader: bool,
    pace: Pace,
    phase: Phase,
    stop: Option<Stop>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Open,
    Releasing,
    Released(JobResult),
}

impl Committer {
    pub(super) fn new(log: Log) -> Self {
        Self {
            log,
            state: Mutex::default(),
            worker: OnceLock::new(),
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.state.lock().phase.clone()
    }

    pub(super) fn put(&self, messages: Vec<NewMessage>, payloads: Vec<u8>) -> u64 {
        let mut state = self.state.lock();
        let job = state.jobs.begin();
        if state.phase == Phase::Open {
            self.log.put(job, messages, payloads);
        } else {
            let ended = StorageError::new(io::Error::other("the queue has released its folder"));
            state.jobs.end(job, Err(ended));
        }
        job
    }

    pub(super) fn flush(&self) -> u64 {
        self.state.lock().begin_flush()
    }

    pub(super) fn release(&self) -> u64 {
        let mut state = self.state.lock();
        if state.phase == Phase::Open {
            state.phase = Phase::Releasing;
            self.log.seal();
        }
        state.begin_flush()
    }

    pub(super) fn poll(&self, job: u64, waker: &Waker) -> Poll<JobResult> {
        let waiter = Waiter::Task(waker.clone());
        let mut state = self.state.lock();
        let result = state.jobs.result(job);
        let unused = state.jobs.set_waiter(job, waiter);
        let has_leader = state.has_leader;
        let is_timed = (state.gathering()).is_some_and(|(next, _)| next.is_worker_waiting);
        drop(state);
        drop(unused);
        if result.is_none() && !has_leader && !is_timed {
            self.wake_worker();
        }
        result.map_or(Poll::Pending, Poll::Ready)
    }

    pub(super) fn wait(&self, job: u64) -> JobResult {
        let since = Instant::now();
        let mut state = self.state.lock();
        loop {
            if let Some(result) = state.jobs.result(job) {
                return result;
            }
            if !state.has_leader && state.gathering().is_none() {
                self.lead_round(state);
            } else if state.pace.should_yield(since) {
                let start = Instant::now();
                MutexGuard::unlocked(&mut state, thread::yield_now);
                state.pace.note_yield(start.elapsed());
                continue;
            } else {
                Self::sleep(state, job);
            }
            state = self.state.lock();
        }
    }

    /// Sleeps until the job is done, or it is this thread's turn to lead.
    fn sleep(mut state: MutexGuard<State>, job: u64) {
        let has_leader = state.has_leader;
        let timeout = match state.gathering() {
            Some((next, left)) => (*next.timekeeper.get_or_insert(job) == job).then_some(left),
            None if has_leader => None,
            None => return,
        };
        let unused = (state.jobs).set_waiter(job, Waiter::Thread(thread::current()));
        drop(state);
        drop(unused);
        timeout.map_or_else(thread::park, thread::park_timeout);
    }

    pub(super) fn forget(&self, job: u64) {
        let unused = self.state.lock().jobs.forget(job);
        drop(unused);
    }

    pub(super) fn on_failure(&self, stop: Stop) {
        let unused = self.state.lock().stop.replace(stop);
        drop(unused);
        self.report_failure();
    }

    /// Tells the queue, once, if the log has stopped for good.
    pub(super) fn report_failure(&self) {
        let Some(failure) = self.log.failure() else {
            return;
        };
        let stop = self.state.lock().stop.take();
        if let Some(stop) = stop {
            drop(panic::catch_unwind(AssertUnwindSafe(|| {
                stop(failure.clone());
            })));
        }
    }

    /// Writes as the log does, and has the worker do any upkeep that is due.
    pub(super) fn write(&self, sends: Option<&mut Outcome>) -> JobResult {
        if self.log.write(sends)? {
            self.wake_worker();
        }
        Ok(())
    }

    pub(super) fn wake_worker(&self) {
        self.worker.get().inspect(|worker| worker.unpark());
    }

    /// For the worker: leads a round if one is due. Returns how soon to call again, if at all.
    pub(super) fn lead_if_due(&self) -> Option<Duration> {
        let mut state = self.state.lock();
        let is_over = matches!(state.phase, Phase::Released(_));
        if is_over || state.has_leader || state.jobs.running() == 0 {
            return None;
        }
        if let Some((next, left)) = state.gathering() {
            next.is_worker_waiting = true;
            return Some(left);
        }
        self.lead_round(state);
        Some(Duration::ZERO)
    }

    fn lead_round(&self, mut state: MutexGuard<State>) {
        state.has_leader = true;
        state.pace.start_round();
        let (last_ended, last_begun) = (state.jobs.last_ended(), state.jobs.last_begun());
        let is_releasing = state.phase != Phase::Open;
        drop(state);

        let (started, mut sends) = (Instant::now(), Outcome::default());
        let (last, mut result) = self.commit(last_ended, last_begun, &mut sends);
        let is_released = is_releasing && last >= last_begun;
        let mut unused = None;
        if is_released {
            // Whoever releases hears of a failure by the result.
            unused = self.state.lock().stop.take();
            result = result.and(self.log.close());
        }

        let mut state = self.state.lock();
        let sharers = if last > last_ended {
            state.jobs.running()
        } else {
            0
        };
        state.pace.end_round(started.elapsed(), sharers);
        let refused = (sends.refused.into_iter()).map(|(job, cause)| (job, Err(cause)));
        let overtakers = (sends.overtakers.into_iter()).map(|job| (job, result.clone()));
        let mut woken: Vec<_> = (refused.chain(overtakers))
            .filter_map(|(job, result)| state.jobs.end(job, result))
            .collect();
        state.jobs.end_through(last, &result, &mut woken);
        if is_released {
            let last = state.jobs.last_begun();
            state.jobs.end_through(last, &result, &mut woken);
            state.phase = Phase::Released(result);
        }
        state.has_leader = false;
        let next_leader = state.jobs.waiting_thread();
        let needs_worker = next_leader.is_none() && state.jobs.running() > 0;
        drop(state);

        if needs_worker || is_released {
            self.wake_worker();
        }
        next_leader.inspect(Thread::unpark);
        self.report_failure();
        woken.into_iter().for_each(Waiter::wake);
        drop(unused);
    }

    /// Does what can be done for the jobs after `last_ended`. Returns the last that is done now,
    /// and the result of those that were not refused.
    fn commit(&self, last_ended: u64, last_begun: u64, sends: &mut Outcome) -> (u64, JobResult) {
        if let Err(cause) = self.write(Some(sends)) {
            let unwritten = std::iter::from_fn(|| self.log.drop_first_send());
            (sends.refused).extend(unwritten.map(|job| (job, cause.clone())));
            return (last_begun.max(sends.through), Err(cause));
        }
        let last = match sends.waiting {
            Some(job) => job - 1,
            None => last_begun.max(sends.through),
        };
        if last > last_ended || !sends.overtakers.is_empty() {
            return (last, self.log.sync(Reach::Records));
        }
        if let Err(cause) = self.log.tend() {
            (sends.refused).extend(self.log.drop_first_send().map(|job| (job, cause)));
        }
        (last_ended, Ok(()))
    }
}

impl State {
    fn gathering(&mut self) -> Option<(&mut Gathering, Duration)> {
        self.pace.gathering(self.jobs.running())
    }

    fn begin_flush(&mut self) -> u64 {
        let job = self.jobs.begin();
        if let Phase::Released(result) = &self.phase {
            self.jobs.end_through(job, result, &mut Vec::new());
        }
        job
    }
}
