//! What can go wrong.

use std::path::PathBuf;

use protocols::BadOption;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] BadOption),
    #[error("{0} needs Kafka support, which this build lacks: build lapwing with `--features kafka`")]
    NotBuiltIn(String),
    #[error("{0}")]
    Misconfigured(String),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    /// A message that is not what its topic holds.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Kafka(String),
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
