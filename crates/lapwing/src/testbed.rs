//! `lapwing testbed`: measures this and other engines.

use std::io::Write;
use std::path::PathBuf;

use crate::Failure;
use crate::text::printable;

#[derive(Debug, clap::Subcommand)]
pub enum Testbed {
    /// Run plans, one after another, or go on with those that were interrupted
    Run {
        /// What to measure; examples/testbed has some
        #[arg(value_name = "PLAN.toml", required = true)]
        plans: Vec<PathBuf>,
        /// The folder for results.csv and report.html
        #[arg(long, value_name = "FOLDER")]
        out: PathBuf,
        #[command(flatten)]
        overrides: testbed::Overrides,
    },
    /// Write any of the testbed's traffic to a capture
    Traffic {
        /// The capture to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// The rules that attacks are built from
        #[arg(long, value_name = "FILE")]
        rules: Option<PathBuf>,
        #[command(flatten)]
        traffic: testbed::Traffic,
    },
    /// What `run` starts at each end of the network
    #[command(hide = true)]
    Agent,
}

impl Testbed {
    pub fn run(&self) -> Result<(), Failure> {
        match self {
            Self::Run { plans, out, overrides } => testbed::run(plans, overrides, out, |summary| {
                Ok(summary.lines().try_for_each(|line| writeln!(std::io::stdout(), "{}", printable(line)))?)
            }),
            Self::Traffic { out, rules, traffic } => testbed::export(traffic, rules.as_deref(), out),
            Self::Agent => testbed::serve(),
        }
    }
}
