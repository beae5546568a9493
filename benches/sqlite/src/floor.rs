//! What the disk alone takes: the same writes and syncs, with no queue round them.

use std::fs::File;
use std::io::{Seek, Write};
use std::time::{Duration, Instant};

use crate::{BATCH_LEN, PAYLOAD_LEN, Result, Shape};

/// About what a record takes besides its payload, and so also what a receive or an ack takes.
const OVERHEAD: usize = 25;
static ZEROS: [u8; 64 << 10] = [0; _];

pub fn measure(shape: Shape, count: usize) -> Result<Duration> {
    let record = PAYLOAD_LEN + OVERHEAD;
    // Senders at their best all share every sync.
    let (messages, bytes, syncs) = match shape {
        Shape::Reopened => (1, record, true),
        Shape::Senders(threads) => (threads, threads * record, true),
        Shape::Batches => (BATCH_LEN, BATCH_LEN * record, true),
        Shape::ReceiveAndAck | Shape::ReceiveAndAckAsync => (1, 2 * OVERHEAD, false),
    };
    let (writes, bytes) = (count.div_ceil(messages), vec![b'x'; bytes]);
    let folder = tempfile::tempdir()?;
    let mut file = File::create(folder.path().join("log"))?;
    // A file that need not grow syncs sooner. The time for this is left out, unlike the queue's.
    for _ in 0..(writes * bytes.len()).div_ceil(ZEROS.len()) {
        file.write_all(&ZEROS)?;
    }
    file.sync_all()?;
    file.rewind()?;

    let start = Instant::now();
    for _ in 0..writes {
        file.write_all(&bytes)?;
        if syncs {
            file.sync_data()?;
        }
    }
    Ok(start.elapsed())
}
