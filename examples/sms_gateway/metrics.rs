//! The queue's `Stats` as Prometheus metrics.

use std::fmt;

use overtake::Stats;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn render(stats: Stats) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("sms");
    registry.register_collector(Box::new(Snapshot(stats)));
    let mut output = String::new();
    text::encode(&mut output, &registry)?;
    Ok(output)
}

/// The queue keeps the counts, so a scrape only has to name them.
#[derive(Debug)]
struct Snapshot(Stats);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Self(stats) = self;

        for (name, help, count) in [
            ("accepted", "Messages accepted or restored.", stats.sent),
            ("sent", "Messages that the provider took.", stats.acked),
            (
                "retried",
                "Failed calls that led to a retry.",
                stats.retried,
            ),
        ] {
            let metric = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            ConstCounter::new(count).encode(metric)?;
        }

        let help = "Messages given up, by reason.";
        let mut failed = encoder.encode_descriptor("failed", help, None, MetricType::Counter)?;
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
            (
                "dead_letters",
                "Dead letters now stored.",
                stats.dead_letters,
            ),
        ] {
            encoder
                .encode_descriptor(name, help, None, MetricType::Gauge)?
                .encode_gauge(&count)?;
        }

        let help = "Messages waiting, by priority.";
        let mut waiting = encoder.encode_descriptor("waiting", help, None, MetricType::Gauge)?;
        for (priority, depth) in stats.depth.iter().enumerate() {
            waiting
                .encode_family(&[("priority", priority)])?
                .encode_gauge(depth)?;
        }
        Ok(())
    }
}
