//! At a tenant's capacity, the overflow policy and the headroom apply to that tenant alone.

use crate::support::*;

fn two_each(builder: QueueBuilder<Text>) -> QueueBuilder<Text> {
    builder.tenant_limits(TenantLimits::new().capacity(2))
}

#[test]
fn a_full_tenant_is_refused_while_others_send() {
    let (q, mut c, _) = setup(|b| two_each(b).overflow(Overflow::Reject));
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    assert_eq!(q.send("a3", of_tenant(P9, "a")), Err(SendError::Full("a3")));
    send(&q, of_tenant(P1, "b"), ["b1", "b2"]);

    let a1 = take(&mut c, "a1");
    send(&q, of_tenant(P4, "a"), ["a3"]);
    a1.release().unwrap();
    assert_eq!(q.tenant("a").stats().waiting, 3, "a return always gets in");
}

#[test]
fn headroom_is_added_to_each_tenants_capacity() {
    let (q, _c, _) = setup(|b| two_each(b).headroom(P9, 1));
    for tenant in ["a", "b"] {
        send(&q, of_tenant(P1, tenant), ["bulk"; 2]);
        assert!(q.try_send("bulk", of_tenant(P7, tenant)).is_err());
        send(&q, of_tenant(P9, tenant), ["urgent"]);
        assert!(q.try_send("urgent", of_tenant(P9, tenant)).is_err());
    }
}

#[test]
fn a_tenant_evicts_only_its_own() {
    for (policy, victim) in [
        (Overflow::EvictOldest, "a old"),
        (Overflow::EvictLowest, "a low"),
    ] {
        let (q, _c, _) = setup(|b| two_each(b).overflow(policy).dead_letter_limit(9));
        send(&q, of_tenant(P0, "b"), ["oldest and lowest"]);
        send(&q, of_tenant(P7, "a"), ["a old"]);
        send(&q, of_tenant(P1, "a"), ["a low"]);
        send(&q, of_tenant(P4, "a"), ["a new"]);
        assert_eq!(dead(&q), [(victim, Evicted)]);
    }
}

#[test]
fn a_sender_blocked_on_its_tenant_holds_up_no_other() {
    let (q, _c, _) = setup(|b| two_each(b).capacity(9));
    let [a1, _] = send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    let sender = blocked_send(&q, of_tenant(P9, "a"), "a3");
    let [b1] = send(&q, of_tenant(P0, "b"), ["b1"]);
    send(&q, P0, ["nobody's"]);

    q.cancel(b1).unwrap();
    assert_eq!(q.stats().blocked_senders, 1);
    q.cancel(a1).unwrap();
    sender.join().unwrap();
    assert_eq!(waiting(&q), ["a3", "a2", "nobody's"]);
}

#[test]
fn a_tenants_blocked_senders_enter_by_priority() {
    let (q, mut c, _) = setup(two_each);
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    let low = blocked_send(&q, of_tenant(P1, "a"), "low");
    let high = blocked_send(&q, of_tenant(P7, "a"), "high");
    take(&mut c, "a1").ack().unwrap();
    high.join().unwrap();
    assert_eq!(q.stats().blocked_senders, 1);
    take(&mut c, "high").ack().unwrap();
    low.join().unwrap();
}

#[test]
fn a_sender_needs_room_in_its_tenant_and_in_the_queue() {
    let (q, _c, _) = setup(|b| two_each(b).capacity(3));
    let [a1, _] = send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    let [b1] = send(&q, of_tenant(P4, "b"), ["b1"]);
    let urgent = blocked_send(&q, of_tenant(P9, "b"), "b2");
    let sender = blocked_send(&q, of_tenant(P4, "a"), "a3");

    q.cancel(a1).unwrap();
    urgent.join().unwrap();
    assert_eq!(q.stats().blocked_senders, 1);
    q.cancel(b1).unwrap();
    sender.join().unwrap();
    assert_eq!(waiting(&q), ["b2", "a2", "a3"]);
}

#[test]
fn a_batch_enters_whole_or_not_at_all() {
    let (q, _c, _) = setup(two_each);
    let batch = |tenants: [Text; 3]| tenants.map(|it| (it, of_tenant(P4, it)));
    let hopeless = q.send_batch(batch(["a"; 3]));
    assert_eq!(hopeless, Err(SendError::Full(vec!["a"; 3])));

    send(&q, of_tenant(P4, "a"), ["first"]);
    let sender = blocked_with(&q, move |q| q.send_batch(batch(["b", "a", "a"])));
    assert_eq!(q.tenant("a").drain(), ["first"]);
    sender.join().unwrap();
    assert_eq!(waiting(&q), ["b", "a", "a"]);
}

#[test]
fn raising_the_capacity_or_closing_ends_the_wait() {
    let (q, _c, _) = setup(two_each);
    send(&q, of_tenant(P4, "a"), ["a1", "a2"]);
    let first = blocked_send(&q, of_tenant(P4, "a"), "a3");
    let second = blocked_send(&q, of_tenant(P4, "a"), "a4");
    limit(&q, "a", |it| it.capacity(3));
    first.join().unwrap();
    q.close();
    assert_eq!(second.join(), Err(SendError::Closed("a4")));
}

#[test]
fn a_redrive_needs_room_in_the_letters_tenant() {
    let (q, _c, _) = setup(two_each);
    send(&q, of_tenant(P4, "a"), ["a1"]);
    for (tenant, payload) in [("a", "a dead"), ("b", "b dead")] {
        send(&q, of_tenant(P4, tenant).ttl(secs(99)).rank(1), [payload]);
    }
    let mut c = q.consumer();
    take(&mut c, "a dead").reject("bad").unwrap();
    take(&mut c, "b dead").reject("bad").unwrap();
    send(&q, of_tenant(P4, "a"), ["a2"]);
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(dead(&q), [("a dead", Rejected)]);
}
