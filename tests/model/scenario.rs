//! What a test case is made of: settings and operations, as plain data.

use std::fmt;
use std::time::Duration;

use overtake::{AckMode, Dispatch, Order, Overflow, Priority};

/// Every duration in a scenario is a whole number of ticks, or [`NEVER`].
pub const TICK: Duration = Duration::from_secs(1);
pub const NEVER: Duration = Duration::MAX;

/// One queue from its start to its shutdown. The next life inherits what is left.
#[derive(Clone)]
pub struct Life {
    pub settings: Settings,
    pub steps: Vec<Op>,
    /// Whether to look at the queue between steps. That can bring its books up to date, and so
    /// hide a fault, which is why some lives are judged by their results and their end alone.
    pub inspected: bool,
    /// Whether it is shut down with deliveries still in hand.
    pub ends_abruptly: bool,
    /// How long it is from the shutdown to the next start.
    pub downtime: Duration,
}

/// One line for each step, which is how a failing case is best read.
impl fmt::Debug for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, inspected: {}", self.settings, self.inspected)?;
        for step in &self.steps {
            writeln!(f, "  {step:?}")?;
        }
        let Self {
            ends_abruptly,
            downtime,
            ..
        } = self;
        write!(f, "ends_abruptly: {ends_abruptly}, downtime: {downtime:?}")
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub order: Order,
    pub max_redeliveries: u32,
    pub backoff: Wait,
    pub graveyard: Graveyard,
    pub ack_timeout: Option<Duration>,
    pub bound: Option<Bound>,
    pub max_in_flight: Option<usize>,
    pub rate_limit: Option<(u32, Duration)>,
}

/// A backoff that the model can look into.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    None,
    Fixed(Duration),
    Exponential { first: Duration, max: Duration },
}

/// Where dead letters go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Graveyard {
    Unlimited,
    Limited(usize),
    Callback,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub capacity: usize,
    pub headroom: Vec<(Priority, usize)>,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug)]
pub struct ConsumerSettings {
    pub prefetch: usize,
    pub dispatch: Dispatch,
    pub ack_mode: AckMode,
    pub min_priority: Priority,
}

/// The options of one send.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Letter {
    pub priority: Priority,
    pub delay: Option<Duration>,
    pub ttl: Option<Duration>,
    pub group: Option<char>,
    pub dedup_key: Option<char>,
}

/// One of however many there are when its step runs, so that a step still means something after
/// shrinking has removed earlier ones.
#[derive(Clone, Copy, Debug)]
pub struct Pick(pub usize);

impl Pick {
    pub fn below(self, len: usize) -> Option<usize> {
        self.0.checked_rem(len)
    }

    pub fn of<T>(self, items: &mut [T]) -> Option<&mut T> {
        self.below(items.len()).map(|index| &mut items[index])
    }

    pub fn take<T>(self, items: &mut Vec<T>) -> Option<T> {
        self.below(items.len()).map(|index| items.remove(index))
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    TrySend(Letter),
    /// `send_async`. If it has to wait, it stays in line during later steps.
    Send(Letter),
    /// `send_batch_async`, likewise.
    SendBatch(Vec<Letter>),
    AbandonSend(Pick),

    Attach(ConsumerSettings),
    Detach(Pick),
    TryRecv(Pick),
    /// `recv_async`. If it has to wait, it does so until its consumer is picked again.
    Recv(Pick),
    /// `recv_batch_async`, likewise.
    RecvBatch(Pick, usize),

    /// Settles a delivery or a whole batch.
    Settle(Pick, Settlement),
    Extend(Pick, Duration),
    AckAll(Pick),
    Recover(Pick),

    Advance(Duration),
    Cancel(Pick),
    Reprioritize(Pick, Priority),
    /// Redrives the dead letters whose payload is a multiple of this.
    Redrive(u32),
    TakeDeadLetters,
    Drain,
    Pause,
    Resume,
    Close,
    Shutdown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settlement {
    Ack,
    Nack,
    NackAfter(Duration),
    Fail(&'static str),
    RetryAfter(&'static str, Duration),
    Permanent(&'static str),
    Reject(&'static str),
    Release,
    Drop,
    DropInPanic,
}
