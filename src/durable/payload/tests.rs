use std::borrow::Cow;
use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};
use std::ffi::CString;
use std::fmt::Debug;
use std::net::IpAddr;
use std::thread;

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

trait Payload: Serialize + DeserializeOwned + Send {}
impl<T: Serialize + DeserializeOwned + Send> Payload for T {}

const EARLIER: &[u8] = b"an earlier payload";

fn round_trip<T: Payload>(payload: &T) -> T {
    let mut bytes = EARLIER.to_vec();
    encode(payload, &mut bytes).unwrap();
    decode(bytes.strip_prefix(EARLIER).unwrap()).unwrap()
}

#[track_caller]
fn assert_survives<T: Payload + PartialEq + Debug>(payload: T) {
    assert_eq!(round_trip(&payload), payload);
}

#[track_caller]
fn assert_refused<T: Payload>(payload: T, reason: &str) {
    let mut bytes = EARLIER.to_vec();
    let error = encode(&payload, &mut bytes).unwrap_err();
    assert!(error.to_string().contains(reason), "{error}");
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
    assert_eq!(bytes, EARLIER);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Field<T> {
    value: T,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Marker;

/// Checks a value of type `B` that would come back as an `A`, alone and inside other values.
#[track_caller]
fn assert_not_mistaken_for<A: Payload, B: Payload>(make: impl Fn() -> B) {
    let value = || Either::<A, B>::Second(make());
    assert_refused(value(), "another value");
    assert_refused(Field { value: value() }, "another value");
    assert_refused(HashMap::from([(1, vec![(value(), 2)])]), "another value");
}

#[test]
fn a_variant_that_would_come_back_as_an_earlier_one_is_refused() {
    assert_not_mistaken_for::<CString, _>(|| u128::MAX);
    assert_not_mistaken_for::<String, _>(|| 5u128);
    assert_not_mistaken_for::<String, _>(|| CString::from(c"bytes"));
    assert_not_mistaken_for::<Vec<u8>, _>(|| Marker);
    assert_not_mistaken_for::<u8, _>(|| 5u64);
    assert_not_mistaken_for::<f32, _>(|| 0.5f64);
    assert_not_mistaken_for::<String, _>(|| 'c');
    assert_not_mistaken_for::<Option<u8>, _>(|| ());
    assert_not_mistaken_for::<BTreeSet<u8>, _>(|| vec![3u8, 1]);
    assert_not_mistaken_for::<Field<u8>, _>(|| json!({ "value": 1, "more": 2 }));
}

#[test]
fn a_payload_is_told_from_a_variant_that_serializes_alike() {
    let address = IpAddr::from([192, 0, 2, 1]);
    assert_refused(Either::<String, _>::Second(address), "another value");
    assert_survives(Either::<_, String>::First(address));
    assert_survives(Cow::Borrowed("comes back owned"));
}

#[test]
fn a_some_that_would_come_back_as_none_is_refused() {
    assert_refused(Some(None::<u8>), "another value");
    assert_refused(Field { value: Some(()) }, "another value");
    assert_refused(vec![Some(Value::Null)], "another value");
    assert_survives((Some(Some(1)), None::<Option<u8>>, Some(Marker)));
}

#[test]
fn collections_survive_in_any_order() {
    let sets = (0..50).map(|n| (n.to_string(), (0..n).collect::<HashSet<u8>>()));
    assert_survives(sets.collect::<HashMap<_, _>>());
    let heap: BinaryHeap<u8> = (0..50).collect();
    assert!(round_trip(&heap).into_sorted_vec() == heap.into_sorted_vec());
}

#[test]
fn numbers_survive_at_their_extremes() {
    assert_survives((u128::MAX, i128::MIN, u64::MAX, i8::MIN, f64::INFINITY));
    let (single, double) = round_trip(&(f32::NAN, -f64::NAN));
    assert!(single.is_nan() && double.is_nan());
}

#[test]
fn fields_that_the_type_skips_may_change() {
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Job<T> {
        #[serde(skip)]
        never_stored: u8,
        #[serde(skip_deserializing)]
        never_read: u8,
        #[serde(skip_serializing_if = "Option::is_none")]
        sender: Option<T>,
    }
    let job = |sender| Job {
        never_stored: 1,
        never_read: 2,
        sender,
    };
    assert_eq!(round_trip(&[job(None)]), [Job::default()]);
    assert_refused(job(Some(())), "another value");
}

#[test]
fn flattened_and_tagged_values_survive() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Job {
        Upload {
            #[serde(flatten)]
            file: Field<Vec<u8>>,
            #[serde(flatten)]
            rest: HashMap<String, Value>,
        },
    }
    let rest = json!({ "a": [1, -2, 0.5, null, u64::MAX], "b": { "c": true }, "d": "" });
    assert_survives(Job::Upload {
        file: Field {
            value: vec![0, 200],
        },
        rest: serde_json::from_value(rest).unwrap(),
    });
}

#[test]
fn bytes_count_once_against_the_limit() {
    let mut value = vec![0; 11 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    let payload = Field { value };
    assert!(round_trip(&payload) == payload);
}

#[test]
fn the_size_limit_is_exact() {
    // A long string has a header of five bytes.
    let longest = "x".repeat(MAX_PAYLOAD_LEN - 5);
    assert!(round_trip(&longest) == longest);
    assert_refused(longest + "x", "16777217 bytes, and the limit is 16777216");
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Chain {
    End,
    Link(Box<Chain>),
}

impl Chain {
    fn of(links: usize) -> Self {
        (0..links).fold(Self::End, |rest, _| Self::Link(rest.into()))
    }

    /// As format 1, which had no limit, stored it.
    fn encoded(links: usize) -> Vec<u8> {
        [b"\x81\xA4Link".repeat(links), b"\xA3End".to_vec()].concat()
    }

    /// Takes it apart in a loop, since a drop would recurse.
    fn into_len(mut self) -> usize {
        let mut links = 0;
        while let Self::Link(rest) = self {
            (self, links) = (*rest, links + 1);
        }
        links
    }
}

#[test]
fn the_depth_limit_is_exact() {
    assert_survives(Chain::of(MAX_DEPTH));
    assert_refused(Chain::of(MAX_DEPTH + 1), "more than 256 levels");

    let lists = |depth| (0..depth).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    assert_survives(lists(MAX_DEPTH));
    assert_refused(lists(1000), "more than 256 levels");
}

#[test]
fn deep_payloads_of_format_1_decode_on_a_small_stack() {
    let decode_all = || {
        for links in [0, 32, 33, 1000, 20_000] {
            let chain: Chain = decode(&Chain::encoded(links)).unwrap();
            assert_eq!(chain.into_len(), links);
        }
        assert!(decode::<Chain>(&Chain::encoded(1_000_000)).is_err());
        assert!(decode::<Value>(&[0x91; 100_000]).is_err());
    };
    let small = thread::Builder::new().stack_size(256 << 10);
    small.spawn(decode_all).unwrap().join().unwrap();
}

#[test]
fn nesting_is_found_behind_values_of_every_size() {
    let texts = [0, 31, 32, 256, 65_536].map(|len| "x".repeat(len));
    let blobs = texts.clone().map(|text| CString::new(text).unwrap());
    let numbers = (1, 200, 300, 70_000, u64::MAX, -1, -200, 0.5f32, 0.5f64);
    let long_map: HashMap<_, _> = (0..20).map(|n| (n, ())).collect();
    let before = (texts, blobs, numbers, long_map, vec![true; 70_000]);

    let mut bytes = vec![0x92];
    encode(&before, &mut bytes).unwrap();
    bytes.extend(Chain::encoded(20_000));
    let (_, chain): (serde::de::IgnoredAny, Chain) = decode(&bytes).unwrap();
    assert_eq!(chain.into_len(), 20_000);
}

#[test]
fn the_bytes_are_those_of_format_1() {
    let value = (Some(300), vec![200u8], IpAddr::from([1, 2, 3, 4]), Marker);
    let mut bytes = Vec::new();
    encode(&Field { value }, &mut bytes).unwrap();
    assert_eq!(
        bytes,
        b"\x81\xA5value\x94\xCD\x01\x2C\x91\xCC\xC8\xA71.2.3.4\x90"
    );
}
