//! `file-store`: files from traffic, each named for its SHA-256.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{fs, io};

use foldhash::HashMap;
use protocols::{AnyTx, File, FileState, Options, Store, StoreDecision};

use crate::eve::{Common, Envelope, Xff, read_wanted_facts, write_fileinfo};
use crate::setup::Setup;
use crate::sink::{Folder, append_whole};
use crate::writer::{MakeWriter, Writer};
use crate::{FlowEnd, FlowView, OutputError, PacketView, Source};

/// Where files wait until they have ended and so have a name.
const UNFINISHED: &str = "tmp";

struct Shared {
    folder: Arc<Folder>,
    write_fileinfo: bool,
    xff: Option<Xff>,
    next_number: AtomicU64,
    errors: Arc<AtomicU64>,
    too_large: Arc<AtomicU64>,
}

fn is_stored_name(name: &str) -> bool {
    name.split('.').next().is_some_and(|digest| digest.len() == 64 && digest.bytes().all(|c| c.is_ascii_hexdigit()))
}

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    if options.text("version") != Some("2") {
        return Err(options.bad("version", "2, the only layout of the store").into());
    }
    read_wanted_facts(options, &mut setup.needs)?;
    let files = &mut setup.needs.files;
    files.sha256 = true;
    files.store = if options.flag("force-filestore", false)? { StoreDecision::Store } else { StoreDecision::Undecided };
    files.store_depth = options.text("stream-depth").map(|_| options.size("stream-depth", 0)).transpose()?;
    // Files are closed after each write, which keeps within any limit.
    options.size("max-open-files", 0_u32)?;
    setup.counter("file_store.open_files");
    setup.counter("file_store.open_files_max_hit");

    let folder = setup.folder(options, options.text("dir").unwrap_or("filestore"), is_stored_name)?;
    let path = folder.root.join(UNFINISHED);
    if !setup.environment.check_only {
        fs::create_dir_all(&path)
            .and_then(|()| clear_leftovers(&path))
            .map_err(|cause| OutputError::Open { path, cause })?;
    }
    let shared = Arc::new(Shared {
        folder,
        write_fileinfo: options.flag("write-fileinfo", false)?,
        xff: Xff::read(options)?,
        next_number: AtomicU64::new(1),
        errors: setup.counter("file_store.fs_errors"),
        too_large: setup.counter("file_store.too_large"),
    });
    let common = Arc::new(Common::default());
    Ok(Box::new(move |_| {
        let envelope = Envelope::new(common.clone());
        Box::new(FileStore { shared: shared.clone(), envelope, unfinished: HashMap::default() })
    }))
}

/// Deletes the unfinished files of runs that no longer exist.
fn clear_leftovers(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let owner = |name: &str| name.strip_prefix("file.")?.split_once('.')?.0.parse::<u32>().ok();
        let is_gone = |owner| owner == std::process::id() || platform::has_ended(owner);
        if entry.file_name().to_str().and_then(owner).is_some_and(is_gone) {
            // It may be another user's, and does no harm but to take room.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// A file being written. What is left of it is deleted when it is dropped.
struct Unfinished {
    number: u64,
    path: PathBuf,
    /// Some bytes could not be written, so the content would belie the name.
    is_spoilt: AtomicBool,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // It is gone already if it was finished.
        let _ = fs::remove_file(&self.path);
    }
}

struct FileStore {
    shared: Arc<Shared>,
    envelope: Envelope,
    /// By flow and then by file.
    unfinished: HashMap<u64, HashMap<u32, Arc<Unfinished>>>,
}

impl Shared {
    fn begin(&self) -> Arc<Unfinished> {
        let number = self.next_number.fetch_add(1, Relaxed);
        let path = self.folder.root.join(UNFINISHED).join(format!("file.{}.{number}", std::process::id()));
        Arc::new(Unfinished { number, path, is_spoilt: false.into() })
    }

    /// Takes the next step with a file, now or in its turn, unless an earlier one has failed.
    fn step(
        &self,
        file: Arc<Unfinished>,
        size: usize,
        step: impl FnOnce(&Folder, &Path) -> io::Result<()> + Send + 'static,
    ) {
        let (errors, spoilable) = (self.errors.clone(), file.clone());
        let work = move |folder: &Folder| {
            if !file.is_spoilt.load(Relaxed)
                && let Err(error) = step(folder, &file.path)
            {
                file.is_spoilt.store(true, Relaxed);
                errors.fetch_add(1, Relaxed);
                folder.health.lose(1, error);
            }
        };
        if !self.folder.run(size, work) {
            spoilable.is_spoilt.store(true, Relaxed);
            self.errors.fetch_add(1, Relaxed);
        }
    }
}

impl FileStore {
    fn finish(
        &mut self,
        unfinished: Arc<Unfinished>,
        packet: &PacketView<'_>,
        tx: &dyn AnyTx,
        file: &File,
        store: &Store,
    ) {
        let is_sound = || !unfinished.is_spoilt.load(Relaxed);
        let Some(digest) = file.sha256().filter(|_| is_sound()).map(hex::encode) else { return };
        let (shared, name) = (&self.shared, format!("{}/{digest}", &digest[..2]));
        let record_name = format!("{name}.{}.{}.json", packet.packet.time.seconds(), unfinished.number);
        shared.step(unfinished.clone(), 0, move |folder, path| folder.adopt(path, &name));
        if !is_sound() {
            return;
        }
        store.mark_stored(unfinished.number);
        if shared.write_fileinfo {
            let mut record = Vec::new();
            write_fileinfo(&mut record, &mut self.envelope, shared.xff.as_ref(), packet, tx, file);
            shared.step(unfinished, record.capacity(), move |folder, _| {
                folder.append(&record_name, &record);
                Ok(())
            });
        }
    }
}

impl Writer for FileStore {
    fn source(&mut self, source: &Source) {
        self.envelope.set_source(source);
    }

    fn file_content(&mut self, packet: &PacketView<'_>, tx: &dyn AnyTx, file: &File) {
        let Some((flow, store)) = packet.flow.zip(file.store()) else { return };
        let has_ended = file.state() != FileState::Open;
        if has_ended && store.overflowed() {
            self.shared.too_large.fetch_add(1, Relaxed);
        }
        if store.decision() != StoreDecision::Store {
            return;
        }
        let bytes = store.drain();
        if bytes.is_empty() && !has_ended {
            return;
        }
        let of_flow = self.unfinished.entry(flow.id).or_default();
        let unfinished = of_flow.remove(&file.id).unwrap_or_else(|| self.shared.begin());
        self.shared.step(unfinished.clone(), bytes.capacity(), move |_, path| append_whole(path, &bytes));
        if has_ended {
            self.finish(unfinished, packet, tx, file, store);
        } else {
            of_flow.insert(file.id, unfinished);
        }
    }

    fn flow(&mut self, flow: &FlowView<'_>, _: &FlowEnd<'_>) {
        if let Some(files) = self.unfinished.remove(&flow.id).filter(|files| !files.is_empty()) {
            self.shared.folder.run(0, move |_| drop(files));
        }
    }
}
