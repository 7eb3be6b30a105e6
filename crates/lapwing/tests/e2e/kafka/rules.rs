//! Publishing rules, and following them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use cluster::format::{Message, Publication, RuleText};
use cluster::kafka::rdkafka::Message as _;
use cluster::kafka::rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use cluster::kafka::rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::TempDir;
use testkit::Capture;

use super::site::{Broker, PATIENCE, Site, probe};
use crate::harness::{Outcome, Sensor, probes};
use crate::running::Running;

fn rule(sid: u32) -> String {
    format!("alert udp any any -> any any (content:\"probe\"; sid:{sid};)\n")
}

/// Rules that never fire, and that take over a megabyte even when compressed.
fn ballast() -> String {
    let noise = |seed: (u32, u32)| {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    };
    let rule = |sid| {
        let message: String = (0..320).map(|part| noise((sid, part))).collect();
        format!("alert tcp any any -> any 9 (msg:\"{message}\"; content:\"never\"; sid:{sid};)\n")
    };
    (1000..1500).map(rule).collect()
}

fn publisher(site: &Site, files: &[&str]) -> Sensor {
    let publisher = site.reached_by(Sensor::new().args(&["publish-rules", "rules"]));
    files.iter().zip(1..).fold(publisher, |it, (text, number)| it.file(&format!("rules/{number}.rules"), text))
}

/// Gives the version.
fn publish(site: &Site, files: &[&str]) -> String {
    publisher(site, files).run().console.lines().last().unwrap().to_owned()
}

/// As someone would who checks nothing.
fn write(site: &Site, messages: &[Message]) {
    let (producer, topic): (BaseProducer, _) = (site.config().create().unwrap(), format!("{}.rules", site.prefix));
    for Message { key, value } in messages {
        producer.send(BaseRecord::to(&topic).key(key).payload(value.as_ref().unwrap())).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

fn following(sensor: Sensor, spool: &TempDir) -> Sensor {
    sensor.set("kafka.rules=yes").set(&format!("kafka.spool.dir={}", spool.path().display()))
}

fn follower(site: &Site, spool: &TempDir) -> Sensor {
    following(site.reached_by(Sensor::new()), spool).rules(&rule(1))
}

fn sids_without_broker(spool: &TempDir) -> Outcome {
    follower(&Site::without_broker(), spool).set("kafka.timeout=1").capture(&probes(1)).run()
}

#[test]
fn a_large_set_reaches_a_running_sensor_which_then_starts_with_it_alone() {
    let (broker, spool, mut capture) = (Broker::shared(), TempDir::new().unwrap(), Capture::new());
    let site = Site::new(&broker.kafka, "following");
    let own = site.reached_by(Sensor::new()).file("1.rules", rule(1)).file("9.rules", rule(9)).args(&["-s", "9.rules"]);
    let mut sensor = Running::on_stream(following(own, &spool).set("default-rule-path=.").set("rule-files.0=1.rules"));
    sensor.feed(probe(&mut capture, 1));
    let version = publish(&site, &[&ballast(), &rule(2)]);
    let status = site.await_status(|status| status.rules.version.as_ref() == Some(&version));
    assert_eq!((status.rules.loaded, status.rules.refusal), (502, None));
    sensor.feed(probe(&mut capture, 1));
    assert_eq!(sensor.ask("reload-rules"), "done");
    sensor.feed(probe(&mut capture, 1));
    assert_eq!(sensor.shut_down().sids(), [1, 2, 2, 9, 9, 9]);
    assert_eq!(sids_without_broker(&spool).assert_says(&version).sids(), [2]);

    let size: usize = site.messages("rules").iter().filter_map(|message| Some(message.payload()?.len())).sum();
    assert!(size > 1 << 20, "{size}");
    publish(&site, &[&rule(3)]);
    let messages = site.messages("rules");
    let compacted: BTreeMap<_, _> = messages.iter().map(|message| (message.key(), message.payload())).collect();
    assert_eq!(compacted.values().flatten().count(), 2, "more than a manifest and its chunk are left");
    assert_eq!(follower(&site, &spool).capture(&probes(1)).run().sids(), [3]);

    let copy = spool.path().join("published.rules");
    std::fs::write(&copy, std::fs::read_to_string(&copy).unwrap().replace("sid:3", "sid:4")).unwrap();
    assert_eq!(sids_without_broker(&spool).assert_says("starting with the local rules").sids(), [1]);

    let admin: AdminClient<_> = site.config().create().unwrap();
    let topics = ["following.rules", "following.sensors"].map(ResourceSpecifier::Topic);
    for topic in futures_executor::block_on(admin.describe_configs(&topics, &AdminOptions::new())).unwrap() {
        assert_eq!(topic.unwrap().get("cleanup.policy").unwrap().value.as_deref(), Some("compact"));
    }
}

#[test]
fn a_set_that_is_broken_or_not_whole_is_refused_and_reported() {
    let (broker, spool) = (Broker::shared(), TempDir::new().unwrap());
    let site = Site::new(&broker.kafka, "refusing");
    let good = publish(&site, &[&rule(2)]);
    let mut sensor = Running::on_stream(follower(&site, &spool).file("more.rules", rule(8)));
    site.await_status(|status| status.rules.version.as_ref() == Some(&good));

    let included = format!("include {}\n", sensor.path("more.rules").display());
    let cases = [
        (rule(3) + "alert udp any any -> any any (contnet:\"x\"; sid:4;)", true, "published file 1:2"),
        (rule(3) + &included, true, "may not name files"),
        ("# nothing".to_owned(), true, "no rule to load"),
        (rule(3), false, "chunks are missing"),
    ];
    for (text, is_whole, reason) in cases {
        let rules = RuleText::new(text.into());
        let Publication { chunks, manifest } = Publication::of(&rules).unwrap();
        write(&site, &[if is_whole { chunks } else { Vec::new() }, vec![manifest]].concat());
        let is_refused = |refusal: &cluster::format::Refusal| refusal.version.as_deref() == Some(rules.version());
        let status = site.await_status(|status| status.rules.refusal.as_ref().is_some_and(is_refused)).rules;
        assert!(status.refusal.as_ref().unwrap().reason.contains(reason), "{status:?}");
        assert_eq!(status.version.as_ref(), Some(&good));
    }
    sensor.feed(&probes(1));
    assert_eq!(publish(&site, &[&rule(2)]), good);
    site.await_status(|status| status.rules.refusal.is_none());
    assert_eq!(sensor.shut_down().sids(), [2]);
    assert_eq!(sids_without_broker(&spool).sids(), [2]);
}

#[test]
fn rules_are_checked_before_a_broker_is_called() {
    let site = Site::without_broker();
    let refused = |options: &str| {
        let text = format!("{}alert http any any -> any any ({options} sid:2;)", rule(1));
        let outcome = publisher(&site, &[&text]).run_to_status(1);
        outcome.assert_says("nothing was published").assert_says("1.rules:2");
        outcome
    };
    refused("contnet:\"x\";");
    let named = [
        "http.host; dataset:set,seen,type string,save seen.lst;",
        "filemd5:list;",
        "lua:a.lua;",
        "http.uri; luaxform:a.lua;",
    ];
    for options in named {
        refused(options).assert_says("may not name files");
    }
    publisher(&site, &[]).run_to_status(1).assert_says("cannot read rules");
    publisher(&site, &[&rule(1)]).set("kafka.timeout=1").run_to_status(1).assert_says("cannot reach Kafka at");
}
