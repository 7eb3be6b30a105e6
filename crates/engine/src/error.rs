//! Why an engine cannot start, or cannot finish.

use std::io;
use std::path::{Path, PathBuf};

use protocols::BadOption;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] BadOption),
    #[error(transparent)]
    Output(#[from] output::OutputError),
    #[error(transparent)]
    Detector(#[from] detect::BuildError),
    #[error(transparent)]
    Policy(#[from] script::PolicyError),
    /// The faults themselves have been reported.
    #[error("{0}")]
    Rules(&'static str),
    #[error("{0}")]
    NewFaults(String),
    #[error("cannot save the datasets: {0}")]
    Datasets(io::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// An interface cannot be used as asked.
    #[error("{0}")]
    Capture(String),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

impl Error {
    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        Self::File { path: path.to_owned(), cause }
    }
}
