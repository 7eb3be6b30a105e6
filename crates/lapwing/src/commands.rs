//! What the program does besides being a sensor.

use std::process::ExitCode;

use clap::Subcommand;

use crate::Failure;
use crate::sniff::Sniff;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the packets of a capture, decoded
    Sniff(Sniff),
}

impl Command {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        match self {
            Self::Sniff(sniff) => sniff.run().map(|()| ExitCode::SUCCESS),
        }
    }
}
