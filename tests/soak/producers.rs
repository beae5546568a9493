//! A thread and a task that send in every way, and now and then act as an operator.

use std::collections::HashSet;
use std::ops::Range;
use std::thread;

use fastrand::Rng;
use overtake::{DeadLetter, MessageId, Priority, SendError, SendOptions, TenantLimits};
use tokio::runtime::Runtime;
use tokio::task::yield_now;

use crate::Rig;
use crate::ledger::Serial;
use crate::setups::{CAPACITY, TICK};

const BATCH: usize = 4;
const COALESCING: &str = "newest ";

/// Returns once the queue has accepted each of `serials`.
pub fn send_all(rig: &Rig, serials: Range<Serial>, runtime: &Runtime) {
    let middle = serials.start.midpoint(serials.end);
    let task = runtime.spawn(from_a_task(rig.clone(), serials.start..middle));
    from_a_thread(rig, middle..serials.end);
    runtime.block_on(task).unwrap();
}

fn from_a_thread(rig: &Rig, mut serials: Range<Serial>) {
    let rng = &mut Rng::with_seed(serials.start);
    while !serials.is_empty() {
        let (queue, serial) = (&rig.queue, serials.start);
        let sent = match rng.u8(..4) {
            _ if holds_back(rig, rng) => None,
            0 => accepted(queue.send(serial, options(rig, serial, rng))).map(|id| vec![id]),
            1 => accepted(queue.try_send(serial, options(rig, serial, rng))).map(|id| vec![id]),
            2 => accepted(queue.send_timeout(serial, options(rig, serial, rng), TICK))
                .map(|id| vec![id]),
            _ => accepted(queue.send_batch(batch(rig, &serials, rng))),
        };
        match sent {
            Some(ids) => advance(rig, &mut serials, &ids, rng),
            None => thread::yield_now(),
        }
    }
}

async fn from_a_task(rig: Rig, mut serials: Range<Serial>) {
    let rng = &mut Rng::with_seed(serials.start);
    while !serials.is_empty() {
        let (queue, serial) = (&rig.queue, serials.start);
        let sent = match rng.u8(..3) {
            _ if holds_back(&rig, rng) => None,
            0 => accepted(queue.send_async(serial, options(&rig, serial, rng)).await)
                .map(|id| vec![id]),
            1 => accepted(queue.send_batch_async(batch(&rig, &serials, rng)).await),
            _ => tokio::select! {
                sent = queue.send_batch_async(batch(&rig, &serials, rng)) => accepted(sent),
                () = yield_now() => None,
            },
        };
        match sent {
            Some(ids) => advance(&rig, &mut serials, &ids, rng),
            None => yield_now().await,
        }
    }
}

/// Without this, a queue that evicts would deliver little.
fn holds_back(rig: &Rig, rng: &mut Rng) -> bool {
    rig.queue.len() >= CAPACITY && rng.u8(..4) > 0
}

/// `None` if the same messages should be sent again.
fn accepted<Id, T>(result: Result<Id, SendError<T>>) -> Option<Id> {
    match result {
        Ok(id) => Some(id),
        Err(SendError::Full(_) | SendError::Duplicate { .. }) => None,
        Err(error) => panic!("{error}"),
    }
}

fn batch(rig: &Rig, serials: &Range<Serial>, rng: &mut Rng) -> Vec<(Serial, SendOptions)> {
    let serials = serials.clone().take(BATCH);
    serials.map(|it| (it, options(rig, it, rng))).collect()
}

/// Keys and tenants are shared by neighbours and never come back, so one that is kept shows as growth.
fn options(rig: &Rig, serial: Serial, rng: &mut Rng) -> SendOptions {
    let mut options = SendOptions::new(rng.choice(Priority::ALL).unwrap());
    if rng.u8(..8) == 0 {
        options = options.delay(TICK * rng.u32(..4));
    }
    if rng.u8(..8) == 0 {
        options = options.ttl(TICK * rng.choice([0, 1, 10, u32::MAX]).unwrap());
    }
    if rng.u8(..8) == 0 {
        options = options.group((serial / 32).to_string());
    }
    if rng.u8(..8) == 0 {
        options = options.rank(rng.i64(-2..=2));
    }
    if rng.u8(..4) == 0 {
        options = options.tenant(tenant_near(serial, rng));
    }
    match rng.u8(..16) {
        0 | 1 => options.dedup_key((serial / 4).to_string()),
        2 | 3 => {
            let key = format!("{COALESCING}{}", serial / 32);
            rig.tickets.track(serial, options.coalesce_key(key))
        }
        4 => rig.tickets.track(serial, options),
        _ => options,
    }
}

fn tenant_near(serial: Serial, rng: &mut Rng) -> String {
    (serial / 256 + rng.u64(..2)).to_string()
}

fn advance(rig: &Rig, serials: &mut Range<Serial>, sent: &[MessageId], rng: &mut Rng) {
    serials.start += sent.len() as u64;
    operate(rig, sent[0], serials.start, rng);
}

/// One that coalesces stays dead: its ticket is spent, so nobody would hear of its replacement.
fn is_to_be_redriven(letter: &DeadLetter<Serial>) -> bool {
    let coalesces = letter
        .info()
        .key()
        .is_some_and(|key| key.starts_with(COALESCING));
    letter.payload.is_multiple_of(2) && !coalesces
}

fn operate(rig: &Rig, recent: MessageId, serial: Serial, rng: &mut Rng) {
    let Rig { queue, ledger, .. } = rig;
    let tenant = |rng| queue.tenant(tenant_near(serial, rng));
    match rng.u16(..1000) {
        0..20 => ledger.end_all(queue.cancel(recent)),
        20..40 => _ = queue.reprioritize(recent, rng.choice(Priority::ALL).unwrap()),
        40..50 => _ = queue.redrive(is_to_be_redriven),
        50..60 => rig.collect_dead_letters(),
        60..70 => _ = rig.checked_stats(),
        70..75 => {
            queue.pause();
            thread::yield_now();
            queue.resume();
        }
        75 => ledger.end_all(queue.drain()),
        76 => {
            let waiting = queue.browse(|view| Vec::from_iter(view.waiting().map(|it| it.id)));
            assert_eq!(HashSet::<_>::from_iter(&waiting).len(), waiting.len());
        }
        77..90 => _ = queue.rerank(recent, rng.i64(..)),
        90..95 => tenant(rng).pause_for(TICK),
        95..97 => ledger.end_all(tenant(rng).drain()),
        97..100 => {
            let (tenant, tight) = (tenant(rng), TenantLimits::new().rate_limit(1, TICK));
            tenant.set_limits(Some(tight)).unwrap();
            queue.set_capacity(Some(CAPACITY / 2)).unwrap();
            thread::yield_now();
            queue.set_capacity(Some(CAPACITY)).unwrap();
            tenant.set_limits(None).unwrap();
        }
        _ => {}
    }
}
