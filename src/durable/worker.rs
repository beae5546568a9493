//! The queue's own thread. It does what no caller waits for, and leads commits for tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::committer::{Committer, Phase};
use super::log::Reach;

/// How long a change may wait to be written, and so to survive a kill.
const WRITE_WITHIN: Duration = Duration::from_millis(2);
/// How long it may wait to be synced. The clocks are looked at as often.
const SYNC_WITHIN: Duration = Duration::from_secs(1);

/// A handle to the thread, which ends when the folder is released.
pub(super) struct Worker {
    committer: Arc<Committer>,
    /// Whether it has stopped looking for news by itself.
    is_idle: Arc<AtomicBool>,
}

struct Schedule {
    write_at: Option<Instant>,
    sync_at: Option<Instant>,
    /// Whether there was news since the thread's own last sync.
    is_unsynced: bool,
}

impl Worker {
    pub(super) fn spawn(committer: &Arc<Committer>) -> io::Result<Self> {
        let is_idle = Arc::new(AtomicBool::new(true));
        let handle = || Self {
            committer: committer.clone(),
            is_idle: is_idle.clone(),
        };
        let worker = handle();
        let builder = thread::Builder::new().name("overtake-disk".into());
        let thread = builder.spawn(move || worker.run())?.thread().clone();
        committer.worker.get_or_init(|| thread);
        Ok(handle())
    }

    /// Call this after giving the log something to write.
    pub(super) fn notify(&self) {
        // The log's own lock orders this against the thread's last look for news.
        if self.is_idle.load(Ordering::Relaxed) && self.is_idle.swap(false, Ordering::Relaxed) {
            self.committer.wake_worker();
        }
    }

    fn run(self) {
        let (committer, log) = (&*self.committer, &self.committer.log);
        let mut schedule = Schedule {
            write_at: None,
            sync_at: Some(Instant::now() + SYNC_WITHIN),
            is_unsynced: false,
        };
        loop {
            // These two can run the user's code, which may use up the wake-up meant for this loop.
            // So all is looked at afresh between them and the sleep.
            committer.report_failure();
            let mut sleep = committer.lead_if_due();
            match committer.phase() {
                Phase::Released(_) => return,
                Phase::Open if log.failure().is_none() => {
                    let next_duty = self.do_duties(&mut schedule);
                    let has_more = log.tend().unwrap_or(false) || log.failure().is_some();
                    let at_once = has_more.then_some(Duration::ZERO);
                    sleep = [sleep, next_duty, at_once].into_iter().flatten().min();
                }
                _ => {}
            }
            match sleep {
                Some(Duration::ZERO) => {}
                Some(duration) => thread::park_timeout(duration),
                None => thread::park(),
            }
        }
    }

    /// Writes and syncs what is due, and returns how soon to call again. An error that passes is
    /// tried again later, and any other is found by the caller.
    fn do_duties(&self, schedule: &mut Schedule) -> Option<Duration> {
        let (log, now) = (&self.committer.log, Instant::now());
        if schedule.write_at.is_none_or(|at| at <= now) {
            schedule.write_at = None;
            self.is_idle.store(true, Ordering::Relaxed);
            if log.take_news() {
                self.is_idle.store(false, Ordering::Relaxed);
                let _ = log.write(None).and_then(|_| log.note_time());
                schedule.write_at = Some(now + WRITE_WITHIN);
                schedule.sync_at.get_or_insert(now + SYNC_WITHIN);
                schedule.is_unsynced = true;
            }
        }
        if schedule.sync_at.is_some_and(|at| at <= now) {
            if schedule.is_unsynced {
                let synced = log.write(None).and_then(|_| log.sync(Reach::HeadToo));
                schedule.is_unsynced = synced.is_err();
            }
            let _ = log.note_time();
            let is_needed = schedule.is_unsynced || log.has_deadline();
            schedule.sync_at = is_needed.then(|| now + SYNC_WITHIN);
        }
        let next = schedule.write_at.into_iter().chain(schedule.sync_at).min();
        next.map(|at| at.saturating_duration_since(now))
    }
}
