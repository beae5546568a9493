//! Picks the whole commits out of one of fjall's journals.
//!
//! Left to itself, fjall cuts a journal off at some kinds of damage, refuses it at others, and
//! allocates whatever a garbled length asks for. Numbers here are little-endian.
//!
//! | Part of a commit | Bytes |
//! |---|---|
//! | start | `01`, the count of items (4), a sequence number (8) |
//! | each item | `02`, 10 more, the lengths of key (2) and value (4, twice), the key, the value |
//! | end | `03`, the XXH3-64 of the items (8), `FJL`, `03` |

use std::io::{self, Write};

use xxhash_rust::xxh3::xxh3_64;

use super::{Damage, STORE};

/// Copies the commits up to the first that is not whole, or in a salvage all that are.
pub(super) fn copy(
    name: &str,
    journal: &[u8],
    to: &mut impl Write,
    damage: &mut Damage,
) -> io::Result<()> {
    let journal = without_padding(journal);
    let mut at = 0;
    while at < journal.len() {
        if let Some(len) = commit_len(&journal[at..]) {
            to.write_all(&journal[at..at + len])?;
            at += len;
            continue;
        }
        let unreadable = format!("{STORE}/{name} cannot be read from byte {at}");
        let mut later = at..journal.len();
        let resume = || later.find(|&next| commit_len(&journal[next..]).is_some());
        let Some(next) = damage.salvage.then(resume).flatten() else {
            damage.left_out.push(unreadable);
            break;
        };
        damage.lost.push(format!("{unreadable} to byte {next}"));
        at = next;
    }
    Ok(())
}

/// A new journal is 64 MiB of zeros.
fn without_padding(mut journal: &[u8]) -> &[u8] {
    for zeros in [&[0; 4096][..], &[0]] {
        while let Some(rest) = journal.strip_suffix(zeros) {
            journal = rest;
        }
    }
    journal
}

/// The length of the commit that `bytes` begin with, if that is whole.
fn commit_len(bytes: &[u8]) -> Option<usize> {
    let (count, rest) = bytes.strip_prefix(&[1])?.split_first_chunk()?;
    let (sequence, items) = rest.split_first_chunk()?;
    // The checksum does not cover this number, and fjall asserts that its top bit is clear.
    if u64::from_le_bytes(*sequence) >= 1 << 62 {
        return None;
    }
    let mut rest = items;
    for _ in 0..u32::from_le_bytes(*count) {
        rest = after_item(rest)?;
    }
    let items = &items[..items.len() - rest.len()];
    let (checksum, rest) = rest.strip_prefix(&[3])?.split_first_chunk()?;
    let rest = rest.strip_prefix(b"FJL\x03")?;
    (u64::from_le_bytes(*checksum) == xxh3_64(items)).then_some(bytes.len() - rest.len())
}

fn after_item(bytes: &[u8]) -> Option<&[u8]> {
    let (key_len, rest) = bytes.strip_prefix(&[2])?.get(10..)?.split_first_chunk()?;
    let (value_len, rest) = rest.get(4..)?.split_first_chunk()?;
    let rest = rest.get(u16::from_le_bytes(*key_len).into()..)?;
    rest.get(u32::from_le_bytes(*value_len).try_into().ok()?..)
}
