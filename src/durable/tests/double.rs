//! A folder in memory that knows what a power cut could leave of it, and fails any call on cue.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};

use crate::durable::disk::{Disk, File};

const SECTOR: usize = 512;

/// The files of a folder, by name.
pub(super) type Image = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Default)]
pub(super) struct Double {
    shared: Arc<Shared>,
    /// Where the importer, which does not go through the seam, finds real files.
    pub(super) path: PathBuf,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// Each open file holds a clone.
    descriptors: Arc<()>,
}

/// What a test can set and see.
#[derive(Default)]
pub(super) struct Controls {
    pub(super) calls: u64,
    pub(super) writes: u64,
    pub(super) longest_write: usize,
    pub(super) syncs: u64,
    /// Runs once, when a read has its file and has not begun.
    pub(super) before_read: Option<Box<dyn FnOnce() + Send>>,
    /// The call with this number fails.
    pub(super) failing_call: Option<u64>,
    /// The files cannot grow past this many bytes together.
    pub(super) capacity: Option<usize>,
    pub(super) has_no_descriptors: bool,
    /// If set, `cuts` gets what a power cut leaves after each call that changes or syncs anything.
    pub(super) cutter: Option<Rng>,
    pub(super) cuts: Vec<Image>,
}

#[derive(Default)]
struct State {
    controls: Controls,
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Each unsynced change of names: the one that it takes away, and the one that it gives.
    renamings: Vec<Renaming>,
    is_locked: bool,
    holds_syncs: bool,
    held_syncs: usize,
}

type Renaming = (Option<String>, Option<(String, usize)>);

#[derive(Default)]
struct Contents {
    current: Vec<u8>,
    synced: Vec<u8>,
    /// Every version of each sector since the last sync.
    versions: Vec<(usize, Vec<u8>)>,
    lengths: Vec<usize>,
}

impl Double {
    pub(super) fn of(image: &Image) -> Self {
        let double = Self::default();
        let mut state = double.state();
        for (number, (name, bytes)) in image.iter().enumerate() {
            state.names.insert(name.clone(), number);
            state.files.push(Contents {
                current: bytes.clone(),
                synced: bytes.clone(),
                ..Contents::default()
            });
        }
        state.synced_names = state.names.clone();
        drop(state);
        double
    }

    pub(super) fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    pub(super) fn controls(&self) -> MappedMutexGuard<'_, Controls> {
        MutexGuard::map(self.state(), |state| &mut state.controls)
    }

    /// What a kill would leave.
    pub(super) fn image(&self) -> Image {
        let state = self.state();
        let bytes = |number: &usize| state.files[*number].current.clone();
        let names = state.names.iter();
        names
            .map(|(name, file)| (name.clone(), bytes(file)))
            .collect()
    }

    pub(super) fn after_power_cut(&self, rng: &mut Rng) -> Image {
        self.state().cut(rng)
    }

    pub(super) fn open_files(&self) -> usize {
        Arc::strong_count(&self.shared.descriptors) - 1
    }

    pub(super) fn size(&self) -> usize {
        self.state().size()
    }

    /// Makes syncs block, or lets them all go.
    pub(super) fn hold_syncs(&self, hold: bool) {
        self.state().holds_syncs = hold;
        self.shared.changed.notify_all();
    }

    pub(super) fn wait_for_held_sync(&self) {
        let none = |state: &mut State| state.held_syncs == 0;
        self.shared.changed.wait_while(&mut self.state(), none);
    }

    pub(super) fn wait_for_write_after(&self, writes: u64) {
        let none = |state: &mut State| state.controls.writes <= writes;
        self.shared.changed.wait_while(&mut self.state(), none);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.count_call().map(|()| state)
    }

    fn call_with_descriptor(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.call()?;
        match state.controls.has_no_descriptors {
            true => Err(io::Error::other("too many open files")),
            false => Ok(state),
        }
    }

    fn handle(&self, number: usize) -> Arc<dyn File> {
        Arc::new(Handle {
            double: self.clone(),
            number,
            _descriptor: self.shared.descriptors.clone(),
        })
    }
}

impl State {
    fn count_call(&mut self) -> io::Result<()> {
        self.controls.calls += 1;
        match self.controls.failing_call == Some(self.controls.calls) {
            true => Err(io::Error::other("failed on cue")),
            false => Ok(()),
        }
    }

    fn size(&self) -> usize {
        let files = self.names.values();
        files.map(|&file| self.files[file].current.len()).sum()
    }

    fn rename(&mut self, renaming: Renaming) {
        apply(&renaming, &mut self.names);
        self.renamings.push(renaming);
        self.note_cut();
    }

    fn note_cut(&mut self) {
        if let Some(mut rng) = self.controls.cutter.take() {
            let image = self.cut(&mut rng);
            self.controls.cuts.push(image);
            self.controls.cutter = Some(rng);
        }
    }

    /// Keeps any subset of what is unsynced: sometimes little of it, and sometimes nearly all.
    fn cut(&self, rng: &mut Rng) -> Image {
        let chance = [0.0, 0.5, 0.5, 0.9, 1.0][rng.usize(..5)];
        let mut keeps = || rng.f32() < chance;
        let mut names = self.synced_names.clone();
        let renamings = self.renamings.iter().filter(|_| keeps());
        renamings.for_each(|renaming| apply(renaming, &mut names));

        let files = names.into_iter().map(|(name, number)| {
            let file = &self.files[number];
            let mut bytes = file.synced.clone();
            for (offset, version) in file.versions.iter().filter(|_| keeps()) {
                write_into(&mut bytes, *offset, version);
            }
            let len = file.lengths.iter().rfind(|_| keeps());
            bytes.resize(*len.unwrap_or(&file.synced.len()), 0);
            (name, bytes)
        });
        files.collect()
    }
}

fn apply((from, to): &Renaming, names: &mut BTreeMap<String, usize>) {
    names.retain(|name, _| Some(name) != from.as_ref());
    names.extend(to.clone());
}

fn write_into(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if let Some(missing @ 1..) = (offset + bytes.len()).checked_sub(file.len()) {
        file.extend_from_slice(&vec![0; missing]);
    }
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

impl Contents {
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        write_into(&mut self.current, offset, bytes);
        for start in (offset / SECTOR * SECTOR..offset + bytes.len()).step_by(SECTOR) {
            let sector = &self.current[start..self.current.len().min(start + SECTOR)];
            self.versions.push((start, sector.to_vec()));
        }
        self.lengths.push(self.current.len());
    }

    fn truncate(&mut self, len: usize) {
        self.current.resize(len, 0);
        self.lengths.push(len);
    }
}

impl Disk for Double {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        let state = self.call_with_descriptor()?;
        let on_top = state.names.keys().filter(|name| !name.contains('/'));
        Ok(on_top.map(Into::into).collect())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let number = self.call_with_descriptor()?.names.get(name).copied();
        Ok(self.handle(number.ok_or(ErrorKind::NotFound)?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut state = self.call_with_descriptor()?;
        let number = state.names.get(name).copied().unwrap_or(state.files.len());
        match state.files.get_mut(number) {
            Some(file) => file.truncate(0),
            None => state.files.push(Contents::default()),
        }
        state.rename((None, Some((name.to_owned(), number))));
        Ok(self.handle(number))
    }

    fn create_folder(&self, name: &str) -> io::Result<()> {
        if self.path.is_absolute() {
            let _ = std::fs::remove_dir_all(self.path.join(name));
            std::fs::create_dir(self.path.join(name))?;
        }
        self.create(name).map(drop)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.call()?;
        let number = *state.names.get(from).ok_or(ErrorKind::NotFound)?;
        state.rename((Some(from.to_owned()), Some((to.to_owned(), number))));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.call()?;
        if state.names.contains_key(name) {
            state.rename((Some(name.to_owned()), None));
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.call()?;
        state.synced_names = state.names.clone();
        state.renamings.clear();
        state.note_cut();
        Ok(())
    }

    fn sync_folder(&self, _: &str) -> io::Result<()> {
        self.call().map(drop)
    }

    fn sync_parents(&self) -> io::Result<()> {
        self.call().map(drop)
    }

    fn lock(&self, _: &str) -> io::Result<bool> {
        Ok(!std::mem::replace(&mut self.call()?.is_locked, true))
    }

    fn close(&self) {
        self.state().is_locked = false;
    }
}

struct Handle {
    double: Double,
    number: usize,
    _descriptor: Arc<()>,
}

impl File for Handle {
    fn len(&self) -> io::Result<u64> {
        Ok(self.double.call()?.files[self.number].current.len() as u64)
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let interruption = self.double.controls().before_read.take();
        interruption.into_iter().for_each(|run| run());
        let state = self.double.call()?;
        let range = offset as usize..offset as usize + bytes.len();
        let found = state.files[self.number].current.get(range);
        bytes.copy_from_slice(found.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// A write that fails still writes a part.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut state, offset) = (self.double.state(), offset as usize);
        let mut result = state.count_call();
        let mut len = bytes.len() / if result.is_ok() { 1 } else { 2 };
        if let Some(capacity) = state.controls.capacity {
            let limit =
                state.files[self.number].current.len() + capacity.saturating_sub(state.size());
            if offset + len > limit {
                (len, result) = (
                    limit.saturating_sub(offset),
                    Err(ErrorKind::StorageFull.into()),
                );
            }
        }
        state.files[self.number].write(offset, &bytes[..len]);
        state.controls.writes += 1;
        state.controls.longest_write = state.controls.longest_write.max(len);
        state.note_cut();
        self.double.shared.changed.notify_all();
        result
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut state = self.double.call()?;
        state.files[self.number].truncate(len as usize);
        state.note_cut();
        Ok(())
    }

    /// As on Linux, what a failed sync did not store is not stored by the next one either.
    fn sync(&self) -> io::Result<()> {
        let (mut state, changed) = (self.double.state(), &self.double.shared.changed);
        // A sync covers only what was written before it began.
        let file = &state.files[self.number];
        let (versions, lengths, len) =
            (file.versions.len(), file.lengths.len(), file.current.len());
        state.held_syncs += 1;
        changed.notify_all();
        changed.wait_while(&mut state, |state| state.holds_syncs);
        state.held_syncs -= 1;

        let result = state.count_call();
        let file = &mut state.files[self.number];
        for (offset, version) in file.versions.drain(..versions).filter(|_| result.is_ok()) {
            write_into(&mut file.synced, offset, &version);
        }
        if result.is_ok() {
            file.lengths.drain(..lengths);
            file.synced.resize(len, 0);
        }
        state.controls.syncs += 1;
        state.note_cut();
        result
    }
}
