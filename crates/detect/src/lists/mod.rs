//! What rules look things up in: datasets, lists of file digests, reputations and countries.

mod access;
mod dataset;
mod digests;
mod entries;
mod files;
mod hosts;
mod saved;
mod settings;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use access::NamedSet;
pub use dataset::Dataset;
pub use digests::DigestList;
pub use files::locate;
use hosts::{Countries, Reputation};
use rules::{Digest, SetDeclaration};
pub use settings::{ListSettings, ReputationFiles};

pub struct Lists {
    datasets: BTreeMap<Box<str>, Arc<Dataset>>,
    /// While rules are loading, the sets of the generation before.
    inherited: BTreeMap<Box<str>, Arc<Dataset>>,
    digests: Vec<((PathBuf, Digest), Arc<DigestList>)>,
    pub reputation: Reputation,
    pub countries: Option<Countries>,
}

impl Lists {
    pub fn open(settings: &ListSettings, previous: Option<&Self>) -> Result<Self, String> {
        let reputation = settings.reputation.as_ref().map(Reputation::load).transpose()?.unwrap_or_default();
        let countries = settings.countries.as_deref().map(Countries::open).transpose()?;
        let inherited = previous.map(|lists| lists.datasets.clone()).unwrap_or_default();
        let mut lists = Self { datasets: BTreeMap::new(), inherited, digests: Vec::new(), reputation, countries };
        for declaration in &settings.datasets {
            lists.dataset(declaration, &settings.rule_dir, false, settings)?;
        }
        Ok(lists)
    }

    /// The set of that name, which its first mention must describe. A relative `load` path starts
    /// at `folder`; `scored` says that each entry must have a reputation.
    pub fn dataset(
        &mut self,
        declaration: &SetDeclaration,
        folder: &Path,
        scored: bool,
        settings: &ListSettings,
    ) -> Result<Arc<Dataset>, String> {
        let name = &declaration.name;
        match self.datasets.get(name) {
            Some(set) if declaration.kind.is_none_or(|kind| kind == set.kind) => Ok(set.clone()),
            Some(_) => Err(format!("the set `{name}` already has another type")),
            None => {
                let set = match self.inherited.get(name).filter(|set| set.lives_on_as(declaration)) {
                    Some(set) => set.clone(),
                    None => Arc::new(Dataset::open(declaration, folder, scored, settings)?),
                };
                Ok(self.datasets.entry(name.clone()).or_insert(set).clone())
            }
        }
    }

    pub fn named(&self, name: &str) -> Option<&Dataset> {
        self.datasets.get(name).map(Arc::as_ref)
    }

    /// The list at `path`, which if relative starts at the first of `folders` that has it.
    pub fn digests(&mut self, path: &str, algorithm: Digest, folders: [&Path; 2]) -> Result<Arc<DigestList>, String> {
        let key = (locate(path, &folders), algorithm);
        if let Some((_, list)) = self.digests.iter().find(|(known, _)| *known == key) {
            return Ok(list.clone());
        }
        let list = Arc::new(DigestList::load(&key.0, algorithm)?);
        self.digests.push((key, list.clone()));
        Ok(list)
    }

    pub fn forget_inheritance(&mut self) {
        self.inherited.clear();
    }

    /// Hands on what the sets of `old` have learned to those that were read afresh, and saves those that are left
    /// without a successor. Gives what went wrong.
    pub fn take_over(&self, old: &Self) -> Vec<String> {
        let take_over = |name: &str, old: &Arc<Dataset>| match self.datasets.get(name) {
            Some(new) if Arc::ptr_eq(new, old) => None,
            Some(new) if new.kind == old.kind => {
                new.learn_from(old).err().map(|_| format!("the set `{name}` could not keep all that was added to it"))
            }
            _ => old.save().err().map(|error| error.to_string()),
        };
        old.datasets.iter().filter_map(|(name, old)| take_over(name, old)).collect()
    }

    pub fn save(&self) -> io::Result<()> {
        // One set's failure must not cost the others their files.
        let results: Vec<_> = self.datasets.values().map(|set| set.save()).collect();
        results.into_iter().collect()
    }
}
