use std::time::Duration;

use overtake::Failure;
use rabbitmq_bridge::Settings;

use crate::support::{Bridge, Queue, SETTINGS};

#[tokio::test]
async fn only_what_was_handled_is_acked_upstream() {
    let queue = Queue::new("acks").await;
    queue.publish(&["handled", "failed", "untouched"]).await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);

    assert_eq!(bridge.next_call().await.succeed(), "handled");
    let call = bridge.next_call().await;
    queue.reaches(1, 0).await;
    let stopped = bridge.stop();
    queue.reaches(0, 0).await;
    call.fail("the provider is busy".into());
    stopped.await;

    assert_eq!(queue.finish().await, ["failed", "untouched"]);
}

#[tokio::test]
async fn a_stop_waits_for_every_running_handler_and_acks_its_message() {
    let queue = Queue::new("stop").await;
    queue.publish(&["first", "second"]).await;
    let mut bridge = Bridge::start(
        &queue.address,
        Settings {
            workers: 2,
            ..SETTINGS
        },
    );

    let calls = [bridge.next_call().await, bridge.next_call().await];
    let stopped = bridge.stop();
    // The subscription ends as soon as the bridge begins to stop.
    queue.reaches(0, 0).await;
    for call in calls {
        call.succeed();
    }
    stopped.await;

    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_permanent_failure_is_rejected_upstream() {
    let queue = Queue::new("permanent").await;
    queue.publish(&["bad", "good"]).await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);

    bridge
        .next_call()
        .await
        .fail(Failure::permanent("no such number"));
    assert_eq!(bridge.next_call().await.succeed(), "good");
    assert_eq!(queue.dead_letters(1).await, ["bad"]);

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn retries_stay_local_and_the_last_failure_is_rejected_upstream() {
    let queue = Queue::new("retries").await;
    queue.publish(&["poison"]).await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);

    bridge
        .next_call()
        .await
        .fail(Failure::retry_after("busy", Duration::ZERO));
    let retry = bridge.next_call().await;
    assert!(!retry.redelivered);
    // A panic is a failure like any other.
    drop(retry);
    assert_eq!(queue.dead_letters(1).await, ["poison"]);

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}
