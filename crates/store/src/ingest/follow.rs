//! Keeps up with a running sensor's log and the files that it is rotated to.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use glob::Pattern;
use platform::Identity;

use super::Log;
use crate::{Error, Store};

/// How long a file stays open after it last grew. Until then it may be moved away or deleted and lose nothing.
const LINGER: Duration = Duration::from_secs(60);

pub struct Follower {
    folder: PathBuf,
    names: [Pattern; 2],
    files: HashMap<Identity, Followed>,
    /// What has been warned of, and is still so.
    faults: Vec<String>,
}

struct Followed {
    log: Option<Log>,
    /// The file as it was when it was last read to its end.
    read: Option<Stamp>,
    changed: Instant,
    fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stamp {
    modified: SystemTime,
    length: u64,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self { modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH), length: metadata.len() }
    }
}

impl Follower {
    /// The file's name may have wildcards, and the file need not exist yet. Files named like it with
    /// a number or a date added, such as `eve.json.1` and `eve.json-20240131.gz`, are followed too.
    pub fn new(path: &Path) -> Result<Self, Error> {
        let name = path.file_name().and_then(|name| name.to_str()).filter(|_| !path.is_dir());
        let name = name.ok_or_else(|| Error::log(path, "name the log itself, such as eve.json, not its folder"))?;
        let pattern = |text: &str| Pattern::new(text).map_err(|error| Error::log(path, error));
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.read_dir().map_err(|error| Error::log(folder, error))?;
        if path.exists() {
            Log::open(path)?;
        }
        let names = [pattern(name)?, pattern(&format!("{name}[._-][0-9g]*"))?];
        Ok(Self { folder: folder.to_owned(), names, files: HashMap::default(), faults: Vec::new() })
    }

    /// What keeps any of the files from being read, as of the last poll.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    /// Stores whatever is new, oldest file first. Trouble with a file is a fault; only the store's is an error.
    pub fn poll(&mut self, store: &Store) -> Result<(), Error> {
        let mut faults = Vec::new();
        let listed = self.list().unwrap_or_else(|error| {
            faults.push(Error::log(&self.folder, error).to_string());
            Vec::new()
        });
        let mut stamps: HashMap<_, _> = HashMap::default();
        for &(ref path, key, stamp) in &listed {
            stamps.insert(key, (stamp, Some(path)));
            self.files.entry(key).or_insert(Followed { log: None, read: None, changed: Instant::now(), fault: None });
        }
        for (key, log) in self.files.iter().filter_map(|(key, file)| Some((key, file.log.as_ref()?))) {
            stamps.entry(*key).or_insert((Stamp::of(&log.metadata()?), None));
        }
        self.files.retain(|key, _| stamps.contains_key(key));
        let mut order: Vec<_> = stamps.into_iter().map(|(key, (stamp, path))| (stamp, key, path)).collect();
        order.sort();
        let newest = order.iter().rfind(|(.., path)| path.is_some()).map(|(_, key, _)| *key);
        for (stamp, key, path) in order {
            let Some(file) = self.files.get_mut(&key) else { continue };
            match file.catch_up(store, key, stamp, path) {
                Err(fault @ Error::Log { .. }) => file.fault = Some(fault.to_string()),
                outcome => outcome?,
            }
            let is_quiet = file.changed.elapsed() > LINGER || stamp.modified.elapsed().is_ok_and(|age| age > LINGER);
            if is_quiet && Some(key) != newest {
                file.log = None;
            }
            faults.extend(file.fault.clone());
        }
        if listed.is_empty() && faults.is_empty() {
            faults.push(format!("waiting for {} to appear", self.folder.join(self.names[0].as_str()).display()));
        }
        faults.iter().filter(|fault| !self.faults.contains(fault)).for_each(|fault| log::warn!("{fault}"));
        self.faults = faults;
        Ok(())
    }

    fn list(&self) -> std::io::Result<Vec<(PathBuf, Identity, Stamp)>> {
        let mut files = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            if self.names.iter().any(|name| name.matches(&entry.file_name().to_string_lossy())) {
                // It may have been renamed since it was listed; the next poll finds it then.
                let path = entry.path();
                let Some(about) = path.metadata().ok().filter(Metadata::is_file) else { continue };
                files.extend(platform::identity_at(&path, &about).map(|key| (path, key, Stamp::of(&about))));
            }
        }
        Ok(files)
    }
}

impl Followed {
    fn catch_up(&mut self, store: &Store, key: Identity, stamp: Stamp, path: Option<&PathBuf>) -> Result<(), Error> {
        if self.read == Some(stamp) {
            return Ok(());
        }
        if let Some(path) = path.filter(|_| self.log.is_none()) {
            let log = Log::open_unchecked(path)?;
            // Otherwise the name has passed to another file since it was listed.
            self.log = platform::identity(&log.file).is_ok_and(|it| it == key).then_some(log);
        }
        let Some(log) = &self.log else { return Ok(()) };
        let outcome = match log.fault() {
            Ok(None) => store.import(log).map(drop),
            Ok(Some(fault)) => Err(log.error(fault)),
            Err(error) => Err(log.error(error)),
        };
        // A damaged file is tried again when it changes, but after the store's failure at once.
        if matches!(outcome, Ok(()) | Err(Error::Log { .. })) {
            (self.read, self.changed, self.fault) = (Some(stamp), Instant::now(), None);
        }
        outcome
    }
}
