//! What a consumer keeps between receives, and its shortcuts for a message that is ready.

use std::sync::Arc;

use super::lock::Guard;
use super::waiters::WaiterId;
use super::{Attention, Core, Link, Shared};
use crate::engine::{ConsumerId, Hand, Receipt, Verdict};
use crate::types::id::Stamp;
use crate::types::time::Now;
use crate::{AckMode, ConfigError, ConsumerConfig, Failure, RecvError, SettleError, StorageError};

/// The inside of a `Consumer`.
pub(crate) struct Receiver<T> {
    pub(super) shared: Arc<Shared<T>>,
    pub(super) consumer: ConsumerId,
    link: Link<T>,
    pub(super) waiter: Option<WaiterId>,
    /// Messages in flight that the caller has not been given yet.
    pub(super) hand: Hand<T>,
    /// Whether each delivery is to have a [`Supervision`](super::Supervision).
    pub(crate) is_supervised: bool,
    /// Why the last message could not be handed over, which need not have stopped the queue.
    last_failure: Option<StorageError>,
}

impl<T: Send + 'static> Receiver<T> {
    pub(crate) fn attach(
        shared: &Arc<Shared<T>>,
        config: ConsumerConfig,
    ) -> Result<Self, ConfigError> {
        let link = shared.with(|core, _| {
            let ack_mode = config.ack_mode;
            let consumer = core.engine.attach(config)?;
            let link = Link::new(shared.clone(), core.engine.config(), consumer, ack_mode);
            core.acks.insert(link.clone());
            Ok(link)
        })?;
        Ok(Self {
            shared: shared.clone(),
            consumer: link.consumer(),
            link,
            waiter: None,
            hand: Hand::default(),
            is_supervised: false,
            last_failure: None,
        })
    }
}

impl<T> Receiver<T> {
    pub(crate) fn shared(&self) -> &Shared<T> {
        &self.shared
    }

    #[inline(always)]
    pub(crate) fn link(&self) -> &Link<T> {
        &self.link
    }

    /// A shortcut past [`Receiving`](super::Receiving). It returns a plain message that is there
    /// for the taking. Any other that is there goes into the hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn take_ready(&mut self) -> Option<(Stamp, T)> {
        if self.waiter.is_some() | self.has_in_hand() {
            return None;
        }
        self.take_ready_after(|_| ())
    }

    /// Acks a [plain](Link::acks_without_lock) delivery of this receiver, and then does the same
    /// under that one lock.
    #[inline(always)]
    pub(crate) fn ack_and_take_ready(&mut self) -> Option<(Stamp, T)> {
        let consumer = self.consumer;
        self.take_ready_after(
            #[inline(always)]
            |core| core.engine.credit_own_acks(consumer, 1),
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_ready_after(&mut self, first: impl FnOnce(&mut Core<T>)) -> Option<(Stamp, T)> {
        let (consumer, shared) = (self.consumer, &*self.shared);
        let mut core = shared.core.lock();
        first(&mut core);
        let may_be_quick = core.acks.is_active(consumer) & !core.timer.is_near();
        if may_be_quick && let Some(plain) = core.engine.receive_plain(consumer) {
            shared.conclude_if(Attention::All, core);
            return Some(plain);
        }
        shared.receive_one(core, consumer, &mut self.hand);
        None
    }

    #[inline(always)]
    pub(crate) fn has_in_hand(&self) -> bool {
        !self.hand.is_empty()
    }

    /// After a [`Receiving`](super::Receiving) of one message.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn take_one(&mut self) -> (Receipt, T) {
        let payload = self.hand.payloads.pop().expect("a message was received");
        (self.hand.take_receipt(), payload)
    }

    /// After any [`Receiving`](super::Receiving).
    pub(crate) fn take_all(&mut self) -> Hand<T> {
        std::mem::take(&mut self.hand)
    }

    /// Whether the messages in hand need [`complete`](Self::complete).
    #[inline(always)]
    pub(super) fn must_complete(&self) -> bool {
        self.shared.store.is_some() || self.link.times_out()
    }

    /// Does the part of a receive that cannot be done under the lock. If it fails or panics, the
    /// caller must [`give_up`](Self::give_up).
    pub(super) fn complete(&mut self) -> Result<(), RecvError> {
        if self.shared.store.is_some() {
            self.last_failure = match self.complete_on_disk() {
                Err(_) if self.shared.has_given_up_folder() => return Err(RecvError::Closed),
                result => result.err(),
            };
            if let Some(cause) = &self.last_failure {
                return Err(RecvError::Storage(cause.clone()));
            }
        }
        if let Some(copy) = self.shared.copy.filter(|_| self.link.times_out()) {
            self.arm_timeouts(copy);
        }
        Ok(())
    }

    fn complete_on_disk(&mut self) -> Result<(), StorageError> {
        let store = self.shared.store();
        self.hand.load(|id| store.load(id))?;
        if self.link.ack_mode() == AckMode::Auto {
            self.shared.with(|core, now| {
                for receipt in self.hand.receipts() {
                    _ = core.engine.ack(self.consumer, receipt, now);
                }
            });
        }
        // A delivery must be on record before any code sees it, or a message that kills the
        // process would never be counted.
        store.write()
    }

    pub(crate) fn storage_error(&self) -> Option<StorageError> {
        (self.shared.storage_error()).or_else(|| self.last_failure.clone())
    }

    /// Gives the engine a copy of each message, for when its ack timeout passes.
    fn arm_timeouts(&self, copy: fn(&T) -> T) {
        let mut copies = self.hand.payloads.iter().map(|payload| Some(copy(payload)));
        // Kept apart so that a single message needs no allocation.
        let mut first = copies.next();
        let mut rest: Vec<_> = copies.collect();
        self.shared.with(|core, now| {
            for (copy, receipt) in first.iter_mut().chain(&mut rest).zip(self.hand.receipts()) {
                core.engine.arm(receipt, copy, now);
                // Under this same lock, or the timeout could pass first and free the place.
                if self.is_supervised {
                    core.engine.watch_handler(self.consumer, receipt);
                }
            }
        });
    }

    pub(crate) fn ack_all(&mut self) -> Result<usize, SettleError> {
        self.settle_cumulative(|core, consumer, now| core.engine.ack_through(consumer, None, now))
    }

    pub(crate) fn recover(&mut self) -> Result<usize, SettleError> {
        self.settle_cumulative(|core, consumer, now| core.engine.recover(consumer, now))
    }

    fn settle_cumulative(
        &mut self,
        settle: impl FnOnce(&mut Core<T>, ConsumerId, &Now) -> usize,
    ) -> Result<usize, SettleError> {
        if self.link.ack_mode() != AckMode::Cumulative {
            return Ok(0);
        }
        self.give_up();
        self.shared.with(|core, now| {
            let count = settle(core, self.consumer, now);
            core.check_storage()
                .map(|()| count)
                .map_err(SettleError::Storage)
        })
    }

    /// Ends any wait, and puts back what no caller has seen, uncounted.
    pub(crate) fn give_up(&mut self) {
        self.shared.leave(&mut self.waiter);
        if self.has_in_hand() {
            let mut unseen: Vec<_> = self.take_all().into_messages().collect();
            let release = Verdict::Fail(Failure::RELEASE);
            self.shared.with(|core, now| {
                for (receipt, payload) in &mut unseen {
                    _ = (core.engine).give_back(self.consumer, receipt, payload, &release, now);
                }
            });
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.give_up();
        self.shared
            .with(|core, now| core.detach(self.consumer, now));
    }
}

impl<T> Shared<T> {
    #[inline(never)]
    fn receive_one(&self, mut core: Guard<'_, Core<T>>, consumer: ConsumerId, hand: &mut Hand<T>) {
        let now = self.now();
        if core.acks.is_active(consumer) && !core.timer.is_near() {
            core.engine.receive_freely(consumer, hand, &now);
        }
        if hand.is_empty() {
            core.receive(consumer, 1, hand, &now);
        }
        if core.has_anything_to_conclude() {
            self.conclude(core, &now);
        }
    }
}

impl<T> Core<T> {
    /// See [`Engine::receive`](crate::engine::Engine::receive).
    #[inline]
    pub(super) fn receive(
        &mut self,
        consumer: ConsumerId,
        max: usize,
        hand: &mut Hand<T>,
        now: &Now,
    ) -> bool {
        self.prepare_to_receive(consumer);
        self.engine
            .receive(consumer, max, hand, self.timer.is_near(), now)
    }
}
