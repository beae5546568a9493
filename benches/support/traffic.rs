//! The messages of a run, and the checksum which shows that each arrived once.

use std::{iter::Sum, ops::Range, sync::Arc};

use clap::ValueEnum;
use overtake::Priority;

use super::{ends::Sink, payload::Payload};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Mix {
    /// Even over the ten priorities
    Even,
    /// 95% at priority 1, 5% at priority 9
    Skewed,
}

impl Mix {
    fn draw(self, random: &mut fastrand::Rng) -> Priority {
        let level = match self {
            Self::Even => random.u8(..10),
            Self::Skewed if random.u8(..100) < 95 => 1,
            Self::Skewed => 9,
        };
        Priority::new(level).expect("a level below ten")
    }
}

/// A priority for each serial number, drawn before any clock starts.
#[derive(Clone)]
pub struct Traffic(Arc<[Priority]>);

impl Traffic {
    pub fn new(messages: usize, mix: Mix, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self((0..messages).map(|_| mix.draw(&mut random)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn messages<T: Payload>(
        &self,
        serials: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (T, Priority)> + Clone + Send {
        let priorities = &self.0[serials.clone()];
        serials
            .zip(priorities)
            .map(|(serial, &priority)| (T::new(serial as u64), priority))
    }

    /// All serial numbers, in runs of `depth`.
    pub fn backlogs(&self, depth: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len();
        (0..len)
            .step_by(depth)
            .map(move |start| start..len.min(start.saturating_add(depth)))
    }

    /// All serial numbers, in one run for each producer.
    pub fn shares(&self, producers: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len();
        (0..producers).map(move |n| len * n / producers..len * (n + 1) / producers)
    }

    /// Panics unless `received` is this traffic: a figure for a wrong result is worth nothing.
    pub fn verify(&self, received: Checksum) {
        let sent = Checksum::of(0..self.len() as u64);
        assert_eq!(received, sent, "what was received is not what was sent");
    }
}

/// A number that looks random, and is the same for the same `serial`.
#[inline]
pub fn scramble(serial: u64) -> u64 {
    let mixed = serial.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 1
}

/// Does not depend on order. Squares keep a loss and a repeat from cancelling out as easily as
/// they would in a plain sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checksum {
    /// Narrower than the sum, or the two are updated as one vector, which takes 3 ns a message.
    count: u32,
    squares: u64,
}

impl Checksum {
    pub fn of<T: Payload>(payloads: impl IntoIterator<Item = T>) -> Self {
        let mut checksum = Self::default();
        for payload in payloads {
            checksum.accept(&payload);
        }
        checksum
    }
}

impl<T: Payload> Sink<T> for Checksum {
    #[inline(always)]
    fn accept(&mut self, payload: &T) {
        let serial = payload.serial();
        self.count = self.count.wrapping_add(1);
        self.squares = self.squares.wrapping_add(serial.wrapping_mul(serial));
    }
}

impl Sum for Checksum {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            count: total.count.wrapping_add(part.count),
            squares: total.squares.wrapping_add(part.squares),
        })
    }
}
