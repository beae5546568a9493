//! Times a job on threads.

use std::{
    ops::Range,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use super::{
    ends::{Ends, Receiver, Sender, Sink},
    job::{Job, Shape},
    payload::Payload,
    traffic::{Checksum, Traffic},
};

/// The time from the first send to the last receive. Making and freeing the queue are left out.
pub fn time<T: Payload>(
    (sender, mut receivers): Ends<impl Sender<T>, impl Receiver<T>>,
    Job { traffic, shape, .. }: &Job,
) -> Duration {
    let (time, received) = match *shape {
        Shape::Backlog(depth) => in_turns(sender, &mut receivers[0], traffic, depth),
        Shape::Parallel(producers, _) => in_parallel(sender, &mut receivers, traffic, producers),
    };
    traffic.verify(received);
    time
}

/// A worker loop returns only when its queue closes, so the sink sends the next backlog when it
/// has seen the last of the one before. All queues are driven this way, and keep one queue
/// throughout.
fn in_turns<T: Payload>(
    sender: impl Sender<T>,
    receiver: &mut impl Receiver<T>,
    traffic: &Traffic,
    depth: usize,
) -> (Duration, Checksum) {
    let mut refill = Refill {
        sender: Some(sender),
        traffic,
        backlogs: traffic.backlogs(depth),
        outstanding: 0,
        received: Checksum::default(),
        end: None,
    };
    let start = Instant::now();
    refill.send_backlog();
    receiver.consume(&mut refill);
    let end = refill.end.expect("every backlog arrives");
    (end - start, refill.received)
}

struct Refill<'a, S, B> {
    sender: Option<S>,
    traffic: &'a Traffic,
    backlogs: B,
    outstanding: usize,
    received: Checksum,
    end: Option<Instant>,
}

impl<S, B: Iterator<Item = Range<usize>>> Refill<'_, S, B> {
    #[inline(never)]
    fn send_backlog<T: Payload>(&mut self)
    where
        S: Sender<T>,
    {
        if let (Some(sender), Some(serials)) = (&self.sender, self.backlogs.next()) {
            self.outstanding = serials.len();
            sender.send_all(self.traffic.messages(serials));
        } else {
            self.end = Some(Instant::now());
            self.sender = None;
        }
    }
}

impl<T, S, B> Sink<T> for Refill<'_, S, B>
where
    T: Payload,
    S: Sender<T>,
    B: Iterator<Item = Range<usize>> + Send,
{
    #[inline(always)]
    fn accept(&mut self, payload: &T) {
        self.received.accept(payload);
        self.outstanding -= 1;
        if self.outstanding == 0 {
            self.send_backlog();
        }
    }
}

/// The workers read the clock themselves: a coordinating thread may get no core while they run.
fn in_parallel<T: Payload>(
    sender: impl Sender<T>,
    receivers: &mut [impl Receiver<T>],
    traffic: &Traffic,
    producers: usize,
) -> (Duration, Checksum) {
    let ready = &Barrier::new(producers + receivers.len());
    thread::scope(|scope| {
        let consumers = Vec::from_iter(receivers.iter_mut().map(|receiver| {
            scope.spawn(move || {
                let mut received = Checksum::default();
                ready.wait();
                receiver.consume(&mut received);
                (Instant::now(), received)
            })
        }));
        let shares = traffic.shares(producers).zip(vec![sender; producers]);
        let producers = Vec::from_iter(shares.map(|(serials, sender)| {
            scope.spawn(move || {
                ready.wait();
                let start = Instant::now();
                sender.send_all(traffic.messages(serials));
                start
            })
        }));

        let start = producers.into_iter().map(join).min().expect("a producer");
        let (ends, received): (Vec<_>, Vec<_>) = consumers.into_iter().map(join).unzip();
        let end = ends.into_iter().max().expect("a consumer");
        (end - start, received.into_iter().sum())
    })
}

fn join<R>(worker: thread::ScopedJoinHandle<'_, R>) -> R {
    worker.join().expect("no worker panics")
}
