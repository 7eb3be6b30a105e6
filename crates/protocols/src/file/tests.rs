use super::*;

fn open(settings: FileSettings) -> File {
    File::open(b"a", Direction::ToClient, BodyLimits::default(), &settings)
}

#[test]
fn hashes_span_appends_and_only_the_store_name_survives_a_gap() {
    let settings = FileSettings { md5: true, sha256: true, ..FileSettings::default() };
    let (mut whole, mut holed) = (open(settings.clone()), open(settings));
    holed.gap(1);
    for file in [&mut whole, &mut holed] {
        file.append(b"a");
        file.append(b"bc");
        assert_eq!(file.sha256(), None);
        file.close();
        assert!(hex::encode(file.sha256().unwrap()).starts_with("ba7816bf8f01cfea"));
    }
    assert_eq!(hex::encode(whole.md5().unwrap()), "900150983cd24fb0d6963f7d28e17f72");
    assert_eq!((whole.sha1(), holed.md5(), holed.state()), (None, None, FileState::Truncated));
}

#[test]
fn bytes_are_held_until_the_decision() {
    let settings = FileSettings { store: StoreDecision::Undecided, ..FileSettings::default() };
    let (mut kept, mut declined) = (open(settings.clone()), open(settings));
    kept.append(b"one");
    declined.append(b"one");
    declined.store().unwrap().decline();
    for (file, held, sids) in [(&mut kept, &b"onetwo"[..], &[7][..]), (&mut declined, b"", &[])] {
        file.store().unwrap().request(Some(7));
        file.append(b"two");
        let store = file.store().unwrap();
        assert_eq!((&store.drain()[..], &store.sids()[..]), (held, sids));
    }
}

#[test]
fn the_type_waits_for_enough_bytes() {
    let mut file = open(FileSettings { magic: true, ..FileSettings::default() });
    file.append(b"%PDF-1.7\n");
    assert_eq!(file.magic(), None);
    file.append(&[b'x'; 600]);
    assert_eq!(file.magic(), Some("PDF document, version 1.7"));
}

#[test]
fn the_type_outlasts_the_bytes_that_rules_are_shown() {
    let settings = FileSettings { magic: true, inspect: true, ..FileSettings::default() };
    let image = [&[0; 0x8001][..], b"CD001", &[0; 70_000]].concat();
    for limit in [0, 1000, 50_000] {
        for is_inspected in [false, true] {
            let limits = BodyLimits { limit, first_inspection: 2000, window: 500 };
            let mut file = File::open(b"a", Direction::ToClient, limits, &settings);
            for part in image.chunks(700) {
                file.append(part);
                file.content().into_iter().filter(|_| is_inspected).for_each(Body::mark_inspected);
            }
            assert_eq!(file.magic(), Some("ISO 9660 CD-ROM filesystem data"), "{limit} {is_inspected}");
        }
    }
}

#[test]
fn types_have_their_usual_words() {
    let mut program = vec![0; 400];
    for (at, bytes) in
        [(0, &b"MZ"[..]), (0x3c, b"\x40"), (0x40, b"PE\0\0\x64\x86"), (0x58, b"\x0b\x02"), (0x9c, b"\x03")]
    {
        program[at..at + bytes.len()].copy_from_slice(bytes);
    }
    let cases: [(&[u8], &str); 6] = [
        (&program, "PE32+ executable (console) x86-64, for MS Windows"),
        (b"GIF89a\x02\0\x03\0", "GIF image data, version 89a, 2 x 3"),
        (b"PK\x03\x04\x14\0\0\0\x08\0", "Zip archive data, at least v2.0 to extract, compression method=deflate"),
        (b"<HTML>\r\n", "HTML document, ASCII text, with CRLF line terminators"),
        (b"plain\n", "ASCII text"),
        (b"\0\x01", "data"),
    ];
    for (bytes, words) in cases {
        assert_eq!(magic::describe(bytes), words);
    }
}
