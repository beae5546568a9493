//! Walks the records of the store, and puts those of each message together.
//!
//! | Key | Value |
//! |---|---|
//! | id, `00` | the status at the send, then the payload |
//! | id, `01` | the latest status, if there has been another |
//! | nine bytes `FF` | the [`Head`] |

use fjall::{Keyspace, Slice};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::record::Head;
use super::{Damage, OpenErrorKind, STORE, guarded};
use crate::MessageId;

const SENT: u8 = 0;
const LATEST: u8 = 1;
const HEAD_KEY: [u8; 9] = [0xFF; 9];
/// How many ids a salvage looks up one by one, before it tries to walk on.
const LOOKUPS: u64 = 256;

pub(super) struct Message {
    pub(super) id: MessageId,
    pub(super) sent: Slice,
    pub(super) latest: Option<Slice>,
}

/// What the store says that it holds, and the digest of what it does hold.
pub(super) struct Found {
    pub(super) head: Head,
    pub(super) digest: u32,
}

type Visit<'a> = &'a mut dyn FnMut(Message, &mut Damage) -> Result<(), OpenErrorKind>;

/// Visits every message, in the order of their ids.
pub(super) fn messages(
    records: &Keyspace,
    damage: &mut Damage,
    visit: Visit,
) -> Result<Found, OpenErrorKind> {
    let head = match guarded(|| records.get(HEAD_KEY)) {
        Ok(head) => head.and_then(|bytes| Head::decode(&bytes)),
        Err(OpenErrorKind::Damaged(what)) => damage.report(what).map(|()| None)?,
        Err(refused) => return Err(refused),
    };
    let head = head.unwrap_or_default();
    let mut scan = Scan {
        records,
        damage,
        visit,
        next_id: 0,
        current: None,
        digest: 0,
        unreadable: None,
    };
    scan.run(head.last_id)?;
    let digest = scan.digest;
    Ok(Found { head, digest })
}

struct Scan<'a, 'b> {
    records: &'a Keyspace,
    damage: &'a mut Damage,
    visit: Visit<'b>,
    /// The lowest id of which no record has been read.
    next_id: u64,
    /// The last message read, whose latest status may be the next record.
    current: Option<Message>,
    digest: u32,
    /// The first and the last id that could not be looked up.
    unreadable: Option<(u64, u64)>,
}

impl Scan<'_, '_> {
    fn run(&mut self, last_id: u64) -> Result<(), OpenErrorKind> {
        let mut is_reported = false;
        while let Some(what) = self.walk()? {
            if !std::mem::replace(&mut is_reported, true) {
                self.damage.report(what)?;
            }
            if self.next_id > last_id {
                break;
            }
            // A walk reads all tables side by side, and so stops at a bad block in any of them. A
            // lookup reads no further than the newest table that has its key.
            for id in self.next_id..=last_id.min(self.next_id + LOOKUPS) {
                self.look_up(id)?;
            }
        }
        if let Some((first, last)) = self.unreadable {
            let what = format!("messages with ids from {first} to {last} may be lost");
            self.damage.report(what)?;
        }
        self.finish_message()
    }

    /// Reads on to the end, or to damage, which it then describes.
    fn walk(&mut self) -> Result<Option<String>, OpenErrorKind> {
        let mut records = self.records.range(key(self.next_id, SENT)..HEAD_KEY);
        loop {
            match guarded(|| records.next().map(|next| next.into_inner()).transpose()) {
                Ok(Some((key, value))) => self.add(&key, value)?,
                Ok(None) => return Ok(None),
                Err(OpenErrorKind::Damaged(what)) => return Ok(Some(what)),
                Err(refused) => return Err(refused),
            }
        }
    }

    fn look_up(&mut self, id: u64) -> Result<(), OpenErrorKind> {
        self.next_id = id + 1;
        for part in [SENT, LATEST] {
            match guarded(|| self.records.get(key(id, part))) {
                Ok(Some(value)) => self.add(&key(id, part), value)?,
                Ok(None) => break,
                Err(OpenErrorKind::Damaged(_)) if part == LATEST => {}
                Err(OpenErrorKind::Damaged(_)) => {
                    self.unreadable.get_or_insert((id, id)).1 = id;
                    break;
                }
                Err(refused) => return Err(refused),
            }
        }
        Ok(())
    }

    fn add(&mut self, key: &[u8], value: Slice) -> Result<(), OpenErrorKind> {
        let (id, part) = match key.split_first_chunk() {
            Some((id, &[part @ (SENT | LATEST)])) if *id <= MessageId::LIMIT.0.to_be_bytes() => {
                (MessageId(u64::from_be_bytes(*id)), part)
            }
            _ => return (self.damage).report(format!("{STORE} holds a record of no known kind")),
        };
        self.next_id = id.0 + 1;
        let hash = xxh3_64_with_seed(&value, id.0) as u32;
        self.digest = self.digest.wrapping_add(hash);

        if part == SENT {
            self.finish_message()?;
            self.current = Some(Message {
                id,
                sent: value,
                latest: None,
            });
        } else if let Some(message) = self.current.as_mut().filter(|message| message.id == id) {
            message.latest = Some(value);
        }
        Ok(())
    }

    fn finish_message(&mut self) -> Result<(), OpenErrorKind> {
        let message = self.current.take();
        message.map_or(Ok(()), |message| (self.visit)(message, self.damage))
    }
}

fn key(id: u64, part: u8) -> [u8; 9] {
    let mut key = [part; 9];
    key[..8].copy_from_slice(&id.to_be_bytes());
    key
}
