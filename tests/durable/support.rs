//! Folders, and short ways to look into a queue.

use std::fs;
use std::path::{Path, PathBuf};

use overtake::{Backoff, OpenErrorKind, PriorityQueue, QueueBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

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
