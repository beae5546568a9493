//! Work on a large backlog is done a slice at a time. Order and `Stats` must not show that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::support::*;

/// Some tens of slices.
const MANY: u64 = 5000;
const URGENT: u64 = MANY / 2;

type Numbers = PriorityQueue<u64>;

fn send_many(queue: &Numbers, options: impl Fn(u64) -> SendOptions) {
    queue
        .send_batch((0..MANY).map(|n| (n, options(n))))
        .unwrap();
}

fn urgent_among_bulk(n: u64) -> SendOptions {
    SendOptions::new(if n == URGENT { P9 } else { P1 })
}

fn urgent_and_then_the_rest() -> Vec<u64> {
    let rest = (0..MANY).filter(|n| *n != URGENT);
    [URGENT].into_iter().chain(rest).collect()
}

/// Plain, delayed, ranked and tenants' messages, mixed in every lane.
fn of_every_kind(n: u64) -> SendOptions {
    let options = SendOptions::new(Priority::ALL[n as usize % 10]);
    match n % 7 {
        0 => options.delay(secs(n)),
        1 => options.rank(n.cast_signed()),
        2 | 3 => options.tenant("a"),
        _ => options,
    }
}

fn by_lane_and_then_by_id(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_by_key(|n| (9 - n % 10, *n));
    numbers
}

#[test]
fn delays_that_end_together_come_out_in_order() {
    let (q, mut c, clock) = setup_for(|b| b);
    send_many(&q, |n| urgent_among_bulk(n).delay(secs(1)));
    clock.advance(secs(1));
    assert_stats!(q, ready: MANY);
    assert_eq!(work_off(&mut c), urgent_and_then_the_rest());
}

#[test]
fn so_they_do_on_the_real_clock_for_a_waiting_receiver() {
    let q = Numbers::new();
    let mut c = q.consumer();
    let receiver = spawn(move || c.iter().map(|it| it.ack().unwrap()).collect::<Vec<_>>());
    send_many(&q, |n| urgent_among_bulk(n).delay(MOMENT));
    q.close();
    assert_eq!(receiver.join(), urgent_and_then_the_rest());
}

#[test]
fn stats_never_show_a_burst_half_done() {
    let q = Numbers::new();
    send_many(&q, |n| match n % 2 {
        0 => SendOptions::new(P1).delay(MOMENT),
        _ => SendOptions::new(P4).ttl(MOMENT),
    });
    until(|| {
        let stats = q.stats();
        let (delayed, expired) = (stats.delayed as u64, stats.expired);
        assert!(
            [(MANY / 2, 0), (0, MANY / 2)].contains(&(delayed, expired)),
            "{stats:?}"
        );
        delayed == 0
    });
}

#[test]
fn ttls_that_end_together_die_in_order_and_hide_no_live_message() {
    let q = Numbers::new();
    let mut c = q.consumer();
    send_many(&q, |n| match n {
        URGENT => P9.into(),
        _ => SendOptions::new(P9).ttl(MOMENT),
    });
    let_pass(MOMENT);
    assert_eq!(work_off(&mut c), [URGENT]);
    assert_stats!(q, acked: 1, dead_letters: MANY - 1, expired: MANY - 1);
    let dead = q.take_dead_letters().into_iter().map(|it| it.payload);
    assert_eq!(dead.collect::<Vec<_>>(), urgent_and_then_the_rest()[1..]);
}

#[test]
fn an_urgent_message_gets_through_while_the_timer_is_stuck_in_a_burst() {
    let (stuck, is_stuck) = crossbeam_channel::bounded(0);
    let calls = Arc::new(AtomicU64::new(0));
    let counter = calls.clone();
    let callback = move |_| {
        if counter.fetch_add(1, SeqCst) == 0 {
            (0..2).for_each(|_| stuck.send(()).unwrap());
        }
    };
    let q = Numbers::builder().on_dead_letter(callback).build().unwrap();
    let mut c = q.consumer();
    send_many(&q, |_| SendOptions::new(P1).ttl(MOMENT));
    is_stuck.recv_timeout(PATIENCE).unwrap();

    q.send(URGENT, P9).unwrap();
    assert_eq!(c.try_recv().unwrap().ack(), Ok(URGENT));
    assert_eq!(calls.load(SeqCst), 1, "the receive saw to no bulk");
    is_stuck.recv_timeout(PATIENCE).unwrap();
    assert!(q.wait_idle_timeout(PATIENCE));
    assert_eq!(calls.load(SeqCst), MANY);
}

#[test]
fn the_lock_is_free_and_callbacks_begin_long_before_a_burst_is_done() {
    let (stuck, is_stuck) = crossbeam_channel::bounded(0);
    let callback = move |_| stuck.send(()).unwrap_or_default();
    let (q, _c, clock) = setup_for(|b| b.on_dead_letter(callback));
    send_many(&q, |_| expiring(P1, 1));
    let timer = spawn(move || clock.advance(secs(1)));

    is_stuck.recv_timeout(PATIENCE).unwrap();
    assert!(q.len() as u64 > MANY / 2);
    drop(is_stuck);
    timer.join();
}

#[test]
fn ack_timeouts_that_pass_together_return_in_order() {
    let (q, _c, clock) = setup_for(|b| b.ack_timeout(secs(1)));
    let mut c = attach(&q, |c| c.prefetch(usize::MAX));
    send_many(&q, urgent_among_bulk);
    let _hung = c.recv_batch(usize::MAX).unwrap();
    clock.advance(secs(1));
    assert_stats!(q, ready: MANY, ack_timeouts: MANY, retried: MANY);
    assert_eq!(work_off(&mut c), urgent_and_then_the_rest());
}

#[test]
fn pauses_of_many_tenants_that_end_together_let_the_urgent_one_go_first() {
    let (q, mut c, clock) = setup_for(|b| b);
    (0..MANY).for_each(|n| q.tenant(n.to_string()).pause_for(secs(1)));
    send_many(&q, |n| urgent_among_bulk(n).tenant(n.to_string()));
    assert!(c.try_recv().is_err());
    clock.advance(secs(1));
    assert_eq!(work_off(&mut c), urgent_and_then_the_rest());
}

#[test]
fn a_large_drain_keeps_its_order() {
    let (q, _c, _) = setup_for(|b| b);
    send_many(&q, of_every_kind);
    let is_a_tenants = |n: &u64| matches!(n % 7, 2 | 3);
    let its_own = by_lane_and_then_by_id((0..MANY).filter(is_a_tenants));
    assert_eq!(q.tenant("a").drain(), its_own);
    let others = by_lane_and_then_by_id((0..MANY).filter(|n| !is_a_tenants(n)));
    assert_eq!(q.drain(), others);
    assert_stats!(q, withdrawn: MANY);
}

#[test]
fn so_do_large_leftovers() {
    let (q, _c, _) = setup_for(|b| b);
    send_many(&q, of_every_kind);
    let waiting = q.shutdown(Duration::ZERO).waiting;
    let payloads: Vec<_> = waiting.iter().map(|it| it.payload).collect();
    assert_eq!(payloads, by_lane_and_then_by_id(0..MANY));
}

#[test]
fn a_large_drain_beside_a_consumer_gives_each_message_to_one_of_them() {
    let q = Numbers::new();
    send_many(&q, |n| of_every_kind(n).delay(Duration::ZERO));
    let mut c = q.consumer();
    let consumer = spawn(move || work_off(&mut c));
    let mut all = [q.drain(), consumer.join()].concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..MANY));
}

#[test]
fn a_large_redrive_sees_and_leaves_the_letters_in_order_of_death() {
    let (q, mut c, _) = setup_for(|b| b);
    send_many(&q, |n| Priority::ALL[n as usize % 10].into());
    while let Ok(delivery) = c.try_recv() {
        delivery.reject("bad").unwrap();
    }
    let mut seen = Vec::new();
    let revived = q.redrive(|letter| {
        seen.push(letter.payload);
        letter.payload % 3 == 0
    });
    assert_eq!(seen, by_lane_and_then_by_id(0..MANY));

    let (chosen, left): (Vec<_>, Vec<_>) = seen.into_iter().partition(|n| n % 3 == 0);
    assert_eq!((revived, work_off(&mut c)), (chosen.len(), chosen));
    let dead = q.take_dead_letters().into_iter().map(|it| it.payload);
    assert_eq!(dead.collect::<Vec<_>>(), left);
}

#[test]
fn a_panic_late_in_a_large_redrive_revives_nothing() {
    let (q, _c, _) = setup_for(|b| b.max_redeliveries(0));
    send_many(&q, |_| P4.into());
    drop(attach(&q, |c| c.prefetch(usize::MAX)).recv_batch(usize::MAX));
    assert!(panics(
        || q.redrive(|letter| letter.payload < URGENT || panic!("halfway"))
    ));
    let dead = q.take_dead_letters().into_iter().map(|it| it.payload);
    assert_eq!(dead.collect::<Vec<_>>(), Vec::from_iter(0..MANY));
}

#[test]
fn a_large_drain_lists_a_long_group_as_browse_does() {
    let (q, _c, _) = setup_for(|b| b);
    send_many(&q, |n| grouped(P1, if n < URGENT { "a" } else { "b" }));
    q.send(MANY, grouped(P9, "b")).unwrap();
    let listed: Vec<_> = q.browse(|view| view.waiting().map(|it| *it.payload).collect());
    assert_eq!(listed[..3], [URGENT, MANY, 0]);
    assert!(q.drain() == listed);
}

#[test]
fn scattered_ranks_and_deadlines_keep_their_order_in_a_backlog_beyond_the_cache() {
    let (queue, mut consumer, clock) = setup_for::<u64>(|it| it);
    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = Vec::new();
    for n in 0..4 * MANY {
        let (rank, ttl) = (random.i64(-50..50), random.u64(1000..5000));
        let options = ranked(P4, rank).delay(secs(random.u64(1..1000)));
        let options = options.ttl(secs(ttl)).dedup_key(n.to_string());
        let id = queue.send(n, options.group(n.to_string())).unwrap();
        expected.push((-rank, n, id));
    }
    random.shuffle(&mut expected);
    let mut cancel = |count: u64| {
        for (_, n, id) in expected.split_off(expected.len() - count as usize) {
            assert_eq!(queue.cancel(id), Some(n));
        }
    };
    cancel(MANY / 2);
    clock.advance(secs(1000));
    cancel(MANY / 2);

    expected.sort_unstable();
    let expected: Vec<_> = expected.into_iter().map(|(_, n, _)| n).collect();
    assert_eq!(work_off(&mut consumer), expected);
    clock.advance(secs(10_000));
    assert_eq!(queue.stats().expired, 0);
}
