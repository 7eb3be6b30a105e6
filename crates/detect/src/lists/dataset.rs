//! A named set of values that rules test and change.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use rules::{SetDeclaration, SetKind};

use super::entries::{self, Entry, Key};
use super::files;
use super::saved::Saved;
use super::settings::ListSettings;

pub struct Dataset {
    pub kind: SetKind,
    declaration: SetDeclaration,
    /// Whether any rule changes it, so that workers must take turns.
    changes: AtomicBool,
    contents: RwLock<Contents>,
}

struct Contents {
    entries: HashMap<Key, Entry>,
    /// How many more bytes its memcap allows.
    room: u64,
    saved: Option<Saved>,
}

/// A change could not be made or could not be saved.
pub struct Refused;

impl Dataset {
    pub fn open(
        declaration: &SetDeclaration,
        folder: &Path,
        scored: bool,
        settings: &ListSettings,
    ) -> Result<Self, String> {
        let name = &declaration.name;
        let kind = declaration.kind.ok_or_else(|| format!("the set `{name}` needs a `type`"))?;
        let room = declaration.memcap.unwrap_or(settings.dataset_memcap);
        let mut contents = Contents { entries: HashMap::new(), room, saved: None };
        let mut load = |(key, entry)| {
            contents.insert(key, entry).map_err(|Refused| format!("the set `{name}` exceeds its memcap"))
        };
        let save = declaration.save.as_deref().map(|path| settings.data_dir.join(path));
        let is_state = declaration.load.is_some() && declaration.load == declaration.save;
        let source = match &declaration.load {
            Some(_) if is_state => save.clone().filter(|path| path.exists()),
            path => path.as_deref().map(|path| files::locate(path, &[folder, &settings.data_dir])),
        };
        match (source, &declaration.json) {
            (Some(path), Some(layout)) => entries::read_json(kind, &path, layout)?.into_iter().try_for_each(load)?,
            (Some(path), None) => {
                let mut first_is_scored = None;
                files::each_line(&path, |line| {
                    if *first_is_scored.get_or_insert(line.contains(',')) != line.contains(',') {
                        return Err("either every value has a reputation or none has".into());
                    }
                    load(entries::parse_line(kind, line, scored)?)
                })?
            }
            (None, _) => {}
        }
        let mut saved = save.map(Saved::new);
        let recovered = saved.as_mut().filter(|_| is_state).map_or(Ok(Vec::new()), Saved::recover)?;
        for (added, line) in &recovered {
            let (key, _) = entries::parse_line(kind, line, false)?;
            contents
                .change(key, added.then(Entry::learned))
                .map_err(|Refused| format!("the set `{name}` exceeds its memcap"))?;
        }
        contents.saved = saved.filter(|_| !settings.read_only);
        if !recovered.is_empty() {
            // On a full disk the journal goes on instead, and the end of the run says so if the disk is still full.
            let _ = contents.save(kind);
        }
        Ok(Self {
            kind,
            declaration: declaration.clone(),
            changes: AtomicBool::new(false),
            contents: RwLock::new(contents),
        })
    }

    /// Whether the next generation of rules, which declares it so, takes it over as it is. A set that is only loaded
    /// is read afresh.
    pub fn lives_on_as(&self, declaration: &SetDeclaration) -> bool {
        *declaration == self.declaration && (declaration.load.is_none() || declaration.save.is_some())
    }

    /// Takes what was added at run time to the set that this one replaces.
    pub fn learn_from(&self, old: &Self) -> Result<(), Refused> {
        let learned: Vec<(Key, Entry)> = {
            let entries = &old.contents.read().unwrap_or_else(PoisonError::into_inner).entries;
            entries
                .iter()
                .filter(|(_, entry)| entry.is_learned)
                .map(|(key, entry)| (key.clone(), entry.clone()))
                .collect()
        };
        learned
            .into_iter()
            .filter(|(key, _)| self.get(key).is_none())
            .try_for_each(|(key, entry)| self.put(key, Some(entry)))
    }

    pub fn clear(&self) -> io::Result<()> {
        let contents = &mut *self.contents.write().unwrap_or_else(PoisonError::into_inner);
        contents.room += contents.entries.drain().map(|(key, entry)| Contents::cost(&key, &entry)).sum::<u64>();
        contents.save(self.kind)
    }

    pub fn expect_changes(&self) {
        self.changes.store(true, Ordering::Relaxed);
    }

    pub fn changes(&self) -> bool {
        self.changes.load(Ordering::Relaxed)
    }

    /// `bytes`, if they can be a value of this set.
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        entries::fits(self.kind, bytes).then_some(bytes)
    }

    pub fn get(&self, key: &[u8]) -> Option<Entry> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner).entries.get(key).cloned()
    }

    /// Adds a value, or else removes it.
    pub fn change(&self, key: Key, add: bool) -> Result<(), Refused> {
        self.put(key, add.then(Entry::learned))
    }

    /// Without an entry, removes the value.
    pub fn put(&self, key: Key, entry: Option<Entry>) -> Result<(), Refused> {
        const SLACK: usize = 4096;
        let add = entry.is_some();
        let contents = &mut *self.contents.write().unwrap_or_else(PoisonError::into_inner);
        let line = entries::format_line(self.kind, &key, &Entry::default());
        contents.change(key, entry)?;
        let Some(saved) = &mut contents.saved else { return Ok(()) };
        let outgrown = saved.changes > 2 * contents.entries.len() + SLACK;
        let recorded = saved.record(add, &line);
        if outgrown { contents.save(self.kind).or(recorded) } else { recorded }.map_err(|_| Refused)
    }

    pub fn save(&self) -> io::Result<()> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner).save(self.kind)
    }
}

impl Contents {
    fn cost(key: &[u8], entry: &Entry) -> u64 {
        (size_of::<(Key, Entry)>() + key.len() + entry.json.as_deref().map_or(0, str::len)) as u64
    }

    /// A value that is there already keeps its first entry.
    fn insert(&mut self, key: Key, entry: Entry) -> Result<(), Refused> {
        if !self.entries.contains_key(&key) {
            self.room = self.room.checked_sub(Self::cost(&key, &entry)).ok_or(Refused)?;
            self.entries.insert(key, entry);
        }
        Ok(())
    }

    fn change(&mut self, key: Key, entry: Option<Entry>) -> Result<(), Refused> {
        if let Some(entry) = entry {
            return self.insert(key, entry);
        }
        self.room += self.entries.remove(&key).map_or(0, |entry| Self::cost(&key, &entry));
        Ok(())
    }

    fn save(&mut self, kind: SetKind) -> io::Result<()> {
        let Some(saved) = &mut self.saved else { return Ok(()) };
        // A file is read back only if all of its values have a reputation, or none.
        let added = Entry {
            reputation: self.entries.values().find_map(|entry| entry.reputation).and(Some(0)),
            ..Entry::default()
        };
        let line = |(key, entry): (&Key, &Entry)| {
            entries::format_line(kind, key, if entry.reputation.is_some() { entry } else { &added })
        };
        let mut lines: Vec<String> = self.entries.iter().map(line).collect();
        lines.sort_unstable();
        saved.replace(&lines)
    }
}
