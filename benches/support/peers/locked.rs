//! A `parking_lot` mutex and condvar round a `BinaryHeap`, or round ten `VecDeque`s.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, VecDeque},
    iter,
    sync::Arc,
};

use overtake::Priority;
use parking_lot::{Condvar, Mutex};

use crate::support::ends::{BATCH, Ends, Messages, Receiver, Sender, Sink};

/// The lock is taken for each message.
pub const SINGLY: bool = false;
/// The lock is taken once for a batch.
pub const BATCHED: bool = true;

pub fn open<S: Store, const BATCHES: bool>(
    consumers: usize,
) -> Ends<impl Sender<S::Payload>, impl Receiver<S::Payload>> {
    let shared = Arc::new(Shared::<S, BATCHES>::default());
    let sender = Arc::new(Sending(Arc::clone(&shared)));
    (sender, vec![shared; consumers])
}

pub trait Store: Default + Send {
    type Payload;

    fn push(&mut self, payload: Self::Payload, priority: Priority);
    fn pop(&mut self) -> Option<Self::Payload>;
}

#[derive(Default)]
struct Shared<S, const BATCHES: bool> {
    state: Mutex<State<S>>,
    filled: Condvar,
}

#[derive(Default)]
struct State<S> {
    store: S,
    closed: bool,
}

impl<S: Store, const BATCHES: bool> Shared<S, BATCHES> {
    /// Waits for a message, and lets `take_more` at the store before unlocking.
    #[inline]
    fn recv(&self, take_more: impl FnOnce(&mut S)) -> Option<S::Payload> {
        let mut state = self.state.lock();
        loop {
            if let Some(payload) = state.store.pop() {
                take_more(&mut state.store);
                return Some(payload);
            }
            if state.closed {
                return None;
            }
            self.filled.wait(&mut state);
        }
    }
}

impl<S: Store, const BATCHES: bool> Receiver<S::Payload> for Arc<Shared<S, BATCHES>> {
    fn consume(&mut self, sink: &mut impl Sink<S::Payload>) {
        let mut rest = Vec::new();
        while let Some(first) = self.recv(|store| {
            if BATCHES {
                rest.extend(iter::from_fn(|| store.pop()).take(BATCH - 1));
            }
        }) {
            sink.accept(&first);
            if BATCHES {
                rest.drain(..).for_each(|payload| sink.accept(&payload));
            }
        }
    }
}

struct Sending<S, const BATCHES: bool>(Arc<Shared<S, BATCHES>>);

impl<S, const BATCHES: bool> Drop for Sending<S, BATCHES> {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.filled.notify_all();
    }
}

impl<S: Store, const BATCHES: bool> Sender<S::Payload> for Arc<Sending<S, BATCHES>> {
    fn send_all(&self, mut messages: impl Messages<S::Payload>) {
        let Shared { state, filled } = &*self.0;
        while let Some((payload, priority)) = messages.next() {
            let mut state = state.lock();
            state.store.push(payload, priority);
            if BATCHES {
                for (payload, priority) in messages.by_ref().take(BATCH - 1) {
                    state.store.push(payload, priority);
                }
            }
            drop(state);
            filled.notify_one();
        }
    }
}

pub struct Deques<T>([VecDeque<T>; Priority::ALL.len()]);

impl<T> Default for Deques<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T: Send> Store for Deques<T> {
    type Payload = T;

    #[inline]
    fn push(&mut self, payload: T, priority: Priority) {
        self.0[usize::from(priority.get())].push_back(payload);
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        self.0.iter_mut().rev().find_map(VecDeque::pop_front)
    }
}

pub struct Heap<T> {
    entries: BinaryHeap<Entry<T>>,
    sent: u64,
}

impl<T> Default for Heap<T> {
    fn default() -> Self {
        Self {
            entries: BinaryHeap::new(),
            sent: 0,
        }
    }
}

impl<T: Send> Store for Heap<T> {
    type Payload = T;

    #[inline]
    fn push(&mut self, payload: T, priority: Priority) {
        self.sent += 1;
        let rank = (u64::from(priority.get() + 1) << 56) - self.sent;
        self.entries.push(Entry { rank, payload });
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        self.entries.pop().map(|entry| entry.payload)
    }
}

struct Entry<T> {
    /// Priority and sequence number in one word, for one comparison and a small entry.
    rank: u64,
    payload: T,
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<T> Eq for Entry<T> {}
