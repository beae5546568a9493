//! An append-only log of messages and of the changes to them, with an index in memory.
//!
//! | Module | Job |
//! |---|---|
//! | [`frame`], [`entry`], [`head`] | the bytes |
//! | [`segments`] | the files, as one run of bytes |
//! | [`reader`], [`writer`] | records out of it and into it |
//! | [`index`], [`id_map`], [`occupancy`] | what is live, and where |
//! | [`pending`] | what is still to be written |
//! | [`space`], [`upkeep`] | whether there is room, and making it |
//! | [`replay`], [`repair`] | from a folder to a log, and past damage |
//!
//! Each kind of slow work has a lock of its own, so that no write waits for a sync, and neither
//! waits for a new segment. They are taken in the order of the fields of [`Log`].

mod entry;
mod fault;
mod frame;
mod head;
mod id_map;
mod index;
mod occupancy;
mod pending;
mod reader;
mod repair;
mod replay;
mod segments;
mod space;
#[cfg(test)]
mod tests;
mod upkeep;
mod writer;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

pub(super) use self::entry::Message;
pub(super) use self::fault::Fault;
pub(super) use self::head::HEAD;
pub(super) use self::pending::Outcome;
pub(super) use self::repair::Damage;
pub(super) use self::replay::{NewLog, Replay};
pub(super) use self::segments::parse_name as parse_segment_name;
pub(super) use self::space::check_limit;
use self::{head::Head, pending::Pending, segments::Segments, space::Step};
use self::{upkeep::NewSegment, writer::Writer};
use super::disk::File;
use crate::runtime::store::NewMessage;
use crate::types::record::Change;
use crate::types::time::{Clock, Moment};
use crate::{MessageId, StorageError};

/// The stored moment is renewed once it is this old, or the wall clock has stepped this far.
const STALE_MOMENT: Duration = Duration::from_secs(5);
const CLOCK_STEP: Duration = Duration::from_millis(50);

pub(super) struct Log {
    /// Held for a step of upkeep.
    new_segment: Mutex<Option<NewSegment>>,
    /// Held for a sync.
    head: Mutex<HeadFile>,
    /// Held for a write.
    state: Mutex<State>,
    /// Never held during I/O, because it is taken under the queue's lock.
    inbox: Mutex<Inbox>,
    segments: Segments,
    clock: Arc<dyn Clock>,
    /// Set before the lock of the work that failed is given up, so that no such work follows it.
    failure: OnceLock<StorageError>,
}

struct HeadFile {
    /// `None` once the log is closed.
    file: Option<Arc<dyn File>>,
    written: Head,
    is_synced: bool,
    /// No crash can bring back a start before this one.
    synced_start: u64,
}

struct State {
    writer: Writer,
    pending: Pending,
}

#[derive(Default)]
struct Inbox {
    pending: Pending,
    /// Whose payload each message takes by a change that is not written yet.
    replacements: BTreeMap<MessageId, MessageId>,
    has_news: bool,
    is_sealed: bool,
}

/// What a sync covers besides the records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Records,
    HeadToo,
    /// The head too, which then says that nothing follows.
    CleanEnd,
}

impl Inbox {
    /// The message whose payload `id` has once all changes are written.
    fn payload_source(&self, id: MessageId) -> MessageId {
        let chain = std::iter::successors(Some(id), |id| self.replacements.get(id).copied());
        chain.take(self.replacements.len() + 1).last().unwrap_or(id)
    }
}

impl State {
    fn next_step(&mut self) -> Option<Step> {
        let waiting = self.pending.next_need(&self.writer);
        self.writer.budget().next_step(waiting)
    }
}

impl Log {
    pub(super) fn put(&self, job: u64, messages: Vec<NewMessage>, payloads: Vec<u8>) {
        let mut inbox = self.inbox.lock();
        inbox.pending.add_put(job, messages, payloads);
        inbox.has_news = true;
    }

    pub(super) fn record(&self, changes: &mut Vec<Change>) {
        let mut inbox = self.inbox.lock();
        if inbox.is_sealed || self.failure().is_some() {
            return changes.clear();
        }
        for change in changes.iter() {
            if let Change::Replaced { id, from, .. } = *change {
                inbox.replacements.insert(id, from);
            }
        }
        inbox.pending.add_changes(changes);
        inbox.has_news = true;
    }

    /// Has all later changes ignored.
    pub(super) fn seal(&self) {
        self.inbox.lock().is_sealed = true;
    }

    /// Whether anything was put or recorded since the last call.
    pub(super) fn take_news(&self) -> bool {
        std::mem::take(&mut self.inbox.lock().has_news)
    }

    /// Why the log has stopped for good, if it has.
    pub(super) fn failure(&self) -> Option<&StorageError> {
        self.failure.get()
    }

    pub(super) fn has_deadline(&self) -> bool {
        self.with_writer(|writer| writer.index.usage().has_deadline())
    }

    /// Writes all changes, and if there is a place for their outcome, the sends that fit. Returns
    /// whether upkeep is due. It does some itself only if the changes have no room without it.
    pub(super) fn write(&self, mut sends: Option<&mut Outcome>) -> Result<bool, StorageError> {
        loop {
            let mut state = self.state.lock();
            self.attempt(|| self.write_what_fits(&mut state, sends.as_deref_mut()))?;
            if !state.pending.has_changes() {
                return Ok(state.writer.budget().next_step(None).is_some());
            }
            drop(state);
            self.tend()?;
        }
    }

    /// Gives up the first send that waits, and returns its job.
    pub(super) fn drop_first_send(&self) -> Option<u64> {
        let mut state = self.state.lock();
        state.pending.take_from(&mut self.inbox.lock().pending);
        state.pending.drop_first_put()
    }

    /// Does one step of upkeep, and returns whether there was one to do.
    pub(super) fn tend(&self) -> Result<bool, StorageError> {
        let mut new_segment = self.new_segment.lock();
        self.attempt(|| self.step(&mut new_segment))
    }

    /// Makes all that was written survive a power cut.
    pub(super) fn sync(&self, reach: Reach) -> Result<(), StorageError> {
        self.attempt(|| self.sync_to(reach))
    }

    /// Stores how the queue's clock and the wall clock stand, if that is news.
    pub(super) fn note_time(&self) -> Result<(), StorageError> {
        // Whoever is syncing stores it anyway.
        let Some(mut head) = self.head.try_lock() else {
            return Ok(());
        };
        let now = self.now();
        let is_fresh = head.written.moment.is_some_and(|last| {
            let passed = last.time.until(now.time);
            passed < STALE_MOMENT
                && last.wall.saturating_add(passed).abs_diff(now.wall) < CLOCK_STEP
        });
        if is_fresh {
            return Ok(());
        }
        let mut next = head.written;
        next.moment = Some(now);
        self.attempt(|| head.write(next))
    }

    /// Gives a message's payload to `decode`, with no lock held.
    pub(super) fn load<T>(
        &self,
        id: MessageId,
        decode: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, StorageError> {
        let locate = || {
            let state = self.state.lock();
            let source = self.inbox.lock().payload_source(id);
            state.writer.index.payload_span(source)
        };
        let mut buffer = Vec::new();
        loop {
            let span = locate().ok_or_else(|| {
                let text = format!("message {id} is no longer stored");
                StorageError::new(io::Error::new(io::ErrorKind::NotFound, text))
            })?;
            match reader::read_message(&self.segments, span, &mut buffer) {
                Ok(message) => return Ok(decode(message.payload)),
                // Compaction has moved it meanwhile.
                Err(_) if locate() != Some(span) => {}
                Err(fault) => return Err(self.judge(fault)),
            }
        }
    }

    /// Ends the log, cleanly if all is written and nothing has failed, and frees the folder.
    pub(super) fn close(&self) -> Result<(), StorageError> {
        let mut new_segment = self.new_segment.lock();
        if let Some(segment) = new_segment.take() {
            segment.abandon(&self.segments);
        }
        let result = self.attempt(|| {
            match self.tidy_up() {
                // The old files then stay until the next run.
                Err(Fault::Passing(_)) => {}
                done => done?,
            }
            self.sync_to(Reach::CleanEnd)
        });

        let mut head = self.head.lock();
        let mut state = self.state.lock();
        let ended = || StorageError::new(io::Error::other("the queue has released its folder"));
        self.failure.get_or_init(ended);
        head.file = None;
        state.writer.index = index::Index::new(state.writer.index.next_id());
        state.pending = Pending::default();
        self.segments.close();
        self.segments.disk().close();
        result
    }

    fn write_what_fits(&self, state: &mut State, sends: Option<&mut Outcome>) -> Result<(), Fault> {
        let State { writer, pending } = state;
        pending.take_from(&mut self.inbox.lock().pending);
        pending.push_changes(writer, &self.segments, |id, from| {
            let replacements = &mut self.inbox.lock().replacements;
            if replacements.get(&id) == Some(&from) {
                replacements.remove(&id);
            }
        })?;
        if let Some(outcome) = sends.filter(|_| !pending.has_changes()) {
            pending.push_puts(writer, &self.segments, outcome)?;
        }
        writer.end_batch(&self.segments)
    }

    fn sync_to(&self, reach: Reach) -> Result<(), Fault> {
        let mut head = self.head.lock();
        let mut next = self.with_writer(|writer| Head {
            start: writer.start,
            confirmed: writer.end(),
            next_id: writer.index.next_id(),
            clean: reach == Reach::CleanEnd,
            moment: head.written.moment,
        });
        self.unless_failed(|| {
            if next != head.written || !head.is_synced && reach != Reach::Records {
                (self.segments).sync(head.written.confirmed..next.confirmed)?;
                self.segments.synced_to(next.confirmed);
                next.moment = Some(self.now());
                head.write(next)?;
            }
            match reach {
                Reach::Records => Ok(()),
                Reach::HeadToo | Reach::CleanEnd => head.sync(),
            }
        })
    }

    fn now(&self) -> Moment {
        Moment {
            time: self.clock.time(),
            wall: self.clock.wall(),
        }
    }

    fn with_writer<R>(&self, work: impl FnOnce(&mut Writer) -> R) -> R {
        work(&mut self.state.lock().writer)
    }

    fn write_with(&self, work: impl FnOnce(&mut Writer) -> Result<(), Fault>) -> Result<(), Fault> {
        self.with_writer(|writer| self.unless_failed(|| work(writer)))
    }

    /// Does `work` unless the log has stopped, and stops the log if the work fails for good.
    fn unless_failed<R>(&self, work: impl FnOnce() -> Result<R, Fault>) -> Result<R, Fault> {
        if let Some(failure) = self.failure() {
            return Err(Fault::Stopped(failure.clone()));
        }
        work().map_err(|fault| match fault {
            Fault::Passing(_) => fault,
            _ => Fault::Stopped(self.judge(fault)),
        })
    }

    fn attempt<R>(&self, work: impl FnOnce() -> Result<R, Fault>) -> Result<R, StorageError> {
        self.unless_failed(work).map_err(|fault| self.judge(fault))
    }

    fn judge(&self, fault: Fault) -> StorageError {
        match fault {
            Fault::Passing(cause) => StorageError::new(cause),
            Fault::Stopped(failure) => failure,
            _ => (self.failure.get_or_init(|| StorageError::new(fault.into()))).clone(),
        }
    }
}

impl HeadFile {
    fn write(&mut self, head: Head) -> Result<(), Fault> {
        self.file.iter().try_for_each(|file| head.write(&**file))?;
        (self.written, self.is_synced) = (head, false);
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Fault> {
        if !self.is_synced {
            self.file.iter().try_for_each(|file| file.sync())?;
            (self.synced_start, self.is_synced) = (self.written.start, true);
        }
        Ok(())
    }
}
