//! No chain of callbacks or drops nests, however long it is.
//!
//! The chains are long enough to overflow a thread's stack, which would abort the whole run.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use crate::support::*;

const CHAIN: usize = 20_000;

type Numbers = PriorityQueue<usize>;

/// What the callbacks of one test have seen.
#[derive(Default)]
struct Calls {
    payloads: Mutex<Vec<usize>>,
    deepest: AtomicUsize,
}

impl Calls {
    fn record(&self, payload: usize, callback: impl FnOnce()) {
        thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
        self.payloads.lock().unwrap().push(payload);
        DEPTH.set(DEPTH.get() + 1);
        self.deepest.fetch_max(DEPTH.get(), SeqCst);
        callback();
        DEPTH.set(DEPTH.get() - 1);
    }

    #[track_caller]
    fn assert_flat_and_in_order(&self, count: usize) {
        assert!(self.payloads.lock().unwrap().iter().copied().eq(0..count));
        assert_eq!(self.deepest.load(SeqCst), 1);
    }
}

/// A queue whose dead-letter callback is given the queue itself.
fn calling_back(
    builder: QueueBuilder<usize>,
    callback: impl Fn(&Numbers, usize) + Send + Sync + 'static,
) -> (Numbers, Arc<Calls>) {
    let (this, calls) = (Arc::new(OnceLock::new()), Arc::<Calls>::default());
    let (handle, log) = (Arc::clone(&this), Arc::clone(&calls));
    let builder = builder.on_dead_letter(move |DeadLetter { payload, .. }| {
        log.record(payload, || callback(handle.get().unwrap(), payload));
    });
    (this.get_or_init(|| builder.build().unwrap()).clone(), calls)
}

fn send_stillborn(q: &Numbers, number: usize) {
    q.send(number, expiring(P4, 0)).unwrap();
}

fn ttls_apart(count: usize, gap: Duration) -> impl Iterator<Item = (usize, SendOptions)> {
    (0..count).map(move |n| (n, SendOptions::new(P4).ttl(gap * (n as u32 + 1))))
}

#[test]
fn ttls_that_end_faster_than_the_callback_takes_them() {
    let gap = Duration::from_micros(10);
    let (q, calls) = calling_back(Numbers::builder(), move |_, _| {
        let start = std::time::Instant::now();
        while start.elapsed() < 2 * gap {}
    });
    q.send_batch(ttls_apart(CHAIN, gap)).unwrap();

    until(|| calls.payloads.lock().unwrap().len() == CHAIN);

    // The sender's thread may have noticed some of the deaths, and the timer's the others.
    calls.payloads.lock().unwrap().sort_unstable();
    calls.assert_flat_and_in_order(CHAIN);
    assert!(q.wait_idle_timeout(PATIENCE));
}

#[test]
fn a_callback_during_which_the_next_ttl_ends() {
    let clock = ManualClock::new();
    let hands = clock.clone();
    let builder = Numbers::builder().clock(clock.clone());
    let (q, calls) = calling_back(builder, move |_, _| hands.advance(secs(1)));
    q.send_batch(ttls_apart(CHAIN, secs(1))).unwrap();
    clock.advance(secs(1));
    calls.assert_flat_and_in_order(CHAIN);
}

#[test]
fn a_callback_that_causes_the_next_death_in_any_way() {
    let ways: [fn(&Numbers, usize); 4] = [
        send_stillborn,
        |q, number| {
            q.send(number, P4).unwrap();
            q.consumer().recv().unwrap().reject("bad").unwrap();
        },
        |q, number| {
            q.send(number, P4).unwrap();
            drop(q.consumer().recv());
        },
        |q, number| {
            q.send(number, P4).unwrap();
            let evictor = q.send(usize::MAX, P4).unwrap();
            q.cancel(evictor);
        },
    ];
    for kill in ways {
        let builder = Numbers::builder().max_redeliveries(0);
        let builder = builder.capacity(1).overflow(Overflow::EvictOldest);
        let (q, calls) = calling_back(builder, move |q, number| match number + 1 {
            CHAIN => {}
            next => kill(q, next),
        });
        send_stillborn(&q, 0);
        calls.assert_flat_and_in_order(CHAIN);
        assert!(q.wait_idle_timeout(Duration::ZERO));
    }
}

#[test]
fn two_queues_that_pass_each_other_their_dead_letters() {
    let queues = Arc::new(OnceLock::<[Numbers; 2]>::new());
    let calls = Arc::<Calls>::default();
    let pair = [1, 0].map(|other| {
        let (queues, calls) = (Arc::clone(&queues), Arc::clone(&calls));
        let builder = Numbers::builder().on_dead_letter(move |letter| {
            calls.record(letter.payload, || match letter.payload + 1 {
                CHAIN => {}
                next => send_stillborn(&queues.get().unwrap()[other], next),
            });
        });
        builder.build().unwrap()
    });
    send_stillborn(&queues.get_or_init(|| pair)[0], 0);
    calls.assert_flat_and_in_order(CHAIN);
}

#[test]
fn a_callback_that_panics_does_not_break_the_chain() {
    let (q, calls) = calling_back(Numbers::builder(), |q, number| {
        if number < 99 {
            send_stillborn(q, number + 1);
        }
        std::panic::resume_unwind(Box::new(()));
    });
    spawn(move || {
        send_stillborn(&q, 0);
        assert!(q.wait_idle_timeout(Duration::ZERO));
    })
    .join();
    assert_eq!(calls.payloads.lock().unwrap().len(), 100);
}

#[test]
fn a_callback_may_wait_for_what_the_next_callback_sends() {
    let answers = Numbers::new();
    let mailbox = answers.clone();
    let (q, _) = calling_back(Numbers::builder(), move |q, number| match number {
        0 => {
            send_stillborn(q, 1);
            mailbox.consumer().recv().unwrap().ack().unwrap();
        }
        _ => drop(mailbox.send(number, P4)),
    });
    spawn(move || send_stillborn(&q, 0)).join();
    assert_stats!(answers, acked: 1);
}

#[test]
fn callbacks_that_all_block_on_a_full_queue() {
    const COUNT: usize = 2000;
    let narrow = Numbers::builder().capacity(1).build().unwrap();
    let next = narrow.clone();
    let (q, calls) = calling_back(Numbers::builder(), move |q, number| match number {
        0 => (1..=COUNT).for_each(|number| send_stillborn(q, number)),
        _ => drop(next.send(number, P4)),
    });
    let mut c = narrow.consumer();
    let sender = spawn(move || send_stillborn(&q, 0));
    for _ in 0..COUNT {
        c.recv_timeout(PATIENCE).unwrap().ack().unwrap();
    }
    sender.join();
    assert!(calls.deepest.load(SeqCst) < 20);
}

#[test]
fn a_chain_that_starts_in_the_destructor_of_a_thread_local() {
    thread_local!(static HELD: RefCell<Option<Delivery<usize>>> = const { RefCell::new(None) });
    let builder = Numbers::builder().max_redeliveries(0);
    let (q, calls) = calling_back(builder, |q, number| match number + 1 {
        1 | CHAIN => {}
        next => send_stillborn(q, next),
    });
    let worker = std::thread::spawn(move || {
        // This comes first, so that whatever the queue keeps for the thread is destroyed before it.
        HELD.set(None);
        send_stillborn(&q, 0);
        q.send(1, P4).unwrap();
        HELD.set(q.consumer().recv().ok());
    });
    worker.join().unwrap();
    calls.assert_flat_and_in_order(CHAIN);
}

/// A payload that owns anything, such as a part of a queue.
struct Link {
    _next: Box<dyn Send>,
}

fn link(next: impl Send + 'static) -> Link {
    Link {
        _next: Box::new(next),
    }
}

#[test]
fn payloads_that_each_hold_the_delivery_of_the_next() {
    let (q, _, _) = setup_for(|b| b.max_redeliveries(0).dead_letter_limit(0));
    let mut c = attach(&q, |c| c.prefetch(CHAIN));
    let end = Arc::new(());
    let mut chain = link(Arc::clone(&end));
    for _ in 0..CHAIN {
        q.send(chain, P4).unwrap();
        chain = link(c.recv().unwrap());
    }
    drop(chain);
    assert_eq!(Arc::strong_count(&end), 1);
    assert_stats!(q, exhausted: CHAIN as u64, dead_letters_dropped: CHAIN as u64);
}

#[test]
fn payloads_that_each_hold_the_last_handle_or_consumer_of_another_queue() {
    let owners: [fn(PriorityQueue<Link>) -> Link; 2] = [link, |q| link(q.consumer())];
    for owner in owners {
        let end = Arc::new(());
        let mut chain = link(Arc::clone(&end));
        for _ in 0..CHAIN / 10 {
            let q = PriorityQueue::new();
            q.send(chain, P4).unwrap();
            chain = owner(q);
        }
        let small_stack = std::thread::Builder::new().stack_size(128 * 1024);
        small_stack.spawn(|| drop(chain)).unwrap().join().unwrap();
        assert_eq!(Arc::strong_count(&end), 1);
    }
}
