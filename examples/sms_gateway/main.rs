//! An SMS gateway: HTTP in front, a slow provider behind, and a queue between them that lets a
//! login code pass a newsletter. README.md, beside this file, shows how to use it.

mod api;
mod metrics;
mod provider;
mod settings;
mod sms;
mod store;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use overtake::PriorityQueue;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::info;

use crate::provider::Provider;
use crate::settings::Settings;
use crate::sms::Sms;
use crate::store::Store;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// An SMS gateway on loopback, with a simulated provider.
#[derive(Debug, Parser)]
struct Args {
    /// The settings file
    #[arg(
        long,
        value_name = "FILE",
        default_value = "examples/sms_gateway/gateway.toml"
    )]
    config: PathBuf,
    /// Check the settings, print them and exit
    #[arg(long)]
    check: bool,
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
    println!("{settings:#?}");
    Ok(())
}

#[tokio::main]
async fn serve(config: &Path) -> Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let settings = Settings::load(config)?;
    let stop_signal = stop_signal()?;

    let store = Store::open(&settings.leftovers)?;
    let queue = PriorityQueue::builder()
        .config(settings.queue)
        .restore(store.load()?)
        .build()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, settings.port))
        .await
        .map_err(|error| format!("cannot listen on port {}: {error}", settings.port))?;
    info!(address = %listener.local_addr()?, waiting = queue.len(), "listening");

    let (mut consumer, mut provider) = (queue.consumer(), Provider::new(settings.provider));
    let worker = tokio::spawn(async move {
        consumer
            .run_async(async move |sms| provider.send(sms).await)
            .await
    });
    let (stop_server, server_stopped) = oneshot::channel::<()>();
    let server = axum::serve(
        listener,
        api::router(queue.clone(), settings.login_code_ttl),
    )
    .with_graceful_shutdown(async { _ = server_stopped.await });
    let server = tokio::spawn(server.into_future());

    stop_signal.await;
    info!("stopping");
    drop(stop_server);
    // A client that never finishes its request gets no more time than the provider.
    let (mut leftovers, _) = tokio::join!(
        queue.shutdown_async(settings.grace),
        timeout(settings.grace, server)
    );
    // A call that has outlasted the grace is cut off. Its SMS comes back with no attempt spent, and
    // the second shutdown collects it.
    worker.abort();
    _ = worker.await;
    leftovers.append(queue.shutdown_async(Duration::ZERO).await);

    store.save(&leftovers)?;
    info!(
        waiting = leftovers.waiting.len(),
        dead = leftovers.dead.len(),
        "saved"
    );
    Ok(())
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
