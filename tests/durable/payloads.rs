//! What a payload type may look like, and how it may change.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;

use overtake::{MAX_PAYLOAD_LEN, OpenErrorKind, Priority, SendError};
use serde::{Deserialize, Serialize};

use crate::child::after_a_crash;
use crate::support::{Payload, builder, folder, open, refusal, send_all, take_ready, waiting};

/// Sends `payloads` as one type, and receives them as another after a reopen.
fn read_back<Old: Payload, New: Payload>(payloads: impl IntoIterator<Item = Old>) -> Vec<New> {
    let folder = folder();
    let messages = payloads
        .into_iter()
        .map(|payload| (payload, Priority::NORMAL));
    open(&folder).send_batch(messages).unwrap();
    take_ready(&open(&folder))
}

fn assert_survive<T: Payload + Clone + Debug + PartialEq>(payloads: &[T]) {
    assert_eq!(read_back::<T, T>(payloads.to_vec()), payloads);
}

/// Returns the text of the refusal, having checked that the queue took no harm.
fn refused<T: Payload + Clone + PartialEq>(bad: T, good: T) -> String {
    let folder = folder();
    let queue = open(&folder);
    let batch = [good.clone(), bad.clone()].map(|payload| (payload, Priority::NORMAL));
    assert!(queue.send_batch(batch).unwrap_err().into_inner() == [good.clone(), bad.clone()]);
    let Err(SendError::Storage { payload, cause }) = queue.send(bad.clone(), Priority::NORMAL)
    else {
        panic!("the payload was not refused");
    };
    assert!(payload == bad);

    queue.send(good.clone(), Priority::NORMAL).unwrap();
    drop(queue);
    assert!(waiting(&open::<T>(&folder)) == [good]);
    cause.to_string()
}

#[test]
fn flattened_fields_survive() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Origin {
        address: IpAddr,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Request {
        #[serde(flatten)]
        origin: Origin,
        #[serde(flatten)]
        headers: BTreeMap<String, String>,
    }
    assert_survive(&[Request {
        origin: Origin {
            address: [192, 0, 2, 1].into(),
        },
        headers: [("language".into(), "de".into())].into(),
    }]);
}

#[test]
fn untagged_and_internally_tagged_enums_survive() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Job {
        Ping,
        Resize { width: u32 },
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Any {
        Number(i64),
        Text(String),
        Job(Job),
    }
    assert_survive(&[
        Any::Number(-1),
        Any::Text("one".into()),
        Any::Job(Job::Ping),
        Any::Job(Job::Resize { width: 3 }),
    ]);
}

#[test]
fn a_skipped_field_does_not_shift_the_others() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sms {
        #[serde(skip_serializing_if = "Option::is_none")]
        sender: Option<String>,
        text: String,
    }
    assert_survive(&[None, Some("bank".into())].map(|sender| Sms {
        sender,
        text: "hi".into(),
    }));
}

#[test]
fn unit_and_json_payloads_survive() {
    assert_survive(&[(), ()]);
    assert_survive(&[serde_json::json!({ "a": [1, -2, 0.5, null], "b": { "c": true } })]);
}

#[test]
fn a_field_can_be_added_with_a_default_and_another_removed() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        retired: bool,
        text: String,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct New {
        #[serde(default)]
        parts: u8,
        text: String,
    }
    let new: Vec<New> = read_back([Old {
        retired: true,
        text: "hi".into(),
    }]);
    assert_eq!(
        new,
        [New {
            parts: 0,
            text: "hi".into()
        }]
    );
}

#[test]
fn the_size_limit_is_exact() {
    // A long string has a header of five bytes.
    let largest = "x".repeat(MAX_PAYLOAD_LEN - 5);
    let why = refused(largest.clone() + "x", largest);
    assert!(why.contains(&MAX_PAYLOAD_LEN.to_string()), "{why}");
}

#[test]
fn a_payload_that_does_not_encode_or_would_not_decode_is_refused() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    enum Job {
        Fine,
        #[serde(skip_serializing)]
        NeverWritten,
        #[serde(skip_deserializing)]
        NeverRead,
    }
    assert!(refused(Job::NeverWritten, Job::Fine).contains("does not encode"));
    assert!(refused(Job::NeverRead, Job::Fine).contains("would not decode"));
}

#[test]
fn a_record_that_no_longer_decodes_is_reported_and_kept() {
    let folder = folder();
    let ids = open(&folder).send_batch([1, 300, 2, 400].map(|n: u32| (n, Priority::NORMAL)));
    let ids = ids.unwrap();

    let OpenErrorKind::Undecodable(reported) = refusal::<u8>(&folder) else {
        panic!("300 is no u8");
    };
    assert_eq!(
        reported.iter().map(|record| record.id).collect::<Vec<_>>(),
        [ids[1], ids[3]]
    );
    assert!(reported[0].cause.contains("300"), "{}", reported[0]);
    assert_eq!(reported[0].payload, [0xCD, 0x01, 0x2C]);

    let (queue, skipped) = builder::<u8>().open_skipping_undecodable(&folder).unwrap();
    assert_eq!(skipped, reported);
    assert!(queue.send(3, Priority::NORMAL).unwrap() > ids[3]);
    assert_eq!(take_ready(&queue), [1, 2, 3]);
    drop(queue);

    assert_eq!(take_ready(&open::<u32>(&folder)), [300, 400]);
}

#[test]
fn a_message_whose_variant_no_longer_exists_can_be_discarded() {
    #[derive(Serialize, Deserialize)]
    enum Old {
        Fax,
        Sms,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum New {
        Sms,
    }
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        send_all(&queue, [Old::Fax, Old::Fax, Old::Sms]);
        queue.consumer().recv().unwrap().reject("no").unwrap();
        drop(queue);

        let (queue, skipped) = builder::<New>().open_skipping_undecodable(folder).unwrap();
        assert_eq!(skipped.len(), 2);
        for message in skipped {
            assert!(queue.discard_dead_letter(message.id));
            assert!(!queue.discard_dead_letter(message.id));
        }
        queue
    });
    assert_eq!(take_ready(&open::<New>(&folder)), [New::Sms]);
}

#[test]
fn an_untagged_value_comes_back_unchanged_or_is_refused() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Marker;
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Any {
        Small(u8),
        Text(String),
        List(Vec<u8>),
        Large(u128),
        Bytes(std::ffi::CString),
        Marker(Marker),
    }
    let values = [
        Any::Large(5),
        Any::Bytes(c"bytes".into()),
        Any::Marker(Marker),
        Any::List(vec![1, 2]),
        Any::List(Vec::new()),
        Any::Text("text".into()),
        Any::Small(5),
    ];
    let folder = folder();
    let queue = open(&folder);
    let is_accepted = |value: &Any| queue.send(value.clone(), Priority::NORMAL).is_ok();
    let accepted = Vec::from_iter(values.into_iter().filter(is_accepted));
    drop(queue);
    assert!(accepted.contains(&Any::Small(5)) && accepted.contains(&Any::Text("text".into())));
    assert_eq!(open::<Any>(&folder).drain(), accepted);
}

#[test]
fn a_value_that_is_nested_too_deep_is_refused_and_told_the_limit() {
    use serde_json::Value;

    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let why = refused(nested(1000), nested(256));
    assert!(why.contains("256 levels"), "{why}");
}

#[test]
fn eleven_mebibytes_of_random_bytes_are_accepted() {
    let mut bytes = vec![0; 11 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    assert!(read_back::<_, Vec<u8>>([bytes.clone()]) == [bytes]);
}
