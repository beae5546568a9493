//! An SMS gateway: HTTP in front, a slow provider behind, and a durable queue between them that
//! lets a login code pass a newsletter. README.md, beside this file, shows how to use it.

mod api;
mod leftovers;
mod metrics;
mod provider;
mod settings;
mod sms;
#[cfg(all(test, unix))]
mod tests;
mod worker;

use std::error::Error;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use overtake::PriorityQueue;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::info;

use crate::metrics::Metrics;
use crate::provider::Provider;
use crate::settings::Settings;
use crate::sms::Sms;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// How long a stop waits for clients, so that a stalled one cannot hold it up.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// An SMS gateway on loopback, with a simulated provider.
#[derive(Debug, Parser)]
struct Args {
    /// The settings file
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = "examples/sms_gateway/gateway.toml")]
    config: PathBuf,
    /// Check the settings, print them and exit
    #[arg(long)]
    check: bool,
}

/// What the requests and the workers share.
struct Gateway {
    queue: PriorityQueue<Sms>,
    provider: Provider,
    metrics: Metrics,
    login_code_ttl: Duration,
}

fn main() -> ExitCode {
    let Args { config, check } = Args::parse();
    let command = if check { print_settings } else { serve };
    report(command(&config))
}

fn report(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print_settings(config: &Path) -> Result<()> {
    let settings = Settings::load(config)?;
    PriorityQueue::<Sms>::builder()
        .config(settings.queue.clone())
        .build()?;
    Ok(writeln!(io::stdout(), "{settings:#?}")?)
}

#[tokio::main]
async fn serve(config: &Path) -> Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let settings = Settings::load(config)?;
    let stop_signal = stop_signal()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, settings.port))
        .await
        .map_err(|error| format!("cannot listen on port {}: {error}", settings.port))?;

    let builder = PriorityQueue::builder().config(settings.queue);
    let queue = match &settings.leftovers {
        None => builder.open(&settings.folder)?,
        Some(file) => leftovers::take_over(file, builder, &settings.folder)?,
    };
    info!(address = %listener.local_addr()?, waiting = queue.len(), "listening");

    let gateway = Arc::new(Gateway {
        queue: queue.clone(),
        provider: Provider::new(settings.provider),
        metrics: Metrics::new(queue.clone()),
        login_code_ttl: settings.login_code_ttl,
    });
    let mut workers: JoinSet<_> = (0..settings.workers.get())
        .map(|_| worker::run(gateway.clone()))
        .collect();
    let (stop_server, server_stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, api::router(gateway))
        .with_graceful_shutdown(async { _ = server_stopped.await });
    let server = tokio::spawn(server.into_future());

    let worked = tokio::select! {
        () = stop_signal => Ok(()),
        // A worker ends early only if the disk has failed.
        Some(ended) = workers.join_next() => ended?,
    };
    info!("stopping");
    drop(stop_server);
    // Calls that outlast the grace are cut off before the folder is released, so that their SMS go
    // back with no attempt spent.
    _ = timeout(settings.grace, queue.shutdown_async(Duration::MAX)).await;
    workers.shutdown().await;
    let storage_error = queue.shutdown_async(Duration::ZERO).await.storage_error;
    _ = timeout(LAST_ANSWERS, server).await;

    info!(stats = %queue.stats(), "stopped");
    match storage_error {
        Some(error) => Err(error.into()),
        None => Ok(worked?),
    }
}

/// Resolves at SIGTERM or Ctrl-C. Both are caught from this call on, not from the first poll.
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
