//! Decoding recurses once for each level of nesting, so a deep payload needs a deep stack.

use std::{panic, thread};

use rmp::Marker;
use rmp_serde::decode::Error;
use serde::de::Error as _;

/// Any thread has room for this many levels.
const SHALLOW: usize = 32;
/// Format 1 had no limit but the sender's stack, which a thread's usual 8 MiB kept below this.
const DEEPEST: usize = 1 << 17;
/// Several times what a large struct takes in a debug build. Untouched stack costs no memory.
const STACK_PER_LEVEL: usize = 128 << 10;
const LARGEST_STACK: usize = 1 << 30;

/// Runs `decode` on a stack that is deep enough for the MessagePack in `bytes`.
pub(super) fn with_stack_for<T: Send>(
    bytes: &[u8],
    decode: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    if bytes.len() <= SHALLOW {
        return decode();
    }
    match depth(bytes) {
        ..=SHALLOW => decode(),
        depth @ ..=DEEPEST => thread::scope(|scope| {
            let stack = depth.saturating_mul(STACK_PER_LEVEL).min(LARGEST_STACK);
            let decoder = thread::Builder::new()
                .name("overtake-decoder".into())
                .stack_size(stack)
                .spawn_scoped(scope, decode)
                .map_err(|cause| Error::custom(format!("no thread to decode it on: {cause}")))?;
            (decoder.join()).unwrap_or_else(|panic| panic::resume_unwind(panic))
        }),
        _ => Err(Error::DepthLimitExceeded),
    }
}

/// How deeply arrays and maps nest in the first value, or in as much of it as can be read.
fn depth(mut bytes: &[u8]) -> usize {
    // How many values are still to come in the innermost collection, and in those around it.
    let (mut left, mut around) = (1, Vec::new());
    let mut deepest = 0;
    while deepest <= DEEPEST {
        if left == 0 {
            let Some(outer) = around.pop() else { break };
            left = outer;
            continue;
        }
        let Some(children) = skip_value(&mut bytes) else {
            break;
        };
        left -= 1;
        if children > 0 {
            around.push(left);
            left = children;
            deepest = deepest.max(around.len());
        }
    }
    deepest
}

/// Skips a plain value or the header of a collection, and says how many values are inside it.
fn skip_value(bytes: &mut &[u8]) -> Option<u64> {
    use Marker::*;

    let marker = Marker::from_u8(*bytes.split_off_first()?);
    let mut length = |width| {
        let digits = bytes.split_off(..width)?.iter();
        Some(digits.fold(0, |number, &digit| number << 8 | u64::from(digit)))
    };
    let size = match marker {
        FixArray(len) => return Some(len.into()),
        Array16 => return length(2),
        Array32 => return length(4),
        FixMap(len) => return Some(2 * u64::from(len)),
        Map16 => return Some(2 * length(2)?),
        Map32 => return Some(2 * length(4)?),
        FixPos(_) | FixNeg(_) | Null | True | False | Reserved => return Some(0),
        U8 | I8 => 1,
        U16 | I16 | FixExt1 => 2,
        FixExt2 => 3,
        U32 | I32 | F32 => 4,
        FixExt4 => 5,
        U64 | I64 | F64 => 8,
        FixExt8 => 9,
        FixExt16 => 17,
        FixStr(len) => len.into(),
        Str8 | Bin8 => length(1)?,
        Str16 | Bin16 => length(2)?,
        Str32 | Bin32 => length(4)?,
        Ext8 => 1 + length(1)?,
        Ext16 => 1 + length(2)?,
        Ext32 => 1 + length(4)?,
    };
    bytes.split_off(..usize::try_from(size).ok()?)?;
    Some(0)
}
