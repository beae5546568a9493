//! An SMS service on RabbitMQ: run `work` in as many processes as you like, and `send` to them.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand, value_parser};
use overtake::{Failure, Priority};
use rabbitmq_bridge::experiment::{Client, urgent_place};
use rabbitmq_bridge::{Address, Handler, Settings, Upstream, explain, serve};

/// Sends SMS through RabbitMQ, urgent ones first at any prefetch.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    address: Address,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Publish SMS
    Send {
        /// 0 to 9, or a name such as low or highest
        #[arg(long, default_value_t = Priority::NORMAL)]
        priority: Priority,

        /// One SMS each; the provider refuses an empty one
        #[arg(required = true)]
        texts: Vec<String>,
    },
    /// Pass SMS to a simulated provider, until Ctrl-C or SIGTERM
    Work {
        #[command(flatten)]
        settings: Settings,

        #[command(flatten)]
        provider: Provider,
    },
    /// Measure where an urgent SMS goes out, with and without the bridge
    Experiment {
        /// The prefetch of both clients
        #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..))]
        prefetch: u16,

        #[command(flatten)]
        provider: Provider,
    },
}

#[derive(clap::Args)]
struct Provider {
    /// How long a call to the provider takes
    #[arg(long, default_value = "500ms", value_parser = humantime::parse_duration)]
    time_per_sms: Duration,
}

impl Provider {
    fn call(&self, sms: &[u8]) -> Result<(), Failure> {
        let text = str::from_utf8(sms).map_err(Failure::permanent)?;
        if text.is_empty() {
            return Err(Failure::permanent("the SMS is empty"));
        }
        println!("sending {text:?}");
        thread::sleep(self.time_per_sms);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Flags { address, command } = Flags::parse();
    match run(&address, command).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", explain(&error));
            ExitCode::FAILURE
        }
    }
}

async fn run(address: &Address, command: Command) -> Result<()> {
    match command {
        Command::Send { priority, texts } => {
            let upstream = Upstream::connect(address).await?;
            upstream.publish(priority, texts).await?;
            upstream.close().await?;
        }
        Command::Work { settings, provider } => {
            let handler: Handler = Arc::new(move |message| provider.call(&message.data));
            serve(address, settings, handler, stop_signal()?).await?;
        }
        Command::Experiment { prefetch, provider } => {
            for (name, client) in [("plain client", Client::Plain), ("bridge", Client::Bridge)] {
                let place = urgent_place(address, client, prefetch, provider.time_per_sms).await?;
                println!("{name:<12}  prefetch {prefetch}  the urgent SMS is number {place}");
            }
        }
    }
    Ok(())
}

/// Completes at SIGTERM or Ctrl-C. Both are caught from this call on, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
