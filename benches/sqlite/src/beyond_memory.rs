//! Fills, opens and drains 4 GB of 10 KB payloads, with the default `memory_limit`.
//!
//! Each phase runs in a process of its own, so that it shows its own peak of memory.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use overtake::Priority;

use crate::queue::Queue;
use crate::{Result, median};

const PAYLOAD_LEN: usize = 10_000;
const BATCH_LEN: usize = 100;
const FOLDER: &str = "OVERTAKE_BENCH_FOLDER";

pub fn print(divisor: usize) -> Result<()> {
    let count = 400_000 / divisor;
    if let Some(folder) = env::var_os(FOLDER) {
        return open_and_drain(folder.as_ref(), count);
    }
    println!("| Phase | Seconds | Peak memory, MB | Urgent receive, µs |\n|---|--:|--:|--:|");
    let folder = tempfile::tempdir()?;
    let queue = Queue::builder().open(&folder)?;
    send(&queue, 0..10)?;
    print_row("ten messages", Duration::ZERO, Some(&queue))?;

    let start = Instant::now();
    for first in (10..count).step_by(BATCH_LEN) {
        send(&queue, first..count.min(first + BATCH_LEN))?;
    }
    print_row("fill", start.elapsed(), Some(&queue))?;
    drop(queue);

    let mut child = Command::new(env::current_exe()?);
    child.args(env::args().skip(1)).env(FOLDER, folder.path());
    match child.status()? {
        status if status.success() => Ok(()),
        status => Err(format!("the second process ended with {status}").into()),
    }
}

fn open_and_drain(folder: &Path, count: usize) -> Result<()> {
    let start = Instant::now();
    let queue = Queue::builder().open(folder)?;
    print_row("open", start.elapsed(), Some(&queue))?;

    let (start, mut consumer) = (Instant::now(), queue.consumer());
    for _ in 0..count {
        assert_eq!(consumer.try_recv()?.ack()?.len(), PAYLOAD_LEN);
    }
    assert!(queue.is_empty());
    print_row("drain", start.elapsed(), None)
}

/// Spreads the messages over all priorities but the highest.
fn send(queue: &Queue, numbers: std::ops::Range<usize>) -> Result<()> {
    let message = |number| ("x".repeat(PAYLOAD_LEN), Priority::ALL[number % 9]);
    queue.send_batch(numbers.map(message))?;
    Ok(())
}

fn print_row(phase: &str, took: Duration, queue: Option<&Queue>) -> Result<()> {
    let urgent = queue.map(urgent_receive).transpose()?;
    let urgent = urgent.map_or(String::new(), |seconds| format!("{:.1}", seconds * 1e6));
    let peak = peak_memory().map_or("unknown".to_owned(), |bytes| {
        (bytes / 1_000_000).to_string()
    });
    println!(
        "| {phase} | {:.1} | {peak} | {urgent} |",
        took.as_secs_f64()
    );
    Ok(())
}

fn urgent_receive(queue: &Queue) -> Result<f64> {
    let mut consumer = queue.consumer();
    let time_one = |_| {
        let id = queue.send("x".repeat(PAYLOAD_LEN), Priority::HIGHEST)?;
        let start = Instant::now();
        let delivery = consumer.recv()?;
        let elapsed = start.elapsed();
        assert_eq!(delivery.id(), id);
        delivery.ack()?;
        Ok(elapsed)
    };
    Ok(median((0..101).map(time_one).collect::<Result<_>>()?))
}

/// The most bytes that this process has had in memory, on Linux.
fn peak_memory() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mut words = status.split_whitespace().skip_while(|&it| it != "VmHWM:");
    Some(words.nth(1)?.parse::<u64>().ok()? * 1024)
}
