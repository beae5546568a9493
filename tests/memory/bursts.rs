//! Memory goes back after a burst, even if a few old messages stay.

use overtake::{Consumer, ManualClock, Priority, PriorityQueue, SendOptions, TenantLimits};
use stats_alloc::Region;

use crate::{ALLOCATOR, HOUR, MANY, MIB, NORMAL, ack, alone, assert_nothing_stays, held};

const BURST: u64 = 100_000;

/// Sends a burst, and has all of it end but ten messages from all over it, the last among them.
fn assert_little_stays(options: fn(u64, SendOptions) -> SendOptions) {
    alone(|| {
        let clock = ManualClock::new();
        let queue = PriorityQueue::builder()
            .clock(clock.clone())
            .build()
            .unwrap();
        let mut consumer = queue.consumer();
        let region = Region::new(ALLOCATOR);
        for n in 1..=BURST {
            let priority = if n % (BURST / 10) == 0 {
                Priority::LOW
            } else {
                NORMAL
            };
            queue.send(n, options(n, priority.into())).unwrap();
        }
        let full = held(&region);
        clock.advance(HOUR);
        ack(&mut consumer, BURST - 10);

        let after = held(&region);
        assert_eq!(queue.len(), 10);
        assert!(after < full / 20, "{after} of {full} bytes stay");
    });
}

#[test]
fn after_plain_messages() {
    assert_little_stays(|_, options| options);
}

#[test]
fn after_grouped_ones() {
    assert_little_stays(|n, options| options.group(format!("group {}", n / 2)));
}

#[test]
fn after_keyed_ones() {
    assert_little_stays(|n, options| options.dedup_key(format!("key {n}")));
}

#[test]
fn after_delayed_ones() {
    assert_little_stays(|n, options| options.delay(HOUR / (1 + n as u32 * 7 % 1000)));
}

#[test]
fn after_ranked_ones_of_many_tenants() {
    assert_little_stays(|n, options| options.tenant((n % 999).to_string()).rank(n.cast_signed()));
}

fn of_tenant(n: u64) -> SendOptions {
    SendOptions::new(NORMAL).tenant(format!("a tenant with a long name, number {n}"))
}

/// Lets tenants come and go one by one. A byte left by each would show.
fn assert_tenants_leave_nothing(
    limits: TenantLimits,
    visit: fn(&PriorityQueue<u64>, &mut Consumer<u64>, u64),
) {
    alone(|| {
        let clock = ManualClock::new();
        let builder = PriorityQueue::builder().clock(clock.clone()).observe();
        let queue = builder.tenant_limits(limits).build().unwrap();
        let mut consumer = queue.consumer();
        let region = Region::new(ALLOCATOR);
        for n in 0..MANY {
            visit(&queue, &mut consumer, n);
            clock.advance(HOUR);
        }
        assert!(held(&region) < MANY, "{} bytes stay", held(&region));
    });
}

#[test]
fn an_idle_tenant_takes_no_memory_once_its_span_is_over() {
    let limits = TenantLimits::new().rate_limit(1, HOUR).max_in_flight(1);
    assert_tenants_leave_nothing(limits, |queue, consumer, n| {
        queue.send(n, of_tenant(n)).unwrap();
        ack(consumer, 1);
    });
}

#[test]
fn nor_does_one_that_was_refused_or_replaced() {
    assert_tenants_leave_nothing(TenantLimits::new().capacity(1), |queue, _, n| {
        let keyed = || of_tenant(n).coalesce_key(n.to_string()).tracked().0;
        let id = queue.send(n, keyed()).unwrap();
        assert_eq!(queue.send(n, keyed().tenant(n.to_string())), Ok(id));
        queue.try_send(n, of_tenant(n)).unwrap_err();
        queue.send_batch(vec![(n, of_tenant(n)); 2]).unwrap_err();
        queue.cancel(id).unwrap();
    });
}

#[test]
fn nor_does_one_whose_pause_and_own_limits_have_ended() {
    assert_tenants_leave_nothing(TenantLimits::new(), |queue, _, n| {
        let tenant = queue.tenant(n.to_string());
        tenant
            .set_limits(Some(TenantLimits::new().weight(2)))
            .unwrap();
        tenant.pause_for(HOUR);
        tenant.set_limits(None).unwrap();
        queue.tenant(format!("never paused {n}")).resume();
    });
}

#[test]
fn a_burst_of_tenants_with_tickets_leaves_nothing() {
    assert_nothing_stays(PriorityQueue::builder().observe(), |queue, consumer| {
        let tracked = (0..MANY).map(|n| (n, of_tenant(n).tracked().0));
        queue.send_batch(tracked).unwrap();
        ack(consumer, MANY);
    });
}

#[test]
fn an_empty_queue_is_small() {
    alone(|| {
        let region = Region::new(ALLOCATOR);
        let queue = PriorityQueue::<u64>::new();
        let _consumer = queue.consumer();
        assert!(held(&region) < MIB / 64, "{} bytes", held(&region));
    });
}
