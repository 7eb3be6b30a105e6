//! `lapwing testbed`, with lapwing as the engine that it measures.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lab::{Namespace, Passive, Veth, output_of};

use crate::harness::{Outcome, Sensor};

const RULES: &str = r#"
alert http $EXTERNAL_NET any -> $HOME_NET any (http.method; content:"POST"; http.uri; content:"/a.php"; sid:1;)
alert http any any -> any any (flow:to_client; file.data; content:"<odd>"; content:"end"; distance:3; sid:2;)
alert dns $HOME_NET any -> any any (dns.query; dotprefix; content:".listed.test"; endswith; sid:3;)
alert tls $HOME_NET any -> $EXTERNAL_NET any (tls.sni; content:"listed.test"; sid:4;)
alert tcp any 2323 -> any any (flow:established,to_client; content:"|00 ff|hello"; sid:5;)
alert udp any any -> any [7000:7010] (content:"ping"; offset:4; sid:6;)
"#;

const LAPWING: &str = env!("CARGO_BIN_EXE_lapwing");
const RUN: [&str; 7] = ["testbed", "run", "plan.toml", "--rules", "my.rules", "--out", "out"];

type Row = BTreeMap<String, String>;

fn with_plan(sweeps: &str) -> Sensor {
    let plan = format!("trials = 1\nwarm-up = 0.05\nfactors = {{ seconds = 0.2, pps = 1000 }}\n{sweeps}");
    Sensor::new().file("my.rules", RULES).file("plan.toml", plan).file("tmp/.keep", "").args(&RUN)
}

/// With a temporary folder of its own, it waits for no other run.
fn command(sensor: &Sensor) -> Command {
    let mut command = sensor.command();
    command.env("TMPDIR", sensor.path("tmp"));
    command
}

#[track_caller]
fn run(sensor: Sensor, status: i32) -> Outcome {
    let output = command(&sensor).output().unwrap();
    sensor.outcome(&output, status)
}

fn rows(outcome: &Outcome) -> Vec<Row> {
    let text = outcome.read("out/results.csv");
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let names: Vec<_> = lines.next().unwrap().collect();
    lines.map(|cells| names.iter().cloned().zip(cells).collect()).collect()
}

#[track_caller]
fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap_or_else(|_| panic!("no {name} in {row:?}"))
}

fn is_installed(program: &str) -> bool {
    let found = output_of(Command::new("which").arg(program)).is_ok();
    if !found {
        eprintln!("skipped: {program} is not installed");
    }
    found
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn written_attacks_alert_as_their_ground_truth_says() {
    let words = "testbed traffic mix --flows-per-second 90 --seconds 1 --attacks-per-second 12 --rules r --out t.pcap";
    let written = Sensor::new().file("r", RULES).args(&words.split(' ').collect::<Vec<_>>()).run();
    let read = Sensor::new().rules(RULES).args(&["-k", "all", "-r", written.path("t.pcap").to_str().unwrap()]).run();
    assert_eq!(read.sids(), [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]);
    let truth = written.read("t.truth.csv");
    for alert in read.records("alert") {
        let line = |end: &str| format!(",{},{}\n", alert["alert"]["signature_id"], alert[end].as_str().unwrap());
        assert!(truth.contains(&line("src_ip")) || truth.contains(&line("dest_ip")), "{alert} is not in {truth}");
    }
    assert_eq!(read.records("flow").len(), 90 + 12);
}

#[test]
fn offline_trials_are_reported_and_a_plans_text_stays_text() {
    let sweep = "[[sweep]]\nname = '=../x'\ntitle = '<script>'\nfactors = { threads = [1, 2], marker = true }";
    let outcome = run(with_plan(sweep).args(&["--offline"]), 0);
    let rows = rows(&outcome);
    assert_eq!(rows.len(), 2);
    for row in &rows {
        assert_eq!(["sent", "engine-packets", "alerts"].map(|name| number(row, name)), [200.0; 3]);
        assert_eq!(row["sweep"], "'=../x");
    }
    let report = outcome.read("out/report.html");
    assert!(report.contains("<svg") && report.contains("&lt;script&gt;") && !report.contains("<script"));
    assert!(outcome.path("out/----x-reached-mbps.svg").exists());
}

#[test]
fn an_engine_that_fails_is_named_and_the_others_are_kept() {
    let plan = "engines.broken = { profile = 'lapwing', command = 'sh -c \"echo no licence\"' }
[[sweep]]\nname = 'a'\nfactors = { engine = ['broken', 'lapwing'], mode = 'offline' }";
    let outcome = run(with_plan(plan), 1);
    outcome.assert_says("did not become ready, having said: no licence");
    assert_eq!(rows(&outcome).len(), 1);
    assert!(outcome.read("out/report.html").contains("no licence"));
}

#[test]
fn every_frame_and_attack_is_accounted_for_passive_and_inline() {
    if lab::skipped() {
        return;
    }
    let sweep = "[[sweep]]\nname = 'a'\nfactors = { source = 'mix', attacks-per-second = 60 }
cases = { passive = { threads = 2, priority = 1 }, inline = { mode = 'inline' } }";
    let rows = rows(&run(with_plan(sweep), 0));
    assert_eq!(rows.len(), 2);
    for row in &rows {
        let counts = ["received", "inspected", "engine-packets"].map(|name| number(row, name));
        assert_eq!(counts, [number(row, "sent"); 3], "{row:?}");
        assert_eq!(number(row, "detected"), number(row, "attacks"), "{row:?}");
        assert_eq!(["loss-percent", "false-alerts"].map(|name| number(row, name)), [0.0; 2], "{row:?}");
        assert_eq!(row["latency-p99-us"].is_empty(), row["mode"] == "passive");
    }
}

#[test]
fn a_rate_beyond_the_sender_is_marked() {
    if lab::skipped() {
        return;
    }
    let outcome = run(with_plan("counters = false\n[[sweep]]\nname = 'a'\nfactors.pps = 1e9"), 0);
    assert_eq!(rows(&outcome)[0]["sender-limited"], "true");
    assert!(outcome.read("out/report.html").contains("the sender was the bottleneck"));
}

#[test]
fn tcpreplay_can_send() {
    if lab::skipped() || !is_installed("tcpreplay") {
        return;
    }
    let sweep = "counters = false\n[[sweep]]\nname = 'a'\nfactors = { sender = 'tcpreplay', marker = true }";
    assert_eq!(number(&rows(&run(with_plan(sweep), 0))[0], "alerts"), 200.0);
}

#[test]
fn a_killed_run_leaves_nothing_behind_and_is_taken_up_again() {
    if lab::skipped() {
        return;
    }
    let sensor = with_plan("counters = false\n[[sweep]]\nname = 'a'\nfactors.frame-size = [64, 65, 66, 67, 68]");
    let mut child = command(&sensor).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("[2/5]")));
    child.kill().unwrap();
    child.wait().unwrap();
    let is_folder = |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().path().is_dir();
    wait_until("the agents to clear up", || !sensor.path("tmp").read_dir().unwrap().any(is_folder));

    let kept = std::fs::read_to_string(sensor.path("out/trials.jsonl")).unwrap();
    let outcome = run(sensor.file("out/trials.jsonl", format!("{kept}{{\"half")), 0);
    assert_eq!(rows(&outcome).len(), 5);
    assert!(kept.lines().count() > 1 && outcome.read("out/trials.jsonl").starts_with(&kept));
}

#[test]
fn without_namespaces_it_offers_the_offline_mode() {
    let sensor = with_plan("[[sweep]]\nname = 'a'");
    let output = command(&sensor).env("PATH", "").output().unwrap();
    sensor.outcome(&output, 1).assert_says("--offline");
}

#[test]
fn sender_and_sensor_can_be_reached_over_ssh() {
    if lab::skipped() || !is_installed("sshd") {
        return;
    }
    let (net, office, keys) = (Passive::new(Veth::default()).unwrap(), Namespace::new().unwrap(), Sensor::new());
    let key = keys.path("key").display().to_string();
    output_of(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &key])).unwrap();
    let sshd = format!(
        "mount -n -t tmpfs none /run; mkdir /run/sshd
         exec $(which sshd) -D -f /dev/null -h {key} -oAuthorizedKeysFile={key}.pub -oStrictModes=no -oUsePAM=yes"
    );
    let (mut plan, mut daemons) = (String::from("[[sweep]]\nname = 'a'\n"), Vec::new());
    let hosts = [("sender", &net.source, Passive::SOURCE, 1), ("sensor", &net.sensor, Passive::SENSOR, 2)];
    for (role, host, interface, subnet) in hosts {
        Veth::default().connect((&office, role), (host, "office0")).unwrap();
        office.run(&format!("ip address add 10.98.{subnet}.1/24 dev {role}")).unwrap();
        host.run(&format!("ip address add 10.98.{subnet}.2/24 dev office0")).unwrap();
        daemons.push(host.command("sh").args(["-ec", &sshd]).spawn().unwrap());
        wait_until("sshd", || host.enter(|| std::net::TcpStream::connect("127.0.0.1:22")).is_ok());
        plan += &format!(
            "[{role}]\nssh = 'root@10.98.{subnet}.2'\ninterfaces = ['{interface}']\nlapwing = '{LAPWING}'
             ssh-options = ['-Fnone', '-i{key}', '-oUserKnownHostsFile={key}.hosts', '-oStrictHostKeyChecking=no']\n"
        );
    }
    let sensor = with_plan(&plan);
    let output = office.enter(|| command(&sensor).output()).unwrap();
    let row = &rows(&sensor.outcome(&output, 0))[0];
    assert_eq!(number(row, "engine-packets"), number(row, "sent"), "{row:?}");
    assert!(net.sensor.counters(Passive::SENSOR).unwrap().received as f64 > number(row, "sent"));
    drop(net);
    daemons.iter_mut().for_each(|daemon| drop(daemon.wait()));
}
