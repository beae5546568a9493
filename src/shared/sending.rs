//! Sending, in every form: one or many, at once or with a wait, by a thread or a task.

use super::Shared;
use super::wait::{Caller, Deadline, Operation, Step, done};
use super::waiters::{Need, Ticket};
use crate::message::Message;
use crate::state::{Admission, Spot};
use crate::{MessageId, SendError};

/// Messages that are sent together: `[Message<T>; 1]` or `Vec<Message<T>>`.
pub(crate) trait Parcel<T>:
    AsRef<[Message<T>]> + AsMut<[Message<T>]> + IntoIterator<Item = Message<T>>
{
    /// Like `into_iter`, which for an array keeps a payload with a `Drop` out of registers.
    fn unpack(self) -> impl Iterator<Item = Message<T>>;
}

impl<T> Parcel<T> for [Message<T>; 1] {
    #[inline(always)]
    fn unpack(self) -> impl Iterator<Item = Message<T>> {
        let [message] = self;
        std::iter::once(message)
    }
}

impl<T> Parcel<T> for Vec<Message<T>> {
    fn unpack(self) -> impl Iterator<Item = Message<T>> {
        self.into_iter()
    }
}

impl<T> Shared<T> {
    /// A shortcut past [`Sending`] for messages that nothing could refuse or delay. Returns the
    /// first one's id, or the parcel.
    #[inline(always)]
    pub(crate) fn send_freely<P: Parcel<T>>(&self, parcel: P) -> Result<MessageId, P> {
        let messages = parcel.as_ref();
        if self.parts.is_durable() || messages.iter().any(|message| message.envelope.has_keys()) {
            return Err(parcel);
        }
        let count = messages.len();
        // Passed back apart from the id, or every send would copy room for it out of the closure.
        let mut refused = None;
        let id = self.with(
            #[inline(always)]
            |core, now| {
                if !core.state.is_open_to(count) {
                    refused = Some(parcel);
                    return None;
                }
                Some(core.state.accept(parcel.unpack(), count, now))
            },
        );
        id.ok_or_else(|| refused.expect("it was refused"))
    }
}

/// A send under way. It keeps its messages until they enter, so dropping it sends nothing.
pub(crate) struct Sending<'a, T, P: Parcel<T>> {
    shared: &'a Shared<T>,
    parcel: Option<P>,
    deadline: Deadline,
    ticket: Option<Ticket>,
    spot: Option<Spot>,
    #[cfg(feature = "durable")]
    encoded: Option<Vec<Vec<u8>>>,
    /// Once admitted to a durable queue: the first id, and the journal position to wait for.
    #[cfg(feature = "durable")]
    staged: Option<(MessageId, u64)>,
}

type Sent = Result<MessageId, SendError<()>>;

const UNFINISHED: &str = "a send is not polled after its end";

impl<'a, T, P: Parcel<T>> Sending<'a, T, P> {
    pub(crate) fn new(shared: &'a Shared<T>, parcel: P, deadline: Deadline) -> Self {
        Self {
            shared,
            parcel: Some(parcel),
            deadline,
            ticket: None,
            spot: None,
            #[cfg(feature = "durable")]
            encoded: None,
            #[cfg(feature = "durable")]
            staged: None,
        }
    }

    fn admit(&mut self, caller: Caller<'_>) -> Step<Sent> {
        self.shared.attempt(&mut self.ticket, caller, |core, now| {
            let messages = self.parcel.as_mut().expect(UNFINISHED).as_mut();
            let id = match core.state.admit(messages, &mut self.spot, now) {
                Admission::Admitted(id) => id,
                Admission::Blocked(spot) => {
                    return match self.deadline.wait_for(Need::Place(spot)) {
                        Some(blocked) => Err(blocked),
                        None => {
                            core.state.leave_line(&mut self.spot);
                            Ok(Err(SendError::Full(())))
                        }
                    };
                }
                #[cfg(feature = "durable")]
                Admission::Refused(_) if let Some(cause) = core.storage.failure() => {
                    return Ok(Err(SendError::Storage { payload: (), cause }));
                }
                Admission::Refused(reason) => return Ok(Err(reason)),
            };
            #[cfg(feature = "durable")]
            if let Some(encoded) = self.encoded.take().filter(|it| !it.is_empty()) {
                core.state.stage(messages, encoded, now);
                self.staged = Some((id, core.state.log_position()));
                return Ok(Ok(id));
            }
            core.state.enter(self.parcel.take().expect(UNFINISHED), now);
            Ok(Ok(id))
        })
    }

    #[cfg(not(feature = "durable"))]
    fn send(&mut self, caller: Caller<'_>) -> Step<Sent> {
        self.admit(caller)
    }

    /// A durable send encodes, is admitted, waits for the sync, and only then enters.
    #[cfg(feature = "durable")]
    fn send(&mut self, caller: Caller<'_>) -> Step<Sent> {
        let Some(journal) = &self.shared.parts.journal else {
            return self.admit(caller);
        };
        let failed = |cause| Step::Done(Err(SendError::Storage { payload: (), cause }));
        let (id, position) = match self.staged {
            Some(staged) => staged,
            None => {
                if self.encoded.is_none() {
                    match journal.encode(self.parcel.as_ref().expect(UNFINISHED).as_ref()) {
                        Ok(encoded) => self.encoded = Some(encoded),
                        Err(cause) => return failed(cause),
                    }
                }
                let admitted = done!(self.admit(caller));
                let Some(staged) = self.staged else {
                    // Refused, or an empty batch.
                    return Step::Done(admitted);
                };
                staged
            }
        };
        if let Err(cause) = done!(self.shared.poll_stored(&mut self.ticket, position, caller)) {
            return failed(cause);
        }
        Step::Done(self.shared.with(|core, now| {
            core.state
                .confirm(self.parcel.as_ref().expect(UNFINISHED).as_ref())?;
            core.state.enter(self.parcel.take().expect(UNFINISHED), now);
            self.staged = None;
            Ok(id)
        }))
    }
}

impl<T, P: Parcel<T>> Operation for Sending<'_, T, P> {
    type Output = Result<MessageId, SendError<P>>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output> {
        let sent = done!(self.send(caller));
        Step::Done(sent.map_err(|reason| reason.map(|()| self.parcel.take().expect(UNFINISHED))))
    }

    fn step_aside(&mut self) {
        self.shared.leave(&mut self.ticket);
        if self.spot.is_some() {
            self.shared
                .with(|core, _| core.state.leave_line(&mut self.spot));
        }
    }
}

impl<T, P: Parcel<T>> Drop for Sending<'_, T, P> {
    fn drop(&mut self) {
        self.step_aside();
        #[cfg(feature = "durable")]
        if let Some((id, _)) = self.staged {
            self.shared.with(|core, _| core.state.revoke(id));
        }
    }
}
