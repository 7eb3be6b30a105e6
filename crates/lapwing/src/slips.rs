//! Advice on command lines that are meant for another program, or are mistyped.

use std::path::Path;

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};

use crate::args::Args;

/// Flags of Suricata, Snort and Zeek, and what takes their place.
const FOREIGN_FLAGS: [(&str, &str); 7] = [
    ("--engine-analysis", "`lapwing lint FILE` finds faulty and slow rules"),
    ("-A", "alerts go to fast.log and eve.json in the folder that -l names"),
    ("-R", "name rule files with -S"),
    ("--rule-path", "name a folder of rules with -S"),
    ("-Q", "use -q QUEUE, or --af-packet with a pair of interfaces, to sit inline"),
    ("-C", "-k none ignores checksums"),
    ("-f", "a filter goes at the end of the command line, or in a file named with -F"),
];

/// What to say in place of the parser's own complaint, where the flag is one of another program.
pub fn foreign_flag(usage: &clap::Error) -> Option<String> {
    let flag = usage.get(ContextKind::InvalidArg).filter(|_| usage.kind() == ErrorKind::UnknownArgument)?.to_string();
    let (_, advice) = FOREIGN_FLAGS.iter().find(|(known, _)| *known == flag)?;
    Some(format!("there is no {flag} here: {advice}"))
}

/// Refuses words that would be taken for a capture filter or for settings, but are plainly something else.
pub fn check(args: &Args) -> Result<(), String> {
    if args
        .settings
        .as_deref()
        .is_some_and(|file| has_extension(file, &["rules", "lua"]) || file.ends_with("snort.conf"))
    {
        return Err("-c takes a suricata.yaml. Rules and a snort.conf go with -S, and a snort.lua is not read".into());
    }
    if let Some(word) = args.filter.iter().find(|word| has_extension(word.as_ref(), &["pcap", "pcapng", "rules"])) {
        return Err(format!(
            "`{word}` is not a filter: put -r before each capture, or name their folder, and -S before rules"
        ));
    }
    let has_input = !args.captures.is_empty() || args.interfaces.method.is_some() || args.unix_socket.is_some();
    let Some(word) = args.filter.first().filter(|_| !has_input && !args.test) else { return Ok(()) };
    match rules::nearest(word, Args::command().get_subcommands().map(clap::Command::get_name)) {
        Some(name) => Err(format!("did you mean `lapwing {name}`? A command comes before any flag")),
        None => Ok(()),
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found == *extension))
}
