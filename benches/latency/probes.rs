//! Ways to time single messages. A payload is the instant of its send.

use std::{
    iter, thread,
    time::{Duration, Instant},
};

use overtake::Priority;

use crate::{
    Options,
    support::{
        ends::{Ends, Receiver, Sender, Sink},
        rounds,
        table::{Table, figure},
    },
};

/// Far longer than any of the queues spins before it parks.
pub const TIME_TO_PARK: Duration = Duration::from_millis(1);

/// `None` marks a message that is only there to wait.
pub type Stamp = Option<Instant>;

pub trait Probe {
    /// The latency of each timed message, in ns.
    fn sample<S: Sender<Stamp>, R: Receiver<Stamp>>(
        &self,
        open: impl Fn() -> Ends<S, R>,
    ) -> Vec<f64>;

    fn label(&self, queue: &str) -> String {
        queue.to_owned()
    }
}

/// Takes two quantiles of each row's samples in each round, and reports the median round for each.
pub fn quantile_table<S>(
    options: &Options,
    part: &str,
    rows: impl IntoIterator<Item = (String, S)>,
    sample: impl Fn(&S) -> Vec<f64>,
) -> Table {
    let mut rows = Vec::from_iter(rows);
    rows.retain(|(name, _)| options.selects(part, name));
    let results = rounds::interleave(options.common.rounds, &rows, |(_, subject)| {
        let mut samples = sample(subject);
        [0.5, 0.99].map(|fraction| rounds::quantile(&mut samples, fraction))
    });
    let mut table = Table::new("", ["median", "p99"]);
    for ((name, _), by_round) in rows.iter().zip(results) {
        table.row(name, rounds::median_of_each(&by_round).map(figure));
    }
    table
}

pub struct WakeUp {
    pub samples: usize,
}

impl Probe for WakeUp {
    fn sample<S: Sender<Stamp>, R: Receiver<Stamp>>(
        &self,
        open: impl Fn() -> Ends<S, R>,
    ) -> Vec<f64> {
        let (sender, mut receivers) = open();
        let mut stopwatch = Stopwatch::<S>::new(self.samples, None);
        thread::scope(|scope| {
            scope.spawn(|| receivers[0].consume(&mut stopwatch));
            for _ in 0..self.samples {
                thread::sleep(TIME_TO_PARK);
                send_stamp(&sender);
            }
            drop(sender);
        });
        stopwatch.finish()
    }
}

pub struct PingPong {
    pub samples: usize,
}

impl Probe for PingPong {
    fn sample<S: Sender<Stamp>, R: Receiver<Stamp>>(
        &self,
        open: impl Fn() -> Ends<S, R>,
    ) -> Vec<f64> {
        let ((ping, mut pings), (pong, mut pongs)) = (open(), open());
        thread::scope(|scope| {
            scope.spawn(|| pings[0].consume(&mut Echo(pong)));
            one_after_another(self.samples, ping, &mut pongs[0])
        })
    }
}

struct Echo<S>(S);

impl<S: Sender<Stamp>> Sink<Stamp> for Echo<S> {
    fn accept(&mut self, stamp: &Stamp) {
        self.0.send_all(iter::once((*stamp, Priority::HIGHEST)));
    }
}

pub struct Urgent {
    pub samples: usize,
    pub backlog: usize,
}

impl Probe for Urgent {
    fn sample<S: Sender<Stamp>, R: Receiver<Stamp>>(
        &self,
        open: impl Fn() -> Ends<S, R>,
    ) -> Vec<f64> {
        let (sender, mut receivers) = open();
        sender.send_all(iter::repeat_n((None, Priority::LOW), self.backlog));
        one_after_another(self.samples, sender, &mut receivers[0])
    }

    fn label(&self, queue: &str) -> String {
        format!("{queue}, behind {}", self.backlog)
    }
}

fn send_stamp(sender: &impl Sender<Stamp>) {
    sender.send_all(iter::once((Some(Instant::now()), Priority::HIGHEST)));
}

/// Sends each timed message when the one before has arrived.
fn one_after_another(
    samples: usize,
    sender: impl Sender<Stamp>,
    receiver: &mut impl Receiver<Stamp>,
) -> Vec<f64> {
    let mut stopwatch = Stopwatch::new(samples, Some(sender));
    stopwatch.send_next();
    receiver.consume(&mut stopwatch);
    stopwatch.finish()
}

struct Stopwatch<S> {
    latencies: Vec<f64>,
    samples: usize,
    /// Sends the next timed message, and closes its queue after the last.
    sender: Option<S>,
}

impl<S: Sender<Stamp>> Stopwatch<S> {
    fn new(samples: usize, sender: Option<S>) -> Self {
        Self {
            latencies: Vec::with_capacity(samples),
            samples,
            sender,
        }
    }

    fn send_next(&mut self) {
        if self.latencies.len() == self.samples {
            self.sender = None;
        } else if let Some(sender) = &self.sender {
            send_stamp(sender);
        }
    }

    fn finish(self) -> Vec<f64> {
        assert_eq!(self.latencies.len(), self.samples, "each arrives once");
        self.latencies
    }
}

impl<S: Sender<Stamp>> Sink<Stamp> for Stopwatch<S> {
    fn accept(&mut self, stamp: &Stamp) {
        if let Some(sent) = stamp {
            self.latencies.push(sent.elapsed().as_secs_f64() * 1e9);
            self.send_next();
        } else {
            assert!(
                self.sender.is_none(),
                "the backlog passed an urgent message"
            );
        }
    }
}
