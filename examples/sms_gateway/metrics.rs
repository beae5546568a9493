//! The queue's `Stats`, and how long messages wait, as Prometheus metrics.

use std::fmt;
use std::time::Duration;

use overtake::{Delivery, PriorityQueue};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::sms::Sms;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics {
    registry: Registry,
    waits: Family<[(&'static str, u8); 1], Histogram>,
}

impl Metrics {
    pub fn new(queue: PriorityQueue<Sms>) -> Self {
        // From 10 ms to about three hours.
        let histogram: fn() -> _ = || Histogram::new(exponential_buckets(0.01, 4.0, 11));
        let waits = Family::new_with_constructor(histogram);
        let mut registry = Registry::with_prefix("sms");
        let help = "How long messages were ready before a call, by priority";
        registry.register("wait_seconds", help, waits.clone());
        registry.register_collector(Box::new(QueueFigures(queue)));
        Self { registry, waits }
    }

    pub fn record_wait(&self, sms: &Delivery<Sms>) {
        let labels = [("priority", sms.priority().get())];
        let waited = seconds(sms.info().waited());
        self.waits.get_or_create(&labels).observe(waited);
    }

    pub fn render(&self) -> Result<String, fmt::Error> {
        let mut output = String::new();
        text::encode(&mut output, &self.registry)?;
        Ok(output)
    }
}

/// The queue keeps these, so a scrape only has to name them.
#[derive(Debug)]
struct QueueFigures(PriorityQueue<Sms>);

impl Collector for QueueFigures {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (stats, is_paused) = (self.0.stats(), self.0.is_paused());

        for (name, help, count) in [
            ("accepted", "Messages accepted or restored.", stats.sent),
            ("sent", "Messages that the provider took.", stats.acked),
            ("retried", "Failed calls that were retried.", stats.retried),
        ] {
            let metric = encoder.encode_descriptor(name, help, None, Counter)?;
            ConstCounter::new(count).encode(metric)?;
        }

        let help = "Messages given up, by reason.";
        let mut failed = encoder.encode_descriptor("failed", help, None, Counter)?;
        for (reason, count) in [
            ("exhausted", stats.exhausted),
            ("rejected", stats.rejected),
            ("expired", stats.expired),
            ("evicted", stats.evicted),
        ] {
            ConstCounter::new(count).encode(failed.encode_family(&[("reason", reason)])?)?;
        }

        for (name, help, count) in [
            ("in_flight", "Messages at the provider.", stats.in_flight),
            ("dead_letters", "Dead letters stored.", stats.dead_letters),
            ("paused", "1 while a 429 is waited out.", is_paused.into()),
        ] {
            let mut metric = encoder.encode_descriptor(name, help, None, Gauge)?;
            metric.encode_gauge(&count)?;
        }

        let help = "Messages waiting, by priority.";
        let mut waiting = encoder.encode_descriptor("waiting", help, None, Gauge)?;
        for (priority, depth) in stats.depth.iter().enumerate() {
            let labels = [("priority", priority)];
            waiting.encode_family(&labels)?.encode_gauge(depth)?;
        }

        let help = "How long the oldest ready message has been ready, by priority.";
        let mut oldest = encoder.encode_descriptor("oldest_ready_seconds", help, None, Gauge)?;
        for (priority, age) in stats.oldest_ready.map(seconds).iter().enumerate() {
            let labels = [("priority", priority)];
            oldest.encode_family(&labels)?.encode_gauge(age)?;
        }
        Ok(())
    }
}

fn seconds(span: Option<Duration>) -> f64 {
    span.unwrap_or_default().as_secs_f64()
}
