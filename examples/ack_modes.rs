//! The stuck consumer, and the ways out of it.
//!
//! A client takes 100 messages at prefetch 100 and acks only the 90th. With a broker it soon hangs
//! and is told nothing. Run `cargo run --example ack_modes` to see what happens here.

use std::error::Error;
use std::iter;

use overtake::{AckMode, Backoff, Consumer, ConsumerConfig, Delivery, Priority, PriorityQueue};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const MESSAGES: u32 = 300;
const PREFETCH: usize = 100;
const ACKED: usize = 90;
const POISON: u32 = 95;

fn main() -> Result {
    compare_modes()?;
    get_unstuck()
}

fn compare_modes() -> Result {
    println!(
        "{MESSAGES} messages, prefetch {PREFETCH}. Take all that comes, ack only number {ACKED}, take again.\n"
    );
    let row = |cells: [&str; 5]| {
        let [mode, stomp, before, after, reason] = cells;
        println!("  {mode:<12}{stomp:<19}{before:<11}{after:<15}{reason}");
    };
    row([
        "ack mode",
        "STOMP's name",
        "at first",
        "after the ack",
        "no more, because",
    ]);

    for stomp_name in ["client-individual", "client", "auto"] {
        let mode: AckMode = stomp_name.parse()?;
        let (_queue, mut consumer) = subscribe(mode)?;

        let mut first = take_all(&mut consumer);
        let at_first = span(&first);
        first.remove(ACKED - 1).ack()?;
        let second = take_all(&mut consumer);

        let reason = consumer.try_recv().err().ok_or("expected no more")?;
        row([
            &format!("{mode:?}"),
            stomp_name,
            &at_first,
            &span(&second),
            &format!("{reason:?}"),
        ]);
    }
    Ok(())
}

fn get_unstuck() -> Result {
    println!(
        "\nA Cumulative consumer does the same, and drops the deliveries that it did not ack.\n"
    );
    let (queue, mut consumer) = subscribe(AckMode::Cumulative)?;
    take_all(&mut consumer).remove(ACKED - 1).ack()?;
    drop(take_all(&mut consumer));

    // Nobody is left who could settle those, so waiting would be for ever.
    let error = consumer.recv().err().ok_or("expected to be stuck")?;
    println!("  recv() does not hang: {error:?}\n    \"{error}\"");

    let recovered = consumer.recover()?;
    println!("  recover() puts {recovered} messages back in their old places");

    println!("\nNow it acks as it goes, but message {POISON} can never be handled.\n");
    queue.close();
    consumer.run(|message| {
        if **message != POISON {
            return Ok(());
        }
        let last = if message.is_last_attempt() {
            ", the last"
        } else {
            ""
        };
        println!(
            "  message {POISON} fails on redelivery {}{last}",
            message.redelivery_count()
        );
        Err("cannot be parsed".into())
    })?;

    for dead in queue.take_dead_letters() {
        let error = dead.error.unwrap_or_default();
        println!(
            "  dead letter: message {}, {:?}, \"{error}\"",
            dead.payload, dead.reason
        );
    }
    println!("  acked: {} of {MESSAGES}", queue.stats().acked);
    Ok(())
}

/// A queue of the numbers from 1, and a consumer of it.
fn subscribe(mode: AckMode) -> Result<(PriorityQueue<u32>, Consumer<u32>)> {
    let queue = PriorityQueue::builder()
        .max_redeliveries(3)
        .backoff(Backoff::none())
        .build()?;
    queue.send_batch((1..=MESSAGES).map(|number| (number, Priority::NORMAL)))?;
    let consumer = queue.consumer_with(ConsumerConfig::new().prefetch(PREFETCH).ack_mode(mode))?;
    Ok((queue, consumer))
}

fn take_all(consumer: &mut Consumer<u32>) -> Vec<Delivery<u32>> {
    iter::from_fn(|| consumer.try_recv().ok()).collect()
}

fn span(deliveries: &[Delivery<u32>]) -> String {
    match deliveries {
        [] => "nothing".into(),
        [only] => only.payload().to_string(),
        [first, .., last] => format!("{} to {}", first.payload(), last.payload()),
    }
}
