//! Priorities, ids, errors, and the traits that public types have.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::support::*;

#[test]
fn named_priorities_have_their_numbers() {
    for (priority, name, number) in [
        (Priority::LOWEST, "lowest", 0),
        (Priority::LOW, "LOW", 2),
        (Priority::NORMAL, "Normal", 4),
        (Priority::HIGH, "high", 7),
        (Priority::HIGHEST, "highest", 9),
    ] {
        assert_eq!((priority.get(), name.parse()), (number, Ok(priority)));
    }
    assert_eq!(Priority::default(), Priority::NORMAL);
}

#[test]
fn priorities_convert_to_and_from_their_numbers() {
    assert!(Priority::ALL.is_sorted_by(|a, b| a < b));
    for (number, priority) in (0..).zip(Priority::ALL) {
        assert_eq!(Priority::new(number), Ok(priority));
        assert_eq!(Priority::try_from(number), Ok(priority));
        assert_eq!(priority.to_string(), number.to_string());
        assert_eq!(number.to_string().parse(), Ok(priority));
    }
}

#[test]
fn a_priority_out_of_range_is_an_error_that_shows_it() {
    assert!(Priority::new(10).unwrap_err().to_string().contains("10"));
    assert!(
        Priority::try_from(255)
            .unwrap_err()
            .to_string()
            .contains("255")
    );
    for text in ["10", "-1", "256", "4.0", "urgent"] {
        let error = text.parse::<Priority>().unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }
}

#[test]
fn ids_start_at_one_and_parse_back() {
    let [id] = send(&Queue::new(), P4, ["a"]);
    assert_eq!((id.to_string(), "1".parse()), ("1".to_owned(), Ok(id)));
    assert!("one".parse::<MessageId>().is_err());
}

#[test]
fn ack_modes_parse_from_their_stomp_names() {
    for (name, mode) in [
        ("client-individual", AckMode::Individual),
        ("Client", AckMode::Cumulative),
        ("AUTO", AckMode::Auto),
    ] {
        assert_eq!(name.parse::<AckMode>().unwrap(), mode);
    }
    let error = "manual".parse::<AckMode>().unwrap_err();
    assert_eq!(error.setting(), "ack_mode");
    assert!(
        ["manual", "client-individual"]
            .iter()
            .all(|part| error.to_string().contains(part))
    );
}

#[test]
fn every_send_error_gives_the_payload_back_and_does_not_show_it() {
    let first = "17".parse().unwrap();
    for (error, cause) in [
        (SendError::Closed("secret"), "closed"),
        (SendError::Full("secret"), "full"),
        (SendError::KeyTooLong("secret"), "65536"),
        (
            SendError::Duplicate {
                payload: "secret",
                first,
            },
            "17",
        ),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error} {error:?}").contains("secret"));
        assert_eq!(error.into_inner(), "secret");
    }
}

/// `Send`, and neither `Sync`, `Clone` nor `Debug`.
struct Opaque(Cell<u8>);

#[test]
fn a_payload_needs_only_to_be_send() {
    let q = PriorityQueue::new();
    q.send(Opaque(Cell::new(7)), P4).unwrap();
    let mut c = q.consumer();
    let acked = spawn(move || c.recv().unwrap().ack().unwrap());
    assert_eq!(acked.join().0.get(), 7);
}

// Checked by the compiler.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    const fn sent<T: Send>() {}
    const fn handle<T: Clone + Debug + Send + Sync>() {}
    const fn error<T: Error + Send + 'static>() {}
    const fn key<T: Copy + Ord + Hash>() {}
    const fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}

    handle::<PriorityQueue<Opaque>>();
    handle::<ManualClock>();
    handle::<Stats>();
    sent::<QueueBuilder<Opaque>>();
    sent::<Consumer<Opaque>>();
    sent::<Delivery<Opaque>>();
    sent::<Batch<Opaque>>();
    sent::<Leftovers<Opaque>>();
    shared::<Delivery<String>>();
    shared::<SendError<String>>();
    shared::<ConfigError>();
    shared::<Failure>();
    shared::<overtake::View<'_, String>>();
    error::<SendError<Opaque>>();
    error::<SendError<Vec<Opaque>>>();
    error::<RecvError>();
    error::<SettleError>();
    error::<ConfigError>();
    error::<InvalidPriority>();
    key::<MessageId>();
    key::<Priority>();
    unwind_safe::<(SendOptions, overtake::Ticket)>();
    unwind_safe::<(SendError<String>, RecvError, SettleError)>();
    unwind_safe::<(Leftovers<String>, overtake::View<'_, String>)>();
};
