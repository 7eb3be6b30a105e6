use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wire::{Address, Timestamp};

use super::*;

const ROOMY: usize = 1 << 16;

fn at(seconds: u64) -> Timestamp {
    Timestamp::new(seconds, 0)
}

fn host(number: u32) -> Key {
    Key::of(Address::ipv4(number))
}

/// Deals events of a time, a host and a peer out among workers, and gives the whole windows.
fn add_up(events: &[(u64, u32, u32)], workers: usize) -> Vec<(usize, Window)> {
    let (mut merger, mut whole) = (Merger::new(workers), Vec::new());
    for worker in 0..workers {
        let mut collector = Collector::new([10], ROOMY);
        for (index, &(time, number, peer)) in events.iter().enumerate() {
            if index % workers == worker {
                collector.count(0, at(time), host(number), |tally| {
                    tally.add(1, peer.into()).see_peer(Address::ipv4(peer)).see_moment(at(time))
                });
            }
            whole.extend(merger.hand_in(worker, Some(at(time)), collector.take(Some(at(time)))));
        }
        whole.extend(merger.hand_in(worker, None, collector.take(None)));
    }
    whole
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn a_window_keeps_each_tally_as_it_is_however_it_stores_it(
        events in prop::collection::vec((0..6_u32, 0..3_u16, 0..5_u8, prop_oneof![0..3_u64, 0..1_u64 << 33]), 0..200),
    ) {
        let (mut window, mut model) = (Window::around(0, 10, ROOMY), std::collections::BTreeMap::<Key, Tally>::new());
        for (number, port, kind, size) in events {
            let service = Service { protocol: 6, port };
            let peer = if number == 5 { Address::ipv6(1) } else { Address::ipv4(port.into()) };
            let key = Key { peer: (number > 2).then(|| peer.to_ip()), service: (port > 0).then_some(service), ..host(number) };
            let add = |tally: &mut Tally| _ = match (kind, tally.touch(Timestamp(size))) {
                (0, tally) => tally.add(size, 0),
                (1, tally) => tally.add(1, size),
                (2, tally) => tally.see_peer(peer),
                (3, tally) => tally.see_value(Item::Service(service)),
                (_, tally) => tally.see_moment(Timestamp(size)),
            };
            add(model.entry(key.clone()).or_default());
            window.change(key.clone(), |_, tally| add(tally));
            prop_assert_eq!(&*window.get(&key).unwrap(), &model[&key]);
        }
        prop_assert_eq!(window.into_tallies().collect::<std::collections::BTreeMap<_, _>>(), model);
    }

    #[test]
    fn the_sum_is_the_same_for_any_number_of_workers_and_survives_encoding(
        mut events in prop::collection::vec((0..300_u64, 0..3_u32, 0..2000_u32), 0..1500),
        squeeze in 1..60_u64,
        workers in 2..5_usize,
    ) {
        events.iter_mut().for_each(|event| event.0 /= squeeze);
        events.sort_unstable();
        let alone = add_up(&events, 1);
        prop_assert_eq!(&add_up(&events, workers), &alone);
        for (_, window) in alone {
            prop_assert_eq!(Window::decode(&window.encode().unwrap(), ROOMY).unwrap(), window);
        }
    }
}

#[test]
fn a_window_of_version_1_is_read_and_written_as_ever() {
    let tally = |peers: &str| {
        let key = r#"{"host":"10.0.0.1","peer":null,"service":null,"name":null}"#;
        let tally =
            format!(r#"{{"count":2,"amount":0,"first":1,"last":2,"peers":{peers},"values":null,"moments":[7]}}"#);
        format!(r#"{{"version":1,"start":0,"seconds":5,"tallies":[[{key},{tally}]]}}"#)
    };
    let one = r#"{"hashes":[3793791033],"examples":[{"Host":"0.0.0.0"}]}"#;
    let two = r#"{"hashes":[2433363436,3793791033],"examples":[{"Host":"0.0.0.1"},{"Host":"0.0.0.0"}]}"#;
    for (count, text) in (0..).zip(["null", one, two].map(tally)) {
        let window = Window::decode(text.as_bytes(), ROOMY).unwrap();
        assert_eq!(String::from_utf8(window.encode().unwrap()).unwrap(), text);
        assert_eq!(window.into_tallies().map(|(_, tally)| tally.peers()).collect::<Vec<_>>(), [count]);
    }
}

#[test]
fn a_sketch_is_exact_at_first_and_close_after() {
    for (count, error) in [(255, 0.0), (1000, 0.2), (100_000, 0.2)] {
        let mut sketch = Sketch::default();
        (0..2 * count)
            .for_each(|number| sketch.insert(Item::Text(format!("name{}", number % count).into_bytes().into())));
        assert!((sketch.count() as f64 / f64::from(count) - 1.0).abs() <= error, "{} for {count}", sketch.count());
        assert_eq!(sketch.examples().len(), 5);
    }
}

#[test]
fn a_full_window_keeps_its_heaviest_tallies() {
    let mut window = Window::around(0, 10, 100);
    window.change(host(0), |_, tally| _ = tally.add(5, 0));
    (1..10_000).for_each(|number| window.change(host(number), |_, tally| _ = tally.add(1, 0)));
    assert!(window.keys() <= 100);
    assert_eq!((window.get(&host(0)).unwrap().count, window.evicted as usize + window.keys()), (5, 10_000));
}

#[test]
fn windows_close_after_the_clock_steps_back() {
    let (mut collector, mut merger) = (Collector::new([10], ROOMY), Merger::new(1));
    let mut starts = Vec::new();
    for time in [1000, 4_000_000_000, 1001, 1020] {
        collector.count(0, at(time), host(1), |tally| tally);
        let whole = merger.hand_in(0, Some(at(time)), collector.take(Some(at(time))));
        starts.extend(whole.iter().map(|(_, window)| window.start));
    }
    assert_eq!(starts, [1000, 4_000_000_000, 1000]);
}

#[test]
fn another_version_is_refused() {
    let error = Window::decode(br#"{"version":2,"start":0,"seconds":1,"tallies":[]}"#, ROOMY).unwrap_err();
    assert!(error.to_string().contains("version 2"));
}
