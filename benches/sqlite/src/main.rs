//! Prints Markdown tables: a durable queue against SQLite, and the time to open a backlog.
//!
//! An argument picks rows by name, such as `16` or `backlog`. `--quick` takes one round with a
//! tenth of the messages: enough to see that all is in order, not to quote.
//! `4GB` alone asks for a backlog far beyond memory, which takes another minute and 7 GB of disk.
//! The queues live in the temporary directory (`TMPDIR`), which must be on the disk to measure.

mod beyond_memory;
mod floor;
mod queue;
mod table;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use overtake::Priority;
use pollster::block_on;

use crate::{queue::Queue, table::Table};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PAYLOAD_LEN: usize = 200;
const BATCH_LEN: usize = 256;
const ROUNDS: usize = 5;
/// Enough single sends for SQLite to reach its steady state, in which it reuses its log.
const WARM_UP: usize = 600;

/// A send returns once it is synced. A receive returns once its mark would outlive a kill.
trait Contender: Sync + Sized {
    fn open(folder: &Path) -> Result<Self>;
    fn send(&self, payload: String, priority: Priority) -> Result<()>;
    fn send_batch(&self, messages: impl Iterator<Item = (String, Priority)>) -> Result<()>;
    /// Returns how many bytes of payload it received.
    fn receive_and_ack(&self, count: usize) -> Result<usize>;
    /// The same from a task. SQLite has no async form, and is spared the hop to a blocking thread.
    async fn receive_and_ack_async(&self, count: usize) -> Result<usize> {
        self.receive_and_ack(count)
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Senders(usize),
    Reopened,
    Batches,
    ReceiveAndAck,
    ReceiveAndAckAsync,
}

const SHAPES: [(&str, Shape, usize); 6] = [
    ("1 sender", Shape::Senders(1), 1_000),
    ("1 sender, reopened folder", Shape::Reopened, 1_000),
    ("16 senders", Shape::Senders(16), 3_200),
    ("batches of 256", Shape::Batches, 200 * BATCH_LEN),
    ("receive + ack", Shape::ReceiveAndAck, 200 * BATCH_LEN),
    (
        "receive + ack, async",
        Shape::ReceiveAndAckAsync,
        200 * BATCH_LEN,
    ),
];

fn main() -> Result<()> {
    let (flags, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|it| it == "--quick");
    let (rounds, divisor) = if flags.is_empty() {
        (ROUNDS, 1)
    } else {
        (1, 10)
    };
    if filters == ["4GB"] {
        return beyond_memory::print(divisor);
    }
    let selects = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    if !selects("backlog") && !SHAPES.iter().any(|(name, ..)| selects(name)) {
        return Err(format!("no row's name contains {filters:?}").into());
    }

    println!("| Messages a second | overtake | SQLite | Ratio | Floor |\n|---|--:|--:|--:|--:|");
    for (name, shape, count) in SHAPES {
        if !selects(name) {
            continue;
        }
        let count = count / divisor;
        let [mut ours, mut theirs, mut bare] = [const { Vec::new() }; 3];
        for _ in 0..rounds {
            ours.push(measure::<Queue>(shape, count)?);
            theirs.push(measure::<Table>(shape, count)?);
            bare.push(floor::measure(shape, count)?);
        }
        let [ours, theirs, bare] = [ours, theirs, bare].map(|times| count as f64 / median(times));
        println!(
            "| {name} | {ours:.0} | {theirs:.0} | {:.2} | {bare:.0} |",
            ours / theirs
        );
    }

    if selects("backlog") {
        print_times_to_open(divisor)?;
    }
    Ok(())
}

fn print_times_to_open(divisor: usize) -> Result<()> {
    println!("\n| Backlog | Open, ms | µs a message |\n|--:|--:|--:|");
    for count in [250_000, 1_000_000].map(|count| count / divisor) {
        let seconds = time_to_open(count)?;
        let each = seconds * 1e6 / count as f64;
        println!("| {count} | {:.0} | {each:.2} |", seconds * 1e3);
    }
    Ok(())
}

fn measure<C: Contender>(shape: Shape, count: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    if let Shape::Reopened = shape {
        send_singly(&C::open(folder.path())?, 1)?;
    }
    let contender = C::open(folder.path())?;
    send_singly(&contender, WARM_UP)?;
    if let Shape::ReceiveAndAck | Shape::ReceiveAndAckAsync = shape {
        send_batches(&contender, count)?;
    }

    let start = Instant::now();
    match shape {
        Shape::Reopened => send_singly(&contender, count)?,
        Shape::Senders(threads) => thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| send_singly(&contender, count / threads));
            let senders: Vec<_> = (0..threads).map(spawn).collect();
            senders
                .into_iter()
                .try_for_each(|sender| sender.join().expect("no sender panics"))
        })?,
        Shape::Batches => send_batches(&contender, count)?,
        Shape::ReceiveAndAck => assert_eq!(contender.receive_and_ack(count)?, count * PAYLOAD_LEN),
        Shape::ReceiveAndAckAsync => {
            let received = block_on(contender.receive_and_ack_async(count))?;
            assert_eq!(received, count * PAYLOAD_LEN);
        }
    }
    Ok(start.elapsed())
}

fn time_to_open(count: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    send_batches(&Queue::open(folder.path())?, count)?;
    let time_once = |_| {
        let start = Instant::now();
        let queue = Queue::open(folder.path())?;
        let elapsed = start.elapsed();
        assert_eq!(queue.len(), count);
        Ok(elapsed)
    };
    Ok(median((0..3).map(time_once).collect::<Result<_>>()?))
}

fn send_singly(contender: &impl Contender, count: usize) -> Result<()> {
    (0..count)
        .map(message)
        .try_for_each(|(payload, priority)| contender.send(payload, priority))
}

fn send_batches(contender: &impl Contender, count: usize) -> Result<()> {
    (0..count).step_by(BATCH_LEN).try_for_each(|first| {
        contender.send_batch((first..count.min(first + BATCH_LEN)).map(message))
    })
}

fn message(index: usize) -> (String, Priority) {
    ("x".repeat(PAYLOAD_LEN), Priority::ALL[index * 7 % 10])
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}
