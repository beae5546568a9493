//! The queue's own thread. It does what no caller waits for, and leads commits for tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::committer::{Committer, Phase};
use super::log::{Reach, Written};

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
        let (mut write_at, mut sync_at) = (None, Some(Instant::now() + SYNC_WITHIN));
        let mut is_unsynced = false;
        loop {
            let mut is_busy = committer.lead_round();
            match committer.phase() {
                Phase::Released(_) => return,
                Phase::Open if log.failure().is_none() => {}
                _ => {
                    committer.report_failure();
                    if !committer.lead_round() && !self.is_released() {
                        thread::park();
                    }
                    continue;
                }
            }

            // An error that passes is tried again later, and any other is found above.
            let now = Instant::now();
            if write_at.is_none_or(|at| at <= now) {
                write_at = None;
                self.is_idle.store(true, Ordering::Relaxed);
                if log.take_news() {
                    self.is_idle.store(false, Ordering::Relaxed);
                    let _ = self.write().and_then(|()| log.note_time());
                    write_at = Some(now + WRITE_WITHIN);
                    sync_at.get_or_insert(now + SYNC_WITHIN);
                    is_unsynced = true;
                }
            }
            if sync_at.is_some_and(|at| at <= now) {
                if is_unsynced {
                    is_unsynced = (self.write().and_then(|()| log.sync(Reach::HeadToo))).is_err();
                }
                let _ = log.note_time();
                sync_at = (is_unsynced || log.has_deadline()).then(|| now + SYNC_WITHIN);
            }
            is_busy |= log.tend().unwrap_or(false);

            if !is_busy && log.failure().is_none() {
                match write_at.into_iter().chain(sync_at).min() {
                    Some(at) => thread::park_timeout(at.saturating_duration_since(now)),
                    None => thread::park(),
                }
            }
        }
    }

    fn write(&self) -> Result<(), crate::StorageError> {
        self.committer.log.write(false, &mut Written::default())
    }

    fn is_released(&self) -> bool {
        matches!(self.committer.phase(), Phase::Released(_))
    }
}
