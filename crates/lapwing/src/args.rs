//! The command line: Suricata's flags, with the same meanings.

use std::path::PathBuf;

use clap::{ArgAction, Parser};
use engine::settings::Sources;
use engine::{Request, RuleRequest};

use crate::commands::Command;
use crate::flags::{Checksums, name_and_value};
use crate::interfaces::Interfaces;

const EXAMPLES: &str = "\
Examples:
  lapwing -r traffic.pcap -S my.rules -l logs/
  lapwing -c suricata.yaml -r captures/ 'not port 22'
  lapwing -i eth0 -S my.rules -l logs/
  lapwing -T -S my.rules";

/// A network intrusion detection engine that takes Suricata's rules, settings and log formats.
#[derive(Debug, Parser)]
#[command(name = "lapwing", after_help = EXAMPLES, arg_required_else_help = true, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Read a capture file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'r', value_name = "PATH", help_heading = "Input")]
    pub captures: Vec<PathBuf>,
    #[command(flatten)]
    pub interfaces: Interfaces,
    /// Descend into the subfolders of a folder given to -r
    #[arg(long, help_heading = "Input")]
    pcap_file_recursive: bool,
    /// Go on watching a folder given to -r for new captures
    #[arg(long, help_heading = "Input")]
    pcap_file_continuous: bool,
    /// Delete each capture once it has been read to its end
    #[arg(long, help_heading = "Input")]
    pcap_file_delete: bool,
    /// Accepted for Suricata's sake: captures are always read in large blocks
    #[arg(long = "pcap-file-buffer-size", value_name = "SIZE", help_heading = "Input")]
    _pcap_file_buffer_size: Option<String>,
    /// Inspect only the packets that this BPF filter accepts
    #[arg(value_name = "FILTER", help_heading = "Input")]
    pub filter: Vec<String>,
    /// Read the BPF filter from a file
    #[arg(short = 'F', value_name = "FILE", conflicts_with = "filter", help_heading = "Input")]
    pub filter_file: Option<PathBuf>,
    /// Verify all checksums, or none
    #[arg(short = 'k', value_name = "WHICH", help_heading = "Input")]
    checksums: Option<Checksums>,

    /// Load these rules and no others; may be repeated
    #[arg(short = 'S', value_name = "FILE", help_heading = "Rules")]
    only_rules: Vec<PathBuf>,
    /// Load these rules besides those in the settings; may be repeated
    #[arg(short = 's', value_name = "FILE", conflicts_with = "only_rules", help_heading = "Rules")]
    pub more_rules: Vec<PathBuf>,
    /// Check the settings and the rules, then exit
    #[arg(short = 'T', help_heading = "Rules")]
    pub test: bool,
    /// Exit if any rule fails to load
    #[arg(long, help_heading = "Rules")]
    init_errors_fatal: bool,
    /// Refuse rules that would load with a warning: for all keywords, or for those listed
    #[arg(long, value_name = "KEYWORDS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = "all", help_heading = "Rules")]
    strict_rule_keywords: Vec<String>,
    /// Load no rules; only write protocol and flow logs
    #[arg(long, conflicts_with_all = ["only_rules", "more_rules"], help_heading = "Rules")]
    disable_detection: bool,
    /// Rank rules by their cost, and split the time by stage; all of it goes to profile.log
    #[arg(long, value_name = "BY", num_args = 0..=1, require_equals = true, default_missing_value = "time", conflicts_with = "disable_detection", help_heading = "Rules")]
    pub profile_rules: Option<crate::profile::Ranking>,
    /// Run a policy script in Lua; may be repeated
    #[arg(long = "script", value_name = "FILE", help_heading = "Rules")]
    scripts: Vec<PathBuf>,
    /// Raise notices for scans, password guessing, floods, beacons, DNS tunnels and hosts that leave their baseline
    #[arg(long, alias = "behavior", help_heading = "Rules")]
    behaviour: bool,
    /// The folder of datasets
    #[arg(long, value_name = "FOLDER", help_heading = "Rules")]
    data_dir: Option<String>,

    /// A settings file in Suricata's format
    #[arg(short = 'c', value_name = "FILE", help_heading = "Settings")]
    pub settings: Option<PathBuf>,
    /// A further settings file; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    include: Vec<PathBuf>,
    /// Override one setting, such as stream.midstream=yes; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value, help_heading = "Settings")]
    set: Vec<(String, String)>,
    /// The folder for logs, made if it is missing
    #[arg(short = 'l', value_name = "FOLDER", help_heading = "Settings")]
    log_dir: Option<String>,
    /// Write Zeek's logs too; FORMAT is tsv or json
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, help_heading = "Settings")]
    zeek_logs: Option<Option<String>>,
    /// single, or autofp or workers to use every core
    #[arg(long, value_name = "MODE", help_heading = "Settings")]
    runmode: Option<String>,
    /// The number of worker threads
    #[arg(long, value_name = "N", help_heading = "Settings")]
    threads: Option<String>,
    /// Treat a capture as if lapwing sat inline and could drop its packets
    #[arg(long, help_heading = "Settings")]
    pub simulate_ips: bool,
    /// Work as if inline, but forward everything unchanged and only log what would have been dropped
    #[arg(long, help_heading = "Settings")]
    pub inline_dry_run: bool,
    /// Send resets and ICMP errors out of this interface
    #[arg(long, value_name = "IFACE", help_heading = "Settings")]
    reject_dev: Option<String>,
    /// Accepted for Suricata's sake: inspection windows never vary in size
    #[arg(long = "no-random", help_heading = "Settings")]
    _no_random: bool,

    /// Go into the background once the engine has started
    #[arg(short = 'D', help_heading = "Service")]
    pub daemon: bool,
    /// Keep the process number in this file while running
    #[arg(long, value_name = "FILE", help_heading = "Service")]
    pub pidfile: Option<PathBuf>,
    /// Run as this user once capture is open
    #[arg(long, help_heading = "Service")]
    user: Option<String>,
    /// Run as this group once capture is open
    #[arg(long, help_heading = "Service")]
    group: Option<String>,
    /// Take commands on a Unix socket; with no other input, also the captures to read
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, help_heading = "Service")]
    pub unix_socket: Option<Option<String>>,
    /// Serve the counters at /metrics, by default on 127.0.0.1:9917
    #[arg(long, value_name = "[ADDRESS:]PORT", num_args = 0..=1, require_equals = true, help_heading = "Service")]
    pub prometheus: Option<Option<String>>,

    /// Say more; twice for more still
    #[arg(short = 'v', action = ArgAction::Count)]
    pub verbosity: u8,
    /// Print the version
    #[arg(short = 'V', long)]
    pub version: bool,
    /// Print the version, features and folders
    #[arg(long)]
    pub build_info: bool,
    /// Print the settings in force, one per line
    #[arg(long)]
    pub dump_config: bool,
    /// List the rule keywords; FORM is csv, all, markdown or the name of one
    #[arg(long, value_name = "FORM", num_args = 0..=1, require_equals = true)]
    pub list_keywords: Option<Option<String>>,
    /// List the application protocols
    #[arg(long)]
    pub list_app_layer_protos: bool,
    /// List the run modes
    #[arg(long)]
    pub list_runmodes: bool,
}

impl Args {
    pub fn request(&self) -> Request {
        Request {
            rules: self.rule_request(),
            scripts: self.scripts.clone(),
            prevention: self.simulate_ips || self.inline_dry_run,
            dry_run: self.inline_dry_run,
            ..Request::default()
        }
    }

    /// Someone who reads captures with a sensor's settings does not mean to become the sensor's user.
    pub fn stays_with_its_user(&self) -> bool {
        let is_named =
            self.user.is_some() || self.group.is_some() || self.set.iter().any(|(name, _)| name.starts_with("run-as."));
        !self.captures.is_empty() && !self.daemon && !is_named
    }

    pub fn rule_request(&self) -> Option<RuleRequest> {
        (!self.disable_detection).then(|| RuleRequest {
            files: [&self.only_rules[..], &self.more_rules].concat(),
            files_only: !self.only_rules.is_empty(),
            strict_keywords: self.strict_rule_keywords.clone(),
            profile: self.profile_rules.is_some(),
            ..RuleRequest::default()
        })
    }

    /// A flag that stands for a setting becomes an override of it, so each has one reader.
    pub fn settings_sources(&self) -> Sources {
        let checksums = self.checksums.map(|which| if which == Checksums::All { "yes" } else { "no" });
        let flags = [
            ("default-log-dir", self.log_dir.as_deref()),
            ("default-data-dir", self.data_dir.as_deref()),
            ("behaviour.enabled", self.behaviour.then_some("yes")),
            ("zeek-logs.enabled", self.zeek_logs.as_ref().map(|_| "yes")),
            ("zeek-logs.format", self.zeek_logs.as_ref().and_then(Option::as_deref)),
            ("reject-dev", self.reject_dev.as_deref()),
            ("runmode", self.runmode.as_deref()),
            ("threading.workers", self.threads.as_deref()),
            ("stream.checksum-validation", checksums),
            ("pcap-file.checksum-checks", checksums),
            ("pcap-file.recursive", self.pcap_file_recursive.then_some("yes")),
            ("pcap-file.continuous", self.pcap_file_continuous.then_some("yes")),
            ("pcap-file.delete-when-done", self.pcap_file_delete.then_some("yes")),
            ("run-as.user", self.user.as_deref()),
            ("run-as.group", self.group.as_deref()),
            ("unix-command.filename", self.unix_socket.as_ref().and_then(Option::as_deref)),
            ("prometheus.enabled", self.prometheus.as_ref().map(|_| "yes")),
            ("prometheus.listen", self.prometheus.as_ref().and_then(Option::as_deref)),
            ("engine.init-failure-fatal", (self.init_errors_fatal || self.test).then_some("yes")),
        ];
        let flags = flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        // As in Suricata, reading a capture keeps out of the folders of a sensor that shares the file.
        let here = ["default-log-dir", "default-data-dir"].map(|name| (name.to_owned(), ".".to_owned()));
        let here = here.into_iter().filter(|_| !self.captures.is_empty() && self.settings.is_some());
        let overrides = here.chain(self.set.iter().cloned()).chain(flags).collect();
        Sources { file: self.settings.clone(), includes: self.include.clone(), overrides }
    }
}
