//! Payloads. Each carries a serial number for the checksum and is cheap to make, so that the
//! queue's own cost shows.

use std::hint::black_box;

use clap::ValueEnum;

use super::ends::Item;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum PayloadKind {
    U64,
    String,
    #[value(name = "256-bytes")]
    Block,
}

pub trait Payload: Item {
    fn new(serial: u64) -> Self;
    fn serial(&self) -> u64;
}

impl Payload for u64 {
    #[inline]
    fn new(serial: u64) -> Self {
        serial
    }

    #[inline]
    fn serial(&self) -> u64 {
        *self
    }
}

/// 256 bytes, inline.
pub type Block = [u64; 32];

impl Payload for Block {
    #[inline]
    fn new(serial: u64) -> Self {
        [serial; 32]
    }

    #[inline]
    fn serial(&self) -> u64 {
        // Otherwise the optimizer may move only the word that is read.
        black_box(self)[0]
    }
}

impl Payload for String {
    #[inline]
    fn new(serial: u64) -> Self {
        Tag::new(serial).as_str().to_owned()
    }

    #[inline]
    fn serial(&self) -> u64 {
        self.bytes()
            .rfold(0, |serial, digit| serial << 7 | u64::from(digit))
    }
}

/// Text that ends in a number, as eight ASCII characters of seven bits each. This spares the cost
/// of formatting.
pub struct Text<const LEN: usize>([u8; LEN]);

/// The number alone.
type Tag = Text<8>;

/// The name of a group or tenant, or a message's key. It is as long as "customer-1234567".
pub type Key = Text<16>;

impl<const LEN: usize> Text<LEN> {
    #[inline]
    pub fn new(number: u64) -> Self {
        let digits: [u8; 8] = std::array::from_fn(|i| (number >> (7 * i)) as u8 & 0x7f);
        let mut text = [b'-'; LEN];
        text[LEN - 8..].copy_from_slice(&digits);
        Self(text)
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("seven bits are ASCII")
    }
}
