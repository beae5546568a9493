//! The same random traffic under FIFO and under priority order.

use std::cmp::Reverse;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Send(Priority),
    /// Receive and ack one message, if there is one.
    Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Message {
    /// The index of the step that sent it.
    sent_at: usize,
    priority: Priority,
}

#[derive(Debug, PartialEq)]
struct Handled {
    message: Message,
    /// The index of the step that received it.
    at: usize,
}

fn priority() -> impl Strategy<Value = Priority> {
    prop::sample::select(Priority::ALL.to_vec())
}

fn traffic() -> impl Strategy<Value = Vec<Step>> {
    vec(
        prop_oneof![3 => priority().prop_map(Step::Send), 2 => Just(Step::Handle)],
        0..120,
    )
}

fn consumer() -> impl Strategy<Value = (Dispatch, usize)> {
    (
        prop_oneof![Just(Dispatch::OnDemand), Just(Dispatch::Eager)],
        1..20usize,
    )
}

/// Plays the steps, and then handles what is left.
fn play(steps: &[Step], order: Order, (dispatch, prefetch): (Dispatch, usize)) -> Vec<Handled> {
    let (q, _, _) = setup_for(|b| b.order(order));
    let mut c = attach(&q, |c| c.dispatch(dispatch).prefetch(prefetch));
    let finish = std::iter::repeat_n(&Step::Handle, steps.len());
    let mut handled = Vec::new();
    for (at, step) in steps.iter().chain(finish).enumerate() {
        if let Step::Send(priority) = *step {
            q.send(
                Message {
                    sent_at: at,
                    priority,
                },
                priority,
            )
            .unwrap();
        } else if let Ok(delivery) = c.try_recv() {
            let message = delivery.ack().unwrap();
            handled.push(Handled { message, at });
        }
    }
    handled
}

fn sent(steps: &[Step]) -> Vec<Message> {
    let message = |(sent_at, step): (usize, &Step)| match *step {
        Step::Send(priority) => Some(Message { sent_at, priority }),
        Step::Handle => None,
    };
    steps.iter().enumerate().filter_map(message).collect()
}

fn messages(handled: &[Handled]) -> Vec<Message> {
    handled.iter().map(|h| h.message).collect()
}

/// The most messages of a lower priority that were received while some one message waited.
fn worst_passed_over(handled: &[Handled]) -> usize {
    let passed_over = |waiter: &Handled| {
        let passes = |other: &&Handled| {
            other.message.priority < waiter.message.priority
                && (waiter.message.sent_at..waiter.at).contains(&other.at)
        };
        handled.iter().filter(passes).count()
    };
    handled.iter().map(passed_over).max().unwrap_or(0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_deliver_the_same_messages(steps in traffic(), consumer in consumer()) {
        let mut by_priority = messages(&play(&steps, Order::Priority, consumer));
        by_priority.sort_unstable();
        prop_assert_eq!(by_priority, sent(&steps));
        prop_assert_eq!(messages(&play(&steps, Order::Fifo, consumer)), sent(&steps));
    }

    #[test]
    fn a_backlog_leaves_as_a_stable_sort_of_fifo(backlog in vec(priority(), 0..120)) {
        let steps = Vec::from_iter(backlog.into_iter().map(Step::Send));
        let consumer = (Dispatch::OnDemand, 1000);
        let mut sorted = messages(&play(&steps, Order::Fifo, consumer));
        sorted.sort_by_key(|message| Reverse(message.priority));
        prop_assert_eq!(messages(&play(&steps, Order::Priority, consumer)), sorted);
    }

    #[test]
    fn with_one_priority_they_agree(
        mut steps in traffic(),
        only in priority(),
        consumer in consumer(),
    ) {
        for step in &mut steps {
            if let Step::Send(priority) = step {
                *priority = only;
            }
        }
        let fifo = play(&steps, Order::Fifo, consumer);
        prop_assert_eq!(play(&steps, Order::Priority, consumer), fifo);
    }

    #[test]
    fn a_top_message_is_never_later_than_under_fifo(steps in traffic(), consumer in consumer()) {
        let top = sent(&steps).iter().map(|message| message.priority).max();
        let [by_priority, fifo] = [Order::Priority, Order::Fifo].map(|order| {
            let handled = play(&steps, order, consumer).into_iter();
            handled.filter(move |h| Some(h.message.priority) == top)
        });
        for (ours, theirs) in by_priority.zip(fifo) {
            prop_assert_eq!(ours.message, theirs.message);
            prop_assert!(ours.at <= theirs.at);
        }
    }

    #[test]
    fn eager_dispatch_passes_a_message_over_by_at_most_the_prefetch(
        steps in traffic(),
        prefetch in 1..20usize,
    ) {
        let handled = play(&steps, Order::Priority, (Dispatch::Eager, prefetch));
        prop_assert!(worst_passed_over(&handled) <= prefetch);
    }

    #[test]
    fn by_default_no_message_is_passed_over(steps in traffic(), prefetch in 1..2000usize) {
        let handled = play(&steps, Order::Priority, (Dispatch::default(), prefetch));
        prop_assert_eq!(worst_passed_over(&handled), 0);
    }
}
