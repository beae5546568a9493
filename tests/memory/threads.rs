//! What Linux's `/proc` shows of a queue's threads.

use std::time::Duration;
use std::{fs, thread};

use overtake::{Backoff, ManualClock, PriorityQueue, SendOptions, TenantLimits};

use crate::{HOUR, NORMAL, ack, alone, send_plain};

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_thread_starts_only_for_a_real_timer_and_only_once() {
    alone(|| {
        let before = threads();
        let later = SendOptions::new(NORMAL).delay(HOUR);
        let manual = PriorityQueue::builder()
            .clock(ManualClock::new())
            .build()
            .unwrap();
        manual.send(0, later.clone()).unwrap();

        let queue = PriorityQueue::new();
        let mut consumer = queue.consumer();
        consumer.recv_timeout(Duration::from_millis(1)).unwrap_err();
        send_plain(&queue, 3);
        consumer.recv().unwrap().release().unwrap();
        consumer.recv().unwrap().reject("bad").unwrap();
        ack(&mut consumer, 2);
        queue
            .send(0, SendOptions::new(NORMAL).delay(Duration::MAX))
            .unwrap();
        assert_eq!(threads(), before);

        queue.send(1, later.clone()).unwrap();
        queue.send(2, later).unwrap();
        assert_eq!(threads(), before + 1);
    });
}

#[test]
fn a_waiting_receiver_and_a_pending_timer_leave_the_processor_alone() {
    /// The state of each other thread, and how often it has been switched out.
    fn activity() -> Vec<String> {
        let this = fs::read_link("/proc/thread-self").unwrap();
        let threads = fs::read_dir("/proc/self/task").unwrap().map(Result::unwrap);
        let others = threads.filter(|thread| !this.ends_with(thread.file_name()));
        let statuses =
            others.map(|thread| fs::read_to_string(thread.path().join("status")).unwrap());
        let statuses: String = statuses.collect();
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        statuses.lines().filter(telling).map(String::from).collect()
    }

    alone(|| {
        let queue = PriorityQueue::new();
        queue.send(0, SendOptions::new(NORMAL).delay(HOUR)).unwrap();
        let mut consumer = queue.consumer();
        let receiver = thread::spawn(move || consumer.recv().unwrap().ack());
        let comes_to_rest = (0..40).any(|_| {
            let before = activity();
            thread::sleep(Duration::from_millis(250));
            activity() == before && !before.concat().contains("running")
        });
        assert!(comes_to_rest, "{:?}", activity());
        queue.send(1, NORMAL).unwrap();
        assert_eq!(receiver.join().unwrap(), Ok(1));
    });
}

#[test]
fn idle_queues_soon_hold_no_thread_and_start_one_again() {
    const MOMENT: Duration = Duration::from_millis(1);
    let uses_of_a_timer: [fn(&PriorityQueue<u64>); 4] = [
        |queue| {
            send_plain(queue, 1);
            queue.consumer().recv().unwrap().nack().unwrap();
            queue.consumer().recv().unwrap().ack().unwrap();
        },
        |queue| {
            let later = SendOptions::new(NORMAL).delay(HOUR);
            queue.cancel(queue.send(0, later).unwrap()).unwrap();
        },
        |queue| {
            let of_tenant = SendOptions::new(NORMAL).tenant("a");
            queue.send(0, of_tenant).unwrap();
            queue.consumer().recv().unwrap().ack().unwrap();
        },
        |queue| {
            queue.tenant("a").pause_for(HOUR);
            queue.tenant("a").resume();
        },
    ];
    alone(|| {
        let before = threads();
        let queues = [(); 100].map(|()| {
            let builder = PriorityQueue::builder().backoff(Backoff::fixed(MOMENT));
            let limits = TenantLimits::new().rate_limit(1, MOMENT);
            builder.tenant_limits(limits).build().unwrap()
        });
        for _ in 0..2 {
            let uses = queues.iter().zip(uses_of_a_timer.iter().cycle());
            uses.for_each(|(queue, use_a_timer)| use_a_timer(queue));
            assert!(threads() > before);
            let all_end = (0..600).any(|_| {
                thread::sleep(Duration::from_millis(50));
                threads() == before
            });
            assert!(all_end, "{} threads stay", threads() - before);
        }
    });
}
