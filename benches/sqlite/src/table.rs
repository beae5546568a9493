//! The queue that one would write on SQLite.

use std::path::Path;
use std::sync::Mutex;

use overtake::Priority;
use rusqlite::Connection;

use crate::{Contender, Result};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY,
        priority INTEGER NOT NULL,
        in_flight INTEGER NOT NULL DEFAULT 0,
        deliveries INTEGER NOT NULL DEFAULT 0,
        payload TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS ready ON messages (priority DESC, id) WHERE in_flight = 0;";
const SEND: &str = "INSERT INTO messages (priority, payload) VALUES (?1, ?2)";
const NEXT: &str = "
    SELECT id, payload FROM messages WHERE in_flight = 0 ORDER BY priority DESC, id LIMIT 1";
const MARK: &str = "UPDATE messages SET in_flight = 1, deliveries = deliveries + 1 WHERE id = ?1";
const ACK: &str = "DELETE FROM messages WHERE id = ?1";

/// Threads share one connection: a mutex hands over sooner than SQLite's busy handler, which sleeps.
pub struct Table(Mutex<Connection>);

impl Contender for Table {
    fn open(folder: &Path) -> Result<Self> {
        let connection = Connection::open(folder.join("queue.db"))?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(Mutex::new(connection)))
    }

    fn send(&self, payload: String, priority: Priority) -> Result<()> {
        let connection = self.0.lock().expect("no sender panics");
        connection
            .prepare_cached(SEND)?
            .execute((priority.get(), payload))?;
        Ok(())
    }

    fn send_batch(&self, messages: impl Iterator<Item = (String, Priority)>) -> Result<()> {
        let mut connection = self.0.lock().expect("no sender panics");
        let transaction = connection.transaction()?;
        let mut insert = transaction.prepare_cached(SEND)?;
        for (payload, priority) in messages {
            insert.execute((priority.get(), payload))?;
        }
        drop(insert);
        Ok(transaction.commit()?)
    }

    fn receive_and_ack(&self, count: usize) -> Result<usize> {
        let connection = self.0.lock().expect("no sender panics");
        // As in overtake, a mark and an ack outlive the process but wait for no sync.
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        let mut next = connection.prepare(NEXT)?;
        let mut mark = connection.prepare(MARK)?;
        let mut ack = connection.prepare(ACK)?;
        let mut begin = connection.prepare("BEGIN IMMEDIATE")?;
        let mut commit = connection.prepare("COMMIT")?;

        let mut bytes = 0;
        begin.execute([])?;
        for _ in 0..count {
            let (id, payload): (i64, String) = next.query_row([], |row| row.try_into())?;
            mark.execute([id])?;
            commit.execute([])?;
            bytes += payload.len();
            // An ack may be late, so it shares a transaction with the next receive.
            begin.execute([])?;
            ack.execute([id])?;
        }
        commit.execute([])?;
        Ok(bytes)
    }
}
