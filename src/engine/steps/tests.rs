//! No call does more than a slice of any long job. Callers cannot see that, except by the clock.

use std::time::Duration;

use crate::engine::{ConsumerId, Draining, Effect, Engine, Hand, SLICE, Surroundings};
use crate::types::key::Key;
use crate::types::time::{Clock, Now, Time};
use crate::{ConsumerConfig, Priority, QueueConfig, SendOptions};

const MANY: usize = 10 * SLICE;
const START: Time = Time(1);
const LATER: Time = Time(1 << 40);

impl Clock for Time {
    fn time(&self) -> Time {
        *self
    }

    fn wall(&self) -> Duration {
        Duration::ZERO
    }
}

fn send(engine: &mut Engine<usize>, payload: usize, mut options: SendOptions) {
    let sent = engine.send_freely(&mut Some(payload), &mut options, &Now::new(&START));
    assert!(sent.is_some());
}

fn filled(has_callback: bool, options: fn(usize, SendOptions) -> SendOptions) -> Engine<usize> {
    let surroundings = Surroundings {
        has_callback,
        ..Surroundings::default()
    };
    let mut engine = Engine::new(QueueConfig::default(), surroundings);
    (0..MANY).for_each(|n| send(&mut engine, n, options(n, Priority::LOW.into())));
    engine
}

fn expiring(has_callback: bool) -> (Engine<usize>, ConsumerId) {
    let mut engine = filled(has_callback, |n, it| {
        it.ttl(Duration::from_nanos(1 + n as u64))
    });
    let consumer = engine.attach(ConsumerConfig::new()).unwrap();
    (engine, consumer)
}

/// Repeats `slice` until it says that it is done, and returns the most messages that one took.
fn longest_slice(
    engine: &mut Engine<usize>,
    mut slice: impl FnMut(&mut Engine<usize>, &Now) -> bool,
) -> usize {
    let mut longest = 0;
    for _ in 0..2 * MANY {
        let before = engine.waiting();
        let is_done = slice(engine, &Now::new(&LATER));
        engine.effects().clear();
        longest = longest.max(before - engine.waiting());
        if is_done {
            assert_eq!(engine.waiting(), 0);
            return longest;
        }
    }
    panic!("the job does not end");
}

#[test]
fn timers_fall_due_a_slice_at_a_time() {
    let longest = longest_slice(&mut expiring(false).0, Engine::catch_up);
    assert!((SLICE / 2..=SLICE).contains(&longest), "{longest}");
}

#[test]
fn a_slice_of_timers_ends_with_its_first_callback() {
    assert_eq!(longest_slice(&mut expiring(true).0, Engine::catch_up), 1);
    let (mut engine, consumer) = expiring(true);
    let receive = |engine: &mut Engine<usize>, now: &Now| {
        engine.receive(consumer, 1, &mut Hand::default(), true, now)
    };
    assert_eq!(longest_slice(&mut engine, receive), 1);
}

#[test]
fn a_receive_passes_expired_messages_a_slice_at_a_time() {
    for expects_timers in [true, false] {
        let (mut engine, consumer) = expiring(false);
        let longest = longest_slice(&mut engine, |engine, now| {
            engine.receive(consumer, 1, &mut Hand::default(), expects_timers, now)
        });
        assert_eq!(longest, SLICE);
    }
}

#[test]
fn a_drain_takes_a_slice_at_a_time() {
    for tenant in [None, Some(Key::new("a"))] {
        let (mut engine, mut draining) =
            (filled(false, |_, it| it.tenant("a")), Draining::new(tenant));
        let longest = longest_slice(&mut engine, |engine, now| engine.drain(&mut draining, now));
        assert_eq!(longest, SLICE);
    }
}

#[test]
fn a_drain_leaves_what_is_sent_between_its_slices() {
    for tenant in [None, Some(Key::new("a"))] {
        let (mut engine, mut draining) =
            (filled(false, |_, it| it.tenant("a")), Draining::new(tenant));
        let mut newcomers = 0;
        while !engine.drain(&mut draining, &Now::new(&START)) {
            // More than the slice has made room for, so that some lie ahead of the drain.
            for _ in 0..=SLICE * usize::from(newcomers == 0) {
                send(
                    &mut engine,
                    MANY,
                    SendOptions::new(Priority::LOW).tenant("a"),
                );
                newcomers += 1;
            }
        }
        assert_eq!(engine.waiting(), newcomers);
        let taken = draining.into_messages().map(|it| it.payload);
        assert!(taken.eq((0..MANY).map(Some)));
    }
}

#[test]
fn tickets_are_withdrawn_a_few_slices_at_a_time() {
    let (mut engine, mut next_page) = (filled(false, |_, it| it.tracked().0), 0);
    let mut resolved = Vec::new();
    loop {
        let is_done = engine.withdraw_tickets(&mut next_page);
        let effects = engine.effects().drain(..);
        resolved.push(
            effects
                .filter(|it| matches!(it, Effect::Resolve(..)))
                .count(),
        );
        if is_done {
            break;
        }
    }
    assert_eq!(resolved, [8 * SLICE, 2 * SLICE]);
}

/// Says how many calls it takes to receive, when many tenants' pauses have ended at once.
fn calls_after_many_pauses(tenant_of_message: &str) -> usize {
    let mut engine = Engine::new(QueueConfig::default(), Surroundings::default());
    let options = SendOptions::new(Priority::LOW).tenant(tenant_of_message);
    send(&mut engine, 0, options);
    for n in 1..=MANY {
        let (name, span) = (Key::new(&n.to_string()), Duration::from_nanos(n as u64));
        engine.pause_tenant_for(&name, span, &Now::new(&START));
    }
    let (consumer, mut hand) = (
        engine.attach(ConsumerConfig::new()).unwrap(),
        Hand::default(),
    );
    let is_done = |_: &usize| engine.receive(consumer, 1, &mut hand, true, &Now::new(&LATER));
    let calls = (1..MANY).find(is_done).unwrap();
    assert_eq!(hand.len(), 1);
    calls
}

#[test]
fn a_receive_with_nothing_ready_ends_pauses_a_slice_at_a_time() {
    assert_eq!(calls_after_many_pauses(&MANY.to_string()), MANY / SLICE);
}

#[test]
fn the_end_of_many_pauses_does_not_hold_up_what_is_ready() {
    assert_eq!(calls_after_many_pauses("never paused"), 1);
}
