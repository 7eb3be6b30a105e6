use std::net::IpAddr;
use std::ops::Range;

use behaviour::Measure;
use behaviour::windows::{Collector, Key, Tally};
use cluster::format::{Run, WindowPacker, shard_of};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use wire::{Address, Timestamp};

use super::*;
use crate::counts::Counts;

/// On the hour.
const START: u64 = 1_700_002_800;
const HOST: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 1));

/// The messages of [`HOST`]'s shard, each with its time in Kafka.
#[derive(Default)]
struct Log {
    sensors: BTreeMap<u64, WindowPacker>,
    messages: Vec<(Vec<u8>, i64)>,
    seconds: i64,
}

impl Log {
    /// With that many sensors, which have been running for a while.
    fn of(sensors: u64) -> Self {
        let mut log = Self::default();
        for beat in 0..=5 {
            log.seconds = 2 * beat;
            (0..sensors).for_each(|sensor| log.beat(sensor, Some(0)));
        }
        log
    }

    /// The sensor counts something at `second`, and then says that it has come to `reached`, or that it has finished.
    fn count(&mut self, sensor: u64, what: (Measure, u64), fill: impl Fn(&mut Tally), reached: Option<u64>) {
        let (key, mut collector) = (Key { service: Some(SSH), ..Key::of(HOST.into()) }, Collector::new([5], 9));
        collector.count(0, Timestamp((START + what.1) * 1_000_000), key, |tally| {
            fill(tally);
            tally
        });
        let (_, window) = collector.take(None).remove(0);
        self.packer(sensor).add(what.0 as usize, window, &mut |_, _| unreachable!()).unwrap();
        self.beat(sensor, reached);
    }

    fn scan(&mut self, sensor: u64, second: u64, targets: Range<u8>, reached: Option<u64>) {
        let fill = |tally: &mut Tally| {
            targets
                .clone()
                .for_each(|last| _ = tally.add(1, 0).see_peer(Address::from(IpAddr::from([10, 9, 0, last]))));
        };
        self.count(sensor, (Measure::AddressScan, second), fill, reached);
    }

    fn beat(&mut self, sensor: u64, reached: Option<u64>) {
        let (mut sent, stamp) = (Vec::new(), self.seconds * 1000);
        let mut send = |shard, value: &[u8]| sent.extend((shard == shard_of(HOST)).then(|| (value.to_vec(), stamp)));
        self.packer(sensor).flush(reached.map(|second| START + second), &mut send).unwrap();
        self.messages.extend(sent);
    }

    fn packer(&mut self, sensor: u64) -> &mut WindowPacker {
        self.sensors.entry(sensor).or_insert_with(|| WindowPacker::new("sensor", Run(sensor)))
    }

    /// The notices, from a hub that is replaced before each message whose place `crashes` holds for.
    fn judged_with(&self, crashes: impl Fn(usize) -> bool) -> Vec<Value> {
        let bench = Bench::read(&[("behaviour.baseline.learning", "3600")]).unwrap();
        let (mut partition, mut notices) = (Partition::default(), Vec::new());
        for (place, (value, stamp)) in self.messages.iter().enumerate() {
            if crashes(place) {
                partition = Partition::load(&bench, &partition.save().unwrap()).unwrap();
            }
            let findings = partition.take(&bench, value, *stamp, &Counts::default()).unwrap();
            notices.extend(findings.iter().map(|it| serde_json::from_slice::<Value>(&notice::record(it).1).unwrap()));
        }
        notices
    }

    /// The `count` of each notice. Crashes must change nothing, not even an id.
    #[track_caller]
    fn judged(&self) -> Vec<u64> {
        let notices = self.judged_with(|_| false);
        assert_eq!(self.judged_with(|_| true), notices);
        notices.iter().map(|notice| notice["notice"]["count"].as_u64().unwrap()).collect()
    }
}

const SSH: behaviour::windows::Service = behaviour::windows::Service { protocol: 6, port: 22 };

#[test]
fn a_window_waits_for_every_sensor_and_its_notice_is_not_repeated() {
    let mut log = Log::of(4);
    (0..3).for_each(|sensor| log.scan(sensor.into(), 1, sensor * 10..sensor * 10 + 10, Some(5)));
    assert!(log.judged().is_empty());
    log.scan(3, 2, 30..40, Some(5));
    assert_eq!(log.judged(), [40]);
    (0..4).for_each(|sensor| log.scan(sensor, 7, 40..90, None));
    assert_eq!(log.judged(), [40]);
}

#[test]
fn a_message_that_is_delivered_twice_counts_once() {
    let mut log = Log::of(1);
    let fail = |tally: &mut Tally| _ = tally.add(12, 0);
    log.count(0, (Measure::SshGuessing, 1), fail, Some(5));
    log.messages.extend_from_within(..);
    assert!(log.judged().is_empty());
    log.count(0, (Measure::SshGuessing, 6), fail, Some(10));
    assert_eq!(log.judged(), [24]);
}

#[test]
fn a_sensor_that_is_silent_or_stuck_holds_a_window_up_only_for_a_while() {
    for is_heard in [false, true] {
        let mut log = Log::of(2);
        log.scan(0, 1, 0..30, Some(5));
        for _ in 0..15 {
            assert!(log.judged_with(|_| false).is_empty());
            log.seconds += 2;
            (0..=u64::from(is_heard)).for_each(|sensor| log.beat(sensor, Some(5 - 5 * sensor)));
        }
        assert_eq!(log.judged(), [30]);
    }
}

#[test]
fn an_outage_of_the_broker_is_not_taken_for_a_sensors_silence() {
    let mut log = Log::of(2);
    log.seconds = 3600;
    for sensor in 0..2 {
        log.scan(sensor.into(), 1, sensor * 20..sensor * 20 + 20, Some(5));
        log.scan(sensor.into(), 3000, 0..1, Some(3600));
    }
    assert_eq!(log.judged(), [40]);
}

#[test]
fn a_sensor_whose_clock_is_far_ahead_does_not_blind_the_others() {
    let mut log = Log::of(2);
    for step in 0..40 {
        log.seconds += 2;
        log.scan(0, 100_000 + 2 * u64::from(step), 200..201, Some(100_005 + 2 * u64::from(step)));
        log.scan(1, 2 * u64::from(step), step..step + 1, Some(5 + 2 * u64::from(step)));
    }
    assert_eq!(log.judged(), [25]);
}

#[test]
fn sensors_that_read_long_captures_one_after_another_are_added_up() {
    let mut log = Log::default();
    for sensor in 0..4 {
        log.scan(sensor.into(), 1, sensor * 7..sensor * 7 + 7, Some(5));
        log.scan(sensor.into(), 3000, 0..1, None);
    }
    let (bench, mut partition, mut metronome) =
        (Bench::read(&[]).unwrap(), Partition::default(), Metronome::new().unwrap());
    let mut place = 0;
    while let Some((value, stamp)) = log.messages.get(place) {
        partition.take(&bench, value, *stamp, &Counts::default()).unwrap();
        place += 1;
        if place == log.messages.len() && place < 100 {
            let later = stamp + 2500;
            log.messages.extend(metronome.beat(&partition).unwrap().into_iter().map(|(_, value)| (value, later)));
        }
    }
    assert_eq!((log.judged(), place), (vec![28], 8 + 5));
}

#[test]
fn a_baseline_lives_through_a_crash() {
    let mut log = Log::of(1);
    for (hour, megabytes) in [(0, 100), (1, 300), (2, 1300)] {
        let send = |tally: &mut Tally| _ = tally.add(1, megabytes << 20);
        log.count(0, (Measure::Baseline, hour * 3600), send, Some(hour * 3600 + 5));
    }
    assert_eq!(log.judged(), [1300 << 20]);
}

#[test]
fn a_checkpoint_that_is_cut_or_of_another_version_is_refused() {
    let (bench, bytes) = (Bench::read(&[]).unwrap(), Partition::default().save().unwrap());
    assert!(Partition::load(&bench, &bytes).is_ok() && Partition::load(&bench, &bytes[..bytes.len() - 1]).is_err());
    assert!(Partition::load(&bench, &[&[2], &bytes[1..]].concat()).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn crashes_change_no_notice(steps in prop::collection::vec((0..3_u64, 0..900_u64, 0..60_u8, 0..9_i64), 30), crashes: u32) {
        let mut log = Log::default();
        for (sensor, second, target, pause) in steps {
            log.seconds += pause;
            log.scan(sensor, second, target..target + 12, (pause > 0).then_some(second + 5));
        }
        prop_assert_eq!(log.judged_with(|place| crashes >> place & 1 == 1), log.judged_with(|_| false));
    }
}
