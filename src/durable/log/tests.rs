//! The two guards of the room for a write, which the reserve hides from a test of the whole log.

use std::sync::Arc;

use tempfile::TempDir;

use super::index::Index;
use super::space::Space;
use super::{Fault, Message, Pending, Segments, Writer, entry, segments};
use crate::MessageId;
use crate::durable::disk::RealDisk;
use crate::durable::tests::harness::waiting;
use crate::types::key::Names;
use crate::types::record::Change;

const LEN: u64 = 64 << 10;

fn one_segment() -> (Segments, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let segments = Segments::find(Arc::new(RealDisk::new(folder.path()).unwrap())).unwrap();
    let file = segments.disk().create(&segments::name(0)).unwrap();
    segments.add(0..LEN, file);
    (segments, folder)
}

#[test]
fn a_write_past_the_last_segment_is_no_success() {
    let (segments, _folder) = one_segment();
    assert!(segments.write(LEN - 10, &[1; 10]).is_ok());
    let refusal = segments.write(LEN - 10, &[1; 11]);
    assert!(matches!(refusal, Err(Fault::Damaged(text)) if text.contains("cut short")));
}

#[test]
fn an_error_text_asks_for_room_to_copy_its_whole_message() {
    let (segments, _folder) = one_segment();
    let (id, space) = (MessageId(1), Space::new(None, segments.layout(0)));
    let mut writer = Writer::new(Index::new(id), space, 0, 0);
    let mut message = Message {
        id,
        names: Names::default(),
        progress: waiting(),
        payload: &[0; 20_000],
    };
    message.progress.attempts.error = Some(Arc::new("e".repeat(1000)));
    assert!(writer.push_message(&segments, &message).is_ok());

    message.progress.attempts.error = Some(Arc::new("e".repeat(3000)));
    let mut pending = Pending::default();
    pending.add_changes(&mut vec![Change::Progress(id, message.progress.clone())]);
    let need = pending.next_need(&writer).unwrap();

    let copy = entry::message_len(&message.names, &message.progress, message.payload.len());
    assert!(need.longest.abs_diff(copy) <= 64, "{need:?} for {copy}");
    // Once in the change, and once more in the copy.
    assert!((6000..6200).contains(&need.bytes), "{need:?}");
}
