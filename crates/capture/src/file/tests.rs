use std::io::{Cursor, Read, Write};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use testkit::{Capture, udp};
use wire::{LinkType, Timestamp};

use crate::{Batch, Filter, FilterError, Input, ReadError, Reader};

/// A frame's number, time, link type, wire length and bytes.
type Seen = (u64, Timestamp, LinkType, u32, Vec<u8>);

fn drain(mut reader: Reader) -> (Vec<Seen>, Option<ReadError>) {
    let (mut seen, mut batch) = (Vec::new(), Batch::new());
    loop {
        match reader.fill(&mut batch) {
            Ok(true) => seen.extend(batch.frames().map(|f| (f.number, f.time, f.link, f.wire_length, f.data.to_vec()))),
            end => {
                assert!(!reader.fill(&mut batch).unwrap() && batch.is_empty());
                return (seen, end.err());
            }
        }
    }
}

fn read(file: &[u8]) -> (Vec<Seen>, Option<ReadError>) {
    testkit::offer_seed("captures", || file.to_vec());
    drain(Reader::new(Cursor::new(file.to_vec())).unwrap())
}

fn read_whole(file: &[u8]) -> Vec<Seen> {
    let (seen, error) = read(file);
    assert!(error.is_none(), "{error:?}");
    seen
}

fn sample(sizes: impl IntoIterator<Item = usize>) -> (Vec<u8>, Vec<Seen>) {
    let mut capture = Capture::new();
    capture.push_all(sizes.into_iter().enumerate().map(|(index, size)| vec![index as u8; size]));
    let seen = capture.records().iter().zip(1..).map(|(record, number)| {
        (number, Timestamp(record.time), LinkType::ETHERNET, record.data.len() as u32, record.data.clone())
    });
    (capture.pcap(), seen.collect())
}

fn words(big_endian: bool, words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| if big_endian { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
}

/// A word made of two 16-bit fields.
fn pair(big_endian: bool, first: u32, second: u32) -> u32 {
    if big_endian { first << 16 | second } else { second << 16 | first }
}

fn block(big_endian: bool, kind: u32, fields: &[u32], data: &[u8]) -> Vec<u8> {
    let mut body = [&words(big_endian, fields), data].concat();
    body.resize(body.len().next_multiple_of(4), 0);
    let size = body.len() as u32 + 12;
    [words(big_endian, &[kind, size]), body, words(big_endian, &[size])].concat()
}

fn section(big_endian: bool) -> Vec<u8> {
    block(big_endian, 0x0a0d_0d0a, &[0x1a2b_3c4d, pair(big_endian, 1, 0), u32::MAX, u32::MAX], &[])
}

fn mixed_pcapng() -> Vec<u8> {
    [
        section(false),
        block(false, 1, &[1, 2], &[]),
        block(false, 1, &[101, 0, pair(false, 9, 1), 9, pair(false, 14, 8), 100, 0], &[]),
        block(false, 6, &[1, 0, 2_000_003_000, 3, 60], b"raw"),
        block(false, 5, &[0, 0, 0], &[]),
        block(false, 3, &[3], b"si"),
        section(true),
        block(true, 1, &[pair(true, 113, 0), 0, pair(true, 9, 1), 0x82 << 24], &[]),
        block(true, 2, &[pair(true, 0, 7), 0, 5, 3, 3], b"old"),
    ]
    .concat()
}

#[test]
fn frames_survive_the_ends_of_batches_and_may_exceed_one() {
    let (file, expected) = sample((0..700).map(|index| if index == 300 { 600_000 } else { index * 3 }));
    let mut stored = tempfile::NamedTempFile::new().unwrap();
    stored.write_all(&file).unwrap();
    assert!(drain(Reader::open(&Input::File(stored.path().to_owned())).unwrap()).0 == expected);
    assert!(read_whole(&file) == expected);
}

#[test]
fn a_stream_is_passed_on_as_it_comes() {
    let (file, expected) = sample([10, 20]);
    let (output, mut input) = std::io::pipe().unwrap();
    input.write_all(&file[..55]).unwrap();
    let (mut reader, mut batch) = (Reader::new(output).unwrap(), Batch::new());
    assert!(reader.fill(&mut batch).unwrap());
    assert_eq!((batch.len(), batch.get(0).unwrap().data, reader.bytes_read()), (1, &[0; 10][..], 55));
    input.write_all(&file[55..]).unwrap();
    drop(input);
    assert_eq!(drain(reader).0, expected[1..]);
}

#[test]
fn pcap_comes_in_two_byte_orders_and_three_kinds() {
    for big_endian in [false, true] {
        for (magic, fraction, extra) in [(0xa1b2_c3d4, 7, 0), (0xa1b2_3c4d, 7999, 0), (0xa1b2_cd34, 7, 8)] {
            let headers = words(big_endian, &[magic, 0, 0, 0, 65535, 101, 5, fraction, 2, 9]);
            let file = [headers, vec![0xee; extra], b"hi".to_vec()].concat();
            assert_eq!(read_whole(&file), [(1, Timestamp(5_000_007), LinkType::RAW, 9, b"hi".to_vec())]);
        }
    }
}

#[test]
fn pcapng_sections_and_interfaces_keep_their_own_settings() {
    let expected = [
        (1, Timestamp(102_000_003), LinkType::RAW, 60, b"raw".to_vec()),
        (2, Timestamp(102_000_003), LinkType::ETHERNET, 3, b"si".to_vec()),
        (3, Timestamp(1_250_000), LinkType::LINUX_COOKED, 3, b"old".to_vec()),
    ];
    assert_eq!(read_whole(&mixed_pcapng()), expected);
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(data, flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

fn zstd(data: &[u8]) -> Vec<u8> {
    zstd::encode_all(data, 1).unwrap()
}

fn lz4(data: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_captures_may_have_several_members_or_be_cut() {
    let (file, expected) = sample([100, 200, 300]);
    for pack in [gzip, zstd, lz4] {
        let (first, second) = (pack(&file[..150]), pack(&file[150..]));
        assert_eq!(read_whole(&[&first[..], &second].concat()), expected);
        let (seen, error) = read(&[&first[..], &second[..11]].concat());
        assert_eq!(seen, expected[..1]);
        assert!(matches!(error, Some(ReadError::CutShort { packets: 1 })), "{error:?}");
    }
}

#[test]
fn damage_comes_after_all_that_precedes_it() {
    let (mut file, expected) = sample([10, 20, 30]);
    let (seen, error) = read(&file[..file.len() - 1]);
    assert_eq!(seen, expected[..2]);
    assert_eq!(error.unwrap().to_string(), "the capture is cut short after packet 2");

    file[24 + 26 + 11] = 0x7f;
    let (seen, error) = read(&file);
    assert_eq!(seen, expected[..1]);
    assert!(matches!(error, Some(error @ ReadError::Corrupt { packets: 1, .. }) if error.is_damage()));

    let (seen, error) = read(&[section(false), block(false, 6, &[0, 0, 0, 0, 0], &[])].concat());
    assert!(seen.is_empty() && error.unwrap().to_string().contains("interface that was not described"));
}

#[test]
fn what_is_not_a_capture_is_named() {
    let refusal = |file: &[u8]| Reader::new(Cursor::new(file.to_vec())).err().unwrap().to_string();
    assert_eq!(refusal(b""), "not a pcap or pcapng capture: it is empty");
    assert!(refusal(b"alert tcp any any -> any any (sid:1;)").ends_with("it looks like text"));
    assert!(refusal(&gzip(b"PK\x03\x04")).contains("zip archive"));
    assert!(refusal(&Capture::new().pcap()[..20]).ends_with("within the pcap header"));
    assert_eq!(refusal(&Capture::with_link_type(189).pcap()), "link type 189 is not supported");
}

#[test]
fn a_filter_leaves_frames_out_of_the_numbering() {
    let mut capture = Capture::new();
    capture.push_all(["10.0.0.2:53", "10.0.0.2:54", "10.0.0.3:53"].map(|dst| udp("10.0.0.1:999", dst, b"")));
    let filtered = |expression| {
        let mut reader = Reader::new(Cursor::new(capture.pcap())).unwrap();
        reader.set_filter(Filter::new(expression)?);
        reader.set_next_number(11);
        Ok(drain(reader))
    };
    let (seen, _) = match filtered("udp port 53") {
        Err(FilterError::LibraryMissing) => return eprintln!("skipped: libpcap is not installed"),
        outcome => outcome.unwrap(),
    };
    let numbers_and_times: Vec<_> = seen.iter().map(|frame| (frame.0, frame.1.0 - Capture::START)).collect();
    assert_eq!(numbers_and_times, [(11, 0), (12, 2000)]);
    let error = filtered("port port").unwrap().1.unwrap();
    assert!(!error.is_damage() && error.to_string().starts_with("bad capture filter \"port port\": "));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_spoilt_byte_loses_no_frame_before_it(at in 140..mixed_pcapng().len(), byte: u8) {
        let mut file = mixed_pcapng();
        let first = read_whole(&file).remove(0);
        file[at] = byte;
        let (seen, error) = read(&file);
        prop_assert_eq!(seen.first(), Some(&first));
        prop_assert!(error.is_none_or(|error| error.is_damage()));
    }
}
