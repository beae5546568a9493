//! The changes that a durable queue has yet to hand to its store.

use crate::types::record::{Change, Note, NoteId};

pub(super) struct Journal {
    is_on: bool,
    changes: Vec<Change>,
    next_note: u64,
}

impl Journal {
    pub(super) fn new(is_on: bool) -> Self {
        Self {
            is_on,
            changes: Vec::new(),
            next_note: 0,
        }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        cfg!(feature = "durable") && self.is_on
    }

    #[inline]
    pub(super) fn record(&mut self, change: impl FnOnce() -> Change) {
        if self.is_on() {
            self.changes.push(change());
        }
    }

    /// Gives a note its id. Ids grow, so they also keep deliveries in order.
    #[inline]
    pub(super) fn note(&mut self, note: impl FnOnce() -> Note) -> NoteId {
        let id = NoteId(self.next_note);
        self.next_note += 1;
        self.record(|| Change::Note(id, note()));
        id
    }

    #[inline]
    pub(super) fn forget(&mut self, id: NoteId) {
        self.record(|| Change::Forget(id));
    }

    /// Replaces the note in `kept` with `note`. Either may be none.
    pub(super) fn revise(&mut self, kept: &mut Option<NoteId>, note: Option<Note>) {
        kept.take().inspect(|old| self.forget(*old));
        *kept = note.map(|note| self.note(|| note));
    }

    /// Takes note of an id from an earlier run.
    pub(super) fn recall(&mut self, id: NoteId) {
        self.next_note = self.next_note.max(id.0 + 1);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        !cfg!(feature = "durable") || self.changes.is_empty()
    }

    pub(super) fn changes(&mut self) -> &mut Vec<Change> {
        &mut self.changes
    }
}
