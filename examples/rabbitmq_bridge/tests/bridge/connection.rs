use std::net::Ipv4Addr;
use std::time::Duration;

use lapin::uri::AMQPUri;
use overtake::Priority;
use rabbitmq_bridge::Address;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::support::{Bridge, Queue, SETTINGS, soon, texts};

/// A way to the broker that can be cut. While it is, new connections are dropped at once.
struct Proxy {
    address: Address,
    up: watch::Sender<bool>,
    turned_away: watch::Receiver<bool>,
}

impl Proxy {
    async fn start(address: &Address) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let mut uri: AMQPUri = address.url.parse().unwrap();
        let broker = (uri.authority.host, uri.authority.port);
        uri.authority.host = Ipv4Addr::LOCALHOST.to_string();
        uri.authority.port = listener.local_addr().unwrap().port();

        let (up, mut is_up) = watch::channel(true);
        let (turn_away, turned_away) = watch::channel(false);
        tokio::spawn(async move {
            // A bridge has one connection at a time.
            while let Ok((mut client, _)) = listener.accept().await {
                if !*is_up.borrow() {
                    turn_away.send_replace(true);
                    continue;
                }
                let mut server = TcpStream::connect(&broker).await.unwrap();
                tokio::select! {
                    _ = copy_bidirectional(&mut client, &mut server) => {}
                    _ = is_up.wait_for(|up| !up) => {}
                }
            }
        });
        let address = Address {
            url: uri.to_string(),
            queue: address.queue.clone(),
        };
        Self {
            address,
            up,
            turned_away,
        }
    }

    fn cut(&self) {
        self.up.send_replace(false);
    }

    fn mend(&self) {
        self.up.send_replace(true);
    }

    async fn turns_a_client_away(&mut self) {
        soon(self.turned_away.wait_for(|&yes| yes)).await.unwrap();
    }
}

#[tokio::test]
async fn a_lost_connection_loses_nothing() {
    let queue = Queue::new("lost").await;
    let texts = texts(20);
    queue.publish(&texts).await;
    let mut proxy = Proxy::start(&queue.address).await;
    let mut bridge = Bridge::start(&proxy.address, SETTINGS);

    let interrupted = bridge.next_call().await;
    queue.reaches(1, 0).await;
    proxy.cut();
    queue.reaches(0, 20).await;
    interrupted.succeed();

    // The bridge may begin more calls before it notices, but cannot ack them.
    loop {
        tokio::select! {
            call = bridge.next_call() => drop(call.succeed()),
            () = proxy.turns_a_client_away() => break,
        }
    }
    proxy.mend();

    for text in &texts {
        let call = bridge.next_call().await;
        assert!(call.redelivered);
        assert_eq!(&call.succeed(), text);
    }
    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_bridge_can_be_stopped_while_the_broker_is_away() {
    let queue = Queue::new("away").await;
    let mut proxy = Proxy::start(&queue.address).await;
    let bridge = Bridge::start(&proxy.address, SETTINGS);
    queue.reaches(1, 0).await;

    proxy.cut();
    proxy.turns_a_client_away().await;
    queue.publish(&["meanwhile"]).await;
    bridge.stop().await;

    assert_eq!(queue.finish().await, ["meanwhile"]);
}

#[tokio::test]
async fn a_deleted_queue_is_declared_again() {
    let queue = Queue::new("deleted").await;
    let mut bridge = Bridge::start(&queue.address, SETTINGS);
    queue.reaches(1, 0).await;

    queue.upstream.delete().await.unwrap();
    // An unroutable message is an error, so this succeeds only once the queue is back.
    soon(async {
        while queue
            .upstream
            .publish(Priority::LOW, ["afterwards"])
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;

    assert_eq!(bridge.next_call().await.succeed(), "afterwards");
    bridge.stop().await;
    assert_eq!(queue.finish().await, [""; 0]);
}
