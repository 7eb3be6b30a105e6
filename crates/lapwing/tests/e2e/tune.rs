//! `lapwing tune`, on a veth in a namespace of its own.

use std::path::Path;

use lab::{Passive, Veth};

use crate::harness::{Outcome, Sensor};

#[track_caller]
fn tune(net: &Passive, args: &[&str], status: i32) -> Outcome {
    let sensor = Sensor::new();
    let mut command = net.sensor.command(env!("CARGO_BIN_EXE_lapwing"));
    let output = command.arg("tune").args(args).current_dir(sensor.path("")).output().unwrap();
    sensor.outcome(&output, status)
}

fn untuned() -> Passive {
    let net = Passive::new(Veth { queues: 2, ..Veth::default() }).unwrap();
    net.sensor.run("ethtool -K sensor0 tx on tso on gso on gro on rxvlan on").unwrap();
    net
}

fn settings(net: &Passive) -> String {
    net.sensor.run("ethtool -k sensor0; ethtool -l sensor0").unwrap()
}

#[test]
fn advice_changes_nothing_and_applied_advice_can_be_undone() {
    if lab::skipped() {
        return;
    }
    let net = untuned();
    let before = settings(&net);
    let advice = tune(&net, &["sensor0", "--worker-cpus", "0"], 0);
    advice.assert_says("FIX offloads").assert_says("ethtool -K sensor0 gro off").assert_says("ethtool -L sensor0 rx 1");
    assert_eq!(settings(&net), before);

    let applied = tune(&net, &["sensor0", "--worker-cpus", "0", "--apply"], 0);
    assert!(settings(&net).contains("generic-receive-offload: off"));
    tune(&net, &["sensor0", "--worker-cpus", "0"], 0).assert_says("There is no command to run");

    lab::output_of(&mut net.sensor.command(applied.path("undo-tune-sensor0.sh"))).unwrap();
    assert_eq!(settings(&net), before);
}

#[test]
fn nothing_is_applied_without_a_place_for_the_undo_script() {
    if lab::skipped() {
        return;
    }
    let (net, taken) = (untuned(), tempfile::NamedTempFile::new().unwrap());
    let before = settings(&net);
    for path in [taken.path(), Path::new("missing/undo.sh")] {
        tune(&net, &["sensor0", "--apply", "--undo-script", path.to_str().unwrap()], 1)
            .assert_says("nothing was changed");
    }
    assert_eq!(settings(&net), before);
}

#[test]
fn what_does_not_exist_is_named() {
    if lab::skipped() {
        return;
    }
    let net = untuned();
    tune(&net, &["../eth9"], 1).assert_says("no interface \"../eth9\"").assert_says("lo, sensor0");
    tune(&net, &["sensor0", "--worker-cpus", "8000"], 1).assert_says("this machine's CPUs are");
}
