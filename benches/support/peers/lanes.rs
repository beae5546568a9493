//! Ten `crossbeam-channel` lanes, scanned from the top, with `Select` to wait.

use crossbeam_channel::{self as channel, Select, TryRecvError};
use overtake::Priority;

use crate::support::ends::{Ends, Messages, Receiver, Sender, Sink};

/// The scan calls `try_recv` on each lane, which costs a fence for each empty one.
pub const PLAIN: bool = false;
/// The scan passes over lanes that are `is_empty`, which costs two loads.
pub const SKIP_EMPTY: bool = true;

const LANES: usize = Priority::ALL.len();

pub fn open<T: Clone, const SKIP: bool>(consumers: usize) -> Ends<Inlets<T>, Outlets<T, SKIP>> {
    let lanes: [_; LANES] = std::array::from_fn(|_| channel::unbounded());
    let inlets = Inlets(lanes.each_ref().map(|(sender, _)| sender.clone()));
    let outlets = Outlets(lanes.map(|(_, receiver)| receiver));
    (inlets, vec![outlets; consumers])
}

#[derive(Clone)]
pub struct Inlets<T>([channel::Sender<T>; LANES]);

impl<T> Inlets<T> {
    #[inline]
    pub fn send(&self, payload: T, priority: Priority) {
        let lane = &self.0[usize::from(priority.get())];
        lane.send(payload).expect("a receiver is left");
    }
}

impl<T: Clone + Send> Sender<T> for Inlets<T> {
    fn send_all(&self, messages: impl Messages<T>) {
        for (payload, priority) in messages {
            self.send(payload, priority);
        }
    }
}

#[derive(Clone)]
pub struct Outlets<T, const SKIP: bool>([channel::Receiver<T>; LANES]);

impl<T, const SKIP: bool> Outlets<T, SKIP> {
    #[inline]
    pub fn scan(&self) -> Option<T> {
        let from_the_top = self.0.iter().rev();
        from_the_top
            .filter(|lane| !(SKIP && lane.is_empty()))
            .find_map(|lane| lane.try_recv().ok())
    }
}

impl<T: Send, const SKIP: bool> Receiver<T> for Outlets<T, SKIP> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        let mut select = Select::new();
        for lane in &self.0 {
            select.recv(lane);
        }
        let mut connected = LANES;
        while connected > 0 {
            while let Some(payload) = self.scan() {
                sink.accept(&payload);
            }
            let ready = select.ready();
            // A lane with a message is left to the scan, as a higher one may have one too.
            if self.0[ready].is_empty() {
                match self.0[ready].try_recv() {
                    Ok(payload) => sink.accept(&payload),
                    Err(TryRecvError::Empty) => {}
                    Err(TryRecvError::Disconnected) => {
                        select.remove(ready);
                        connected -= 1;
                    }
                }
            }
        }
    }
}
