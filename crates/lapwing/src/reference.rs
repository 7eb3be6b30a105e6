//! `lapwing manual` and `lapwing completions`: the command line, described for `man` and for shells.

use std::path::PathBuf;
use std::process::ExitCode;

use clap_complete::Shell;

use crate::{Failure, print};

#[derive(Debug, clap::Args)]
pub struct Manual {
    /// Where to write lapwing.1 and a page for each command, such as /usr/local/share/man/man1
    folder: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Manual {
    pub fn run(&self, program: clap::Command) -> Result<ExitCode, Failure> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(program, &self.folder))
            .map_err(|error| format!("cannot write to {}: {error}", self.folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Completions {
    pub fn run(&self, mut program: clap::Command) -> Result<ExitCode, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "lapwing", &mut script);
        print(&[String::from_utf8(script)?])
    }
}
