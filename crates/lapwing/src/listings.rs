//! What the program says about itself.

use std::path::Path;

use engine::SURICATA_VERSION;
use engine::run::RUN_MODES;

use crate::Failure;
use crate::args::Args;

/// The lines that a flag such as `-V` asks for, if one does.
pub fn asked_for(args: &Args) -> Result<Option<Vec<String>>, Failure> {
    Ok(Some(if args.version {
        vec![version()]
    } else if args.build_info {
        build_info()
    } else if let Some(form) = &args.list_keywords {
        crate::keywords::list(form.as_deref())?
    } else if args.list_app_layer_protos {
        protocols::all().map(|(_, protocol)| protocol.name.to_owned()).collect()
    } else if args.list_runmodes {
        RUN_MODES.iter().map(|(name, _, summary)| format!("{name:8} {summary}")).collect()
    } else {
        return Ok(None);
    }))
}

/// Rule managers choose rules by the first number, and look for these words before it.
fn version() -> String {
    // Through a link of that name it stands in for Suricata, whose callers may expect its very words.
    if std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("suricata")) {
        return format!("This is Suricata version {SURICATA_VERSION} RELEASE");
    }
    format!("This is Suricata version {SURICATA_VERSION} compatible lapwing {}", env!("CARGO_PKG_VERSION"))
}

/// In the form that suricata-update reads. To it, `HAVE_NSS` means that file hashes work.
fn build_info() -> Vec<String> {
    let folders =
        [("prefix", "/usr"), ("sysconfdir", "/etc"), ("localstatedir", "/var"), ("datarootdir", "/usr/share")];
    let jit = if search::Regex::has_jit() { " PCRE_JIT" } else { "" };
    let mut lines = vec![
        version(),
        format!("Features: HAVE_NSS HAVE_JA3 HAVE_JA4{jit} HTTP2_DECOMPRESSION RUST"),
        format!("Optional parts: {}", optional_parts()),
        format!("Built for: {} {}", std::env::consts::OS, std::env::consts::ARCH),
        String::new(),
        "Suricata's folders, where rule managers should look:".to_owned(),
    ];
    lines.extend(folders.map(|(name, folder)| format!("  --{name:16} {folder}")));
    lines
}

fn optional_parts() -> String {
    let parts = [
        #[cfg(target_os = "linux")]
        ("bpf", capture::bpf::Object::XDP.is_built()),
        ("dpdk", cfg!(feature = "dpdk")),
        ("kafka", cfg!(feature = "kafka")),
        ("sqlite-unlocked", store::allocates_without_lock()),
    ];
    parts.map(|(name, is_built)| format!("{}{name}", if is_built { '+' } else { '-' })).join(" ")
}
