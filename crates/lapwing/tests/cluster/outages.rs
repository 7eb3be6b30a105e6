//! A balancer, three sensors and two hubs, while the broker, a hub and OpenSearch are killed in turn.
//!
//! All run in one network namespace. The hubs write to OpenSearch and to one store of the console that they share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use lab::{Namespace, Pace, Sender, Veth};
use serde_json::{Value, json};
use servers::{OpenSearch, free_port};
use testkit::Capture;

use crate::program::{LAPWING, Program, eventually, until};
use crate::site::Site;
use crate::stored::{count_in_opensearch, get, in_console, in_opensearch, of_type};
use crate::traffic::{ALERTS_PER_ROUND, RULES, SCAN_THRESHOLD, SCANNER, frames, round, scan};

const SENSORS: [&str; 3] = ["east", "north", "south"];
const SCANNED: usize = 36;
const ROUND_INTERVAL: Duration = Duration::from_millis(200);
/// How many rounds of traffic pass, at least, while something is dead.
const OUTAGE: usize = 15;

struct Cluster {
    sensors: Vec<Program>,
    hubs: Vec<Program>,
    console_port: u16,
    _others: [Program; 2],
    /// After the programs, whose output is in its folder.
    site: Site,
    opensearch: OpenSearch,
}

#[test]
fn every_event_is_stored_once_through_outages_of_the_broker_a_hub_and_opensearch() {
    if lab::skipped() {
        return;
    }
    for server in ["kafka", "opensearch"] {
        servers::installed(server);
    }
    let net = Namespace::new().unwrap();
    net.enter(|| {
        let mut cluster = Cluster::start(&net);
        cluster.publish_rules();
        let (rounds, (carry_on, order)) = (AtomicUsize::new(0), channel());
        std::thread::scope(|scope| {
            scope.spawn(|| send_rounds(&rounds, order));
            cluster.suffer_outages(|| rounds.load(Ordering::Relaxed));
            drop(carry_on);
        });
        cluster.check_stores(rounds.into_inner());
        cluster.check_rejection();
        Ok(())
    })
    .unwrap();
}

fn mirror(capture: &Capture) {
    Sender::open("source").unwrap().send(frames(capture), Pace::FramesPerSecond(1000.0)).unwrap();
}

/// Until the other end of `order` is dropped.
fn send_rounds(rounds: &AtomicUsize, order: Receiver<()>) {
    while order.recv_timeout(ROUND_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        mirror(&round(rounds.fetch_add(1, Ordering::Relaxed)));
    }
}

fn hub(site: &Site, opensearch: &OpenSearch, name: &str) -> Program {
    site.hub(name, &format!("--db events.db --opensearch {}", opensearch.url()))
}

/// Each alert's rule and flow, in order.
fn alerts(events: &[Value]) -> Vec<String> {
    let members = ["/alert/signature_id", "/proto", "/src_ip", "/src_port", "/dest_ip", "/dest_port"];
    let describe = |alert: &Value| json!(members.map(|member| alert.pointer(member))).to_string();
    let mut alerts: Vec<String> = of_type(events, "alert").map(describe).collect();
    alerts.sort();
    alerts
}

impl Cluster {
    fn start(net: &Namespace) -> Self {
        let (site, opensearch) = std::thread::scope(|scope| {
            let opensearch = scope.spawn(|| OpenSearch::start_with("http.max_content_length: 200kb"));
            (Site::start(), opensearch.join().unwrap())
        });
        let cable = |near: &str, far: &str| Veth::default().connect((net, near), (net, far)).unwrap();
        cable("source", "mirror");
        SENSORS.iter().for_each(|name| cable(&format!("to-{name}"), name));
        site.write("sensors", SENSORS.map(|name| format!("to-{name}\n")).concat());
        let balancer =
            Program::start(net.command(LAPWING), site.folder(), "balance", "balance -i mirror --sensors sensors");

        site.write("old.rules", "alert udp any any -> any any (sid:99;)");
        let sensor =
            |name| site.sensor(net.command(LAPWING), name, &format!("-i {name} -S old.rules --set kafka.rules=yes"));
        let sensors = SENSORS.map(sensor).map(|sensor| sensor.once_it_says("engine started")).into();
        let hubs = ["hub-1", "hub-2"].map(|name| hub(&site, &opensearch, name)).into();
        let console_port = free_port();
        let console = site.run("console", &format!("console --db events.db --listen {console_port}"));
        let others = [balancer.once_it_says("balancing"), console.once_it_says("the console is at")];
        Self { sensors, hubs, console_port, _others: others, site, opensearch }
    }

    /// Waits until the console lists every sensor with a status for which this holds.
    #[track_caller]
    fn await_statuses(&self, holds: impl Fn(&Value) -> bool) -> Vec<Value> {
        eventually("the sensors' statuses", || {
            let listed = get(&format!("http://127.0.0.1:{}/api/sensors", self.console_port))?;
            let statuses: Vec<Value> = listed.as_array()?.iter().map(|sensor| sensor["status"].clone()).collect();
            (statuses.iter().map(|status| &status["sensor"]).eq(&SENSORS) && statuses.iter().all(&holds))
                .then_some(statuses)
        })
    }

    fn publish_rules(&self) {
        self.site.write("new.rules", RULES);
        let printed = self.site.run("publish", "publish-rules -c site.yaml new.rules").ended();
        let version = printed.lines().last().unwrap();
        self.await_statuses(|it| {
            it["rules"]["version"] == version && it["rules"]["loaded"] == 3 && it["state"] == "running"
        });
    }

    /// Waits until both stores have as many alerts as those rounds raise.
    #[track_caller]
    fn await_alerts(&self, rounds: usize) {
        let (alerts, store) = (rounds * ALERTS_PER_ROUND, self.site.folder().join("events.db"));
        until("alerts in OpenSearch", || {
            count_in_opensearch(&self.opensearch.url(), "event_type:alert") >= alerts as u64
        });
        until("alerts in the console's store", || in_console(&store, "type:alert").len() >= alerts);
    }

    fn suffer_outages(&mut self, rounds: impl Fn() -> usize) {
        let let_traffic_pass = || {
            let enough = rounds() + OUTAGE;
            until("traffic", || rounds() >= enough);
        };
        for group in ["console", "opensearch", "windows"].map(|job| format!("lapwing.hub.{job}: ")) {
            let share = if group.contains("windows") { "has 2 " } else { "has 4 " };
            let has_half = |hub: &Program| {
                hub.printed().lines().rfind(|it| it.contains(&group)).is_some_and(|it| it.contains(share))
            };
            until("the hubs to share the partitions", || self.hubs.iter().all(has_half));
        }
        self.await_alerts(OUTAGE);

        self.site.kafka.kill();
        mirror(&scan(0..SCANNED));
        let_traffic_pass();
        self.site.kafka.restart();
        self.await_alerts(rounds());

        drop(self.hubs.pop());
        let_traffic_pass();
        self.await_alerts(rounds());
        self.hubs.push(hub(&self.site, &self.opensearch, "hub-3"));

        let_traffic_pass();
        self.opensearch.kill();
        let_traffic_pass();
        self.opensearch.restart();
        self.await_alerts(rounds());
    }

    fn drain(&self) {
        self.site.drain("lapwing.hub.console");
        self.site.drain("lapwing.hub.opensearch");
    }

    fn check_stores(&mut self, rounds: usize) {
        let (url, store) = (self.opensearch.url(), self.site.folder().join("events.db"));
        self.await_alerts(rounds);
        until("the notice", || !in_console(&store, "type:notice").is_empty());
        self.sensors.drain(..).for_each(|sensor| drop(sensor.stop()));
        let statuses = self.await_statuses(|status| status["state"] == "stopped");
        self.drain();

        let mut traffic = scan(0..SCANNED);
        (0..rounds).for_each(|number| _ = traffic.push_all(frames(&round(number))));
        let expected = alerts(&self.site.alone(&traffic, "-S new.rules"));
        assert_eq!(expected.len(), rounds * ALERTS_PER_ROUND);

        for events in [in_console(&store, ""), in_opensearch(&url)] {
            assert_eq!(alerts(&events), expected);
            let notices: Vec<_> = of_type(&events, "notice").map(|event| &event["notice"]).collect();
            assert!(notices.len() == 1 && notices[0]["note"] == "Scan::Address_Scan" && notices[0]["src"] == SCANNER);
            let mut copies = BTreeMap::<&str, u64>::new();
            events.iter().for_each(|event| *copies.entry(event["event_id"].as_str().unwrap()).or_default() += 1);
            let mut made = 0;
            for status in &statuses {
                let is_probe = |flow: &&Value| flow["host"] == status["sensor"] && flow["src_ip"] == SCANNER;
                assert!((1..SCAN_THRESHOLD).contains(&of_type(&events, "flow").filter(is_probe).count()), "{status}");
                assert_eq!([&status["lost"], &status["spool"]["waiting"], &status["spool"]["discarded"]], [0; 3]);
                // A run's records are numbered from 1.
                let (run, records) = (status["run"].as_str().unwrap(), status["records"].as_u64().unwrap());
                (1..=records).for_each(|serial| {
                    assert_eq!(copies.get(&*format!("1-{run}-{serial}")), Some(&1), "{serial} of {status}")
                });
                made += records;
            }
            assert_eq!(events.len() as u64, made + 1);
        }
        // The template's types are in force, and Zeek's rows have come too.
        let query = "event_type:zeek%20AND%20zeek.http.host:intranet%20AND%20src_ip:%2210.1.0.0/16%22%20AND%20timestamp:%3E2020-01-01";
        assert_eq!(count_in_opensearch(&url, query), rounds as u64);
        assert_eq!(self.site.rejected(), [] as [String; 0]);
    }

    fn check_rejection(&mut self) {
        let event = |alert: Value| {
            json!({ "timestamp": "2024-01-01T00:00:00Z", "event_type": "odd", "alert": alert }).to_string()
        };
        let large = event(json!({ "rule": "x".repeat(300_000) }));
        for (serial, value) in ["{", &event(json!("no object")), &large, &event(json!({}))].iter().enumerate() {
            self.site.produce("lapwing.events", &format!("1-f-{serial}"), value);
        }
        self.drain();
        assert_eq!(count_in_opensearch(&self.opensearch.url(), "event_type:odd"), 1);
        let rejected = self.site.rejected();
        for start in [
            "1-f-0 lapwing.hub.console it is not an EVE record",
            "1-f-0 lapwing.hub.opensearch it is not an EVE record",
            "1-f-1 lapwing.hub.opensearch OpenSearch answers 400 mapper_parsing_exception",
            "1-f-2 lapwing.hub.opensearch OpenSearch answers 413",
        ] {
            assert!(rejected.iter().any(|line| line.starts_with(start)), "{start}: {rejected:#?}");
        }
        let printed: String = self.hubs.drain(..).map(Program::stop).collect();
        assert!(printed.matches(" rejected=0 ").count() < printed.matches(" rejected=").count(), "{printed}");
    }
}
