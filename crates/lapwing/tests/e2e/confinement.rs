//! Landlock. Every other test runs under it too, and so shows what it allows.

use std::fs;
use std::io::Write;

use tempfile::TempDir;

use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::Running;

const ADVICE: &str = "add the folder to security.landlock.directories";

fn skipped() -> bool {
    let is_missing = !Sensor::new().capture(&probes(1)).args(&["-v"]).run().console.contains("confined by Landlock");
    if is_missing {
        // The test runner would swallow `eprintln!`.
        _ = writeln!(std::io::stderr(), "skipped: this kernel has no Landlock");
    }
    is_missing
}

/// Puts a link to a file elsewhere in the place of a running sensor's log, and says whether the sensor wrote there.
fn follows_a_planted_link(settings: impl Fn(&TempDir) -> String) -> bool {
    let elsewhere = TempDir::new().unwrap();
    let mut running = Running::on_stream(Sensor::new().rules(PROBE_RULE).set(&settings(&elsewhere)));
    fs::remove_file(running.path("fast.log")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path().join("victim"), running.path("fast.log")).unwrap();
    running.ask("reopen-log-files");
    running.feed(&probes(1));
    let outcome = running.shut_down();
    let has_written = elsewhere.path().join("victim").exists();
    assert_eq!(outcome.console.contains(ADVICE), !has_written, "{}", outcome.console);
    has_written
}

#[test]
fn writing_is_confined_unless_the_settings_allow_more() {
    if skipped() {
        return;
    }
    assert!(!follows_a_planted_link(|_| "security.landlock.enabled=auto".into()));
    assert!(follows_a_planted_link(|_| "security.landlock.enabled=no".into()));
    assert!(follows_a_planted_link(|at| format!("security.landlock.directories.write.0={}", at.path().display())));
}

#[test]
fn logs_and_sets_may_lie_wherever_the_settings_put_them() {
    let places = [(); 4].map(|()| TempDir::new().unwrap());
    let [eve, zeek, set, linked] = places.each_ref().map(|place| place.path().display());
    let sensor = Sensor::new().rules(PROBE_RULE).capture(&probes(1)).args(&["--zeek-logs"]);
    std::os::unix::fs::symlink(format!("{linked}/fast.log"), sensor.path("fast.log")).unwrap();
    let outcome = sensor
        .set(&format!("outputs.1.eve-log.filename={eve}/new/%Y/eve.json"))
        .set(&format!("zeek-logs.dir={zeek}/new"))
        .set("datasets.seen.type=string")
        .set(&format!("datasets.seen.state={set}/seen.txt"))
        .run();
    assert!(places.iter().all(|place| place.path().read_dir().unwrap().count() == 1), "{}", outcome.console);
}

#[test]
fn a_reload_may_name_rules_anywhere_unless_reading_is_confined_too() {
    if skipped() {
        return;
    }
    for (enabled, reads_anywhere) in [("auto", true), ("yes", false)] {
        let [first, second] = [(); 2].map(|()| TempDir::new().unwrap());
        let settings = |folder: &TempDir| {
            fs::write(folder.path().join("new"), PROBE_RULE).unwrap();
            fs::rename(folder.path().join("new"), folder.path().join("a.rules")).unwrap();
            let landlock = format!("security: {{ landlock: {{ enabled: {enabled} }} }}");
            format!("%YAML 1.1\n---\nrule-files: [{}/a.rules]\n{landlock}\n", folder.path().display())
        };
        let running = Running::on_stream(Sensor::new().settings(&settings(&first)));
        running.write("test.yaml", settings(&first));
        running.ask("reload-rules");
        running.write("test.yaml", settings(&second));
        assert_eq!(running.attempt("reload-rules").is_ok(), reads_anywhere);
        assert_eq!(running.read("console").contains(ADVICE), !reads_anywhere);
    }
}

#[test]
fn captures_and_their_logs_may_lie_anywhere_when_they_come_through_the_socket() {
    let running = Running::start(Sensor::new().rules(PROBE_RULE));
    for _ in 0..2 {
        let [captures, logs] = [(); 2].map(|()| TempDir::new().unwrap());
        let capture = captures.path().join("a.pcap");
        probes(1).write(&capture).unwrap();
        running.ask(&format!("pcap-file {} {} 0 false true", capture.display(), logs.path().display()));
        running.await_text(logs.path().join("fast.log").to_str().unwrap(), "probe", 1);
        assert!(!capture.exists());
    }
}

#[test]
fn the_pid_file_is_removed_from_a_folder_of_its_own() {
    let elsewhere = TempDir::new().unwrap();
    Sensor::new().capture(&probes(1)).args(&["--pidfile", elsewhere.path().join("pid").to_str().unwrap()]).run();
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}
