use std::fs;

use super::*;

/// Loads the first of `files` as the main settings file.
fn load(files: &[(&str, &str)], overrides: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        testkit::offer_seed("settings", || text.as_bytes().to_vec());
        fs::write(folder.path().join(name), text).unwrap();
    }
    Settings::load(&Sources {
        file: files.first().map(|(name, _)| folder.path().join(name)),
        includes: Vec::new(),
        overrides: overrides.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
    })
}

fn settings(text: &str) -> Settings {
    load(&[("a.yaml", text)], &[]).unwrap()
}

fn error(text: &str) -> String {
    load(&[("a.yaml", text)], &[]).unwrap_err().to_string()
}

#[test]
fn the_dump_names_list_items_as_suricata_does() {
    let dump = settings("%YAML 1.1\n---\noutputs:\n  - fast:\n      append: no\n  - stats\nempty: ~\n").dump();
    let expected = [
        "outputs = (null)",
        "outputs.0 = fast",
        "outputs.0.fast = (null)",
        "outputs.0.fast.append = no",
        "outputs.1 = stats",
        "empty = (null)",
    ];
    assert_eq!(dump, expected);
}

#[test]
fn a_list_on_one_line_may_hold_named_maps() {
    assert_eq!(settings("a: [b: {c: 1, d: 2}]").dump(), settings("a:\n  - b:\n      c: 1\n      d: 2\n").dump());
}

#[test]
fn a_repeated_key_replaces_and_a_dotted_key_adds() {
    let settings = settings("a: {x: 1}\na: {y: 2}\nb: {c: {x: 1}}\nb.c: {y: 2}\nb.c.z: 3\n");
    assert_eq!(settings.options().children("a"), ["y"]);
    assert_eq!(settings.options().children("b.c"), ["x", "y", "z"]);
}

#[test]
fn files_are_included_in_place() {
    let main = "a: 1\ninclude: [one.yaml]\nb: 3\nvars: !include two.yaml\n";
    let settings = load(&[("a.yaml", main), ("one.yaml", "a: 2\nb: 2\n"), ("two.yaml", "\nc: 4\n")], &[]).unwrap();
    let options = settings.options();
    assert_eq!(["a", "b", "vars.c"].map(|key| options.text(key).unwrap()), ["2", "3", "4"]);
    assert!(options.locate("vars.c").ends_with("two.yaml:2: vars.c"));
}

#[test]
fn aliases_and_merge_keys_copy_their_anchor() {
    let settings = settings("a: &base {x: 1, y: 2}\nb: *base\nc:\n  <<: *base\n  y: 3\n");
    assert_eq!(["b.y", "c.x", "c.y"].map(|key| settings.options().text(key).unwrap()), ["2", "1", "3"]);
}

#[test]
fn underscores_stand_for_dashes_except_in_variable_names() {
    let settings = settings("stream: {async_oneside: yes}\nvars: {port_groups: {HTTP_PORTS: 80}}\n");
    assert_eq!(settings.options().text("stream.async-oneside"), Some("yes"));
    assert_eq!(settings.options().text("vars.port-groups.HTTP_PORTS"), Some("80"));
}

#[test]
fn overrides_reach_list_items_by_position_or_by_name() {
    let overrides = [("outputs.0.fast.append", "no"), ("outputs.stats.totals", "no"), ("rule-files.0", "x.rules")];
    let settings = load(&[("a.yaml", "outputs: [{fast: {append: yes}}, stats]\n")], &overrides).unwrap();
    let options = settings.options();
    assert_eq!(options.text("outputs.0.fast.append"), Some("no"));
    assert_eq!(options.text("outputs.1"), None);
    assert_eq!(options.locate("outputs.1.stats.totals"), "command line: outputs.1.stats.totals");
    assert_eq!(options.list("rule-files"), ["x.rules"]);
}

#[test]
fn a_file_saved_as_utf16_with_crlf_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.yaml");
    let text = "\u{feff}%YAML 1.1\r\n---\r\nflow:\r\n  memcap: 1 MiB\r\n";
    fs::write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let settings = Settings::load(&Sources { file: Some(file), ..Sources::default() }).unwrap();
    assert_eq!(settings.options().size("flow.memcap", 0), Ok(1_u32 << 20));
}

#[test]
fn faults_name_their_file_and_line() {
    assert!(error("a: 1\nb: [1, 2\nc: 3\n").contains("a.yaml:3: invalid YAML"));
    assert!(error("\ninclude: absent.yaml\n").contains("a.yaml:2: cannot read the settings file"));
    assert!(error("alert tcp any any -> any any\n").contains("a.yaml:1: expected settings"));
    let bad = settings("stream:\n  midstream: maybe\n").options().flag("stream.midstream", false).unwrap_err();
    assert!(bad.to_string().ends_with("a.yaml:2: stream.midstream: expected yes or no, found `maybe`"));
}

#[test]
fn endless_expansion_is_refused() {
    assert!(error("include: a.yaml\n").contains("does a file include itself?"));
    let levels = (1..12).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(9)));
    assert!(error(&format!("k0: &k0 x\n{}", levels.collect::<String>())).contains("more than 200000 settings"));
}

#[test]
fn an_unknown_setting_is_offered_the_nearest_known_one() {
    let text = "stream:\n  midstraem: yes\n  depth: 1\nzzz: 1\noutputs:\n  - eve-log: {types: [alret]}\n";
    let unknown: Vec<String> = settings(text).audit().unknown.iter().map(ToString::to_string).collect();
    let expected = [
        "2: unknown setting stream.midstraem; did you mean stream.midstream?",
        "3: unknown setting stream.depth; did you mean stream.reassembly.depth?",
        "4: unknown setting zzz",
        "6: unknown setting outputs.eve-log.types.alret; did you mean outputs.eve-log.types.alert?",
    ];
    assert_eq!(unknown.iter().map(|line| line.split_once("a.yaml:").unwrap().1).collect::<Vec<_>>(), expected);
}

#[test]
fn settings_without_effect_are_listed_once_and_briefly() {
    let text = "flow: {memcap: 1, hash-size: 2, prealloc: 3}\nnapatech: {inline: no}\nunix-command: {enabled: no}\n";
    let settings = settings(text);
    settings.options().text("flow.memcap");
    let audit = settings.audit();
    assert_eq!(audit.without_effect, ["flow.{hash-size,prealloc}", "napatech"]);
    assert!(audit.unknown.is_empty());
}

#[test]
fn every_built_in_setting_has_a_known_name() {
    assert!(settings(include_str!("defaults.yaml")).audit().unknown.is_empty());
    assert!(load(&[], &[]).unwrap().audit().without_effect.is_empty());
}

#[test]
fn secrets_are_not_shown() {
    let settings = settings(
        "kafka:\n  sasl: {password: s3cret, password-file: f}\n  tls: {key_password: s3cret}\n  properties: {ssl.key.pem: s3cret}\n",
    );
    assert!(!settings.dump().concat().contains("s3cret"), "{:?}", settings.dump());
    assert_eq!(settings.shown("kafka..sasl.password"), Some("(hidden)"));
    assert_eq!(settings.shown("kafka.sasl.password-file"), Some("f"));
    assert_eq!(settings.options().text("kafka.sasl.password"), Some("s3cret"));
}
