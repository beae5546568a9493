//! From the library's answers to the model's words.

use overtake::{DeadLetter, Delivery, MessageInfo, SendError, View};

use crate::model::{Dead, Flying, Info, Labels, Listed, Payload, Received, Refusal};

/// Also checks that the error gives back what was sent.
pub fn refusal<T: PartialEq + std::fmt::Debug>(error: SendError<T>, sent: &T) -> Refusal {
    let refusal = match error {
        SendError::Closed(_) => Refusal::Closed,
        SendError::Full(_) => Refusal::Full,
        SendError::Duplicate { first, .. } => Refusal::Duplicate {
            first: first.into(),
        },
        other => panic!("a send failed: {other}"),
    };
    assert_eq!(&error.into_inner(), sent, "what a refused send gives back");
    refusal
}

pub fn received(delivery: &Delivery<Payload>) -> Received {
    Received {
        id: delivery.id().into(),
        payload: *delivery.payload(),
        priority: delivery.priority(),
        redelivery_count: delivery.redelivery_count(),
        is_redelivered: delivery.is_redelivered(),
        is_last_attempt: delivery.is_last_attempt(),
        info: info(&delivery.info()),
    }
}

pub fn dead(letter: &DeadLetter<Payload>) -> Dead {
    let Info { labels, waited, .. } = info(&letter.info());
    assert_eq!(waited, None, "how long a dead letter has waited");
    Dead {
        id: letter.id.into(),
        payload: letter.payload,
        priority: letter.priority,
        redelivery_count: letter.redelivery_count,
        reason: letter.reason,
        error: letter.error.clone(),
        labels,
    }
}

pub fn dead_letters<'a>(letters: impl IntoIterator<Item = &'a DeadLetter<Payload>>) -> Vec<Dead> {
    letters.into_iter().map(dead).collect()
}

pub fn waiting(view: &View<'_, Payload>) -> Vec<Listed> {
    let listed = view.waiting().map(|message| Listed {
        id: message.id.into(),
        payload: *message.payload,
        priority: message.priority,
        redelivery_count: message.redelivery_count,
        info: info(&message.info()),
    });
    listed.collect()
}

pub fn in_flight(view: &View<'_, Payload>) -> Vec<Flying> {
    let flying = view.in_flight().map(|message| Flying {
        id: message.id.into(),
        priority: message.priority,
        info: info(&message.info),
        age: message.age,
    });
    flying.collect()
}

pub fn info(info: &MessageInfo) -> Info {
    let name = |text: &str| text.parse().expect("a name is one character");
    Info {
        labels: Labels {
            tenant: info.tenant().map(name),
            group: info.group().map(name),
            key: info.key().map(name),
            rank: info.rank(),
        },
        delay_left: info.delay_left(),
        ttl_left: info.ttl_left(),
        waited: info.waited(),
    }
}
