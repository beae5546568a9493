//! The record that every commit rewrites, to say what the store should hold.

use super::Fault;

#[derive(Default)]
pub(super) struct Head {
    /// How many commits have changed something.
    pub(super) commit: u64,
    pub(super) last_id: u64,
    /// The ledger's digest of all other records.
    pub(super) digest: u32,
}

impl Head {
    /// It sorts after every message, next to the newest, which keeps compactions local.
    pub(super) const KEY: &[u8] = &[0xFF; 9];

    pub(super) fn to_bytes(&self) -> [u8; 20] {
        let mut bytes = [0; 20];
        bytes[..8].copy_from_slice(&self.commit.to_be_bytes());
        bytes[8..16].copy_from_slice(&self.last_id.to_be_bytes());
        bytes[16..].copy_from_slice(&self.digest.to_be_bytes());
        bytes
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (commit, rest) = bytes.split_first_chunk()?;
        let (last_id, digest) = rest.split_first_chunk()?;
        Some(Self {
            commit: u64::from_be_bytes(*commit),
            last_id: u64::from_be_bytes(*last_id),
            digest: u32::from_be_bytes(digest.try_into().ok()?),
        })
    }

    /// The count of commits shows a lost end of the history, and the digest a hole in it.
    pub(super) fn verify(&self, confirmed: u64, digest: u32) -> Result<(), Fault> {
        if self.commit < confirmed {
            return Err(Fault::Damaged(format!(
                "{confirmed} commits were confirmed, and only {} can be read",
                self.commit
            )));
        }
        if self.digest != digest {
            return Err(Fault::Damaged(
                "its records differ from those last written".into(),
            ));
        }
        Ok(())
    }
}
