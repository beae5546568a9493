//! The second picture: one customer's campaign ahead of three small customers, at one priority.

use std::io::Write;
use std::time::Duration;

use overtake::{Priority, PriorityQueue, SendOptions};

use crate::Result;
use crate::chart::{MARKS_PER_LINE, seconds};
use crate::experiment::ARRIVAL;

/// A customer's name is also the mark of its SMS.
const CAMPAIGN: &str = "·";
const SMALL_CUSTOMERS: [&str; 3] = ["A", "B", "C"];

/// Returns whose SMS reached the provider, in order.
fn run(backlog: u32, with_tenants: bool) -> Result<Vec<&'static str>> {
    let queue = PriorityQueue::new();
    let send = |customer| {
        let mut options = SendOptions::new(Priority::NORMAL);
        if with_tenants {
            options = options.tenant(customer);
        }
        queue.send(customer, options)
    };
    for _ in 0..backlog {
        send(CAMPAIGN)?;
    }

    let mut sent = Vec::new();
    for (place, delivery) in (1..).zip(queue.consumer().iter()) {
        if place == ARRIVAL {
            for customer in SMALL_CUSTOMERS {
                send(customer)?;
                send(customer)?;
            }
            queue.close();
        }
        sent.push(delivery.ack()?);
    }
    Ok(sent)
}

pub fn compare(backlog: u32, time_per_sms: Duration, out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "The provider takes one SMS at a time, {} each. A campaign of {backlog} SMS ({CAMPAIGN}) is queued.\n\
         While the third is at the provider, customers A, B and C send two each, at the same priority.",
        seconds(time_per_sms),
    )?;
    for (title, with_tenants) in [("Without tenants", false), ("With tenants", true)] {
        let sent = run(backlog, with_tenants)?;
        writeln!(out, "\n{title}")?;
        for marks in sent.chunks(MARKS_PER_LINE) {
            writeln!(out, "  {}", marks.concat())?;
        }
        for customer in SMALL_CUSTOMERS {
            let places = (1..).zip(&sent).filter(|(_, sender)| **sender == customer);
            let places: Vec<u32> = places.map(|(place, _)| place).collect();
            let (first, last) = (places[0], places[1]);
            let wait = seconds(time_per_sms * (last - ARRIVAL));
            writeln!(
                out,
                "  {customer}: places {first} and {last}, a wait of up to {wait}"
            )?;
        }
    }
    Ok(())
}
