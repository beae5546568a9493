use lapin::Connection;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use overtake::{Failure, Priority};

use crate::support::{Bridge, Queue, SETTINGS, address, strict_address};

#[tokio::test]
async fn priorities_and_dead_letters_work_where_quorum_queues_are_the_default() {
    let queue = Queue::at(strict_address("quorum")).await;
    queue.publish(&["newsletter"]).await;
    let urgent = queue.upstream.publish(Priority::HIGHEST, ["login code"]);
    urgent.await.unwrap();
    let mut bridge = Bridge::start(&queue.address, SETTINGS);

    assert_eq!(bridge.next_call().await.succeed(), "login code");
    let call = bridge.next_call().await;
    call.fail(Failure::permanent("no such number"));
    assert_eq!(queue.dead_letters(1).await, ["newsletter"]);

    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_queue_that_was_declared_without_a_type_is_accepted() {
    let address = address("untyped");
    let text = |text: &str| AMQPValue::LongString(text.into());
    let mut arguments = FieldTable::default();
    arguments.insert("x-max-priority".into(), AMQPValue::LongInt(9));
    arguments.insert("x-dead-letter-exchange".into(), text(""));
    let dead_letters = text(&format!("{}.dead", address.queue));
    arguments.insert("x-dead-letter-routing-key".into(), dead_letters);
    let connection = Connection::connect(&address.url, Default::default());
    let connection = connection.await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    let name = address.queue.as_str().into();
    let declared = channel.queue_declare(name, QueueDeclareOptions::durable(), arguments);
    declared.await.unwrap();

    let queue = Queue::at(address).await;
    queue.publish(&["sms"]).await;
    assert_eq!(queue.finish().await, ["sms"]);
}
