//! A future that the test polls by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

pub struct Task<T> {
    future: Pin<Box<dyn Future<Output = T>>>,
    alarm: Arc<Alarm>,
}

struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl<T> Task<T> {
    /// A new task counts as woken, since it is due for its first poll.
    pub fn new(future: impl Future<Output = T> + 'static) -> Self {
        Self {
            future: Box::pin(future),
            alarm: Arc::new(Alarm(AtomicBool::new(true))),
        }
    }

    pub fn is_woken(&self) -> bool {
        self.alarm.0.load(Ordering::SeqCst)
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.alarm.0.store(false, Ordering::SeqCst);
        let waker = Waker::from(Arc::clone(&self.alarm));
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }
}
