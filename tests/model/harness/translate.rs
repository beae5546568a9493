//! From a scenario's words to the library's, and from the library's answers to the model's.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::Sender;

use overtake::{
    Backoff, ConsumerConfig, DeadLetter, Delivery, Failure, MessageId, PriorityQueue, QueueBuilder,
    SendError, SendOptions, SettleError,
};

use crate::model::{Dead, Id, Payload, Received, Refusal};
use crate::scenario::{ConsumerSettings, Graveyard, Letter, Settings, Settlement, Wait};

pub fn builder(settings: &Settings, callback: Sender<Dead>) -> QueueBuilder<Payload> {
    let mut builder = PriorityQueue::builder()
        .order(settings.order)
        .max_redeliveries(settings.max_redeliveries)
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
            let _ = callback.send(dead(&letter));
        }),
    };
    if let Some(bound) = &settings.bound {
        builder = builder.capacity(bound.capacity).overflow(bound.overflow);
        for &(priority, places) in &bound.headroom {
            builder = builder.headroom(priority, places);
        }
    }
    builder = with(builder, settings.ack_timeout, QueueBuilder::ack_timeout);
    builder = with(builder, settings.max_in_flight, QueueBuilder::max_in_flight);
    with(builder, settings.rate_limit, |builder, (limit, span)| {
        builder.rate_limit(limit, span)
    })
}

pub fn consumer_config(settings: ConsumerSettings) -> ConsumerConfig {
    ConsumerConfig::new()
        .prefetch(settings.prefetch)
        .dispatch(settings.dispatch)
        .ack_mode(settings.ack_mode)
        .min_priority(settings.min_priority)
}

pub fn send_options(letter: Letter) -> SendOptions {
    let mut options = SendOptions::new(letter.priority);
    options = with(options, letter.delay, SendOptions::delay);
    options = with(options, letter.ttl, SendOptions::ttl);
    options = with(options, letter.group.map(String::from), SendOptions::group);
    with(
        options,
        letter.dedup_key.map(String::from),
        SendOptions::dedup_key,
    )
}

fn with<B, V>(builder: B, value: Option<V>, set: impl FnOnce(B, V) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}

/// Gives no result for a drop.
pub fn settle(delivery: Delivery<Payload>, how: Settlement) -> Option<Result<(), SettleError>> {
    let payload = *delivery;
    match how {
        Settlement::Ack => Some(delivery.ack().map(|acked| assert_eq!(acked, payload))),
        Settlement::Nack => Some(delivery.nack()),
        Settlement::NackAfter(wait) => Some(delivery.nack_after(wait)),
        Settlement::Fail(error) => Some(delivery.fail(error)),
        Settlement::RetryAfter(error, wait) => {
            Some(delivery.fail(Failure::retry_after(error, wait)))
        }
        Settlement::Permanent(error) => Some(delivery.fail(Failure::permanent(error))),
        Settlement::Reject(reason) => Some(delivery.reject(reason)),
        Settlement::Release => Some(delivery.release()),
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

pub fn number(id: MessageId) -> Id {
    id.to_string().parse().expect("an id is shown as a number")
}

pub fn message_id(number: Id) -> MessageId {
    number
        .to_string()
        .parse()
        .expect("a number parses as an id")
}

/// Also checks that the error gives back what was sent.
pub fn refusal<T: PartialEq + std::fmt::Debug>(error: SendError<T>, sent: &T) -> Refusal {
    let refusal = match &error {
        SendError::Closed(_) => Refusal::Closed,
        SendError::Full(_) => Refusal::Full,
        SendError::Duplicate { first, .. } => Refusal::Duplicate {
            first: number(*first),
        },
        other => panic!("a send failed: {other}"),
    };
    assert_eq!(&error.into_inner(), sent, "what a refused send gives back");
    refusal
}

pub fn received(delivery: &Delivery<Payload>) -> Received {
    Received {
        id: number(delivery.id()),
        payload: *delivery.payload(),
        priority: delivery.priority(),
        redelivery_count: delivery.redelivery_count(),
        is_redelivered: delivery.is_redelivered(),
        is_last_attempt: delivery.is_last_attempt(),
    }
}

fn dead(letter: &DeadLetter<Payload>) -> Dead {
    Dead {
        id: number(letter.id),
        payload: letter.payload,
        priority: letter.priority,
        redelivery_count: letter.redelivery_count,
        reason: letter.reason,
        error: letter.error.clone(),
    }
}

pub fn dead_letters<'a>(letters: impl IntoIterator<Item = &'a DeadLetter<Payload>>) -> Vec<Dead> {
    letters.into_iter().map(dead).collect()
}
