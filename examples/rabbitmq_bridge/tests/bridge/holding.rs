//! A message that waits in the bridge is still under the broker's time limits.

use std::time::{Duration, Instant};

use lapin::BasicProperties;
use overtake::Priority;
use rabbitmq_bridge::Settings;
use tokio::time::sleep;

use crate::support::{Bridge, Queue, SETTINGS, STRICT_CONSUMER_TIMEOUT, strict_address};

fn expiring_after(milliseconds: &str) -> BasicProperties {
    BasicProperties::default().with_expiration(milliseconds.into())
}

#[tokio::test]
async fn a_starved_message_goes_back_before_the_broker_closes_the_channel() {
    /// So many urgent SMS always wait, and the worker never gets to the newsletter.
    const AHEAD: usize = 5;

    let queue = Queue::at(strict_address("starved")).await;
    let code = |number| format!("code {number}");
    let publish = |number| queue.upstream.publish(Priority::HIGHEST, [code(number)]);
    for number in 0..AHEAD {
        publish(number).await.unwrap();
    }
    queue.publish(&["newsletter"]).await;
    let settings = Settings {
        consumer_timeout: STRICT_CONSUMER_TIMEOUT,
        ..SETTINGS
    };
    let mut bridge = Bridge::start(&queue.address, settings);

    let end = Instant::now() + STRICT_CONSUMER_TIMEOUT * 3 / 2;
    let (mut published, mut handled) = (AHEAD, 0);
    while handled < published {
        let call = bridge.next_call().await;
        if Instant::now() < end {
            publish(published).await.unwrap();
            published += 1;
        }
        sleep(Duration::from_millis(50)).await;
        // After a closed channel, a code would come again.
        assert_eq!(call.succeed(), code(handled));
        handled += 1;
    }

    let call = bridge.next_call().await;
    assert!(call.redelivered);
    assert_eq!(call.succeed(), "newsletter");
    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_short_consumer_timeout_leaves_time_for_every_retry() {
    let queue = Queue::at(strict_address("hurried")).await;
    queue.publish(&["poison"]).await;
    let settings = Settings {
        consumer_timeout: STRICT_CONSUMER_TIMEOUT,
        max_redeliveries: 6,
        ..SETTINGS
    };
    let mut bridge = Bridge::start(&queue.address, settings);

    for _ in 0..=settings.max_redeliveries {
        let call = bridge.next_call().await;
        assert!(!call.redelivered, "its count of failures began again");
        call.fail("the provider is busy".into());
    }
    assert_eq!(queue.dead_letters(1).await, ["poison"]);

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_message_that_expires_in_the_bridge_is_not_handled() {
    let queue = Queue::new("expiration").await;
    queue.publish(&["slow"]).await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);
    let slow = bridge.next_call().await;

    queue.publish_with("stale", expiring_after("300")).await;
    queue.publish_with("fresh", expiring_after("600000")).await;
    assert_eq!(queue.dead_letters(1).await, ["stale"]);
    slow.succeed();
    assert_eq!(bridge.next_call().await.succeed(), "fresh");

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn an_expiration_of_zero_still_reaches_an_idle_worker() {
    let queue = Queue::new("now-or-never").await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);
    queue.reaches(1, 0).await;

    queue.publish_with("now", expiring_after("0")).await;
    assert_eq!(bridge.next_call().await.succeed(), "now");

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}
