//! Holds up a queue's own thread, so that async sends stay pending for as long as a test likes.

use std::pin::{Pin, pin};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread::{self, ThreadId};

use futures::FutureExt;
use overtake::PriorityQueue;

use crate::support::Payload;

/// While it lives, the queue's thread is stuck in a waker. Blocking calls still do their own work.
pub struct Stall {
    _ends_by_its_drop: Sender<()>,
}

struct Trap {
    test: ThreadId,
    /// Says whether the queue's thread was caught. If not, the flush has only yielded.
    woken: Sender<bool>,
    end: Mutex<Receiver<()>>,
}

impl Wake for Trap {
    fn wake(self: Arc<Self>) {
        let is_caught = thread::current().id() != self.test;
        if self.woken.send(is_caught).is_ok() && is_caught {
            self.end.lock().unwrap().recv().unwrap_err();
        }
    }
}

impl Stall {
    /// No other thread may be using the queue.
    pub fn of<T: Payload>(queue: &PriorityQueue<T>) -> Self {
        loop {
            let ((woken, wakes), (stall, end)) = (mpsc::channel(), mpsc::channel());
            let (test, end) = (thread::current().id(), Mutex::new(end));
            let waker = Waker::from(Arc::new(Trap { test, woken, end }));
            let mut flush = pin!(queue.flush_async());
            let poll = flush.as_mut().poll(&mut Context::from_waker(&waker));
            if poll.is_pending() && wakes.recv().unwrap() {
                return Self {
                    _ends_by_its_drop: stall,
                };
            }
        }
    }
}

/// Starts a send, and leaves it where it has been admitted and waits for the disk.
pub fn begin<T: Payload, F: Future>(queue: &PriorityQueue<T>, send: F) -> Pin<Box<F>> {
    let (mut send, _stall) = (Box::pin(send), Stall::of(queue));
    // A poll may only yield, but the next one then goes on.
    for _ in 0..2 {
        assert!(send.as_mut().now_or_never().is_none());
    }
    send
}
