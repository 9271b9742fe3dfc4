//! A disk that knows what has been synced, and so what each kind of crash would leave.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use agentaudit::store::disk::{Disk, RealDisk};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crash {
    /// All that was written stays, though a later power cut can still take it.
    Killed,
    /// Only what was synced stays.
    PowerCut,
    /// Names reach the disk at once, but bytes only when synced.
    BytesLost,
    /// Names reach the disk at once, and so does the first half of what was not synced.
    Torn,
}

impl Crash {
    pub const ALL: [Self; 4] = [Self::Killed, Self::PowerCut, Self::BytesLost, Self::Torn];
}

#[derive(Clone, Default)]
struct Versions<T> {
    written: T,
    synced: T,
}

#[derive(Clone, Default)]
struct Inode {
    bytes: Option<Versions<Arc<Vec<u8>>>>,
    entries: Versions<BTreeMap<PathBuf, usize>>,
}

/// Each file's bytes, and `None` for each folder.
pub type Listing = BTreeMap<PathBuf, Option<Arc<Vec<u8>>>>;

/// The disk at one moment. The first inode is the top folder.
#[derive(Clone)]
pub struct Image(Vec<Inode>);

impl Image {
    pub fn after(&self, crash: Crash) -> Self {
        let mut image = self.clone();
        for Inode { bytes, entries } in image.0.iter_mut().filter(|_| crash != Crash::Killed) {
            match crash {
                Crash::PowerCut => entries.written = entries.synced.clone(),
                _ => entries.synced = entries.written.clone(),
            }
            let Some(Versions { written, synced }) = bytes else { continue };
            if crash == Crash::Torn && written != synced {
                let same = written.iter().zip(synced.iter()).take_while(|(a, b)| a == b).count();
                *synced = written[..same.midpoint(written.len())].to_vec().into();
            }
            *written = synced.clone();
        }
        image
    }

    pub fn listing(&self) -> Listing {
        let (mut listing, mut folders) = (Listing::new(), vec![(PathBuf::new(), 0)]);
        while let Some((folder, inode)) = folders.pop() {
            for (name, inode) in &self.0[inode].entries.written {
                let bytes = self.0[*inode].bytes.as_ref().map(|bytes| bytes.written.clone());
                listing.insert(folder.join(name), bytes);
                folders.push((folder.join(name), *inode));
            }
        }
        listing
    }

    /// Folders that were made without going through the disk count as synced.
    fn inode(&mut self, path: &Path) -> usize {
        path.iter().fold(0, |folder, name| {
            if let Some(inode) = self.0[folder].entries.written.get(Path::new(name)) {
                return *inode;
            }
            let (inode, entries) = (self.0.len(), &mut self.0[folder].entries);
            entries.written.insert(name.into(), inode);
            entries.synced.insert(name.into(), inode);
            self.0.push(Inode::default());
            inode
        })
    }

    fn siblings(&mut self, path: &Path) -> (&mut BTreeMap<PathBuf, usize>, PathBuf) {
        let folder = self.inode(path.parent().unwrap());
        (&mut self.0[folder].entries.written, path.file_name().unwrap().into())
    }

    fn create(&mut self, path: &Path) -> &mut Inode {
        self.inode(path.parent().unwrap());
        let unused = self.0.len();
        let (siblings, name) = self.siblings(path);
        let inode = *siblings.entry(name).or_insert(unused);
        self.0.extend((inode == unused).then(Inode::default));
        &mut self.0[inode]
    }

    fn bytes(&mut self, path: &Path) -> &mut Vec<u8> {
        Arc::make_mut(&mut self.create(path).bytes.get_or_insert_default().written)
    }

    fn sync(&mut self, path: &Path) {
        let inode = self.inode(path);
        let Inode { bytes, entries } = &mut self.0[inode];
        entries.synced = entries.written.clone();
        bytes.iter_mut().for_each(|bytes| bytes.synced = bytes.written.clone());
    }
}

/// The disk as a process would leave it that stopped just before this operation.
pub struct Stop {
    pub before: String,
    pub image: Image,
}

struct State {
    image: Image,
    stops: Option<Vec<Stop>>,
    operations_left: Option<usize>,
}

/// Changes real files, which readers need, and keeps an [`Image`] of them.
pub struct SimulatedDisk {
    top: PathBuf,
    state: Mutex<State>,
}

impl SimulatedDisk {
    pub fn new(top: &Path) -> Self {
        let state =
            State { image: Image(vec![Inode::default()]), stops: None, operations_left: None };
        Self { top: top.into(), state: state.into() }
    }

    pub fn image(&self) -> Image {
        self.state.lock().unwrap().image.clone()
    }

    /// Every point at which `job` could have been stopped.
    pub fn stops_in<T>(&self, job: impl FnOnce() -> T) -> (Vec<Stop>, T) {
        self.state.lock().unwrap().stops = Some(Vec::new());
        let result = job();
        (self.state.lock().unwrap().stops.take().unwrap(), result)
    }

    /// Runs `job` on a disk that is full after this many operations.
    pub fn full_after<T>(&self, operations: usize, job: impl FnOnce() -> T) -> T {
        self.state.lock().unwrap().operations_left = Some(operations);
        let result = job();
        self.state.lock().unwrap().operations_left = None;
        result
    }

    /// Makes the real files those of the image.
    pub fn restore(&self, image: Image) {
        let (old, new) = (self.image().listing(), image.listing());
        for (path, _) in old.iter().rev().filter(|(path, _)| !new.contains_key(*path)) {
            RealDisk.remove(&self.top.join(path)).unwrap();
        }
        for (path, bytes) in new.iter().filter(|(path, bytes)| old.get(*path) != Some(bytes)) {
            let path = self.top.join(path);
            match bytes {
                Some(bytes) => {
                    RealDisk.write(&path, 0, bytes).unwrap();
                    RealDisk.truncate(&path, bytes.len() as u64).unwrap();
                }
                None => fs::create_dir_all(path).unwrap(),
            }
        }
        self.state.lock().unwrap().image = image;
    }

    /// `change` hears whether the disk is full.
    fn operate(
        &self,
        verb: &str,
        path: &Path,
        change: impl FnOnce(&mut Image, &Path, bool) -> io::Result<()>,
    ) -> io::Result<()> {
        let State { image, stops, operations_left } = &mut *self.state.lock().unwrap();
        let path = path.strip_prefix(&self.top).unwrap();
        if let Some(stops) = stops {
            stops.push(Stop { before: format!("{verb} {}", path.display()), image: image.clone() });
        }
        let is_full = *operations_left == Some(0);
        *operations_left = operations_left.map(|left| left.saturating_sub(1));
        if !is_full || verb == "write" {
            change(image, path, is_full)?;
        }
        if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Disk for SimulatedDisk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.operate("create", path, |image, name, _| {
            RealDisk.create_folder(path).map(|()| _ = image.create(name))
        })
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.operate("write", path, |image, name, is_full| {
            let bytes = if is_full { &bytes[..bytes.len() / 2] } else { bytes };
            RealDisk.write(path, offset, bytes)?;
            let (file, range) = (image.bytes(name), offset as usize..offset as usize + bytes.len());
            file.resize(file.len().max(range.end), 0);
            file[range].copy_from_slice(bytes);
            // The copy of `head` is never synced, so it may well reach the disk before all else.
            if name.starts_with("state") {
                [name, name.parent().unwrap()].iter().for_each(|name| image.sync(name));
            }
            Ok(())
        })
    }

    fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        self.operate("truncate", path, |image, name, _| {
            RealDisk.truncate(path, length).map(|()| image.bytes(name).resize(length as usize, 0))
        })
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.operate("sync", path, |image, name, _| path.metadata().map(|_| image.sync(name)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate("rename", from, |image, name, _| {
            RealDisk.rename(from, to)?;
            let (siblings, name) = image.siblings(name);
            let inode = siblings.remove(&name).unwrap();
            let (siblings, name) = image.siblings(to.strip_prefix(&self.top).unwrap());
            siblings.insert(name, inode);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.operate("remove", path, |image, name, _| {
            RealDisk.remove(path)?;
            let (siblings, name) = image.siblings(name);
            siblings.remove(&name);
            Ok(())
        })
    }
}
