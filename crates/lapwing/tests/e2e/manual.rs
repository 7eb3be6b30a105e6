//! The manual holds. The README's commands are taken from the page itself, and run on the traffic and rules of `make demo`.

use std::process::Command;

use testkit::demo;

use crate::harness::Sensor;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const README: &str = include_str!("../../../../README.md");
const RULES: &str = include_str!("../../../../demo/demo.rules");
const SETTINGS: &str = "
vars: { address-groups: { HOME_NET: 192.168.0.0/16, EXTERNAL_NET: '!$HOME_NET' } }
rule-files: [et-open.rules]
outputs: [eve-log: { enabled: yes, types: [alert] }]
";

/// The arguments of each line that starts with `program` in a block of shell.
fn commands(program: &str) -> Vec<Vec<&'static str>> {
    let blocks = README.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let words = |line: &'static str| line.split_whitespace().take_while(|&word| word != "#").collect::<Vec<_>>();
    let lines = blocks.flat_map(str::lines).map(|line| words(line.strip_prefix("sudo ").unwrap_or(line)));
    let found: Vec<_> =
        lines.filter(|words| words.first() == Some(&program)).map(|words| words[1..].to_vec()).collect();
    assert!(!found.is_empty(), "the README has no command of {program}");
    found
}

/// Whether a command goes on until it is stopped.
fn serves(args: &[&str]) -> bool {
    args[0] == "console" || args.contains(&"-i")
}

/// A folder with the files that the README names.
fn sensor(args: &[&str]) -> Sensor {
    let capture = demo::capture().pcap();
    let sensor = Sensor::new().file("traffic.pcap", &capture).file("captures/first.pcap", &capture);
    sensor.file("et-open.rules", RULES).file("suricata.yaml", SETTINGS).args(args)
}

fn demo_sids() -> Vec<u64> {
    (9_000_001..=9_000_005).collect()
}

#[test]
fn each_command_on_captures_raises_every_alert_of_the_demo() {
    for args in commands("lapwing").into_iter().filter(|args| !serves(args)) {
        let outcome = sensor(&args).run();
        let log = outcome.read(if args.contains(&"-l") { "logs/eve.json" } else { "eve.json" });
        for sid in demo_sids() {
            assert_eq!(log.matches(&format!("\"signature_id\":{sid},")).count(), 1, "{sid} from {args:?}");
        }
        assert_eq!(outcome.path("logs/conn.log").exists(), args.contains(&"--zeek-logs"), "{args:?}");
    }
}

/// They are not run, since `make test` is one of them.
#[test]
fn each_make_target_exists() {
    for args in commands("make") {
        let output = Command::new("make").arg("--dry-run").args(&args).current_dir(ROOT).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn every_page_is_listed_and_every_link_leads_somewhere() {
    let docs = std::path::Path::new(ROOT).join("docs");
    let pages = docs.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")).collect();
    for page in &pages {
        assert!(README.contains(&format!("(docs/{})", page.file_name().unwrap().display())), "{page:?} is not listed");
    }
    for page in pages.into_iter().chain([docs.with_file_name("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(target.exists(), "{page:?} links to {link}");
            let has_heading = || std::fs::read_to_string(&target).unwrap().lines().any(|line| anchor(line) == heading);
            assert!(heading.is_empty() || has_heading(), "{page:?} links to {link}");
        }
    }
}

#[test]
fn the_worked_examples_are_the_code_that_they_link_to() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let mut source = String::new();
    for (index, part) in include_str!("../../../../docs/extending.md").split("```").enumerate() {
        if let Some(code) = part.strip_prefix("rust\n").filter(|_| index % 2 == 1) {
            assert!(source.contains(&squeezed(code)), "docs/extending.md is out of date:\n{code}");
        } else if let Some((file, _)) = part.rsplit_once("](../").and_then(|(_, rest)| rest.split_once(')')) {
            source = squeezed(&std::fs::read_to_string(format!("{ROOT}/{file}")).unwrap());
        }
    }
}

/// How a link names the line, if it is a heading.
fn anchor(line: &str) -> String {
    let title = line.strip_prefix('#').unwrap_or_default().trim_start_matches(['#', ' ']).to_lowercase();
    title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

/// Each runs in a namespace of its own, which has an `eth0` and no port in use.
#[cfg(target_os = "linux")]
#[test]
fn the_live_sensor_alerts_and_the_console_shows_its_log() {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use lab::{Namespace, Pace, Sender, Veth};

    use crate::running::{Process, eventually};

    if lab::skipped() {
        return;
    }
    let (source, host) = (Namespace::new().unwrap(), Namespace::new().unwrap());
    Veth { queues: 1, mtu: 1500 }.connect((&source, "source0"), (&host, "eth0")).unwrap();
    let folder = sensor(&[]);
    let start = |args: &Vec<&str>| {
        let messages = folder.path("messages");
        let mut command = host.command(env!("CARGO_BIN_EXE_lapwing"));
        command.args(args).current_dir(folder.path("")).stderr(std::fs::File::create(&messages).unwrap());
        let mut process = Process(command.spawn().unwrap());
        eventually("the start", || {
            let said = std::fs::read_to_string(&messages).unwrap();
            assert_eq!(process.0.try_wait().unwrap(), None, "{args:?}: {said}");
            ["engine started", "the console is at"].iter().any(|sign| said.contains(sign)).then_some(())
        });
        std::fs::remove_file(messages).unwrap();
        process
    };
    let _running: Vec<Process> = commands("lapwing").iter().filter(|args| serves(args)).map(start).collect();

    let capture = demo::capture();
    let frames = capture.records().iter().map(|record| &record.data);
    source.enter(|| Sender::open("source0")).unwrap().send(frames, Pace::FramesPerSecond(1000.0)).unwrap();

    let address = README.split_once("http://").and_then(|(_, rest)| rest.split('/').next()).unwrap();
    eventually("the alerts in the inbox", || {
        let (mut stream, mut inbox) = (host.enter(|| TcpStream::connect(address)).unwrap(), String::new());
        write!(stream, "GET /api/groups HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut inbox).unwrap();
        demo_sids().iter().all(|sid| inbox.contains(&sid.to_string())).then_some(())
    });
}
