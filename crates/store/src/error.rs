//! What can go wrong.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("cannot use {} as the store: {reason}", path.display())]
    Unusable { path: PathBuf, reason: String },
    #[error("cannot read {}: {reason}", path.display())]
    Log { path: PathBuf, reason: String },
    #[error("another program is reading the same log into this store")]
    Contested,
    /// The question or the change was not a valid one.
    #[error("{0}")]
    Refused(String),
    #[error("there is no such {0}; it may have passed the retention limit")]
    Missing(&'static str),
}

impl Error {
    pub(crate) fn log(path: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self::Log { path: path.into(), reason: reason.to_string() }
    }
}
