//! Records in a folder, written atomically and checked when they are read back.

mod confirmed;
mod engine;
mod evidence;
mod folder;
mod head;
mod ledger;
mod sweeper;

use std::io;
use std::path::Path;

pub(super) use self::folder::FORMAT_VERSION;
use self::{
    confirmed::Confirmed, engine::Engine, evidence::Evidence, folder::Folder, head::Head,
    ledger::Ledger, sweeper::Sweeper,
};
use super::error::OpenErrorKind as Fault;
use super::record::{Key, Write};
use super::store::Records;

/// Fields drop in this order, so the folder is released last.
pub(super) struct Disk {
    sweeper: Sweeper,
    engine: Engine,
    head: Head,
    ledger: Ledger,
    confirmed: Confirmed,
    _folder: Folder,
}

impl Disk {
    /// Opens or creates the folder, and shows `visit` every record in the order of the keys.
    pub(super) fn open(
        path: &Path,
        visit: impl FnMut(Key, &[u8]) -> Result<(), Fault>,
    ) -> Result<Self, Fault> {
        let (folder, created) = Folder::claim(path, Engine::create)?;
        let (confirmed, last_confirmed) = Confirmed::open(&folder.confirmed())?;
        let load = |engine| load(engine, last_confirmed, visit);
        let (engine, head, ledger) = match created {
            Some(engine) => load(engine)?,
            None => recover(&folder.store(), load)?,
        };

        let sweeper = Sweeper::start(engine.clone())?;
        let mut disk = Self {
            sweeper,
            engine,
            head,
            ledger,
            confirmed,
            _folder: folder,
        };
        if last_confirmed.is_none() {
            // From here on, what the store holds now is the truth.
            disk.write([], true)?;
            disk.confirmed.sync()?;
        }
        Ok(disk)
    }
}

impl Records for Disk {
    fn last_id(&self) -> u64 {
        self.head.last_id
    }

    fn write(&mut self, writes: impl IntoIterator<Item = Write>, sync: bool) -> io::Result<()> {
        let mut batch = self.engine.batch();
        for write in writes {
            match write {
                Write::Put(key, value) => {
                    self.head.last_id = self.head.last_id.max(key.id);
                    self.ledger.insert(key, &value);
                    batch.insert(&key.to_bytes(), &value);
                }
                Write::Delete(id) => {
                    for key in Key::all_of(id) {
                        if self.ledger.remove(key) {
                            batch.remove(&key.to_bytes());
                        }
                    }
                }
            }
        }
        self.head.commit += u64::from(!batch.is_empty());
        self.head.digest = self.ledger.digest();
        batch.insert(Head::KEY, &self.head.to_bytes());
        batch.commit(sync)?;

        if sync {
            self.confirmed.set(self.head.commit)?;
        }
        if self.ledger.take_sweep() {
            self.sweeper.request();
        }
        Ok(())
    }
}

/// Opens an existing store for `load`. If either finds damage, the journals stay as they were.
fn recover<R>(store: &Path, load: impl FnOnce(Engine) -> Result<R, Fault>) -> Result<R, Fault> {
    Engine::check_files(store)?;
    let evidence = Evidence::collect(store)?;
    let engine = Engine::open(store).or_else(|fault| {
        let Fault::Damaged(_) = fault else {
            return Err(fault);
        };
        // A power cut can keep the end of the last write and lose its middle, which fjall refuses.
        // If that write was confirmed after all, `load` misses it.
        evidence.cut_last_commit()?;
        Engine::open(store)
    });
    engine.and_then(load).or_else(|fault| {
        evidence.put_back()?;
        Err(fault)
    })
}

/// Reads every record, and checks that nothing confirmed is missing.
fn load(
    engine: Engine,
    last_confirmed: Option<u64>,
    mut visit: impl FnMut(Key, &[u8]) -> Result<(), Fault>,
) -> Result<(Engine, Head, Ledger), Fault> {
    let (mut head, mut ledger) = (Head::default(), Ledger::default());
    let garbled = || Fault::Damaged("the store holds a record of no known kind".into());
    engine.scan(|key, value| {
        if key == Head::KEY {
            head = Head::from_bytes(value).ok_or_else(garbled)?;
            return Ok(());
        }
        let key = Key::from_bytes(key).ok_or_else(garbled)?;
        ledger.insert(key, value);
        visit(key, value)
    })?;

    if let Some(confirmed) = last_confirmed {
        head.verify(confirmed, ledger.digest())?;
    }
    ledger.inherit_garbage(engine.table_bytes());
    Ok((engine, head, ledger))
}
