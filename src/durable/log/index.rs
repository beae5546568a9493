//! What is live in the log, and where. Writing and replay keep it up to date by the same rules.

use std::collections::BTreeMap;

use super::Fault;
use super::entry::{self, Message};
use super::frame::Span;
use super::id_map::IdMap;
use super::occupancy::Occupancy;
use super::reader;
use super::segments::Segments;
use super::space::{Share, Usage};
use crate::MessageId;
use crate::types::record::{Change, Note, NoteId, Progress, Stage};
use crate::types::time::Time;

pub(super) struct Index {
    messages: IdMap<Slot>,
    /// By the position of its record, who has taken over the payload of a message that is gone.
    borrowers: BTreeMap<u64, MessageId>,
    notes: BTreeMap<NoteId, (Note, Span)>,
    usage: Usage,
    occupancy: Occupancy,
    next_id: MessageId,
}

/// A live message.
struct Slot {
    start: u64,
    len: u32,
    payload_len: u32,
    error_len: u32,
    has_deadline: bool,
    /// Whether it was received since its progress was last written.
    received: bool,
    update: Option<Box<Update>>,
}

/// How a message has come to differ from its record.
struct Update {
    progress: Progress,
    /// The record that has its payload now, and the length of that payload.
    borrowed: Option<(Span, u32)>,
}

impl Index {
    pub(super) fn new(next_id: MessageId) -> Self {
        Self {
            messages: IdMap::default(),
            borrowers: BTreeMap::new(),
            notes: BTreeMap::new(),
            usage: Usage::default(),
            occupancy: Occupancy::default(),
            next_id,
        }
    }

    pub(super) fn usage(&self) -> &Usage {
        &self.usage
    }

    /// The position of a record that no live one precedes, if any is live.
    pub(super) fn first_live(&self) -> Option<u64> {
        self.occupancy.first()
    }

    pub(super) fn next_id(&self) -> MessageId {
        self.next_id
    }

    pub(super) fn message_count(&self) -> usize {
        self.messages.len()
    }

    pub(super) fn contains(&self, id: MessageId) -> bool {
        self.messages.contains(id)
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = (NoteId, Note)> {
        self.notes.iter().map(|(id, (note, _))| (*id, note.clone()))
    }

    pub(super) fn note_span(&self, id: NoteId) -> Option<Span> {
        self.notes.get(&id).map(|(_, span)| *span)
    }

    /// The record that was written under this id.
    pub(super) fn own_span(&self, id: MessageId) -> Option<Span> {
        self.messages.get(id).map(Slot::span)
    }

    /// The record that holds this message's payload.
    pub(super) fn payload_span(&self, id: MessageId) -> Option<Span> {
        self.messages.get(id).map(|slot| slot.payload().0)
    }

    pub(super) fn size_without_error(&self, id: MessageId) -> u64 {
        let slot = self.messages.get(id);
        slot.map_or(0, |slot| slot.size_without_error().into())
    }

    /// The live message that needs the record at `span`, which was written under `id`.
    pub(super) fn user_of(&self, span: Span, id: MessageId) -> Option<MessageId> {
        match self.own_span(id) == Some(span) {
            true => Some(id),
            false => self.borrowers.get(&span.start).copied(),
        }
    }

    /// Message `id` as it is now, given one of the records that it needs.
    pub(super) fn current<'a>(
        &self,
        id: MessageId,
        mut found: Message<'a>,
        segments: &Segments,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Message<'a>, Fault> {
        let Some(slot) = self.messages.get(id) else {
            return Ok(found);
        };
        if found.id != id {
            let own = reader::read_message(segments, slot.span(), buffer)?;
            (found.id, found.names) = (id, own.names);
        } else if let Some((lender, _)) = slot.borrowed() {
            found.payload = reader::read_message(segments, lender, buffer)?.payload;
        }
        if let Some(update) = &slot.update {
            found.progress = update.progress.clone();
        }
        if slot.received {
            found.progress.stage = Stage::InFlight;
            found.progress.due = Time::ZERO;
            found.progress.attempts.just_failed = false;
        }
        Ok(found)
    }

    /// Takes in a message's record, in place of any earlier one.
    pub(super) fn insert(&mut self, span: Span, message: &Message) {
        self.next_id = self.next_id.max(message.id.plus(1));
        let error = message.progress.attempts.error.as_ref();
        let slot = Slot {
            error_len: error.map_or(0, |text| text.len() as u32),
            has_deadline: has_deadline(&message.progress),
            ..Slot::of_record((span, message.payload.len() as u32))
        };
        self.add(message.id, slot);
    }

    pub(super) fn apply(&mut self, span: Span, change: Change) {
        match change {
            Change::Received(id) => {
                if let Some(slot) = self.messages.get_mut(id) {
                    slot.received = true;
                }
            }
            Change::Progress(id, progress) => {
                if let Some(slot) = self.remove(id) {
                    let borrowed = slot.borrowed();
                    self.add(id, slot.updated(progress, borrowed));
                }
            }
            Change::Replaced { id, from, progress } => self.replace(id, from, progress),
            Change::Gone(id) => drop(self.remove(id)),
            Change::Note(id, note) => {
                self.remove_note(id);
                self.usage.add(note_share(&note, span));
                self.occupancy.add(span.start);
                self.notes.insert(id, (note, span));
            }
            Change::Forget(id) => self.remove_note(id),
        }
    }

    /// Replay may know only one of the two messages, when compaction has passed the other. A later
    /// record then sets things right, and may need the part that is known.
    fn replace(&mut self, id: MessageId, from: MessageId, progress: Progress) {
        let lent = self.remove(from).map(|lender| lender.payload());
        if let Some(slot) = self.remove(id).or(lent.map(Slot::of_record)) {
            let borrowed = lent.or(slot.borrowed());
            self.add(id, slot.updated(progress, borrowed));
        }
    }

    fn add(&mut self, id: MessageId, slot: Slot) {
        let (start, share, borrowed) = (slot.start, slot.share(), slot.borrowed());
        if let Some(earlier) = self.messages.insert(id, slot) {
            self.discount(&earlier);
        }
        self.usage.add(share);
        self.occupancy.add(start);
        if let Some((lender, _)) = borrowed {
            self.borrowers.insert(lender.start, id);
            self.occupancy.add(lender.start);
        }
    }

    fn remove(&mut self, id: MessageId) -> Option<Slot> {
        let slot = self.messages.remove(id)?;
        self.discount(&slot);
        Some(slot)
    }

    fn discount(&mut self, slot: &Slot) {
        self.usage.remove(slot.share());
        self.occupancy.remove(slot.start);
        if let Some((lender, _)) = slot.borrowed() {
            self.borrowers.remove(&lender.start);
            self.occupancy.remove(lender.start);
        }
    }

    fn remove_note(&mut self, id: NoteId) {
        if let Some((note, span)) = self.notes.remove(&id) {
            self.usage.remove(note_share(&note, span));
            self.occupancy.remove(span.start);
        }
    }
}

impl Slot {
    fn of_record((span, payload_len): (Span, u32)) -> Self {
        Self {
            start: span.start,
            len: span.len,
            payload_len,
            error_len: 0,
            has_deadline: false,
            received: false,
            update: None,
        }
    }

    fn span(&self) -> Span {
        let (start, len) = (self.start, self.len);
        Span { start, len }
    }

    fn borrowed(&self) -> Option<(Span, u32)> {
        self.update.as_ref()?.borrowed
    }

    fn payload(&self) -> (Span, u32) {
        self.borrowed().unwrap_or((self.span(), self.payload_len))
    }

    fn updated(self, progress: Progress, borrowed: Option<(Span, u32)>) -> Self {
        Self {
            has_deadline: has_deadline(&progress),
            received: false,
            update: Some(Box::new(Update { progress, borrowed })),
            ..self
        }
    }

    fn size_without_error(&self) -> u32 {
        self.len - self.error_len - self.payload_len + self.payload().1
    }

    fn share(&self) -> Share {
        let mut share = Share {
            size: self.len,
            growth: 0,
            has_deadline: self.has_deadline,
        };
        if let Some(update) = &self.update {
            share.size = self.size_without_error() + entry::error_len(&update.progress) as u32;
            let first = std::cmp::min_by_key(self.payload().0, self.span(), |span| span.start);
            share.growth = share.size.saturating_sub(first.len);
        }
        share
    }
}

fn has_deadline(progress: &Progress) -> bool {
    let is_dead = matches!(progress.stage, Stage::Dead { .. });
    !is_dead && (progress.due != Time::ZERO || progress.expires != Time::NEVER)
}

fn note_share(note: &Note, span: Span) -> Share {
    Share {
        size: span.len,
        growth: 0,
        has_deadline: matches!(note, Note::Delivery { .. } | Note::Pause { .. }),
    }
}
