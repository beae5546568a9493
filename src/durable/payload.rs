//! Payloads as MessagePack with named fields.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most bytes that one payload of a durable queue may take once it is encoded: 16 MiB.
pub const MAX_PAYLOAD_LEN: usize = 16 << 20;

/// Encodes a payload, and refuses one that the next `open` could not read back.
pub(super) fn encode<T: Serialize + DeserializeOwned>(payload: &T) -> io::Result<Vec<u8>> {
    let refuse = |why: String| io::Error::new(io::ErrorKind::InvalidInput, why);

    // Inside `flatten` and `untagged`, serde always decodes the human-readable form of types that
    // have two, such as `IpAddr`. So that is the form to write.
    let mut serializer = rmp_serde::Serializer::new(Vec::new())
        .with_struct_map()
        .with_human_readable();
    payload
        .serialize(&mut serializer)
        .map_err(|cause| refuse(format!("the payload does not encode: {cause}")))?;
    let bytes = serializer.into_inner();

    if bytes.len() > MAX_PAYLOAD_LEN {
        return Err(refuse(format!(
            "the payload encodes to {} bytes, and the limit is {MAX_PAYLOAD_LEN}",
            bytes.len()
        )));
    }
    decode::<T>(&bytes)
        .map_err(|cause| refuse(format!("the payload would not decode again: {cause}")))?;
    Ok(bytes)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    T::deserialize(&mut rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable())
}
