//! Tenants' limits, coalescing keys and tickets, under senders, workers and an operator at once.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use overtake::{
    Backoff, ConsumerConfig, Delivery, Dispatch, Failure, Outcome, Priority, PriorityQueue,
    SendOptions, TenantLimits,
};

const SENDERS: usize = 4;
const EACH: u64 = 1000;
/// Turns a lost wake-up into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Its sender's number, and a serial number.
type Job = (usize, u64);

/// Has each sender send its tracked jobs while workers handle them and `meddle` is called again
/// and again. Returns each sender's outcomes.
fn run(
    queue: &PriorityQueue<Job>,
    options: impl Fn(Job) -> SendOptions + Sync,
    handler: impl Fn(&Delivery<Job>) -> Result<(), Failure> + Sync,
    meddle: impl Fn(usize),
) -> [Vec<Outcome>; SENDERS] {
    let send_all = |sender| {
        let send = |serial| {
            let (options, ticket) = options((sender, serial)).tracked();
            (queue.send_timeout((sender, serial), options, PATIENCE)).map(|_| ticket)
        };
        let tickets: Vec<_> = (0..EACH).map_while(|serial| send(serial).ok()).collect();
        let outcomes = tickets.iter().map_while(|it| it.wait_timeout(PATIENCE));
        outcomes.collect::<Vec<_>>()
    };
    let outcomes = thread::scope(|scope| {
        for dispatch in [Dispatch::OnDemand, Dispatch::OnDemand, Dispatch::Eager] {
            let config = ConsumerConfig::new().dispatch(dispatch).prefetch(2);
            let (mut consumer, handler) = (queue.consumer_with(config).unwrap(), &handler);
            scope.spawn(move || consumer.run(handler).unwrap());
        }
        let senders = std::array::from_fn(|sender| scope.spawn(move || send_all(sender)));
        for round in (0..).take_while(|_| !senders.iter().all(|it| it.is_finished())) {
            meddle(round);
            thread::yield_now();
        }
        assert!(queue.shutdown(PATIENCE).is_empty());
        senders.map(|sender| sender.join().unwrap())
    });
    assert_eq!(outcomes.each_ref().map(Vec::len), [EACH as usize; SENDERS]);
    outcomes
}

/// Finds out whether two handlers ever ran at once for one sender's jobs.
#[derive(Default)]
struct Overlaps {
    running: [AtomicUsize; SENDERS],
    found: AtomicUsize,
}

impl Overlaps {
    fn handle(&self, sender: usize) {
        let others = self.running[sender].fetch_add(1, SeqCst);
        self.found.fetch_add(others, SeqCst);
        thread::yield_now();
        self.running[sender].fetch_sub(1, SeqCst);
    }
}

#[test]
fn no_tenant_passes_its_limit_and_nothing_is_lost_while_other_limits_change() {
    let limits = TenantLimits::new().max_in_flight(1).capacity(3);
    let builder = PriorityQueue::builder().backoff(Backoff::none());
    let (queue, overlaps) = (
        builder.tenant_limits(limits).build().unwrap(),
        Overlaps::default(),
    );
    let options = |(sender, serial): Job| {
        SendOptions::new(Priority::ALL[serial as usize % 10]).tenant(sender.to_string())
    };
    let handler = |job: &Delivery<Job>| {
        overlaps.handle(job.0);
        match job.1.is_multiple_of(5) && !job.is_redelivered() {
            true => Err("once".into()),
            false => Ok(()),
        }
    };
    let meddle = |round: usize| {
        let tenant = queue.tenant((round % SENDERS).to_string());
        let own = limits.capacity(1 + round % 5).weight(2);
        tenant.set_limits((round % 3 == 1).then_some(own)).unwrap();
        tenant.pause_for(Duration::MAX);
        queue
            .set_capacity([None, Some(2), Some(9)][round % 3])
            .unwrap();
        queue.set_max_in_flight([None, Some(1)][round % 2]).unwrap();
        tenant.resume();
    };

    let outcomes = run(&queue, options, handler, meddle);

    assert!(outcomes.concat().iter().all(|it| *it == Outcome::Acked));
    assert_eq!(overlaps.found.into_inner(), 0);
}

#[test]
fn a_key_never_runs_twice_at_once_or_goes_back_and_its_last_update_runs() {
    let (queue, overlaps) = (PriorityQueue::new(), Overlaps::default());
    let next: [AtomicU64; SENDERS] = Default::default();
    let options = |(sender, _): Job| {
        thread::yield_now();
        SendOptions::new(Priority::NORMAL).coalesce_key(sender.to_string())
    };
    let handler = |job: &Delivery<Job>| {
        overlaps.handle(job.0);
        match next[job.0].swap(job.1 + 1, SeqCst) <= job.1 {
            true => Ok(()),
            false => Err(Failure::permanent("an older update came later")),
        }
    };

    let outcomes = run(&queue, options, handler, |_| ());

    assert!(outcomes.iter().all(|it| it.last() == Some(&Outcome::Acked)));
    let count = |outcome| {
        outcomes
            .concat()
            .iter()
            .filter(|it| **it == outcome)
            .count() as u64
    };
    let stats = queue.stats();
    assert_eq!(
        (count(Outcome::Acked), count(Outcome::Replaced)),
        (stats.acked, stats.replaced)
    );
    assert_eq!((stats.dead_letters, overlaps.found.into_inner()), (0, 0));
}
