//! The flags that print something and exit.

use crate::harness::Sensor;

fn printed(flag: &str) -> String {
    Sensor::new().args(&[flag]).run().console
}

#[test]
fn the_first_number_in_the_version_is_the_suricata_release_that_rules_are_chosen_for() {
    let version = printed("-V");
    assert!(version.trim_start_matches(|c: char| !c.is_ascii_digit()).starts_with("8.0.8 "));
    assert!(version.contains(concat!("lapwing ", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn build_info_has_what_rule_managers_look_for() {
    let info = printed("--build-info");
    assert!(info.starts_with("This is Suricata version 8.0.8"));
    assert!(info.lines().any(|line| line.starts_with("Features:") && line.contains("HAVE_NSS")));
    assert!(info.contains(" PCRE_JIT ") && info.contains("+sqlite-unlocked"), "{info}");
    assert!(info.lines().any(|line| line.split_whitespace().eq(["--sysconfdir", "/etc"])));
}

#[test]
fn keywords_are_listed_in_every_form() {
    assert!(printed("--list-keywords").contains("\n- http.uri\n"));
    assert!(printed("--list-keywords=csv").contains("\ncontent;"));
    assert!(printed("--list-keywords=all").contains("\ndns.query:\n\tDescription: "));
    assert!(printed("--list-keywords=markdown").contains("| `tls.sni` |"));
    assert!(printed("--list-keywords=http.uri").starts_with("http.uri:\n"));
    Sensor::new().args(&["--list-keywords=nothing"]).run_to_status(1).assert_says("nothing");
}

#[test]
fn the_manuals_keyword_table_is_current() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/keywords.md")).unwrap();
    assert!(page == printed("--list-keywords=markdown"), "run `lapwing --list-keywords=markdown > docs/keywords.md`");
}

#[test]
fn protocols_and_run_modes_are_listed() {
    assert!(printed("--list-app-layer-protos").lines().any(|line| line == "dns"));
    assert!(printed("--list-runmodes").lines().any(|line| line.starts_with("autofp")));
}

#[test]
fn the_manual_and_the_completions_follow_the_command_line() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sensor::new().args(&["completions", shell]).run().console;
        assert!(script.contains("pcap-file-recursive") && script.contains("explain"), "{shell}");
    }
    let folder = tempfile::tempdir().unwrap();
    Sensor::new().args(&["manual", folder.path().to_str().unwrap()]).run();
    let page = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(page("lapwing.1").contains(r"pcap\-file\-recursive") && page("lapwing-tune.1").contains("IFACE"));
}
