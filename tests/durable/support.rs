//! Folders, and short ways to look into a queue.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use overtake::{
    Backoff, DeadReason, ManualClock, MessageId, OpenErrorKind, Priority, PriorityQueue,
    QueueBuilder, SendOptions,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

pub trait Payload: Serialize + DeserializeOwned + Send + 'static {}
impl<T: Serialize + DeserializeOwned + Send + 'static> Payload for T {}

pub fn folder() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// Default settings, but a failed message is ready again at once.
pub fn builder<T: Payload>() -> QueueBuilder<T> {
    PriorityQueue::builder().backoff(Backoff::none())
}

pub fn open<T: Payload>(folder: impl AsRef<Path>) -> PriorityQueue<T> {
    builder().open(folder).unwrap()
}

pub fn open_at(folder: impl AsRef<Path>, clock: &ManualClock) -> PriorityQueue<u32> {
    builder().clock(clock.clone()).open(folder).unwrap()
}

/// A clock on which `span` has passed since now.
pub fn clock_after(span: Duration) -> ManualClock {
    let clock = ManualClock::new();
    clock.advance(span);
    clock
}

pub fn normal() -> SendOptions {
    SendOptions::new(Priority::NORMAL)
}

pub fn send_all<T: Payload>(
    queue: &PriorityQueue<T>,
    payloads: impl IntoIterator<Item = T>,
) -> Vec<MessageId> {
    let messages = payloads.into_iter().map(|payload| (payload, normal()));
    queue.send_batch(messages).unwrap()
}

pub fn refusal<T: Payload>(folder: impl AsRef<Path>) -> OpenErrorKind {
    builder::<T>().open(folder).unwrap_err().into_kind()
}

/// Receives and acks all that is ready.
pub fn take_ready<T: Payload>(queue: &PriorityQueue<T>) -> Vec<T> {
    let mut consumer = queue.consumer();
    std::iter::from_fn(|| Some(consumer.try_recv().ok()?.ack().unwrap())).collect()
}

pub fn waiting<T: Payload + Clone>(queue: &PriorityQueue<T>) -> Vec<T> {
    queue.browse(|view| {
        view.waiting()
            .map(|message| message.payload.clone())
            .collect()
    })
}

pub fn deaths<T: Payload + Clone>(queue: &PriorityQueue<T>) -> Vec<(T, DeadReason)> {
    queue.browse(|view| {
        view.dead_letters()
            .map(|dead| (dead.payload.clone(), dead.reason))
            .collect()
    })
}

/// Every file under `folder`, in order of name.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.push(path);
        }
    }
    found.sort();
    found
}

pub fn copy_of(original: impl AsRef<Path>) -> TempDir {
    let copy = folder();
    for file in files(original.as_ref()) {
        let target = copy.path().join(file.strip_prefix(&original).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    copy
}

pub fn size(folder: &Path) -> u64 {
    // A running queue may delete a file meanwhile.
    let found = files(folder).into_iter().flat_map(|file| file.metadata());
    found.map(|file| file.len()).sum()
}

/// Each file in which `text` stands, with the first place where it does.
pub fn places_of(text: &str, folder: &Path) -> Vec<(PathBuf, usize)> {
    let place_in = |file: PathBuf| {
        let bytes = fs::read(&file).ok()?;
        let offset = (bytes.windows(text.len())).position(|window| window == text.as_bytes())?;
        Some((file, offset))
    };
    files(folder).into_iter().filter_map(place_in).collect()
}

/// Flips one bit of the stored `text`, and returns the file that was hit.
pub fn damage(text: &str, folder: &Path) -> PathBuf {
    let (path, offset) = places_of(text, folder).remove(0);
    let mut file = fs::OpenOptions::new().write(true).open(&path).unwrap();
    file.seek(SeekFrom::Start(offset as u64)).unwrap();
    file.write_all(&[text.as_bytes()[0] ^ 1]).unwrap();
    path
}
