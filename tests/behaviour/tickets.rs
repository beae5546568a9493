//! A ticket gets exactly one outcome, on every path.

use Outcome::{Acked, Dead, NotSent, Replaced, Withdrawn};

use crate::support::*;

#[track_caller]
fn track(queue: &Queue, options: impl Into<SendOptions>, payload: Text) -> Ticket {
    let (options, ticket) = options.into().tracked();
    queue.try_send(payload, options).unwrap();
    ticket
}

fn outcome(ticket: &Ticket) -> Option<Outcome> {
    ticket.wait_timeout(Duration::ZERO)
}

#[test]
fn an_ack_ends_it_and_no_return_does() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    let ticket = track(&q, P4, "a");
    take(&mut c, "a").release().unwrap();
    take(&mut c, "a").nack().unwrap();
    let _timed_out = take(&mut c, "a");
    clock.advance(secs(5));
    let last = take(&mut c, "a");
    assert_eq!(ticket.wait_timeout(MOMENT), None);
    last.ack().unwrap();
    assert_eq!(outcome(&ticket), Some(Acked));
    assert_eq!(ticket.wait(), Acked, "it can be asked again");
}

#[test]
fn every_kind_of_ack_counts() {
    let acks: [fn(&Queue, &ManualClock); 4] = [
        |q, _| drop(q.consumer().recv_batch(9).unwrap().ack()),
        |q, _| drop(attach(q, |c| c.ack_mode(AckMode::Auto)).recv()),
        |q, _| {
            q.close();
            q.consumer().run(|_| Ok(())).unwrap();
        },
        |q, clock| {
            let late = q.consumer().recv().unwrap();
            clock.advance(secs(5));
            late.ack().unwrap();
        },
    ];
    for ack in acks {
        let (q, _c, clock) = setup(|b| b.ack_timeout(secs(5)));
        let ticket = track(&q, P4, "a");
        ack(&q, &clock);
        assert_eq!(outcome(&ticket), Some(Acked));
    }
}

#[test]
fn a_cumulative_ack_ends_the_tickets_that_it_covers() {
    let (q, _c, _) = plain();
    let tickets = ["1", "2", "3"].map(|payload| track(&q, P4, payload));
    let mut c = cumulative(&q, 9);
    let [first, second, _third] = take_all(&mut c, ["1", "2", "3"]);
    drop(first);
    second.ack().unwrap();
    assert_eq!(
        tickets.each_ref().map(outcome),
        [Some(Acked), Some(Acked), None]
    );
}

#[test]
fn a_death_gives_its_reason_and_a_redrive_does_not_change_that() {
    let (q, mut c, clock) = setup(|b| {
        let evicting = b.capacity(1).overflow(Overflow::EvictOldest);
        evicting.dead_letter_limit(9).max_redeliveries(0)
    });
    let rejected = track(&q, P4, "rejected");
    take(&mut c, "rejected").reject("bad").unwrap();
    let exhausted = track(&q, P4, "exhausted");
    take(&mut c, "exhausted").nack().unwrap();
    let evicted = track(&q, P4, "evicted");
    let expired = track(&q, expiring(P4, 1), "expired");
    clock.advance(secs(1));
    let stillborn = track(&q, expiring(P4, 0), "stillborn");
    q.redrive(|_| true);
    assert_eq!(work_off(&mut c), ["rejected"]);

    let outcomes = [rejected, exhausted, evicted, expired, stillborn].map(|it| outcome(&it));
    let reasons = [Rejected, TooManyRedeliveries, Evicted, Expired, Expired];
    assert_eq!(outcomes, reasons.map(|reason| Some(Dead(reason))));
}

#[test]
fn a_replaced_message_says_so_and_the_new_ticket_takes_over() {
    let (q, mut c, _) = plain();
    let waited = track(&q, coalescing(P4, "k"), "1");
    let came_back = track(&q, coalescing(P4, "k"), "2");
    let delivery = take(&mut c, "2");
    let newest = track(&q, coalescing(P4, "k"), "3");
    assert_eq!(
        (outcome(&waited), outcome(&came_back)),
        (Some(Replaced), None)
    );
    delivery.nack().unwrap();
    assert_eq!(
        (outcome(&came_back), outcome(&newest)),
        (Some(Replaced), None)
    );
    send(&q, coalescing(P4, "k"), ["untracked"]);
    assert_eq!(outcome(&newest), Some(Replaced));
}

#[test]
fn every_way_to_take_a_message_out_withdraws_it() {
    let ways: [fn(&Queue); 4] = [
        |q| assert_eq!(q.cancel(q.id_of("k").unwrap()), Some("a")),
        |q| assert_eq!(q.drain(), ["a"]),
        |q| assert_eq!(q.tenant("t").drain(), ["a"]),
        |q| assert_eq!(q.shutdown(Duration::ZERO).waiting.len(), 1),
    ];
    for take_out in ways {
        let (q, _c, _) = plain();
        let ticket = track(&q, keyed(P4, "k").tenant("t"), "a");
        take_out(&q);
        assert_eq!(outcome(&ticket), Some(Withdrawn));
    }
}

#[test]
fn a_delivery_that_outlasts_a_shutdown_still_decides_its_ticket() {
    let (q, mut c, _) = plain();
    let tickets = ["acked", "returned"].map(|payload| track(&q, P4, payload));
    let [acked, returned] = take_all(&mut c, ["acked", "returned"]);
    assert_eq!(q.shutdown(Duration::ZERO).in_flight, 2);
    acked.ack().unwrap();
    returned.release().unwrap();
    drop((q, c));
    assert_eq!(
        tickets.each_ref().map(outcome),
        [Some(Acked), Some(Withdrawn)]
    );
}

#[test]
fn the_end_of_the_queue_withdraws_what_is_left() {
    let q = Queue::new();
    let (c, ticket) = (q.consumer(), track(&q, delayed(P4, 3600), "a"));
    drop(q);
    assert_eq!(outcome(&ticket), None);
    drop(c);
    assert_eq!(outcome(&ticket), Some(Withdrawn));
}

#[test]
fn a_refused_send_was_not_sent() {
    let refusals: [fn(&Queue, SendOptions) -> bool; 6] = [
        |q, options| q.try_send("full", options).is_err(),
        |q, options| q.send_timeout("full", options, MOMENT).is_err(),
        |q, options| q.send("twin", options.dedup_key("k")).is_err(),
        |q, options| q.send("long", options.group("x".repeat(1 << 17))).is_err(),
        |q, options| q.send_batch([("a", options), ("b", P4.into())]).is_err(),
        |q, options| {
            let sender = blocked_send(q, options, "closed");
            q.close();
            sender.join().is_err()
        },
    ];
    for is_refused in refusals {
        let (q, _c, _) = setup(|b| b.capacity(1));
        send(&q, keyed(P4, "k"), ["first"]);
        let (options, ticket) = SendOptions::new(P4).tracked();
        assert!(is_refused(&q, options));
        assert_eq!(outcome(&ticket), Some(NotSent));
    }
}

#[test]
fn a_clone_of_the_options_is_not_tracked() {
    let (q, mut c, _) = plain();
    let (options, ticket) = SendOptions::new(P4).tracked();
    q.send("clone", options.clone()).unwrap();
    work_off(&mut c);
    assert_eq!(outcome(&ticket), None);
    drop(options);
    assert_eq!(outcome(&ticket), Some(NotSent));
}

#[test]
fn each_member_of_a_blocked_batch_has_its_own() {
    let (q, mut c, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["first"]);
    let [(good, acked), (bad, rejected)] = [P4; 2].map(|it| SendOptions::new(it).tracked());
    let sender = blocked_with(&q, |q| q.send_batch([("good", good), ("bad", bad)]));
    take(&mut c, "first").ack().unwrap();
    sender.join().unwrap();
    take(&mut c, "good").ack().unwrap();
    take(&mut c, "bad").reject("bad").unwrap();
    assert_eq!([acked.wait(), rejected.wait()], [Acked, Dead(Rejected)]);
}

#[test]
fn dropping_a_ticket_cancels_nothing() {
    let (q, mut c, _) = plain();
    drop(track(&q, P4, "a"));
    assert_eq!(work_off(&mut c), ["a"]);
}

#[test]
fn several_threads_can_wait_for_one_ticket_that_a_timer_ends() {
    let q = Queue::new();
    let ticket = track(&q, SendOptions::new(P4).ttl(MOMENT), "a");
    std::thread::scope(|scope| {
        for waiter in [(); 3].map(|()| scope.spawn(|| ticket.wait_timeout(PATIENCE))) {
            assert_eq!(waiter.join().unwrap(), Some(Dead(Expired)));
        }
    });
}
