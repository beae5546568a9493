//! Plain channels, which ignore priority.

use crate::support::ends::{Ends, Messages, Receiver, Sender, Sink};

pub fn crossbeam<T: Send>(consumers: usize) -> Ends<impl Sender<T>, impl Receiver<T>> {
    let (sender, receiver) = crossbeam_channel::unbounded();
    (sender, vec![receiver; consumers])
}

impl<T: Send> Sender<T> for crossbeam_channel::Sender<T> {
    fn send_all(&self, messages: impl Messages<T>) {
        messages.for_each(|(payload, _)| self.send(payload).expect("a receiver is left"));
    }
}

impl<T: Send> Receiver<T> for crossbeam_channel::Receiver<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        self.iter().for_each(|payload| sink.accept(&payload));
    }
}

pub fn kanal<T: Send>(consumers: usize) -> Ends<kanal::Sender<T>, kanal::Receiver<T>> {
    let (sender, receiver) = kanal::unbounded();
    (sender, vec![receiver; consumers])
}

impl<T: Send> Sender<T> for kanal::Sender<T> {
    fn send_all(&self, messages: impl Messages<T>) {
        for (payload, _) in messages {
            self.send(payload).expect("a receiver is left");
        }
    }
}

impl<T: Send> Receiver<T> for kanal::Receiver<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        while let Ok(payload) = self.recv() {
            sink.accept(&payload);
        }
    }
}

/// The nearest that kanal comes to batches: it sends singly, but can take all that waits at once.
pub fn draining_kanal<T: Send>(consumers: usize) -> Ends<impl Sender<T>, impl Receiver<T>> {
    let (sender, receivers) = kanal(consumers);
    (sender, receivers.into_iter().map(Draining).collect())
}

struct Draining<T>(kanal::Receiver<T>);

impl<T: Send> Receiver<T> for Draining<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        let mut batch = Vec::new();
        while let Ok(first) = self.0.recv() {
            batch.push(first);
            self.0.drain_into(&mut batch).expect("a receiver is left");
            batch.drain(..).for_each(|payload| sink.accept(&payload));
        }
    }
}
