//! However a flow that alerts is spelt, cut, ordered, repeated, fragmented or tunnelled, the alert stays.
//!
//! Each test runs the program once, on hundreds of seeded flows. One in five has a harmless word, and must pass.

mod attacks;
mod dice;
mod readings;
mod tunnels;
mod wiring;

use std::collections::HashSet;
use std::net::IpAddr;

use serde_json::Value;
use testkit::Capture;

use self::attacks::{ATTACKS, Script};
use self::dice::Dice;
use self::wiring::{Route, Shipment, Wiring, in_order};
use crate::harness::{Outcome, Sensor};

const FLOWS_OF_EACH_ATTACK: usize = 40;

struct Trial {
    sid: u64,
    is_wicked: bool,
    route: Route,
    script: Script,
    shipments: Vec<Shipment>,
}

/// Whether a record is about a flow of the host.
fn involves(record: &Value, host: &str) -> bool {
    let address = |text: &str| text.parse::<IpAddr>().ok();
    ["src_ip", "dest_ip"].iter().any(|&key| record[key].as_str().and_then(address) == address(host))
}

fn run(is_inline: bool, args: &[&str], mut steer: impl FnMut(&mut Route)) -> (Vec<Trial>, Outcome) {
    let (mut dice, mut capture, mut trials) = (Dice::new(), Capture::new(), Vec::new());
    for (sid, attack) in (0..FLOWS_OF_EACH_ATTACK).flat_map(|_| (1..).zip(&ATTACKS)) {
        let (is_wicked, mut route) = (!dice.one_in(5), Route::new(&mut dice, trials.len(), is_inline));
        steer(&mut route);
        let script = (attack.script)(&mut dice, if is_wicked { "wicked" } else { "wicker" });
        let shipments = Wiring { dice: &mut dice, capture: &mut capture, route: &route }.play(attack, &script);
        trials.push(Trial { sid, is_wicked, route, script, shipments });
    }
    let rules = (1..).zip(&ATTACKS).map(|(sid, attack)| {
        format!("drop {} any any <> any {} ({} sid:{sid};)\n", attack.rule.0, attack.port, attack.rule.1)
    });
    let sensor = Sensor::new().rules(&rules.collect::<String>()).capture(&capture).set("decoder.more-tunnels=yes");
    let sensor = sensor.set("stream.midstream=no").set("stream.async-oneside=no");
    (trials, sensor.args(&["--init-errors-fatal"]).args(args).run())
}

#[track_caller]
fn assert_of_each(trials: &[Trial], holds: impl Fn(&Trial) -> bool) {
    let describe = |Trial { sid, is_wicked, route, script, shipments }: &Trial| {
        let last = script.turns[script.turns.len() - 1].1.escape_ascii();
        format!("sid {sid}, wicked: {is_wicked}, {route:?}\n{last}\n{shipments:?}\n\n")
    };
    let failures: String = trials.iter().filter(|trial| !holds(trial)).map(describe).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[track_caller]
fn assert_only_the_wicked_alert(trials: &[Trial], outcome: &Outcome) {
    let alerts = outcome.records("alert");
    assert_of_each(trials, |trial| {
        let mut of_its_rule = alerts.iter().filter(|alert| alert["alert"]["signature_id"] == trial.sid);
        of_its_rule.any(|alert| involves(alert, &trial.route.hosts[0])) == trial.is_wicked
    });
}

#[test]
fn the_alert_stays() {
    let (trials, outcome) = run(false, &["--threads", "2"], |_| ());
    assert_only_the_wicked_alert(&trials, &outcome);
}

#[test]
fn workers_that_share_a_flow_of_several_tunnels_say_so_and_can_be_kept_from_it() {
    let spread = |route: &mut Route| (route.tunnel_ends, route.tunnel_fragments) = (9, false);
    run(false, &["--threads", "4"], spread).1.assert_says("use --set threading.tunnel-hosts=inner");
    let (trials, outcome) = run(false, &["--threads", "4", "--set", "threading.tunnel-hosts=inner"], spread);
    assert_only_the_wicked_alert(&trials, &outcome);
    assert_eq!(outcome.records("stats").last().unwrap()["stats"]["flow"]["tunnel_split"], 0);
}

#[test]
fn inline_only_the_harmless_arrive_in_full() {
    let (trials, outcome) = run(true, &["--simulate-ips"], |_| ());
    assert_only_the_wicked_alert(&trials, &outcome);
    let dropped: HashSet<_> = outcome.records("drop").iter().filter_map(|drop| drop["pcap_cnt"].as_u64()).collect();
    assert_of_each(&trials, |Trial { is_wicked, script, shipments, .. }| {
        let passed = shipments.iter().filter(|(_, frames)| !frames.clone().any(|frame| dropped.contains(&frame)));
        let (arrived, whole) = (in_order(passed.map(|(bytes, _)| bytes)), script.turns[script.turns.len() - 1].1.len());
        if *is_wicked { arrived < whole - script.tail } else { arrived == whole }
    });
}
