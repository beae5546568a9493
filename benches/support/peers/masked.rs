//! Ten `SegQueue` lanes and a mask of those that may hold a message, on threads and under tokio.
//!
//! A receive goes straight to the highest lane, and a send writes to the mask or wakes someone only
//! when it must. The common send and receive thus each cost what one `SegQueue` does.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst},
};

use crossbeam_queue::SegQueue;
use crossbeam_utils::{Backoff, CachePadded};
use event_listener::{Event, EventListener, IntoNotification, Listener};
use overtake::Priority;

use crate::support::{
    ends::{AsyncReceiver, AsyncSender, Ends, Messages, Receiver, Sender, Sink},
    payload::Payload,
};

pub fn open<T>(consumers: usize) -> Ends<Arc<Sending<T>>, Arc<Lanes<T>>> {
    let lanes = Arc::new(Lanes {
        lanes: Default::default(),
        occupied: Default::default(),
        sleepers: Default::default(),
        closed: AtomicBool::new(false),
        changed: Event::new(),
    });
    let sender = Arc::new(Sending(Arc::clone(&lanes)));
    (sender, vec![lanes; consumers])
}

pub struct Lanes<T> {
    lanes: [SegQueue<T>; Priority::ALL.len()],
    occupied: CachePadded<AtomicU32>,
    /// Consumers that no send has woken yet. It may count too many, which costs a needless wake-up.
    sleepers: CachePadded<AtomicUsize>,
    closed: AtomicBool,
    changed: Event,
}

enum LastLook<T> {
    Found(T),
    Closed,
    Wait(EventListener),
}

impl<T> Lanes<T> {
    #[inline]
    fn push(&self, payload: T, priority: Priority) {
        let (level, bit) = (usize::from(priority.get()), 1 << priority.get());
        self.lanes[level].push(payload);
        if self.occupied.load(SeqCst) & bit == 0 {
            self.occupied.fetch_or(bit, SeqCst);
        }
        let one_fewer = |sleepers: usize| sleepers.checked_sub(1);
        let claimed = self.sleepers.fetch_update(SeqCst, SeqCst, one_fewer);
        if claimed.is_ok() {
            self.changed.notify(1.additional());
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        loop {
            let level = self.occupied.load(SeqCst).checked_ilog2()?;
            let (lane, bit) = (&self.lanes[level as usize], 1 << level);
            if let Some(payload) = lane.pop() {
                return Some(payload);
            }
            self.occupied.fetch_and(!bit, SeqCst);
            // A send in between still saw the bit, and so did not set it.
            if !lane.is_empty() {
                self.occupied.fetch_or(bit, SeqCst);
            }
        }
    }

    /// Listens before it looks, so that no send falls between the look and the sleep.
    #[cold]
    fn last_look(&self) -> LastLook<T> {
        let listener = self.changed.listen();
        self.sleepers.fetch_add(1, SeqCst);
        let closed = self.closed.load(SeqCst);
        match self.pop() {
            Some(payload) => LastLook::Found(payload),
            None if closed => LastLook::Closed,
            None => LastLook::Wait(listener),
        }
    }
}

impl<T: Payload> Receiver<T> for Arc<Lanes<T>> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        // A thread spins and yields before it sleeps, as in crossbeam's channels.
        let backoff = Backoff::new();
        loop {
            while let Some(payload) = self.pop() {
                sink.accept(&payload);
                backoff.reset();
            }
            if !backoff.is_completed() {
                backoff.snooze();
                continue;
            }
            match self.last_look() {
                LastLook::Found(payload) => sink.accept(&payload),
                LastLook::Closed => return,
                LastLook::Wait(listener) => listener.wait(),
            }
        }
    }
}

impl<T: Payload> AsyncReceiver<T> for Arc<Lanes<T>> {
    async fn consume_async(&mut self, mut limit: usize, sink: &mut impl Sink<T>) {
        while limit > 0 {
            match self.pop().map_or_else(|| self.last_look(), LastLook::Found) {
                LastLook::Found(payload) => {
                    sink.accept(&payload);
                    limit -= 1;
                }
                LastLook::Closed => return,
                LastLook::Wait(listener) => listener.await,
            }
        }
    }
}

pub struct Sending<T>(Arc<Lanes<T>>);

impl<T> Drop for Sending<T> {
    fn drop(&mut self) {
        self.0.closed.store(true, SeqCst);
        self.0.changed.notify(usize::MAX);
    }
}

impl<T: Payload> Sender<T> for Arc<Sending<T>> {
    fn send_all(&self, messages: impl Messages<T>) {
        for (payload, priority) in messages {
            self.0.push(payload, priority);
        }
    }
}

impl<T: Payload> AsyncSender<T> for Arc<Sending<T>> {
    async fn send_all_async(&self, messages: impl Messages<T>) {
        self.send_all(messages);
    }
}
