//! A thread that gives disk space back.
//!
//! fjall compacts when writes pile up. Deletes are too small to set that off, so a backlog that
//! was worked off would keep its space until the next one.

use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::engine::Engine;

pub(super) struct Sweeper(Option<(SyncSender<()>, JoinHandle<()>)>);

impl Sweeper {
    pub(super) fn start(engine: Engine) -> io::Result<Self> {
        let (requests, inbox) = mpsc::sync_channel(1);
        let thread = thread::Builder::new()
            .name("overtake-sweeper".into())
            .spawn(move || {
                for () in inbox {
                    // A failed sweep loses nothing, and the commits report a failing disk.
                    let _ = engine.compact();
                }
            })?;
        Ok(Self(Some((requests, thread))))
    }

    pub(super) fn request(&self) {
        if let Some((requests, _)) = &self.0 {
            // If a request is waiting already, it covers this one.
            let _ = requests.try_send(());
        }
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.0.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}
