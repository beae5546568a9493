//! A pool of workers on one queue: `cargo run --example worker_pool`.
//!
//! - One worker is kept free for urgent jobs, by `min_priority`.
//! - Each customer's jobs run one at a time and in order, by `group`, even across retries.
//! - A flaky job succeeds in the end; a poison job becomes a dead letter.
//! - `shutdown` lets running jobs finish and hands over the rest.

use std::error::Error;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use overtake::{
    Backoff, ConsumerConfig, Delivery, Failure, Leftovers, Priority, PriorityQueue, SendOptions,
};

type Result<T = (), E = Box<dyn Error>> = std::result::Result<T, E>;

/// Each worker's name, and the lowest priority that it takes.
const WORKERS: [(&str, Priority); 4] = [
    ("worker 1", Priority::LOWEST),
    ("worker 2", Priority::LOWEST),
    ("worker 3", Priority::LOWEST),
    ("reserve", Priority::HIGH),
];

struct Job {
    customer: &'static str,
    task: &'static str,
    kind: Kind,
}

enum Kind {
    Quick,
    Slow,
    Flaky,
    Poison,
}

fn main() -> Result {
    let queue = PriorityQueue::builder()
        .max_redeliveries(2)
        .backoff(Backoff::exponential(millis(50), millis(400)))
        .build()?;

    let mut workers = Vec::new();
    for (name, min_priority) in WORKERS {
        let mut consumer = queue.consumer_with(ConsumerConfig::new().min_priority(min_priority))?;
        workers.push(thread::spawn(move || consumer.run(|job| work(name, job))));
    }

    submit_jobs(&queue)?;

    log("main", "shutting down; running jobs have 5 s to finish");
    let leftovers = queue.shutdown(Duration::from_secs(5));
    for worker in workers {
        worker.join().expect("`run` contains a handler's panic")?;
    }
    report(queue.stats().acked, leftovers);
    Ok(())
}

fn submit_jobs(queue: &PriorityQueue<Job>) -> Result {
    let submit = |customer, task, kind, options: SendOptions| {
        queue.send(
            Job {
                customer,
                task,
                kind,
            },
            options.group(customer),
        )
    };
    let normal = || SendOptions::new(Priority::NORMAL);

    log(
        "main",
        "three slow jobs occupy the ordinary workers; more wait behind them",
    );
    for customer in ["bakery", "garage", "florist"] {
        submit(customer, "build report", Kind::Slow, normal())?;
    }
    submit("bakery", "charge card", Kind::Flaky, normal())?;
    submit("bakery", "ship order", Kind::Quick, normal())?;
    submit("garage", "import prices", Kind::Poison, normal())?;
    submit("garage", "send invoice", Kind::Quick, normal())?;
    submit(
        "florist",
        "send reminder",
        Kind::Quick,
        normal().delay(Duration::from_secs(3600)),
    )?;
    submit("florist", "close account", Kind::Quick, normal())?;
    thread::sleep(millis(100));

    log("main", "an urgent job arrives");
    submit(
        "dentist",
        "send login code",
        Kind::Quick,
        Priority::HIGHEST.into(),
    )?;
    thread::sleep(millis(800));

    log("main", "one more slow job");
    submit("dentist", "build report", Kind::Slow, normal())?;
    thread::sleep(millis(100));
    Ok(())
}

/// `Ok` acks the job. `Err` brings it back after the backoff, until its attempts are spent.
fn work(worker: &str, job: &Delivery<Job>) -> Result<(), Failure> {
    let attempt = job.redelivery_count() + 1;
    let outcome = job.perform(attempt);
    let verdict = match outcome {
        Ok(()) if job.is_redelivered() => format!("done on attempt {attempt}"),
        Ok(()) => "done".into(),
        Err(error) if job.is_last_attempt() => format!("{error}; giving up"),
        Err(error) => format!("{error}; will retry"),
    };
    log(worker, &format!("{}  {verdict}", job.payload()));
    Ok(outcome?)
}

fn report(done: u64, leftovers: Leftovers<Job>) {
    println!(
        "\n{done} jobs done, {} still running. Left over:",
        leftovers.in_flight
    );
    for waiting in leftovers.waiting {
        println!("  {}  waiting", waiting.payload);
    }
    for dead in leftovers.dead {
        let (attempts, error) = (dead.redelivery_count + 1, dead.error.unwrap_or_default());
        println!(
            "  {}  dead after {attempts} attempts: {error}",
            dead.payload
        );
    }
}

impl Job {
    fn perform(&self, attempt: u32) -> Result<(), &'static str> {
        thread::sleep(millis(if let Kind::Slow = self.kind { 400 } else { 20 }));
        match self.kind {
            Kind::Flaky if attempt == 1 => Err("the bank timed out"),
            Kind::Poison => Err("the file is corrupt"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<8} {:<15}", self.customer, self.task)
    }
}

fn log(who: &str, what: &str) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    println!("{:>4} ms  {who:<8}  {what}", START.elapsed().as_millis());
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
