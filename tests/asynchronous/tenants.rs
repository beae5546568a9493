//! Tasks that wait on a tenant's limits, or on a key.

use std::future::pending;

use overtake::{Backoff, ManualClock, Priority, RecvError, SendOptions, TenantLimits};

use crate::support::*;

fn of_tenant(name: &str) -> SendOptions {
    SendOptions::new(Priority::NORMAL).tenant(name)
}

fn limited(limits: TenantLimits) -> (Queue, ManualClock) {
    let clock = ManualClock::new();
    let builder = Queue::builder().clock(clock.clone()).tenant_limits(limits);
    let builder = builder.ack_timeout(HOUR).backoff(Backoff::none());
    (builder.build().unwrap(), clock)
}

#[test]
fn a_freed_place_wakes_one_receiver_and_a_send_past_the_limit_none() {
    let (queue, _) = limited(TenantLimits::new().max_in_flight(1));
    queue.send("first", of_tenant("a")).unwrap();
    let first = queue.consumer().recv().unwrap();
    let mut consumers = [(); 3].map(|()| queue.consumer());
    let receives = consumers
        .each_mut()
        .map(|it| Task::waiting(it.recv_async()));
    let woken = || receives.iter().filter(|it| it.is_woken()).count();

    queue.send_batch(vec![("more", of_tenant("a")); 9]).unwrap();
    assert_eq!(woken(), 0);
    first.ack().unwrap();
    assert_eq!(woken(), 1);
}

#[test]
fn a_sender_that_gives_up_passes_its_tenants_room_on() {
    let (queue, _) = limited(TenantLimits::new().capacity(1));
    queue.send("first", of_tenant("a")).unwrap();
    let gives_up = Task::waiting(queue.send_async("never", of_tenant("a")));
    let next = Task::waiting(queue.send_async("next", of_tenant("a")));
    take(&queue);
    assert!(gives_up.is_woken() && !next.is_woken());
    assert!(queue.try_send("late", of_tenant("a")).is_err());

    drop(gives_up);

    next.finish().unwrap();
    assert_eq!(take_all(&queue), ["next"]);
}

#[test]
fn a_hung_handler_keeps_its_tenants_place_until_it_is_dropped() {
    let (queue, clock) = limited(TenantLimits::new().max_in_flight(1));
    queue.send("hangs", of_tenant("a")).unwrap();
    let (mut consumer, mut other) = (queue.consumer(), queue.consumer());
    let worker = Task::waiting(consumer.run_async(async |_| pending().await));

    clock.advance(HOUR);
    assert_eq!(other.try_recv().unwrap_err(), RecvError::Empty);
    queue.send("another's", of_tenant("b")).unwrap();
    assert_eq!(take_all(&queue), ["another's"]);

    let receive = Task::waiting(other.recv_async());
    drop(worker);
    assert_eq!(receive.finish().unwrap().ack(), Ok("hangs"));
}

#[test]
fn worker_loops_run_no_more_of_a_tenants_handlers_than_its_limit() {
    let (queue, _) = limited(TenantLimits::new().max_in_flight(2));
    queue.send_batch(vec![("slow", of_tenant("a")); 9]).unwrap();
    queue
        .send_batch(vec![("quick", of_tenant("b")); 9])
        .unwrap();
    let mut consumers = [(); 5].map(|()| queue.consumer());

    let _workers = consumers.each_mut().map(|consumer| {
        Task::waiting(consumer.run_async(async |text| match **text {
            "slow" => pending().await,
            _ => Ok(()),
        }))
    });

    let stats = queue.stats();
    assert_eq!((stats.in_flight, stats.waiting, stats.acked), (2, 7, 9));
}

#[test]
fn a_lingering_batch_counts_only_messages_that_may_go() {
    let (queue, _) = limited(TenantLimits::new());
    queue.tenant("a").pause_for(HOUR);
    queue.send_batch(vec![("a", of_tenant("a")); 3]).unwrap();
    let mut consumer = queue.consumer();
    let batch = Task::waiting(consumer.recv_batch_within_async(3, HOUR));

    queue.tenant("a").resume();

    assert_eq!(batch.finish().unwrap().len(), 3);
}
