use std::net::{IpAddr, Ipv4Addr};

use behaviour::windows::{Key, Window};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

use super::*;

#[test]
fn identical_records_get_different_ids_which_are_their_keys() {
    let mut stamper = Stamper::new(Run(0xab));
    stamper.stamp(b"{\"a\":1}\n", "");
    let (key, value) = stamper.stamp(b"{\"a\":1}\n", r#","b":2"#);
    assert_eq!(value, br#"{"a":1,"b":2,"event_id":"1-00000000000000ab-2"}"#);
    let id = RecordId::from_key(key).unwrap();
    assert_eq!((id, id.to_string().as_bytes()), (RecordId { run: Run(0xab), serial: 2 }, key));
    assert_eq!(stamper.stamp(b"{}", "").1, br#"{"event_id":"1-00000000000000ab-3"}"#);
    assert!(RecordId::from_key(b"2-00000000000000ab-2").is_err());
}

#[test]
fn a_status_of_another_version_is_refused() {
    let status = Status { sensor: "north".into(), run: Run(u64::MAX), packets: 7, ..Status::default() };
    assert_eq!(Status::decode(&status.encode().unwrap()).unwrap(), status);
    assert!(Status::decode(br#"{"version":2}"#).unwrap_err().to_string().contains("version 2"));
}

#[test]
fn windows_are_shared_out_by_host_and_add_up_again() {
    let mut window = Window::around(600, 10, usize::MAX);
    for number in 0..40_000 {
        let host = IpAddr::V4(Ipv4Addr::from_bits(number));
        window.change(Key { host, peer: None, service: None, name: None }, |_, tally| _ = tally.add(number.into(), 1));
    }
    let (mut packer, mut messages) = (WindowPacker::new("north", Run(1)), Vec::new());
    let mut send = |shard, value: &[u8]| messages.push((shard, Windows::decode(value, usize::MAX).unwrap()));
    packer.add(3, window.clone(), &mut send).unwrap();
    packer.flush(Some(610), &mut send).unwrap();
    assert!(messages.len() > SHARDS.into());

    let (mut sum, mut latest) = (Window::around(600, 10, usize::MAX), [(0, 0); SHARDS as usize]);
    for (shard, Windows { progress, parts }) in messages {
        let (serial, complete_to) = &mut latest[usize::from(shard)];
        assert_eq!((progress.serial, *complete_to), (*serial + 1, 0), "a window came after it was said to be whole");
        (*serial, *complete_to) = (progress.serial, progress.complete_to);
        for (series, part) in parts {
            assert!(series == 3 && part.clone().into_tallies().all(|(key, _)| shard_of(key.host) == shard));
            sum.merge(part);
        }
    }
    assert!(latest.iter().all(|&(_, complete_to)| complete_to == 610));
    assert_eq!(sum, window);
}

/// About 2 MB, which compress to half.
fn large_rules(seed: u32) -> RuleText {
    let line = |number: u32| format!("# {}\n", hex::encode(Sha256::digest((seed << 20 | number).to_be_bytes())));
    RuleText::new((0..30_000).map(line).collect::<String>().into())
}

fn read(log: &mut RulesLog, messages: &[Message]) {
    messages.iter().for_each(|message| _ = log.take(message.key.as_bytes(), message.value.as_deref()));
}

#[test]
fn only_a_whole_set_of_rules_is_given() {
    let (old, new, mut log) = (large_rules(1), large_rules(2), RulesLog::default());
    let Publication { chunks, manifest } = Publication::of(&old).unwrap();
    assert!(chunks.len() > 1);
    read(&mut log, &chunks);
    assert_eq!(log.rules().unwrap(), None);
    read(&mut log, &[manifest]);

    let (removals, Publication { chunks, manifest }) = (log.removals(), Publication::of(&new).unwrap());
    read(&mut log, &chunks[1..]);
    assert!(log.rules().unwrap() == Some(old));
    read(&mut log, &[manifest]);
    assert!(log.rules().unwrap_err().to_string().contains("missing"));
    read(&mut log, &[Message { value: Some(vec![0; 9]), ..chunks[0].clone() }]);
    assert!(log.rules().unwrap_err().to_string().contains("digest"));
    read(&mut log, &chunks[..1]);
    read(&mut log, &removals);
    assert_eq!((log.version().as_deref(), log.removals().len()), (Some(new.version()), chunks.len()));
    assert!(log.rules().unwrap() == Some(new));
}

#[test]
fn a_manifest_cannot_ask_for_more_than_the_limits() {
    for (bytes, chunks) in [(LARGEST_RULES + 1, 1), (1, usize::MAX)] {
        let mut log = RulesLog::default();
        let manifest =
            format!(r#"{{"version":1,"publication":"1","time":0,"sha256":"","bytes":{bytes},"chunks":{chunks}}}"#);
        log.take(b"manifest", Some(manifest.as_bytes()));
        assert!(log.rules().unwrap_err().to_string().contains("may take 256 MiB"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn noise_is_refused(noise: Vec<u8>) {
        let mut log = RulesLog::default();
        log.take(b"manifest", Some(&noise));
        prop_assert!(log.rules().is_err() && Status::decode(&noise).is_err() && Windows::decode(&noise, 9).is_err());
    }
}
