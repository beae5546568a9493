//! Senders and receivers that wait on one tenant's limits.

use std::time::Duration;

use loom::future::block_on;
use overtake::{ConsumerConfig, Dispatch, Priority, SendOptions, TenantLimits};

use crate::support::*;

fn of_tenant() -> SendOptions {
    SendOptions::new(Priority::NORMAL).tenant("a")
}

fn limited(limits: TenantLimits, payloads: &[u8]) -> Queue {
    let queue = builder().tenant_limits(limits).build().unwrap();
    queue
        .send_batch(payloads.iter().map(|it| (*it, of_tenant())))
        .unwrap();
    queue
}

#[test]
fn a_sender_blocked_on_its_tenant_and_a_receiver_take_turns() {
    model(|| {
        let queue = limited(TenantLimits::new().capacity(1), &[1]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| {
            queue.send(2, of_tenant()).unwrap();
            block_on(queue.send_async(3, of_tenant())).unwrap();
        });

        assert_eq!([(); 3].map(|()| take(&mut consumer)), [1, 2, 3]);
    });
}

#[test]
fn a_sender_moves_from_its_tenants_line_to_the_queues() {
    model(|| {
        let queue = limited(TenantLimits::new().capacity(1), &[1]);
        send(&queue, 2);
        queue.set_capacity(Some(1)).unwrap();
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| queue.send(3, of_tenant()).unwrap());

        assert_eq!([(); 3].map(|()| take(&mut consumer)), [1, 2, 3]);
    });
}

#[test]
fn new_limits_wake_a_sender() {
    model(|| {
        let queue = limited(TenantLimits::new().capacity(1), &[1]);
        spawn_with(&queue, |queue| {
            queue.tenant("a").set_limits(Some(TenantLimits::new()))
        });

        queue.send(2, of_tenant()).unwrap();
        assert_eq!(queue.len(), 2);
    });
}

#[test]
fn a_freed_place_wakes_one_receiver_after_the_other() {
    model(|| {
        let queue = limited(TenantLimits::new().max_in_flight(1), &[1, 2, 3]);
        let (mut a, b) = (queue.consumer(), queue.consumer());
        spawn_ack(a.recv().unwrap());
        let other = spawn_take(b);

        assert_eq!(take(&mut a) + other.join().unwrap(), 2 + 3);
    });
}

#[test]
fn a_freed_place_fills_an_eager_buffer() {
    model(|| {
        let queue = limited(TenantLimits::new().max_in_flight(1), &[1, 2]);
        let eager = ConsumerConfig::new().dispatch(Dispatch::Eager);
        let mut consumer = queue.consumer_with(eager).unwrap();
        spawn_ack(consumer.recv().unwrap());

        assert_eq!(take(&mut consumer), 2);
    });
}

#[test]
fn the_end_of_a_pause_wakes_a_task() {
    model(|| {
        let queue = limited(TenantLimits::new(), &[1]);
        queue.tenant("a").pause_for(Duration::MAX);
        spawn_with(&queue, |queue| queue.tenant("a").resume());

        assert_eq!(
            block_on(queue.consumer().recv_async()).unwrap().ack(),
            Ok(1)
        );
    });
}
