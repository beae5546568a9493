//! How deliveries find their way back to their queue. See [`acks`](super::acks) for the ack that
//! takes no lock.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::lock::{self, AtomicU64};
use super::{Core, Shared};
use crate::engine::{ConsumerId, Hand, Receipt, Verdict};
use crate::types::time::Now;
use crate::{AckMode, MessageInfo, QueueConfig, SettleError};

const WATCHED: u64 = 1;
const ONE_ACK: u64 = 2;

/// What a consumer shares with its deliveries.
pub(crate) struct Link<T> {
    state: Arc<State>,
    /// Gives the queue its type back. That needs `T: 'static`, which a `Drop` cannot ask for.
    queue_of: fn(&State) -> &Shared<T>,
}

/// It does not name the payload's type, so that one thread-local serves every queue.
struct State {
    acks: CachePadded<AtomicU64>,
    queue: Arc<dyn Any + Send + Sync>,
    consumer: ConsumerId,
    ack_mode: AckMode,
    times_out: bool,
    is_durable: bool,
    max_redeliveries: u32,
}

lock::thread_local! {
    /// The reference that this thread's last settlement had finished with. Its next receive takes
    /// that instead of cloning one, which saves two of a message's five atomic operations. It keeps
    /// no payload alive, since a queue empties itself when its last user goes.
    static SPARE: Cell<Option<Arc<State>>> = const { Cell::new(None) };
}

impl<T: Send + 'static> Link<T> {
    pub(super) fn new(
        queue: Arc<Shared<T>>,
        config: &QueueConfig,
        consumer: ConsumerId,
        ack_mode: AckMode,
    ) -> Self {
        let state = State {
            acks: CachePadded::new(AtomicU64::new(0)),
            is_durable: queue.store.is_some(),
            queue,
            consumer,
            ack_mode,
            times_out: ack_mode == AckMode::Individual && config.ack_timeout.is_some(),
            max_redeliveries: config.max_redeliveries,
        };
        Self {
            state: Arc::new(state),
            queue_of: |state| {
                state
                    .queue
                    .downcast_ref()
                    .expect("it was made with this type")
            },
        }
    }
}

impl<T> Clone for Link<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let spare = spare.filter(|spare| Arc::ptr_eq(spare, &self.state));
        Self {
            state: spare.unwrap_or_else(|| self.state.clone()),
            queue_of: self.queue_of,
        }
    }
}

impl<T> Link<T> {
    #[inline]
    fn queue(&self) -> &Shared<T> {
        (self.queue_of)(&self.state)
    }

    /// Acks one delivery, which is then done with its reference.
    #[inline(always)]
    pub(crate) fn ack_one(self, receipt: Receipt) -> Result<(), SettleError> {
        if !self.acks_without_lock(&receipt) {
            return self.ack_one_under_lock(receipt);
        }
        // A plain receipt owns nothing, and this spares the hot path the check.
        std::mem::forget(receipt);
        self.add_acks(1);
        self.keep_as_spare();
        Ok(())
    }

    #[inline(never)]
    fn ack_one_under_lock(self, receipt: Receipt) -> Result<(), SettleError> {
        let acked = self.ack_under_lock(std::iter::once(&receipt));
        self.recycle();
        acked
    }

    /// A durable queue's store may be large even when it is done with.
    pub(crate) fn recycle(self) {
        if !self.state.is_durable {
            self.keep_as_spare();
        }
    }

    #[inline(always)]
    fn keep_as_spare(self) {
        _ = SPARE.try_with(|spare| spare.set(Some(self.state)));
    }

    #[inline(always)]
    pub(super) fn consumer(&self) -> ConsumerId {
        self.state.consumer
    }

    pub(super) fn ack_mode(&self) -> AckMode {
        self.state.ack_mode
    }

    #[inline]
    pub(super) fn times_out(&self) -> bool {
        self.state.times_out
    }

    pub(crate) fn max_redeliveries(&self) -> u32 {
        self.state.max_redeliveries
    }

    /// How many acks have ever been counted here.
    #[inline]
    pub(super) fn acks(&self) -> u64 {
        self.state.acks.load(Ordering::Acquire) / ONE_ACK
    }

    /// Starts or ends a watch, and returns the [`acks`](Self::acks) before.
    pub(super) fn set_watched(&self, watched: bool) -> u64 {
        let before = match watched {
            true => self.state.acks.fetch_or(WATCHED, Ordering::AcqRel),
            false => self.state.acks.fetch_and(!WATCHED, Ordering::AcqRel),
        };
        before / ONE_ACK
    }

    /// Whether the ack of this delivery is only a count.
    #[inline(always)]
    pub(crate) fn acks_without_lock(&self, receipt: &Receipt) -> bool {
        receipt.is_plain() && self.state.ack_mode == AckMode::Individual
    }

    /// Acks messages that were received together.
    #[inline]
    pub(crate) fn ack(&self, hand: &Hand<T>) -> Result<(), SettleError> {
        let (plain, others) = (hand.plain_len(), hand.receipts());
        if plain > 0 && self.state.ack_mode == AckMode::Individual {
            self.add_acks(plain);
        }
        match others {
            [] => Ok(()),
            _ => self.ack_under_lock(others.iter()),
        }
    }

    #[inline(always)]
    fn add_acks(&self, count: usize) {
        let before = self
            .state
            .acks
            .fetch_add(count as u64 * ONE_ACK, Ordering::AcqRel);
        if before & WATCHED != 0 {
            self.answer_watch();
        }
    }

    #[cold]
    fn answer_watch(&self) {
        self.queue()
            .with(|core, _| core.answer_watch(self.state.consumer));
    }

    #[inline(always)]
    fn ack_under_lock<'a>(
        &self,
        receipts: impl Iterator<Item = &'a Receipt>,
    ) -> Result<(), SettleError> {
        let consumer = self.state.consumer;
        match self.state.ack_mode {
            // An ack got there first, and this one agrees with it.
            AckMode::Auto => Ok(()),
            AckMode::Cumulative => self.settle(|core, now| {
                if let Some(last) = receipts.last() {
                    core.engine.ack_through(consumer, Some(last), now);
                }
                Ok(())
            }),
            AckMode::Individual => self.settle(
                #[inline(always)]
                |core, now| {
                    let mut all = Ok(());
                    for receipt in receipts {
                        all = all.and(core.engine.ack(consumer, receipt, now));
                    }
                    all
                },
            ),
        }
    }

    /// Gives back every message that can be, and reports any error. The caller drops the payloads
    /// that are left.
    pub(crate) fn give_back(
        &self,
        messages: &mut [(Receipt, Option<T>)],
        verdict: &Verdict,
    ) -> Result<(), SettleError> {
        self.settle(|core, now| {
            let results = messages.iter_mut().map(|(receipt, payload)| {
                (core.engine).give_back(self.state.consumer, receipt, payload, verdict, now)
            });
            results.fold(Ok(()), Result::and)
        })
    }

    pub(crate) fn extend(&self, receipt: &Receipt, by: Duration) -> Result<(), SettleError> {
        self.settle(|core, now| {
            core.engine
                .extend(receipt, self.state.times_out.then_some(by), now)
        })
    }

    pub(crate) fn info(&self, receipt: &Receipt) -> MessageInfo {
        if let Some(snapshot) = &receipt.snapshot {
            return MessageInfo {
                ttl_left: self.queue().now().until(snapshot.expires),
                ..snapshot.info.clone()
            };
        }
        if receipt.is_plain() || self.state.times_out || self.state.ack_mode != AckMode::Individual
        {
            return MessageInfo::PLAIN;
        }
        self.queue()
            .with(|core, now| core.engine.info_of_delivery(receipt, now))
    }

    /// The one way from deliveries to the engine.
    #[inline(always)]
    fn settle(
        &self,
        settle: impl FnOnce(&mut Core<T>, &Now) -> Result<(), SettleError>,
    ) -> Result<(), SettleError> {
        if self.state.ack_mode == AckMode::Auto {
            return Err(SettleError::Stale);
        }
        self.queue().with(
            #[inline(always)]
            |core, now| {
                let result = settle(core, now);
                core.check_storage()
                    .map_err(SettleError::Storage)
                    .and(result)
            },
        )
    }
}
