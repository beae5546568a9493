use std::time::Duration;

use lapin::BasicProperties;
use overtake::Priority;
use rabbitmq_bridge::experiment::{Client, urgent_place};

use crate::support::{Bridge, Queue, SETTINGS, address, soon};

async fn place(test: &str, client: Client, prefetch: u16, millis_per_sms: u64) -> usize {
    let time_per_sms = Duration::from_millis(millis_per_sms);
    soon(urgent_place(&address(test), client, prefetch, time_per_sms))
        .await
        .unwrap()
}

#[tokio::test]
async fn a_plain_client_sends_the_urgent_sms_last() {
    assert_eq!(place("plain", Client::Plain, 1000, 20).await, 51);
}

#[tokio::test]
async fn the_bridge_sends_the_urgent_sms_fourth_or_fifth() {
    let place = place("bridged", Client::Bridge, 1000, 500).await;
    assert!(matches!(place, 4 | 5), "it was number {place}");
}

#[tokio::test]
async fn a_full_prefetch_costs_the_urgent_sms_one_place_at_most() {
    let place = place("full", Client::Bridge, 10, 500).await;
    assert!(matches!(place, 4 | 5), "it was number {place}");
}

#[tokio::test]
async fn priorities_are_read_as_the_broker_reads_them() {
    let queue = Queue::new("priorities").await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);
    let plain = BasicProperties::default;

    for (properties, expected) in [
        (plain(), Priority::LOWEST),
        (plain().with_priority(7), Priority::HIGH),
        (plain().with_priority(200), Priority::HIGHEST),
    ] {
        queue.publish_with("sms", properties).await;
        let call = bridge.next_call().await;
        assert_eq!(call.priority, expected);
        call.succeed();
    }
    bridge.stop().await;
    queue.finish().await;
}
