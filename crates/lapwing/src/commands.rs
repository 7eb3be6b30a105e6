//! What the program does besides being a sensor.

use std::process::ExitCode;

use clap::Subcommand;

use crate::Failure;
use crate::analysis::{Explain, Lint};
use crate::ctl::Ctl;
use crate::dashboard::Dashboard;
use crate::hub::Hub;
use crate::publish::PublishRules;
use crate::reference::{Completions, Manual};
use crate::sniff::Sniff;
use crate::tune::Tune;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Spread a mirrored link over several sensors, keeping each flow on one
    #[cfg(target_os = "linux")]
    Balance(crate::balance::Balance),
    /// Serve a web page for reading alerts, from captures, EVE logs or a running sensor
    Console(Dashboard),
    /// Say why a rule did or did not fire on a capture
    Explain(Explain),
    /// Store what many sensors ship to Kafka, and find what none of them sees alone
    Hub(Hub),
    /// Find rules that can never match, that repeat a sid or that will be slow
    Lint(Lint),
    /// Check rules, and publish them over Kafka to every sensor that follows
    PublishRules(PublishRules),
    /// Print the packets of a capture, decoded
    Sniff(Sniff),
    /// Measure this and other engines: loss, missed attacks, CPU and latency
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Testbed(crate::testbed::Testbed),
    /// Say which settings of an interface and this machine will cost packets or hide attacks
    Tune(Tune),
    /// Send a command to a running sensor
    Ctl(Ctl),
    /// Print a script that completes flags and commands in a shell
    Completions(Completions),
    /// Write the manual pages
    Manual(Manual),
}

impl Command {
    /// `program` gives the definition of the whole command line.
    pub fn run(&self, program: fn() -> clap::Command) -> Result<ExitCode, Failure> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Balance(balance) => balance.run().map(|()| ExitCode::SUCCESS),
            Self::Completions(completions) => completions.run(program()),
            Self::Manual(manual) => manual.run(program()),
            Self::Ctl(ctl) => ctl.run(),
            Self::Console(dashboard) => dashboard.run(),
            Self::Explain(explain) => explain.run(),
            Self::Hub(hub) => hub.run(),
            Self::Lint(lint) => lint.run(),
            Self::PublishRules(publish) => publish.run(),
            Self::Sniff(sniff) => sniff.run().map(|()| ExitCode::SUCCESS),
            #[cfg(target_os = "linux")]
            Self::Testbed(testbed) => testbed.run().map(|()| ExitCode::SUCCESS),
            Self::Tune(tune) => tune.run(),
        }
    }
}
