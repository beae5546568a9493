//! What a queue starts with: every live message, and as many payloads as its memory limit allows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::de::DeserializeOwned;

use super::log::{Fault, Replay};
use super::{Undecodable, payload};
use crate::types::record::{Contents, Progress, Record, Stage};
use crate::types::time::Time;

/// Decodes each payload once, so that one that does not fit `T` shows now and not at its turn.
pub(super) fn read<T: DeserializeOwned + Send>(
    replay: &Replay,
    memory_limit: usize,
) -> Result<(Contents<T>, Vec<Undecodable>), Fault> {
    let mut messages: Vec<Record<T>> = Vec::with_capacity(replay.message_count());
    let mut undecodable = Vec::new();
    // The messages whose payloads are kept, with the one that is needed last on top.
    let mut kept = BinaryHeap::new();
    let mut kept_size = 0;

    replay.messages(|message| {
        let payload = match payload::decode(message.payload) {
            Ok(payload) => payload,
            Err(cause) => {
                return undecodable.push(Undecodable {
                    id: message.id,
                    cause: cause.to_string(),
                    payload: message.payload.to_vec(),
                });
            }
        };
        kept.push((turn(&message.progress), message.id, messages.len()));
        kept_size += message.payload.len();
        messages.push(Record {
            id: message.id,
            names: message.names,
            progress: message.progress,
            payload: Some(payload),
            size: message.payload.len() as u32,
        });
        while kept_size > memory_limit
            && let Some((.., index)) = kept.pop()
        {
            messages[index].payload = None;
            kept_size -= messages[index].size as usize;
        }
    })?;

    undecodable.sort_unstable_by_key(|message| message.id);
    let contents = Contents {
        messages,
        notes: replay.notes(),
        undecodable: undecodable.iter().map(|message| message.id).collect(),
        next_id: replay.next_id(),
    };
    Ok((contents, undecodable))
}

/// Orders messages roughly by when their payloads will be needed.
fn turn(progress: &Progress) -> impl Ord + use<> {
    let is_dead = matches!(progress.stage, Stage::Dead { .. });
    let is_delayed = progress.due != Time::ZERO;
    (is_dead, is_delayed, Reverse(progress.priority))
}
