//! `lapwing explain` and `lapwing lint`.

use std::path::PathBuf;
use std::process::ExitCode;

use engine::settings::Sources;
use explain::{Inputs, Survey, lint};

use crate::flags::{Checksums, name_and_value};
use crate::text::{counted, printable};
use crate::{Failure, print};

#[derive(Debug, clap::Args)]
struct Common {
    /// A settings file in Suricata's format
    #[arg(short = 'c', value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Override one setting, such as vars.address-groups.HOME_NET=any; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Common {
    fn inputs(&self, rules: &[PathBuf]) -> Inputs {
        let settings = Sources { file: self.settings.clone(), includes: Vec::new(), overrides: self.set.clone() };
        Inputs { rules: rules.to_vec(), settings, prevention: false }
    }
}

#[derive(Debug, clap::Args)]
pub struct Explain {
    /// The rules, if not those of the settings; may be repeated
    #[arg(short = 'S', value_name = "FILE", required_unless_present = "settings")]
    rules: Vec<PathBuf>,
    /// A capture file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'r', value_name = "PATH", required = true)]
    captures: Vec<PathBuf>,
    /// The rule to explain
    #[arg(long, value_name = "N")]
    sid: u32,
    /// Its generator
    #[arg(long, value_name = "N", default_value_t = 1)]
    gid: u32,
    /// How many flows or matches to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=100))]
    flows: u8,
    /// Verify all checksums, or none
    #[arg(short = 'k', value_name = "WHICH")]
    checksums: Option<Checksums>,
    /// Treat the capture as if lapwing sat inline
    #[arg(long)]
    simulate_ips: bool,
    #[command(flatten)]
    common: Common,
}

impl Explain {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let mut inputs = Inputs { prevention: self.simulate_ips, ..self.common.inputs(&self.rules) };
        if let Some(which) = self.checksums {
            let value = if which == Checksums::All { "yes" } else { "no" };
            let names = ["stream.checksum-validation", "pcap-file.checksum-checks"];
            inputs.settings.overrides.extend(names.map(|name| (name.to_owned(), value.to_owned())));
        }
        let explanation = Survey::new(inputs)?.explain((self.gid, self.sid), &self.captures, self.flows.into())?;
        match self.common.json {
            true => print(&[explanation.json().to_string()]),
            false => print(&explanation.lines().iter().map(|line| printable(line)).collect::<Vec<_>>()),
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Lint {
    /// Rule files, folders or patterns, if not those of the settings
    #[arg(value_name = "RULES", required_unless_present = "settings")]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Lint {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let (findings, rules) = lint::check(self.common.inputs(&self.rules))?;
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        let line = |finding: &lint::Finding| match self.common.json {
            true => finding.json().to_string(),
            false => format!(
                "{}[{}]: {}",
                if finding.is_error() { "error" } else { "warning" },
                finding.code,
                finding.diagnostic
            ),
        };
        if !findings.is_empty() {
            print(&findings.iter().map(line).collect::<Vec<_>>())?;
        }
        let counts = [(rules, "rule"), (errors, "error"), (findings.len() - errors, "warning")];
        log::info!("{}", counts.map(|(count, noun)| counted(count as u64, noun)).join(", "));
        Ok(if errors > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
