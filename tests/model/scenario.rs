//! What a test case is made of: settings and operations, as plain data.

use std::fmt;
use std::time::Duration;

use overtake::{AckMode, Dispatch, Order, Overflow, Priority};

/// Every duration in a scenario is a whole number of ticks, or [`NEVER`].
pub const TICK: Duration = Duration::from_secs(1);
pub const NEVER: Duration = Duration::MAX;

/// The name of a tenant, a group or a key. All three use the same few, so that a queue that
/// confuses them is found out.
pub type Name = char;
pub const NAMES: [Name; 3] = ['a', 'b', 'c'];

/// So many deliveries in any span of this length.
pub type Rate = (u32, Duration);

/// One queue from its start to its end. The next life inherits what is left.
#[derive(Clone)]
pub struct Life {
    pub settings: Settings,
    pub steps: Vec<Op>,
    /// Whether to look at the queue between steps. That can bring its books up to date, and so
    /// hide a fault, which is why some lives are judged by their results and their end alone.
    pub inspected: bool,
    pub end: End,
    /// How long it is from the end to the next start.
    pub downtime: Duration,
}

/// One line for each step, which is how a failing case is best read.
impl fmt::Debug for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, inspected: {}", self.settings, self.inspected)?;
        for step in &self.steps {
            writeln!(f, "  {step:?}")?;
        }
        write!(f, "end: {:?}, downtime: {:?}", self.end, self.downtime)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// A shutdown, once every delivery is settled.
    Orderly,
    /// A shutdown with deliveries still in hand. To a durable queue, that is a crash.
    Abrupt,
    /// No shutdown, so only a durable queue keeps anything.
    Dropped,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub order: Order,
    pub max_redeliveries: u32,
    pub backoff: Wait,
    pub graveyard: Graveyard,
    pub ack_timeout: Option<Duration>,
    pub limits: Limits,
    pub overflow: Overflow,
    pub headroom: Vec<(Priority, usize)>,
    pub reserves: Vec<(Priority, u32)>,
    /// For each tenant that has none of its own.
    pub tenants: TenantSettings,
    pub observed: bool,
    pub closes_with_last_consumer: bool,
    /// Only a durable queue has one, and no rule depends on it.
    #[cfg_attr(not(feature = "durable"), allow(dead_code))]
    pub memory_limit: Option<usize>,
}

/// The limits of the queue, or of one tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub capacity: Option<usize>,
    pub max_in_flight: Option<usize>,
    pub rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TenantSettings {
    pub weight: u32,
    pub limits: Limits,
}

impl Default for TenantSettings {
    fn default() -> Self {
        Self {
            weight: 1,
            limits: Limits::default(),
        }
    }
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

#[derive(Clone, Copy, Debug)]
pub struct ConsumerSettings {
    pub prefetch: usize,
    pub dispatch: Dispatch,
    pub ack_mode: AckMode,
    pub min_priority: Priority,
}

/// The options of one send.
#[derive(Clone, Copy, PartialEq)]
pub struct Letter {
    pub priority: Priority,
    pub delay: Option<Duration>,
    pub ttl: Option<Duration>,
    pub tenant: Option<Name>,
    pub group: Option<Name>,
    pub key: Option<Key>,
    pub rank: Option<i64>,
    pub tracked: bool,
}

/// Leaves out what is not set, which is most of it once a case has shrunk.
impl fmt::Debug for Letter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            self.delay.map(|delay| format!("delay {delay:?}")),
            self.ttl.map(|ttl| format!("ttl {ttl:?}")),
            self.tenant.map(|tenant| format!("tenant {tenant}")),
            self.group.map(|group| format!("group {group}")),
            self.key.map(|key| format!("{key:?}")),
            self.rank.map(|rank| format!("rank {rank}")),
            self.tracked.then(|| "tracked".to_owned()),
        ];
        write!(f, "p{}", self.priority.get())?;
        let mut set = options.iter().flatten();
        set.try_for_each(|option| write!(f, " {option}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Dedup(Name),
    Coalesce(Name),
}

impl Key {
    pub fn name(self) -> Name {
        let (Self::Dedup(name) | Self::Coalesce(name)) = self;
        name
    }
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
    TryRecvBatch(Pick, usize),
    /// `recv_async`. If it has to wait, it does so until its consumer is picked again.
    Recv(Pick),
    /// `recv_batch_async`, likewise.
    RecvBatch(Pick, usize),

    /// Settles a delivery or a whole batch.
    Settle(Pick, Settlement),
    /// Turns a batch into its deliveries.
    Split(Pick),
    Extend(Pick, Duration),
    AckAll(Pick),
    Recover(Pick),

    Advance(Duration),
    Operate(Command),
    Tenant(Name, TenantCommand),
    Shutdown,
}

/// What an operator does to the queue.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    Cancel(Pick),
    Reprioritize(Pick, Priority),
    Rerank(Pick, i64),
    /// Redrives the dead letters whose payload is a multiple of this.
    Redrive(u32),
    DiscardDeadLetter(Pick),
    TakeDeadLetters,
    Drain,
    Pause,
    PauseFor(Duration),
    Resume,
    Close,
    SetCapacity(Option<usize>),
    SetMaxInFlight(Option<usize>),
    SetRateLimit(Option<Rate>),
}

/// What an operator does to one tenant.
#[derive(Clone, Copy, Debug)]
pub enum TenantCommand {
    SetLimits(Option<TenantSettings>),
    PauseFor(Duration),
    Resume,
    Drain,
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
    ReleaseAfter(Duration),
    Postpone(Duration),
    Drop,
    DropInPanic,
}
