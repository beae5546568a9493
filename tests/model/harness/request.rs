//! From a scenario's words to the library's.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::Sender;

use overtake::{
    Backoff, ConsumerConfig, Delivery, Failure, MessageId, PriorityQueue, QueueBuilder,
    SendOptions, SettleError, TenantLimits,
};

use super::answer;
use crate::model::{Dead, Id, Payload};
use crate::scenario::{
    ConsumerSettings, Graveyard, Key, Letter, Settings, Settlement, TenantSettings, Wait,
};

pub fn builder(settings: &Settings, callback: Sender<Dead>) -> QueueBuilder<Payload> {
    let mut builder = PriorityQueue::builder()
        .order(settings.order)
        .max_redeliveries(settings.max_redeliveries)
        .overflow(settings.overflow)
        .backoff(match settings.backoff {
            Wait::None => Backoff::none(),
            Wait::Fixed(wait) => Backoff::fixed(wait),
            Wait::Exponential { first, max } => Backoff::exponential(first, max),
        });
    builder = match settings.graveyard {
        Graveyard::Unlimited => builder,
        Graveyard::Limited(limit) => builder.dead_letter_limit(limit),
        Graveyard::Callback => builder.on_dead_letter(move |letter| {
            // Nobody listens while a failed case is being cleared away.
            let _ = callback.send(answer::dead(&letter));
        }),
    };
    for &(priority, places) in &settings.headroom {
        builder = builder.headroom(priority, places);
    }
    for &(priority, deliveries) in &settings.reserves {
        builder = builder.rate_reserve(priority, deliveries);
    }
    if settings.tenants != TenantSettings::default() {
        builder = builder.tenant_limits(tenant_limits(settings.tenants));
    }
    if settings.observed {
        builder = builder.observe();
    }
    if settings.closes_with_last_consumer {
        builder = builder.close_with_last_consumer();
    }
    let limits = settings.limits;
    builder = with(builder, settings.ack_timeout, QueueBuilder::ack_timeout);
    builder = with(builder, limits.capacity, QueueBuilder::capacity);
    builder = with(builder, limits.max_in_flight, QueueBuilder::max_in_flight);
    with(builder, limits.rate, |it, (n, span)| it.rate_limit(n, span))
}

pub fn tenant_limits(TenantSettings { weight, limits }: TenantSettings) -> TenantLimits {
    let mut tenant = TenantLimits::new().weight(weight);
    tenant = with(tenant, limits.capacity, TenantLimits::capacity);
    tenant = with(tenant, limits.max_in_flight, TenantLimits::max_in_flight);
    with(tenant, limits.rate, |it, (n, span)| it.rate_limit(n, span))
}

pub fn consumer_config(settings: ConsumerSettings) -> ConsumerConfig {
    ConsumerConfig::new()
        .prefetch(settings.prefetch)
        .dispatch(settings.dispatch)
        .ack_mode(settings.ack_mode)
        .min_priority(settings.min_priority)
}

/// All but the ticket.
pub fn send_options(letter: Letter) -> SendOptions {
    let mut options = SendOptions::new(letter.priority);
    options = with(options, letter.delay, SendOptions::delay);
    options = with(options, letter.ttl, SendOptions::ttl);
    options = with(options, letter.rank, SendOptions::rank);
    options = with(
        options,
        letter.tenant.map(String::from),
        SendOptions::tenant,
    );
    options = with(options, letter.group.map(String::from), SendOptions::group);
    with(options, letter.key, |options, key| match key {
        Key::Dedup(name) => options.dedup_key(String::from(name)),
        Key::Coalesce(name) => options.coalesce_key(String::from(name)),
    })
}

pub fn with<B, V>(builder: B, value: Option<V>, set: impl FnOnce(B, V) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}

/// What to pass to `fail`, for the settlements that are made through it.
pub fn failure(how: Settlement) -> Option<Failure> {
    match how {
        Settlement::Fail(error) => Some(error.into()),
        Settlement::RetryAfter(error, wait) => Some(Failure::retry_after(error, wait)),
        Settlement::Permanent(error) => Some(Failure::permanent(error)),
        Settlement::Postpone(wait) => Some(Failure::postpone(wait)),
        _ => None,
    }
}

/// Gives no result for a drop.
pub fn settle(delivery: Delivery<Payload>, how: Settlement) -> Option<Result<(), SettleError>> {
    let payload = *delivery;
    match how {
        Settlement::Ack => Some(delivery.ack().map(|acked| assert_eq!(acked, payload))),
        Settlement::Nack => Some(delivery.nack()),
        Settlement::NackAfter(wait) => Some(delivery.nack_after(wait)),
        Settlement::Reject(reason) => Some(delivery.reject(reason)),
        Settlement::Release => Some(delivery.release()),
        Settlement::ReleaseAfter(wait) => Some(delivery.release_after(wait)),
        Settlement::Fail(_)
        | Settlement::RetryAfter(..)
        | Settlement::Permanent(_)
        | Settlement::Postpone(_) => failure(how).map(|failure| delivery.fail(failure)),
        Settlement::Drop => None,
        Settlement::DropInPanic => {
            // Unlike `panic!`, `resume_unwind` prints nothing.
            let _ = catch_unwind(AssertUnwindSafe(move || {
                let _held = delivery;
                resume_unwind(Box::new(()))
            }));
            None
        }
    }
}

pub fn message_id(number: Id) -> MessageId {
    let id = number.to_string().parse();
    id.expect("a number parses as an id")
}
