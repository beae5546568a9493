use std::process::Stdio;

use rabbitmq_bridge::Address;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::{Queue, address, soon, texts};

fn program(address: &Address) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rabbitmq_bridge"));
    command
        .env("AMQP_URL", &address.url)
        .args(["--queue", &address.queue])
        .kill_on_drop(true);
    command
}

/// A process that runs `work`.
struct Worker {
    child: Child,
    log: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    fn start(queue: &Queue, time_per_sms: &str) -> Self {
        let mut command = program(&queue.address);
        command
            .args(["work", "--time-per-sms", time_per_sms])
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let log = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, log }
    }

    /// The SMS of the next calls that it begins.
    async fn sends(&mut self, count: usize) -> Vec<String> {
        let mut texts = Vec::new();
        for _ in 0..count {
            let line = soon(self.log.next_line())
                .await
                .unwrap()
                .expect("the worker has ended");
            texts.push(
                line.strip_prefix("sending ")
                    .unwrap()
                    .trim_matches('"')
                    .into(),
            );
        }
        texts
    }

    /// Expects a clean end with nothing more sent.
    async fn stop(mut self, signal: Signal) {
        let pid = Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
        assert!(soon(self.child.wait()).await.unwrap().success());
        assert_eq!(self.log.next_line().await.unwrap(), None);
    }
}

#[tokio::test]
async fn processes_share_a_queue_and_each_sms_goes_out_once() {
    let queue = Queue::new("shared").await;
    let workers = [(); 3].map(|()| Worker::start(&queue, "1ms"));
    queue.reaches(3, 0).await;

    let texts = texts(90);
    let send = program(&queue.address).arg("send").args(&texts).status();
    assert!(soon(send).await.unwrap().success());

    // The broker deals to consumers with room in turn.
    let mut sent = Vec::new();
    for mut worker in workers {
        sent.extend(worker.sends(30).await);
        worker.stop(Signal::INT).await;
    }
    sent.sort();
    assert_eq!(sent, texts);
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_killed_process_loses_nothing() {
    let queue = Queue::new("killed").await;
    let texts = texts(50);
    queue.publish(&texts).await;

    let mut victim = Worker::start(&queue, "1h");
    assert_eq!(victim.sends(1).await, texts[..1]);
    queue.reaches(1, 0).await;
    let mut survivor = Worker::start(&queue, "1ms");
    queue.reaches(2, 0).await;
    victim.child.kill().await.unwrap();

    assert_eq!(survivor.sends(50).await, texts);
    survivor.stop(Signal::INT).await;
    assert_eq!(queue.finish().await, [""; 0]);
}

#[tokio::test]
async fn a_signal_lets_the_running_call_finish() {
    for (name, signal) in [("sigterm", Signal::TERM), ("sigint", Signal::INT)] {
        let queue = Queue::new(name).await;
        queue.publish(&["running", "waiting"]).await;

        let mut worker = Worker::start(&queue, "2s");
        assert_eq!(worker.sends(1).await, ["running"]);
        worker.stop(signal).await;

        assert_eq!(queue.finish().await, ["waiting"]);
    }
}

#[tokio::test]
async fn a_consumer_timeout_too_short_to_keep_is_refused() {
    let mut command = program(&address("no-time"));
    command.args(["work", "--consumer-timeout", "0s"]);
    let output = soon(command.output()).await.unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{error}");
    assert!(error.contains("at least a second"), "{error}");
}

#[tokio::test]
async fn a_wrong_address_ends_the_program_with_its_cause() {
    let good = address("wrong");
    let with_url = |url| Address {
        url,
        ..good.clone()
    };
    let with_queue = |queue| Address {
        queue,
        ..good.clone()
    };
    let mut stranger: lapin::uri::AMQPUri = good.url.parse().unwrap();
    stranger.authority.userinfo.password = "not-the-password".into();

    for (address, cause) in [
        (with_url("nonsense".into()), "cannot connect"),
        (with_url(stranger.to_string()), "ACCESS_REFUSED"),
        (with_queue(String::new()), "name is empty"),
        (with_queue("q".repeat(251)), "name is too long"),
    ] {
        let output = soon(program(&address).arg("work").output()).await.unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{error}");
        assert!(
            error.contains(cause) && !error.contains("not-the-password"),
            "{error}"
        );
    }
}
