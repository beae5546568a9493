//! What Linux's `/proc` shows of a queue's threads.

use std::time::Duration;
use std::{fs, thread};

use overtake::{ManualClock, PriorityQueue, SendOptions};

use crate::{HOUR, NORMAL, ack, alone, send_plain};

#[test]
fn a_thread_starts_only_for_a_real_timer_and_only_once() {
    alone(|| {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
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
