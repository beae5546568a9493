//! A future that the test polls by hand.

use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

pub struct Task<T> {
    future: Pin<Box<dyn Future<Output = T>>>,
    alarm: Arc<Alarm>,
}

struct Alarm {
    woken: Mutex<bool>,
    bell: Condvar,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        *self.woken.lock().unwrap() = true;
        self.bell.notify_one();
    }
}

impl<T> Task<T> {
    /// A new task counts as woken, since it is due for its first poll.
    pub fn new(future: impl Future<Output = T> + 'static) -> Self {
        let alarm = Alarm {
            woken: Mutex::new(true),
            bell: Condvar::new(),
        };
        Self {
            future: Box::pin(future),
            alarm: Arc::new(alarm),
        }
    }

    pub fn is_woken(&self) -> bool {
        *self.alarm.woken.lock().unwrap()
    }

    /// Polls until it has to wait. With `patience`, polls again for every wake-up that comes within that time.
    pub fn poll(&mut self, patience: Option<Duration>) -> Poll<T> {
        let waker = Waker::from(Arc::clone(&self.alarm));
        loop {
            *self.alarm.woken.lock().unwrap() = false;
            let poll = self.future.as_mut().poll(&mut Context::from_waker(&waker));
            // A future that yields has woken itself.
            if poll.is_ready() || !self.is_woken_within(patience.unwrap_or_default()) {
                return poll;
            }
        }
    }

    fn is_woken_within(&self, time: Duration) -> bool {
        let Alarm { woken, bell } = &*self.alarm;
        let waited = bell.wait_timeout_while(woken.lock().unwrap(), time, |woken| !*woken);
        *waited.unwrap().0
    }
}
