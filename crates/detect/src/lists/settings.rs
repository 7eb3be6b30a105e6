//! Where lists are found and saved.

use std::path::PathBuf;

use rules::SetDeclaration;

#[derive(Clone, Debug)]
pub struct ListSettings {
    /// Where relative paths of hash lists start.
    pub rule_dir: PathBuf,
    /// Where datasets are saved.
    pub data_dir: PathBuf,
    /// The sets declared under `datasets`.
    pub datasets: Vec<SetDeclaration>,
    /// `datasets.defaults.memcap`
    pub dataset_memcap: u64,
    pub reputation: Option<ReputationFiles>,
    /// `geoip-database`
    pub countries: Option<PathBuf>,
    /// Whether to leave the files of datasets as they are.
    pub read_only: bool,
}

#[derive(Clone, Debug)]
pub struct ReputationFiles {
    pub categories: PathBuf,
    pub lists: Vec<PathBuf>,
}

impl Default for ListSettings {
    fn default() -> Self {
        Self {
            rule_dir: PathBuf::new(),
            data_dir: PathBuf::new(),
            datasets: Vec::new(),
            dataset_memcap: 1 << 30,
            reputation: None,
            countries: None,
            read_only: false,
        }
    }
}
