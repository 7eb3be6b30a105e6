//! What each check and transform means, shown on single datagrams with and without prefilters.

use std::path::Path;
use std::sync::Arc;

use flow::tcp::Tracked;
use rules::Loader;
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp};

use crate::{Builder, Catalog, DetectSettings, Detector, Findings, RuleSet, Subject, Ungated};

fn compile(options: &str, settings: DetectSettings) -> Result<RuleSet, String> {
    let mut loader = Loader::new(Catalog::get(), rules::Options::default());
    loader.add_text(Path::new("test.rules"), &format!("alert ip any any -> any any ({options} sid:1;)"));
    let (mut builder, mut added) = (Builder::new(settings).unwrap(), Ok(()));
    let report = loader.finish(|rule| added = builder.add(rule).map_err(|diagnostic| diagnostic.message));
    assert_eq!(report.loaded, 1, "{options}: {:?}", report.diagnostics);
    added.map(|()| builder.finish().unwrap())
}

fn alerts(detector: &mut Detector, payload: &[u8]) -> bool {
    alerts_on(detector, &datagram(payload))
}

fn datagram(payload: &[u8]) -> testkit::Packet {
    testkit::udp("10.0.0.1:1000", "10.0.0.2:2000", payload)
}

fn alerts_on(detector: &mut Detector, packet: &testkit::Packet) -> bool {
    let bytes = packet.frame();
    let frame = Frame::new(&bytes, LinkType::ETHERNET, Timestamp::new(1, 0), 1);
    let (packet, mut findings) = (Packet::decode(&frame, &DecodeSettings::default()), Findings::default());
    detector
        .inspect(Subject { packet: &packet, pseudo: false, tracked: &Tracked::default(), flow: None }, &mut findings);
    !findings.alerts.is_empty()
}

fn detector(options: &str, settings: DetectSettings) -> Detector {
    Detector::new(Arc::new(compile(options, settings).unwrap()), Box::new(Ungated))
}

/// Each row has a rule's options, a payload that matches and one that does not.
fn assert_table(rows: &[(&str, &[u8], &[u8])]) {
    for &(options, matching, other) in rows {
        for prefilter in [true, false] {
            let mut detector = detector(options, DetectSettings { prefilter, ..DetectSettings::default() });
            let outcome = [matching, other].map(|payload| alerts(&mut detector, payload));
            assert_eq!(outcome, [true, false], "{options} with prefilter {prefilter}");
        }
    }
}

#[test]
fn contents_keep_to_their_windows() {
    assert_table(&[
        (r#"content:"Secret";"#, b"a Secret", b"a secret"),
        (r#"content:"Secret"; nocase;"#, b"a SECRET", b"a secre"),
        (r#"content:"ab"; offset:1; depth:3;"#, b"--ab", b"---ab"),
        (r#"content:"ab"; startswith;"#, b"ab-", b"-ab"),
        (r#"content:"ab"; endswith;"#, b"ab-ab", b"ab-"),
        (r#"content:"a"; content:"b"; distance:1; within:2;"#, b"a--b", b"ab"),
        (r#"content:"b"; content:"a"; distance:-2; within:1;"#, b"ab", b"a-b"),
        (r#"content:"a"; content:!"b"; within:1;"#, b"ab ac", b"ab ab"),
        (r#"content:"a"; content:!"z"; endswith;"#, b"aza", b"aaz"),
        (r#"content:!"z"; isdataat:!1,relative;"#, b"aza", b"aaz"),
        (r#"content:"a"; isdataat:!2,relative;"#, b"a---a-", b"a--"),
        (r#"dsize:3;"#, b"abc", b"abcd"),
    ]);
}

#[test]
fn an_earlier_match_is_retried_for_a_later_relative_one() {
    assert_table(&[
        (r#"content:"a"; content:"b"; within:1; content:"c"; within:1;"#, b"ab ab abc", b"ab ac bc"),
        (r#"pcre:"/a+/"; content:"b"; within:1;"#, b"aac aab", b"aac b"),
        (r#"content:"k="; pcre:"/^\d{2}$/R";"#, b"k=x&k=12", b"k=12&k=x"),
        (r#"content:"n"; byte_test:1,>,8,0,relative;"#, b"n\x01n\x09", b"n\x01n\x08"),
    ]);
}

#[test]
fn a_pattern_with_no_good_literal_is_found_by_its_shape() {
    assert_table(&[
        (r#"pcre:"/ \d\d-\d{7} /";"#, b"EIN 12-3456789 ", b"EIN 12-345678 "),
        (r#"content:"="; pcre:"/^\s*java\s*script/Ri";"#, b"src= Java Script", b"javascript=java"),
        (r#"pcre:!"/ \d\d-\d{7} /";"#, b"none", b" 12-3456789 "),
    ]);
}

#[test]
fn rules_on_odd_packets_see_them_among_ordinary_ones() {
    let ordinary = datagram(b"abcdefgh");
    for (options, odd) in [
        ("sameip;", testkit::udp("10.0.0.1:1000", "10.0.0.1:2000", "a")),
        ("ttl:<8;", ordinary.clone().ttl(7)),
        ("ttl:<9;", ordinary.clone().ttl(8)),
        ("ipopts:nop;", ordinary.clone().options(&[1, 1, 1, 0])),
        ("fragbits:M;", ordinary.fragment(0, true, ordinary.payload())),
        ("fragbits:!M; fragoffset:>0;", ordinary.fragment(8, false, "a")),
        ("decode-event:udp.hlen_too_small;", testkit::ip("10.0.0.1", "10.0.0.2", 17, "a")),
    ] {
        let mut detector = detector(options, DetectSettings::default());
        let outcome = [&ordinary, &odd, &ordinary].map(|packet| alerts_on(&mut detector, packet));
        assert_eq!(outcome, [false, true, false], "{options}");
    }
}

#[test]
fn numbers_are_read_tested_and_followed() {
    assert_table(&[
        ("byte_test:2,=,258,0;", b"\x01\x02", b"\x02\x01"),
        ("byte_test:2,=,258,0,little;", b"\x02\x01", b"\x02"),
        ("byte_test:4,>,99,0,string,dec;", b" 100", b"99xx"),
        ("byte_test:0,=,1234,1,string,dec;", b"-1234", b"-123"),
        ("byte_test:1,=,3,0,bitmask 0x30;", b"\xf0", b"\xe0"),
        (r#"byte_jump:1,0; content:"x"; within:1;"#, b"\x02--x", b"\x03--x"),
        (r#"byte_jump:1,0,align,from_beginning; content:"x"; within:1;"#, b"\x01---x", b"\x01x---"),
        (r#"byte_extract:1,0,gap; content:"x"; distance:gap; within:1;"#, b"\x02--x", b"\x01--x"),
        ("byte_math:bytes 1,offset 0,oper *,rvalue 3,result n; byte_test:1,=,n,1;", b"\x02\x06", b"\x02\x05"),
        ("asn1:oversize_length 2,absolute_offset 0;", b"\x04\x03abc", b"\x04\x02abc"),
        ("entropy:value >1.5;", b"abcd", b"abab"),
    ]);
}

#[test]
fn decoded_and_transformed_bytes_are_inspected() {
    assert_table(&[
        (r#"content:"b="; base64_decode:relative; base64_data; content:"hi!";"#, b"b=aGkh&", b"b=hi!"),
        (r#"udp.hdr; to_md5; bsize:16; udp.hdr; content:"|00 09|"; offset:4;"#, b"a", b"ab"),
        (r#"udp.hdr; xor:"ff"; content:"|ff f6|"; offset:4;"#, b"a", b"ab"),
    ]);
}

#[test]
fn backtracking_is_bounded_and_counted() {
    let options = r#"content:"a"; content:"a"; within:9; content:"a"; within:9; content:"b"; within:9;"#;
    let mut detector = detector(options, DetectSettings { prefilter: false, ..DetectSettings::default() });
    assert!(!alerts(&mut detector, &[b'a'; 1400]));
    assert_eq!(detector.counters().exhausted, 1);
}

#[test]
fn rules_that_cannot_work_say_why() {
    for (options, reason) in [
        (r#"pcre:"/a(/";"#, "missing closing parenthesis"),
        (
            r#"http.uri; content:"a"; http.stat_code; content:"2";"#,
            "`http.stat_code` does not exist in the protocol and direction",
        ),
        (r#"http.uri; content:"a"; dns.rcode:3; tls.sni; content:"b";"#, "does not exist in the protocol"),
        ("app-layer-event:http.no_such_thing;", "there is no event"),
        ("geoip:src,NL;", "geoip-database"),
        ("ip.src; dataset:isset,absent,type ip,load absent.lst;", "cannot read absent.lst"),
    ] {
        let message = compile(options, DetectSettings::default()).err().unwrap();
        assert!(message.contains(reason), "{options}: {message}");
    }
}

#[test]
fn a_saved_set_survives_a_crash_and_a_torn_journal() {
    let folder = tempfile::tempdir().unwrap();
    let lists = crate::ListSettings { data_dir: folder.path().into(), ..Default::default() };
    let settings = || DetectSettings { lists: lists.clone(), ..DetectSettings::default() };
    let options = "udp.hdr; pcrexform:\"(?s)^....(..)\"; dataset:set,sizes,type string,state sizes.lst;";

    let mut crashed = detector(options, settings());
    assert_eq!([&b"a"[..], b"b", b"cc"].map(|payload| alerts(&mut crashed, payload)), [true, false, true]);
    let journal = folder.path().join("sizes.lst.journal");
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap() + "+AA").unwrap();

    let mut restarted = detector(options, settings());
    assert_eq!([&b"a"[..], b"cc", b"ddd"].map(|payload| alerts(&mut restarted, payload)), [false, false, true]);
    restarted.rules().save_datasets().unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("sizes.lst")).unwrap(), "AAk=\nAAo=\nAAs=\n");
    assert!(!journal.exists());
}
