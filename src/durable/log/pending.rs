//! The changes and sends that are not written yet, and which of them go next.

use std::collections::VecDeque;
use std::io;

use super::Fault;
use super::entry::{self, Message};
use super::segments::Segments;
use super::space::Need;
use super::writer::Writer;
use crate::runtime::store::NewMessage;
use crate::types::record::Change;
use crate::{MessageId, StorageError};

/// How many changes a list keeps memory for after a burst.
const KEPT_CAPACITY: usize = 1024;
const HUGE_SEND: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Pending {
    /// Each with whether it is the last of those that were recorded together.
    changes: VecDeque<(Change, bool)>,
    puts: VecDeque<Put>,
}

/// The messages of one send.
pub(super) struct Put {
    job: u64,
    messages: Vec<NewMessage>,
    payloads: Vec<u8>,
    /// Changes to these messages that came before they were written.
    followers: Vec<Change>,
    /// Worked out on first use, which is not under the queue's lock.
    need: Option<Need>,
}

/// What a write did with the sends, each named by its job.
#[derive(Default)]
pub(in crate::durable) struct Outcome {
    /// All up to this one were written or refused.
    pub(in crate::durable) through: u64,
    /// The first that still waits for room.
    pub(in crate::durable) waiting: Option<u64>,
    /// Those that were written ahead of one that waits.
    pub(in crate::durable) overtakers: Vec<u64>,
    pub(in crate::durable) refused: Vec<(u64, StorageError)>,
}

impl Pending {
    pub(super) fn add_changes(&mut self, changes: &mut Vec<Change>) {
        let count = changes.len();
        let marked = changes.drain(..).zip(1..);
        (self.changes).extend(marked.map(|(change, number)| (change, number == count)));
    }

    pub(super) fn add_put(&mut self, job: u64, messages: Vec<NewMessage>, payloads: Vec<u8>) {
        self.puts.push_back(Put {
            job,
            messages,
            payloads,
            followers: Vec::new(),
            need: None,
        });
    }

    /// Moves all of `later` to the back.
    pub(super) fn take_from(&mut self, later: &mut Self) {
        if self.changes.is_empty() {
            self.changes.shrink_to(KEPT_CAPACITY);
            std::mem::swap(&mut self.changes, &mut later.changes);
        } else {
            self.changes.append(&mut later.changes);
        }
        if !later.puts.is_empty() {
            self.puts.append(&mut later.puts);
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Gives up the first send, and returns its job.
    pub(super) fn drop_first_put(&mut self) -> Option<u64> {
        self.puts.pop_front().map(|put| put.job)
    }

    /// The room for the records that go next.
    pub(super) fn next_need(&mut self, writer: &Writer) -> Option<Need> {
        if self.has_changes() {
            return Some(self.next_changes(writer).1);
        }
        let put = self.puts.front_mut()?;
        Some(put.need(writer)).filter(|need| writer.budget().allows_send(*need))
    }

    /// Pushes changes for as long as they fit, and tells `replaced` of each such change.
    pub(super) fn push_changes(
        &mut self,
        writer: &mut Writer,
        segments: &Segments,
        mut replaced: impl FnMut(MessageId, MessageId),
    ) -> Result<(), Fault> {
        while self.has_changes() {
            let (count, need) = self.next_changes(writer);
            if !writer.budget().fits(need) {
                break;
            }
            for (change, _) in self.changes.drain(..count) {
                if let Change::Replaced { id, from, .. } = change {
                    replaced(id, from);
                }
                match unwritten_subject(&change, writer, &mut self.puts) {
                    Some(put) => put.follow_with(change),
                    None => push_if_known(change, writer, segments)?,
                }
            }
        }
        Ok(())
    }

    /// Pushes sends, in their order, for as long as they fit. Only a huge one is passed, since the
    /// room for it takes long to make.
    pub(super) fn push_puts(
        &mut self,
        writer: &mut Writer,
        segments: &Segments,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let mut passed = 0;
        while let Some(put) = self.puts.get_mut(passed) {
            let need = put.need(writer);
            if !writer.budget().allows_send(need) {
                outcome.refused.push((put.job, over_limit()));
            } else if writer.budget().fits(need) {
                put.push(writer, segments)?;
                outcome.overtakers.extend((passed > 0).then_some(put.job));
            } else if need.bytes >= HUGE_SEND {
                passed += 1;
                continue;
            } else {
                break;
            }
            if passed == 0 {
                outcome.through = put.job;
            }
            self.puts.remove(passed);
        }
        outcome.waiting = self.puts.front().map(|put| put.job);
        Ok(())
    }

    /// How many changes go next, and the room for them. When room cannot be had, the queue must
    /// still be able to go on: so they lose their extras, and at worst go one at a time.
    fn next_changes(&mut self, writer: &Writer) -> (usize, Need) {
        let last = self.changes.iter().position(|(_, is_last)| *is_last);
        let count = last.map_or(self.changes.len(), |last| last + 1);
        let measure = |changes: &VecDeque<(Change, bool)>, count| {
            let changes = changes.range(..count).map(|(change, _)| change);
            need_of_changes(changes, writer)
        };
        let budget = writer.budget();

        let (mut need, has_extras) = measure(&self.changes, count);
        if has_extras && !budget.allows_extras(need) {
            (self.changes.range_mut(..count)).for_each(|(change, _)| drop_extras(change));
            (need, _) = measure(&self.changes, count);
        }
        if budget.can_make_room(need) {
            return (count, need);
        }
        (self.changes.range_mut(..count)).for_each(|(_, is_last)| *is_last = true);
        (1, measure(&self.changes, 1).0)
    }
}

impl Put {
    fn need(&mut self, writer: &Writer) -> Need {
        *self.need.get_or_insert_with(|| {
            let (mut need, _) = need_of_changes(&self.followers, writer);
            need.is_send = true;
            for message in &self.messages {
                let size = message.size as usize;
                let len = entry::message_len(&message.names, &message.progress, size);
                // A payload that replaces another may have to be copied before its room is free.
                need.bytes += len * (1 + u64::from(message.names.coalesces));
                need.longest = need.longest.max(len);
            }
            need
        })
    }

    fn holds(&self, id: MessageId) -> bool {
        // The ids of a batch are in order.
        (self
            .messages
            .binary_search_by_key(&id, |message| message.id))
        .is_ok()
    }

    fn follow_with(&mut self, change: Change) {
        self.followers.push(change);
        self.need = None;
    }

    fn push(&mut self, writer: &mut Writer, segments: &Segments) -> Result<(), Fault> {
        let mut payloads = &self.payloads[..];
        for new in self.messages.drain(..) {
            let payload;
            (payload, payloads) = payloads.split_at(new.size as usize);
            let message = Message {
                id: new.id,
                names: new.names,
                progress: new.progress,
                payload,
            };
            writer.push_message(segments, &message)?;
        }
        (self.followers.drain(..)).try_for_each(|change| push_if_known(change, writer, segments))
    }
}

/// The room for some changes, and whether they include an error text or a note.
fn need_of_changes<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    writer: &Writer,
) -> (Need, bool) {
    let (mut need, mut has_extras) = (Need::default(), false);
    for change in changes {
        let len = entry::change_len(change);
        need.bytes += len;
        match change {
            Change::Note(..) => {
                has_extras = true;
                need.longest = need.longest.max(len);
            }
            Change::Progress(id, progress) | Change::Replaced { id, progress, .. }
                if progress.attempts.error.is_some() =>
            {
                // The text takes room once more, when compaction copies the message with it.
                let error_len = entry::error_len(progress) as u64;
                let message_len = writer.index.size_without_error(*id);
                has_extras = true;
                need.bytes += error_len;
                need.longest = need.longest.max(message_len + error_len);
            }
            _ => {}
        }
    }
    (need, has_extras)
}

fn drop_extras(change: &mut Change) {
    match change {
        Change::Progress(_, progress) | Change::Replaced { progress, .. } => {
            progress.attempts.error = None;
        }
        // What an earlier note of this id said is no longer true.
        Change::Note(id, _) => *change = Change::Forget(*id),
        _ => {}
    }
}

/// The messages that a change is about.
fn subjects(change: &Change) -> impl Iterator<Item = MessageId> {
    let (first, second) = match *change {
        Change::Received(id) | Change::Progress(id, _) | Change::Gone(id) => (Some(id), None),
        Change::Replaced { id, from, .. } => (Some(id), Some(from)),
        Change::Note(..) | Change::Forget(_) => (None, None),
    };
    first.into_iter().chain(second)
}

/// The last unwritten send that holds a message that the change is about.
fn unwritten_subject<'a>(
    change: &Change,
    writer: &Writer,
    puts: &'a mut VecDeque<Put>,
) -> Option<&'a mut Put> {
    if puts.is_empty() || subjects(change).all(|id| writer.index.contains(id)) {
        return None;
    }
    (puts.iter_mut().rev()).find(|put| subjects(change).any(|id| put.holds(id)))
}

fn push_if_known(change: Change, writer: &mut Writer, segments: &Segments) -> Result<(), Fault> {
    if subjects(&change).all(|id| writer.index.contains(id)) {
        writer.push_change(segments, change)?;
    }
    Ok(())
}

fn over_limit() -> StorageError {
    let text = "the queue is at its disk_limit";
    StorageError::new(io::Error::new(io::ErrorKind::StorageFull, text))
}
