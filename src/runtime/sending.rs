//! Sending, in every form: one or many, at once or with a wait, by a thread or a task.

use super::durability::Awaited;
use super::wait::{Caller, Deadline, Kind, Need, NotYet, Operation, Step, done};
use super::waiters::{List, WaiterId};
use super::{Attention, Shared, Store};
use crate::engine::{NotAdmitted, Outgoing, PlaceInLine};
use crate::{MessageId, Priority, SendError, SendOptions, StorageError};

impl<T> Shared<T> {
    /// A shortcut past [`Sending`] for a plain message that nothing could refuse or delay. Returns
    /// its id, or else the payload.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn send_plain(&self, priority: Priority, payload: T) -> Result<MessageId, T> {
        let mut core = self.core.lock();
        if !core.engine.is_open_to_plain(1) {
            return Err(payload);
        }
        let id = core.engine.send_plain(priority, payload);
        self.conclude_if(Attention::Sends, core);
        Ok(id)
    }

    /// The same for any message to a queue in memory. It takes the payload if it returns an id.
    #[inline(never)]
    pub(crate) fn send_freely(
        &self,
        payload: &mut Option<T>,
        options: &mut SendOptions,
    ) -> Option<MessageId> {
        if self.store.is_some() {
            return None;
        }
        self.with(
            #[inline(always)]
            |core, now| core.engine.send_freely(payload, options, now),
        )
    }

    /// The same for a plain batch, which it empties if it returns the first id.
    pub(crate) fn send_plain_batch(&self, batch: &mut Vec<(Priority, T)>) -> Option<MessageId> {
        let mut core = self.core.lock();
        let is_open = core.engine.is_open_to_plain(batch.len());
        let first_id = is_open.then(|| core.engine.send_plain_batch(batch));
        self.conclude_if(Attention::Sends, core);
        first_id
    }
}

/// A send under way. Its caller keeps the messages until they enter, so dropping it sends nothing.
pub(crate) struct Sending<'a, T> {
    shared: &'a Shared<T>,
    messages: &'a mut [Outgoing<T>],
    deadline: Deadline,
    waiter: Option<WaiterId>,
    place: Option<PlaceInLine>,
    /// Whether, when it was blocked, the consumers had enough to go on with for a while.
    is_behind_many: bool,
    /// For a durable queue: the payloads, until they are admitted.
    encoded: Option<Vec<u8>>,
    /// Then the first id, and the sync to wait for.
    staged: Option<(MessageId, Awaited<'a, T>)>,
}

/// So many messages keep even the quickest consumer busy for some microseconds.
const MANY: usize = 256;

type Sent = Result<(), SendError<()>>;

fn not_stored(cause: StorageError) -> SendError<()> {
    SendError::Storage { payload: (), cause }
}

impl<'a, T> Sending<'a, T> {
    #[inline]
    pub(crate) fn new(
        shared: &'a Shared<T>,
        messages: &'a mut [Outgoing<T>],
        deadline: Deadline,
    ) -> Self {
        Self {
            shared,
            messages,
            deadline,
            waiter: None,
            place: None,
            is_behind_many: false,
            encoded: None,
            staged: None,
        }
    }

    /// Lets the messages in, or on a durable queue, stages them.
    #[inline]
    fn admit(&mut self, caller: Caller<'_>) -> Step<Sent> {
        let shared = self.shared;
        if self.waiter.is_some() && self.is_behind_many && caller.kind == Kind::Thread {
            // It was woken for one place. Coming at once, it would block again at every message.
            shared.core.wait_for_lull();
        }
        shared.attempt(&mut self.waiter, caller, |core, now| {
            let obstacle = match (
                core.engine.admit(self.messages, &mut self.place),
                self.encoded.as_mut(),
            ) {
                (Ok(permit), None) => {
                    core.engine.enter(permit, self.messages, now);
                    return Ok(Ok(()));
                }
                (Ok(permit), Some(encoded)) => {
                    let (store, first_id) = (shared.store(), permit.first_id);
                    let stored = core.engine.stage(permit, self.messages, now);
                    let job = store.put(stored, std::mem::take(encoded));
                    self.staged = Some((first_id, Awaited::new(store, job)));
                    return Ok(Ok(()));
                }
                (Err(obstacle), _) => obstacle,
            };
            // What has expired by now neither takes room nor holds a key.
            if core.timer.is_near()
                && now.has_reached(core.engine.alarm())
                && !core.engine.is_closed()
            {
                core.engine.catch_up(now);
                return Err(NotYet::Again);
            }
            match obstacle {
                NotAdmitted::Refused(reason) => {
                    Ok(Err(core.storage_error.clone().map_or(reason, not_stored)))
                }
                NotAdmitted::Blocked(place) => {
                    self.is_behind_many = core.engine.waiting() >= MANY;
                    self.deadline
                        .wait_or(Need::of(List::Room, place.arrival), ())?;
                    core.engine.leave_line(&mut self.place);
                    Ok(Err(SendError::Full(())))
                }
            }
        })
    }

    /// A durable send is encoded, admitted and synced, and only then enters.
    #[inline(never)]
    fn send_durably(&mut self, store: &dyn Store<T>, caller: Caller<'_>) -> Step<Sent> {
        if self.encoded.is_none() {
            match encode(store, self.messages) {
                Ok(encoded) => self.encoded = Some(encoded),
                Err(cause) => return Step::Done(Err(not_stored(cause))),
            }
        }
        if self.staged.is_none()
            && let Err(refusal) = done!(self.admit(caller))
        {
            return Step::Done(Err(refusal));
        }
        let (first_id, sync) = self.staged.as_mut().expect("it was admitted");
        let (first_id, synced) = (*first_id, done!(sync.poll(caller)));
        let sent = self.shared.with(|core, now| {
            let failure = core.storage_error.clone();
            match synced {
                // A shutdown has undone the send, whatever became of its write.
                Err(_) if core.engine.is_stopped() && failure.is_none() => {
                    Err(SendError::Closed(()))
                }
                Err(cause) => Err(not_stored(cause)),
                Ok(()) => (core.engine.confirm(first_id, self.messages, now))
                    .map_err(|refusal| failure.map_or(refusal, not_stored)),
            }
        });
        self.staged.take_if(|_| sent.is_ok());
        Step::Done(sent)
    }
}

fn encode<T>(store: &dyn Store<T>, messages: &mut [Outgoing<T>]) -> Result<Vec<u8>, StorageError> {
    let mut bytes = Vec::new();
    for message in messages {
        let start = bytes.len();
        message
            .payload
            .iter()
            .try_for_each(|payload| store.encode(payload, &mut bytes))?;
        message.size = (bytes.len() - start) as u32;
    }
    Ok(bytes)
}

impl<T> Operation for Sending<'_, T> {
    type Output = Sent;

    #[inline]
    fn poll(&mut self, caller: Caller<'_>) -> Step<Sent> {
        match &self.shared.store {
            Some(store) if !self.messages.is_empty() => self.send_durably(&**store, caller),
            _ => self.admit(caller),
        }
    }

    #[inline]
    fn step_aside(&mut self) {
        self.shared.leave(&mut self.waiter);
        if self.place.is_some() {
            self.shared
                .with(|core, _| core.engine.leave_line(&mut self.place));
        }
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.step_aside();
        if let Some((first_id, _)) = self.staged {
            self.shared
                .with(|core, now| core.engine.revoke(first_id, now));
            // Its messages may be on the disk already, and a kill must not bring them back.
            self.shared.write();
        }
    }
}
