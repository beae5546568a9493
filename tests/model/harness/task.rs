//! A future that the test polls by hand.

use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

/// Far more than a yield and a wait for the disk can need.
const MOST_POLLS: usize = 100;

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

    /// Polls until the future is ready or asleep, so one that only yields is polled again. With
    /// `patience`, it is not taken to be asleep before that time has passed without a wake-up.
    pub fn poll(&mut self, patience: Option<Duration>) -> Poll<T> {
        let waker = Waker::from(Arc::clone(&self.alarm));
        for _ in 0..MOST_POLLS {
            *self.alarm.woken.lock().unwrap() = false;
            let poll = self.future.as_mut().poll(&mut Context::from_waker(&waker));
            if poll.is_ready() || !self.is_woken_within(patience.unwrap_or_default()) {
                return poll;
            }
        }
        panic!("a future keeps waking itself");
    }

    fn is_woken_within(&self, time: Duration) -> bool {
        if time.is_zero() {
            return self.is_woken();
        }
        let Alarm { woken, bell } = &*self.alarm;
        let waited = bell.wait_timeout_while(woken.lock().unwrap(), time, |woken| !*woken);
        *waited.unwrap().0
    }
}
