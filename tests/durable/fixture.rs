//! A folder in format 1, which every later version must open.

use std::time::Duration;

use overtake::{AckMode, ConsumerConfig, DeadReason, Priority, SendError, SendOptions};
use serde::{Deserialize, Serialize};

use crate::support::{builder, copy_of, folder, open};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/durable-v1");
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Debug, Serialize, Deserialize)]
struct Sms {
    text: String,
}

fn sms(text: &str) -> Sms {
    Sms { text: text.into() }
}

/// Leaves a message in every stage, and returns a copy of the folder as a kill would leave it.
fn write_example() -> tempfile::TempDir {
    let folder = folder();
    let queue = open::<Sms>(&folder);
    let mut consumer = queue.consumer();
    let options = SendOptions::new;
    let mut deliver = |text| {
        queue.send(sms(text), Priority::HIGHEST).unwrap();
        consumer.recv().unwrap()
    };

    let (second_to_die, first_to_die) = (deliver("second to die"), deliver("first to die"));
    first_to_die.reject("no such number").unwrap();
    second_to_die.reject("blocked").unwrap();
    let _in_flight = deliver("in flight");
    deliver("backing off").nack_after(CENTURY).unwrap();
    queue
        .send_batch([
            (
                sms("keyed"),
                options(Priority::LOW)
                    .group("customer 7")
                    .dedup_key("welcome"),
            ),
            (
                sms("behind its group"),
                options(Priority::HIGH).group("customer 7").ttl(CENTURY),
            ),
            (sms("delayed"), options(Priority::NORMAL).delay(CENTURY)),
            (
                sms("expired"),
                options(Priority::NORMAL).ttl(Duration::ZERO),
            ),
            (sms("acked on receipt"), options(Priority::HIGHEST)),
        ])
        .unwrap();
    let auto = queue.consumer_with(ConsumerConfig::new().ack_mode(AckMode::Auto));
    assert_eq!(auto.unwrap().recv().unwrap().text, "acked on receipt");
    queue.flush().unwrap();
    copy_of(&folder)
}

fn assert_holds_example(folder: tempfile::TempDir) {
    let queue = builder::<Sms>().open(&folder).unwrap();
    let (waiting, dead): (Vec<_>, Vec<_>) = queue.browse(|view| {
        let waiting = view.waiting().map(|message| {
            let (id, count) = (message.id, message.redelivery_count);
            format!(
                "{id} {} p{} x{count}",
                message.payload.text, message.priority
            )
        });
        let dead = view.dead_letters();
        let dead = dead.map(|dead| (dead.payload.text.clone(), dead.reason, dead.error.clone()));
        (waiting.collect(), dead.collect())
    });
    let expected = [
        "3 in flight p9 x1",
        "4 backing off p9 x1",
        "5 keyed p2 x0",
        "6 behind its group p7 x0",
        "7 delayed p4 x0",
    ];
    assert_eq!(waiting, expected);
    let expected = [
        ("first to die", DeadReason::Rejected, Some("no such number")),
        ("second to die", DeadReason::Rejected, Some("blocked")),
        ("expired", DeadReason::Expired, None),
    ];
    assert_eq!(
        dead,
        expected.map(|(text, why, error)| (text.into(), why, error.map(Into::into)))
    );
    let stats = queue.stats();
    assert_eq!((stats.ready, stats.delayed, stats.held), (2, 2, 1));

    let again = queue.send(
        sms("again"),
        SendOptions::new(Priority::LOW).dedup_key("welcome"),
    );
    assert!(matches!(again, Err(SendError::Duplicate { .. })));
    assert_eq!(
        queue.send(sms("new"), Priority::LOW).unwrap().to_string(),
        "10"
    );
}

#[test]
fn the_stored_folder_opens() {
    assert_holds_example(copy_of(FIXTURE));
}

/// Version 0.1 made the fixture with the same calls.
#[test]
fn a_folder_written_today_holds_the_same() {
    assert_holds_example(write_example());
}
