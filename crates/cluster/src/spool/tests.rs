use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::Topic;

/// Two messages, with `size` bytes in the first.
fn batch(number: u32, size: usize) -> Batch {
    let mut batch = Batch::new(Topic::Zeek);
    batch.push(number.to_string().as_bytes(), &vec![b'x'; size]);
    batch.push(b"", b"");
    batch
}

fn push(spool: &mut Spool, number: u32, size: usize) {
    spool.push(batch(number, size).to_bytes(), 2);
}

fn number_of(batch: &Batch) -> u32 {
    str::from_utf8(batch.messages().next().unwrap().0).unwrap().parse().unwrap()
}

/// Sends everything, and gives the numbers of the batches.
fn empty(spool: &mut Spool) -> Vec<u32> {
    let mut numbers = Vec::new();
    while let Some((ticket, batch)) = spool.take() {
        spool.settle(ticket, if batch.is_some() { 0 } else { ticket.messages });
        numbers.extend(batch.as_ref().map(number_of));
    }
    assert_eq!(spool.status().waiting, 0);
    numbers
}

fn open(folder: &Path) -> Spool {
    Spool::open(folder, SMALLEST_LIMIT).unwrap()
}

fn segments(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "spool")).collect()
}

/// The one segment of a spool that was given three batches, and then not closed.
fn abandoned() -> (TempDir, PathBuf, Vec<u8>) {
    let folder = TempDir::new().unwrap();
    let mut spool = open(folder.path());
    (0..3).for_each(|number| push(&mut spool, number, 10));
    let path = segments(folder.path()).remove(0);
    let bytes = fs::read(&path).unwrap();
    (folder, path, bytes)
}

#[test]
fn the_format_is_as_documented() {
    let (_folder, path, bytes) = abandoned();
    assert_eq!(path.file_name().unwrap(), "0000000000000001.spool");
    let body = b"\x01\x0a\0\0\x000xxxxxxxxxx\0\0\0\0\0";
    let heading = [&b"\x15\0\0\0\x02\0\0\0"[..], &crc32fast::hash(body).to_le_bytes(), b"\x01"].concat();
    assert!(
        bytes.starts_with(
            &[b"lapwing spool 1\n", &heading[..], &crc32fast::hash(&heading).to_le_bytes(), body].concat()
        )
    );
}

#[test]
fn an_end_torn_anywhere_costs_only_its_batch() {
    let (_folder, path, bytes) = abandoned();
    for length in 0..=bytes.len() {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(path.file_name().unwrap()), &bytes[..length]).unwrap();
        let mut spool = open(folder.path());
        let (size, filled) = ((bytes.len() - 16) / 3, length.saturating_sub(16));
        assert_eq!(spool.status().discarded > 0, filled % size > 0, "{length}");
        push(&mut spool, 9, 10);
        assert_eq!(empty(&mut spool), (0..(filled / size) as u32).chain([9]).collect::<Vec<_>>(), "{length}");
    }
}

#[test]
fn no_damaged_byte_is_sent_or_goes_uncounted() {
    let (_folder, path, bytes) = abandoned();
    for at in 16..bytes.len() {
        let (folder, mut damaged) = (TempDir::new().unwrap(), bytes.clone());
        damaged[at] ^= 0x40;
        fs::write(folder.path().join(path.file_name().unwrap()), damaged).unwrap();
        let mut spool = open(folder.path());
        let (numbers, size) = (empty(&mut spool), (bytes.len() - 16) / 3);
        let (hit, in_heading) = (((at - 16) / size) as u32, (at - 16) % size < 17);
        let expected: Vec<u32> = (0..3).filter(|&number| number < hit || number > hit && !in_heading).collect();
        assert_eq!((numbers, spool.status().discarded > 0), (expected, true), "{at}");
    }
}

#[test]
fn another_version_is_refused_and_left_alone() {
    let (folder, path, mut bytes) = abandoned();
    bytes[14] = b'2';
    fs::write(&path, &bytes).unwrap();
    let error = Spool::open(folder.path(), SMALLEST_LIMIT).err().unwrap().to_string();
    assert!(error.contains("another version"), "{error}");
    assert_eq!(fs::read(path).unwrap(), bytes);
}

#[test]
fn two_sensors_cannot_share_one() {
    let folder = TempDir::new().unwrap();
    let _first = open(folder.path());
    assert!(Spool::open(folder.path(), SMALLEST_LIMIT).err().unwrap().to_string().contains("another sensor"));
}

#[test]
fn what_the_disk_refuses_waits_in_memory_up_to_a_limit_and_in_order() {
    let parent = TempDir::new().unwrap();
    let (folder, away) = (parent.path().join("spool"), parent.path().join("away"));
    let mut spool = Spool::open(&folder, 1 << 30).unwrap();
    fs::rename(&folder, &away).unwrap();
    (0..40).for_each(|number| push(&mut spool, number, 1 << 20));
    assert_eq!((spool.status().waiting, spool.status().discarded), (2 * 31, 2 * 9));
    let (ticket, first) = spool.take().unwrap();
    assert!(first == Some(batch(0, 1 << 20)));
    spool.settle(ticket, 0);

    fs::rename(&away, &folder).unwrap();
    push(&mut spool, 40, 10);
    spool.close();
    drop(spool);
    assert_eq!(empty(&mut open(&folder)), (1..31).chain([40]).collect::<Vec<_>>());
}

#[test]
fn files_wait_for_room_where_traffic_is_discarded() {
    for (pace, is_lossless) in [(Pace::Traffic, false), (Pace::Broker, true)] {
        let folder = TempDir::new().unwrap();
        let outbox = Outbox::new(open(folder.path()), pace, Duration::from_secs(600));
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (0..30).for_each(|number| outbox.put(&batch(number, 100_000))));
            while !writer.is_finished() {
                if let Some((ticket, _)) = is_lossless.then(|| outbox.take()).flatten() {
                    outbox.settle(ticket, 0);
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        assert_eq!(outbox.status().discarded, if is_lossless { 0 } else { 40 });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Against a plain queue, with crashes between the steps.
    #[test]
    fn every_batch_is_sent_once_in_order_or_counted(steps in prop::collection::vec((0..12_u8, 0..200_000_usize), 0..150)) {
        let folder = TempDir::new().unwrap();
        let (mut spool, mut model, mut taken) = (open(folder.path()), VecDeque::new(), VecDeque::new());
        for ((step, size), number) in steps.into_iter().zip(0..) {
            match step {
                0..4 => {
                    let before = spool.status();
                    push(&mut spool, number, size);
                    match spool.status().discarded - before.discarded {
                        0 => model.push_back(number),
                        lost => prop_assert!(lost == 2 && before.bytes + size as u64 > SMALLEST_LIMIT - 100),
                    }
                }
                4..7 => {
                    let next = spool.take();
                    prop_assert_eq!(next.as_ref().map(|(_, it)| number_of(it.as_ref().unwrap())), model.get(taken.len()).copied());
                    taken.extend(next.map(|(ticket, _)| ticket));
                }
                7..10 => taken.pop_front().into_iter().for_each(|ticket| {
                    spool.settle(ticket, 0);
                    model.pop_front();
                }),
                10 => {
                    spool.rewind();
                    taken.clear();
                }
                _ => {
                    drop(spool);
                    spool = open(folder.path());
                    taken.clear();
                }
            }
            let on_disk: u64 = segments(folder.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
            prop_assert_eq!((spool.status().waiting, spool.status().bytes), (2 * model.len() as u64, on_disk));
            prop_assert!(on_disk <= SMALLEST_LIMIT);
        }
        spool.rewind();
        prop_assert_eq!(empty(&mut spool), Vec::from(model));
        spool.close();
        prop_assert!(segments(folder.path()).is_empty());
    }
}
