//! Full queues that make room.

use overtake::Overflow::{EvictLowest, EvictOldest};

use crate::support::*;

#[test]
fn evict_lowest_takes_the_oldest_of_the_lowest_lane() {
    let (q, _, _) = evicting(EvictLowest, 3);
    send(&q, P5, ["middle"]);
    let [id, _] = send(&q, P1, ["old", "new"]);
    q.send("urgent", P9).unwrap();
    assert_eq!(waiting(&q), ["urgent", "middle", "new"]);
    assert_stats!(q, ready: 3, dead_letters: 1, evicted: 1);
    let letter = only_dead_letter(&q);
    assert_eq!(
        (letter.id, letter.priority, letter.reason),
        (id, P1, Evicted)
    );
}

#[test]
fn evict_lowest_admits_an_equal_newcomer_and_refuses_a_lower_one() {
    let (q, _, _) = evicting(EvictLowest, 1);
    send(&q, P5, ["a", "b"]);
    assert_eq!(q.send("x", P4), Err(SendError::Full("x")));
    assert_eq!((waiting(&q), dead(&q)), (vec!["b"], vec![("a", Evicted)]));
}

#[test]
fn evict_oldest_ignores_priority() {
    let (q, _, _) = evicting(EvictOldest, 2);
    send(&q, P9, ["a"]);
    send(&q, P1, ["b"]);
    send(&q, P0, ["c", "d"]);
    assert_eq!(dead(&q), [("a", Evicted), ("b", Evicted)]);
}

#[test]
fn delayed_held_and_buffered_messages_are_victims_too() {
    for policy in [EvictOldest, EvictLowest] {
        let (q, mut c, clock) = evicting(policy, 3);
        send(&q, grouped(P1, "g"), ["in flight", "held"]);
        let first = take(&mut c, "in flight");
        send(&q, delayed(P1, 5), ["delayed"]);
        let mut buffering = eager(&q, 1);
        send(&q, P1, ["buffered", "a", "b", "c"]);
        assert_eq!(
            dead(&q),
            ["held", "delayed", "buffered"].map(|m| (m, Evicted))
        );
        first.ack().unwrap();
        clock.advance(secs(5));
        assert_eq!(work_off(&mut buffering), ["a", "b", "c"]);
    }
}

#[test]
fn an_overfull_queue_evicts_one_for_each_newcomer() {
    let (q, mut c, _) = evicting(EvictOldest, 2);
    send(&q, P4, ["a", "b"]);
    let held = take_all(&mut c, ["a", "b"]);
    send(&q, P4, ["c", "d"]);
    drop(held);
    assert_stats!(q, ready: 4, retried: 2);
    send(&q, P4, ["e"]);
    assert_eq!(waiting(&q), ["b", "c", "d", "e"]);
}

#[test]
fn headroom_is_used_before_anything_is_evicted() {
    let (q, _, _) = setup(|b| {
        b.capacity(1)
            .headroom(P9, 1)
            .overflow(EvictLowest)
            .dead_letter_limit(9)
    });
    send(&q, P1, ["low"]);
    send(&q, P9, ["a"]);
    assert_stats!(q, ready: 2);
    send(&q, P9, ["b"]);
    assert_eq!(waiting(&q), ["a", "b"]);
}

#[test]
fn a_batch_evicts_only_as_many_as_it_needs() {
    let (q, _, _) = evicting(EvictOldest, 4);
    send(&q, P4, ["a", "b", "c"]);
    q.send_batch([("x", P1); 3]).unwrap();
    assert_eq!(waiting(&q), ["c", "x", "x", "x"]);
}

#[test]
fn a_batch_evicts_nothing_if_a_victim_would_outrank_its_lowest() {
    let (q, _, _) = evicting(EvictLowest, 2);
    q.send_batch([("low", P1), ("middle", P5)]).unwrap();
    let refused = q.send_batch([("x", P9), ("y", P4)]);
    assert_eq!(refused, Err(SendError::Full(vec!["x", "y"])));
    assert_stats!(q, ready: 2);
    q.send_batch([("a", P9), ("b", P5)]).unwrap();
    assert_eq!(dead(&q), [("low", Evicted), ("middle", Evicted)]);
}

#[test]
fn a_duplicate_evicts_nothing() {
    let (q, _, _) = evicting(EvictOldest, 1);
    let [first] = send(&q, keyed(P4, "k"), ["a"]);
    assert_eq!(
        q.send("b", keyed(P4, "k")),
        Err(SendError::Duplicate {
            payload: "b",
            first
        })
    );
    assert_stats!(q, ready: 1);
}

#[test]
fn a_groups_first_message_is_shielded_by_the_lane_that_it_stands_in() {
    let (q, _, _) = evicting(EvictLowest, 3);
    q.send_batch([("g1", grouped(P1, "g")), ("g2", grouped(P9, "g"))])
        .unwrap();
    send(&q, P5, ["a", "b"]);
    assert_eq!(dead(&q), [("a", Evicted)]);
    assert_eq!(q.send("x", P4), Err(SendError::Full("x")));
}

#[test]
fn evicting_a_groups_first_message_frees_the_next() {
    let (q, mut c, _) = evicting(EvictOldest, 2);
    send(&q, grouped(P4, "g"), ["g1", "g2", "g3"]);
    assert_stats!(q, ready: 1, held: 1, dead_letters: 1, evicted: 1);
    assert_eq!(work_off(&mut c), ["g2", "g3"]);
}

#[test]
fn a_batch_keeps_to_the_capacity_when_an_eviction_pulls_the_next_victim_up() {
    let (q, _, _) = evicting(EvictLowest, 3);
    send(&q, delayed(P1, 5).group("g"), ["g1"]);
    send(&q, grouped(P1, "g"), ["g2"]);
    send(&q, grouped(P9, "g"), ["g3"]);
    q.send_batch([("a", P4), ("b", P4)]).unwrap();
    assert_eq!(waiting(&q), ["g3", "a", "b"]);
}

#[test]
fn a_batch_evicts_no_more_than_its_sends_would_one_by_one() {
    let (q, _, _) = setup(|b| {
        b.capacity(1)
            .headroom(P4, 2)
            .overflow(EvictOldest)
            .dead_letter_limit(9)
    });
    send(&q, P4, ["a", "b"]);
    q.send_batch([("low", P0), ("c", P4)]).unwrap();
    assert_eq!(waiting(&q), ["b", "c", "low"]);
}
