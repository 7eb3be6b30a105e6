//! The sensor under a service manager, and under the programs that tend it.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::{Running, SOCKET, eventually, signal};

#[test]
fn hup_reopens_every_log_and_term_ends_open_flows() {
    let sensor = Sensor::new().rules(PROBE_RULE).set("logging.outputs.0.file.filename=own.log");
    let mut sensor = Running::on_stream(sensor);
    sensor.feed(&probes(1));
    for name in ["eve.json", "own.log"] {
        fs::rename(sensor.path(name), sensor.path(&format!("{name}.1"))).unwrap();
    }
    signal(sensor.pid(), "HUP");
    eventually("new logs", || sensor.path("own.log").exists().then_some(()));
    sensor.feed(&probes(3));
    signal(sensor.pid(), "TERM");
    let outcome = sensor.ended();
    assert_eq!((outcome.sids().len(), outcome.records("flow").len()), (2, 3));
    assert_eq!(outcome.read("eve.json.1").matches("\"signature_id\"").count(), 1);
    assert!(outcome.read("own.log").contains("3 alerts"));
}

/// Ends a daemon even if its test fails.
struct Daemon(u32);

impl Drop for Daemon {
    fn drop(&mut self) {
        signal(self.0, "TERM");
    }
}

#[test]
fn a_daemon_is_ready_when_its_starter_returns_and_tells_the_service_manager() {
    let sensor = Sensor::new().rules(PROBE_RULE).args(&["-D", "--pidfile", "run/pid", "--unix-socket=run/socket"]);
    let manager = UnixDatagram::bind(sensor.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let hear = || {
        let mut message = [0; 256];
        manager.recv(&mut message).map(|length| String::from_utf8_lossy(&message[..length]).into_owned()).unwrap()
    };
    assert!(sensor.command().env("NOTIFY_SOCKET", sensor.path("notify")).output().unwrap().status.success());
    let daemon = Daemon(fs::read_to_string(sensor.path("run/pid")).unwrap().trim().parse().unwrap());
    assert_eq!(hear(), format!("MAINPID={}\nREADY=1", daemon.0));

    let second = sensor.command().output().unwrap();
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains("already running"));
    signal(daemon.0, "USR2");
    assert!(hear().starts_with("RELOADING=1\nMONOTONIC_USEC="));
    assert_eq!(hear(), "READY=1");
    drop(daemon);
    assert_eq!(hear(), "STOPPING=1");
    eventually("the end", || (fs::read_dir(sensor.path("run")).unwrap().count() == 0).then_some(()));
}

#[test]
fn a_daemon_that_cannot_start_says_why_and_leaves_nothing() {
    let sensor = Sensor::new().rules("nonsense").args(&["-D", "--pidfile", "pid", "--unix-socket=./socket"]);
    let outcome = sensor.run_to_status(1);
    outcome.assert_says("no rule of those given could be loaded");
    assert!(!outcome.path("pid").exists() && !outcome.path("socket").exists());
    Sensor::new().capture(&probes(1)).args(&["--user", "no-such-user"]).run_to_status(1).assert_says("no such user");
}

#[test]
fn what_a_crash_leaves_behind_is_replaced_but_a_socket_in_use_is_not() {
    let sensor = Sensor::new().file("pid", format!("{}\n", i32::MAX)).args(&["--pidfile", "pid"]);
    drop(std::os::unix::net::UnixListener::bind(sensor.path(SOCKET)).unwrap());
    let sensor = Running::start(sensor);
    assert_eq!(sensor.read("pid"), format!("{}\n", sensor.pid()));
    let same_socket = format!("--unix-socket={}", sensor.path(SOCKET).display());
    Sensor::new().args(&[&same_socket]).run_to_status(1).assert_says("cannot take commands on");
    assert!(!sensor.shut_down().path("pid").exists());
}

#[test]
#[ignore = "needs suricata-update, which `make test` installs"]
fn suricata_update_fetches_tests_and_reloads_rules() {
    let settings = "%YAML 1.1\n---\ndefault-rule-path: data/rules\nrule-files: [suricata.rules]\n\
                    app-layer: {protocols: {modbus: {enabled: no}}}\noutputs: [eve-log: {enabled: yes, types: [alert]}]";
    let mut sensor = Running::on_stream(Sensor::new().settings(settings).file("update.yaml", "{}"));
    let program = env!("CARGO_BIN_EXE_lapwing");
    std::os::unix::fs::symlink(program, sensor.path("suricata")).unwrap();
    let update = |program: &str, rules: &str| {
        sensor.write("source.rules", rules);
        let source = format!("file://{}", sensor.path("source.rules").display());
        let reload = format!("{} ctl -s {SOCKET} reload-rules", env!("CARGO_BIN_EXE_lapwing"));
        let mut command = Command::new("suricata-update");
        command.args(["--suricata", program, "--suricata-conf", "test.yaml", "-c", "update.yaml", "-D", "data"]);
        command.args(["--url", &source, "--reload-command", &reload, "--force"]).current_dir(sensor.path(""));
        let output = command.stdin(Stdio::null()).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let rules = format!("{PROBE_RULE}\nalert modbus any any -> any any (msg:\"off\"; sid:2;)\n");
    for program in [program, "./suricata"] {
        let (is_done, said) = update(program, &rules);
        assert!(is_done && said.contains("Found Suricata version 8.0.8"), "{said}");
        assert!(said.contains("Disabling rules for protocol modbus"), "{said}");
    }
    let (is_done, said) = update(program, r#"alert udp any any -> any any (msg:"bad"; contnt:"a"; sid:3;)"#);
    assert!(!is_done && said.contains("Restoring previous rules"), "{said}");
    sensor.ask("reload-rules");
    sensor.feed(&probes(2));
    assert_eq!(sensor.shut_down().sids(), [1, 1]);
}

#[test]
fn a_link_named_suricata_has_its_wording() {
    let sensor = Sensor::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lapwing"), sensor.path("suricata")).unwrap();
    let output = Command::new(sensor.path("suricata")).arg("-V").output().unwrap();
    assert_eq!(output.stdout, b"This is Suricata version 8.0.8 RELEASE\n");
}

#[test]
#[ignore = "needs redis-server, which `make test` installs"]
fn redis_gets_each_record_in_a_list_or_a_stream() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis").display().to_string();
    let mut server = Command::new("redis-server");
    server.args(["--port", "0", "--unixsocket", &socket, "--save", "", "--requirepass", "word"]);
    let _server = crate::running::Process(server.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap());
    let ask = |words: &[&str]| {
        let output = Command::new("redis-cli").args(["-s", &socket, "-a", "word"]).args(words).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    eventually("the server", || (ask(&["ping"]) == "PONG\n").then_some(()));
    let run = |redis: &str| {
        let output =
            format!("eve-log: {{enabled: yes, filetype: redis, types: [alert], redis: {{server: {socket}, {redis}}}}}");
        Sensor::new().settings(&format!("outputs:\n- {output}")).rules(PROBE_RULE).capture(&probes(3)).run()
    };
    run("password: word");
    let first: serde_json::Value = serde_json::from_str(&ask(&["rpop", "suricata"])).unwrap();
    assert_eq!((first["event_type"].as_str(), &ask(&["llen", "suricata"])[..]), (Some("alert"), "2\n"));
    run("password: word, mode: stream, key: events, stream-maxlen: 2, stream-trim-exact: yes");
    assert_eq!(ask(&["xlen", "events"]), "2\n");
    run("password: word, key: events").assert_says("WRONGTYPE").assert_says(&format!("Redis at {socket}: 3"));
    run("password: wrong").assert_says("WRONGPASS").assert_says(&format!("Redis at {socket}: 3"));
}
