//! Payloads as MessagePack with named fields.
//!
//! Serde does not promise that a value survives its encoding: `Some(None)` is written as `None`
//! is, and an untagged enum decodes as the first variant that fits. So every payload is decoded
//! again at its send, and refused unless it has come back the same.

mod fingerprint;
mod nesting;
#[cfg(test)]
mod tests;

use std::{any, io, mem};

use rmp_serde::config::{BytesMode, DefaultConfig, HumanReadableConfig};
use rmp_serde::decode::{Error as DecodeError, ReadRefReader};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_ignored::Path;

use self::fingerprint::fingerprint;

/// The most bytes that one payload of a durable queue may take once it is encoded: 16 MiB.
pub const MAX_PAYLOAD_LEN: usize = 16 << 20;

/// How deeply a payload may nest. Each struct, variant with data, collection and `Some` is a level.
const MAX_DEPTH: usize = 256;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the payload does not encode: {0}")]
    DoesNotEncode(String),
    #[error("the payload is nested more than {MAX_DEPTH} levels deep, which is the limit")]
    TooDeep,
    #[error("the payload encodes to {0} bytes, and the limit is {MAX_PAYLOAD_LEN}")]
    TooLong(usize),
    #[error("the payload would not decode again: {0}")]
    DoesNotDecode(#[from] DecodeError),
    #[error(
        "the payload would come back as another value, as do `Some(None)`, `Some(())` and a \
         variant of an untagged enum whose data fits an earlier one"
    )]
    Changes,
}

/// Appends a payload to `bytes`, or refuses one that could not be read back as it is, and leaves
/// `bytes` as they were.
pub(super) fn encode<T>(payload: &T, bytes: &mut Vec<u8>) -> io::Result<()>
where
    T: Serialize + DeserializeOwned + Send,
{
    let start = bytes.len();
    append(payload, bytes).map_err(|refusal| {
        bytes.truncate(start);
        io::Error::new(io::ErrorKind::InvalidInput, refusal)
    })
}

/// A hash that equal payloads share, even if they hold hash tables and so encode differently.
pub(super) fn hash(payload: &impl Serialize) -> io::Result<u64> {
    fingerprint(payload, &[]).map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))
}

/// Reads what [`encode`] wrote, in this format or in format 1.
pub(super) fn decode<T: DeserializeOwned + Send>(bytes: &[u8]) -> Result<T, DecodeError> {
    nesting::with_stack_for(bytes, || T::deserialize(&mut deserializer(bytes)))
}

fn append<T>(payload: &T, bytes: &mut Vec<u8>) -> Result<(), Refusal>
where
    T: Serialize + DeserializeOwned + Send,
{
    // This comes first because it stops at the depth limit, and the encoder does not.
    let sent = fingerprint(payload, &[])?;
    let start = bytes.len();
    let mut write = |mode| {
        bytes.truncate(start);
        serialize(payload, bytes, mode)?;
        match &bytes[start..] {
            encoded if encoded.len() > MAX_PAYLOAD_LEN => Err(Refusal::TooLong(encoded.len())),
            encoded => check(payload, sent, encoded),
        }
    };
    match write(BytesMode::Normal) {
        // As a list of numbers, a `Vec<u8>` takes up to twice its size. Raw bytes are only the
        // second choice, because serde cannot read them as a list inside `flatten` or `untagged`,
        // which a later version of the payload's type may use.
        Err(Refusal::TooLong(len)) => write(BytesMode::ForceIterables).map_err(|why| match why {
            Refusal::TooLong(_) => why,
            _ => Refusal::TooLong(len),
        }),
        result => result,
    }
}

fn serialize(payload: &impl Serialize, to: &mut Vec<u8>, mode: BytesMode) -> Result<(), Refusal> {
    // Inside `flatten` and `untagged`, serde always decodes the human-readable form of types that
    // have two, such as `IpAddr`. So that is the form to write.
    let mut serializer = rmp_serde::Serializer::new(to)
        .with_struct_map()
        .with_human_readable()
        .with_bytes(mode);
    let written = payload.serialize(&mut serializer);
    written.map_err(|cause| Refusal::DoesNotEncode(cause.to_string()))
}

fn deserializer(
    bytes: &[u8],
) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>, HumanReadableConfig<DefaultConfig>> {
    rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable()
}

/// Checks that `encoded` decodes to `payload`, whose fingerprint is `sent`.
fn check<T>(payload: &T, sent: u64, encoded: &[u8]) -> Result<(), Refusal>
where
    T: Serialize + DeserializeOwned + Send,
{
    let decoded: T = decode(encoded)?;
    if !is_same_variant(payload, &decoded) {
        return Err(Refusal::Changes);
    }
    if fingerprint(&decoded, &[])? == sent {
        return Ok(());
    }
    let unread = unread_fields::<T>(encoded)?;
    if fingerprint(&decoded, &unread)? == fingerprint(payload, &unread)? {
        return Ok(());
    }
    Err(Refusal::Changes)
}

/// Tells apart even the variants of an untagged enum that serialize alike. Any two values of a
/// type that is no enum pass, and so does a `Cow`, which always comes back owned.
fn is_same_variant<T>(one: &T, other: &T) -> bool {
    mem::discriminant(one) == mem::discriminant(other)
        || any::type_name::<T>().starts_with("alloc::borrow::Cow<")
}

/// The fields that `T` writes and chooses not to read, as with `skip_deserializing`.
#[cold]
fn unread_fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<Vec<String>, DecodeError> {
    nesting::with_stack_for(encoded, || {
        let mut fields = Vec::new();
        let _: T = serde_ignored::deserialize(&mut deserializer(encoded), |path| match path {
            Path::Map { key, .. } if !fields.contains(&key) => fields.push(key),
            _ => {}
        })?;
        Ok(fields)
    })
}
