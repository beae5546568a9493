//! What version 0.1 of the crate saved in binary formats, where no field has a name.

use overtake::{DeadLetter, Leftovers, Stats};
use serde_json::json;

/// Each holds the pair of `leftovers-v1.json` and, apart from it, its dead letters.
const POSTCARD: &[u8] = include_bytes!("../fixtures/leftovers-v1.postcard");
const MESSAGE_PACK: &[u8] = include_bytes!("../fixtures/leftovers-v1.msgpack");

type Pair = (Leftovers<String>, Vec<DeadLetter<String>>);

#[test]
fn leftovers_and_dead_letters_load() {
    let json = include_str!("../fixtures/leftovers-v1.json");
    let leftovers: Leftovers<String> = serde_json::from_str(json).unwrap();
    let expected = (leftovers.clone(), leftovers.dead);
    assert_eq!(postcard::from_bytes::<Pair>(POSTCARD).unwrap(), expected);
    assert_eq!(
        rmp_serde::from_slice::<Pair>(MESSAGE_PACK).unwrap(),
        expected
    );
}

#[test]
fn stats_load_without_their_newer_fields() {
    let mut fields = vec![json!(0); 23];
    (fields[1], fields[22]) = (json!(vec![0; 10]), json!(7));
    let mut expected = Stats::default();
    expected.evicted = 7;
    let bytes = rmp_serde::to_vec(&fields).unwrap();
    assert_eq!(rmp_serde::from_slice::<Stats>(&bytes).unwrap(), expected);

    let mut named = serde_json::to_value(&expected).unwrap();
    for newer in ["replaced", "oldest_ready", "longest_in_flight"] {
        named.as_object_mut().unwrap().remove(newer).unwrap();
    }
    assert_eq!(serde_json::from_value::<Stats>(named).unwrap(), expected);
}
