use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;

use jiff::Zoned;
use tempfile::tempdir;

use super::file::RotatingFile;
use super::*;

/// A health and the warnings that it has given.
fn health() -> (Arc<Health>, Arc<Mutex<Vec<String>>>) {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = warnings.clone();
    (Health::new("the log", Arc::new(move |text| heard.lock().unwrap().push(text.to_owned()))), warnings)
}

fn plan(folder: &Path, name: &str, rotation: Rotation) -> FilePlan {
    FilePlan::new(NamePattern::new(folder, name).unwrap(), rotation)
}

fn send(sink: &Arc<Sink>, records: impl IntoIterator<Item: AsRef<[u8]>>) {
    let mut buffer = Buffer::new(sink.clone());
    for record in records {
        buffer.record(Timestamp::new(1_700_000_000, 0), |out| out.extend_from_slice(record.as_ref()));
    }
}

fn write(plan: FilePlan, records: impl IntoIterator<Item: AsRef<[u8]>>) {
    send(&Sink::file(plan, Sink::BLOCK_SIZE, health().0).unwrap(), records);
}

fn listing(folder: &Path) -> Vec<(String, String)> {
    let read =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap())).collect();
    files.sort();
    files
}

fn contents(folder: &Path) -> Vec<String> {
    let mut contents: Vec<_> = listing(folder).into_iter().map(|(_, text)| text).collect();
    contents.sort();
    contents
}

fn numbered(range: std::ops::Range<u32>) -> impl Iterator<Item = String> {
    range.map(|number| format!("line {number:04}\n"))
}

#[test]
fn a_log_is_appended_to_unless_told_otherwise() {
    let folder = tempdir().unwrap();
    let plan = plan(folder.path(), "a.log", Rotation::default());
    write(plan.clone(), ["one\n"]);
    write(plan.clone(), ["two\n"]);
    assert_eq!(contents(folder.path()), ["one\ntwo\n"]);
    write(FilePlan { append: false, ..plan }, ["three\n"]);
    assert_eq!(contents(folder.path()), ["three\n"]);
}

#[test]
fn rotation_by_size_falls_between_records() {
    let folder = tempdir().unwrap();
    write(plan(folder.path(), "a.log", Rotation { size: Some(25), ..Rotation::default() }), numbered(0..5));
    assert_eq!(contents(folder.path()), ["line 0000\nline 0001\n", "line 0002\nline 0003\n", "line 0004\n"]);
    assert_eq!(listing(folder.path())[0], ("a.log".into(), "line 0004\n".into()));
}

#[test]
fn rotation_by_time_follows_the_names_pattern_or_moves_the_file_aside() {
    let names_after_midnight = |pattern| {
        let folder = tempdir().unwrap();
        let rotation = Rotation { interval: Some(86_400), ..Rotation::default() };
        let mut file = RotatingFile::open(plan(folder.path(), pattern, rotation), &health().0).unwrap();
        let block = Block { bytes: b"x\n".to_vec(), marks: vec![Mark { end: 2, time: Timestamp(0) }] };
        for time in ["9000-01-01T23:59:58", "9000-01-01T23:59:59", "9000-01-02T00:00:00"] {
            file.write_at(&block, &health().0, &format!("{time}[+02:00]").parse::<Zoned>().unwrap());
        }
        listing(folder.path()).into_iter().filter(|(_, text)| !text.is_empty()).collect::<Vec<_>>()
    };
    let file = |name: &str, text: &str| (name.to_owned(), text.to_owned());
    assert_eq!(names_after_midnight("%F.log"), [file("9000-01-01.log", "x\nx\n"), file("9000-01-02.log", "x\n")]);
    assert_eq!(names_after_midnight("a.log"), [file("a.log", "x\n"), file("a.log.90000102T000000", "x\nx\n")]);
}

#[test]
fn a_budget_deletes_only_the_outputs_own_oldest_files() {
    let folder = tempdir().unwrap();
    let others = ["a.log.1", "a.log.bak", "a.log_1", "b.log.20200101T000000"];
    for name in others.into_iter().chain(["a.log.20200101T000000"]) {
        fs::write(folder.path().join(name), "from before\n").unwrap();
    }
    let rotation = Rotation { size: Some(20), budget: Some(60), ..Rotation::default() };
    write(plan(folder.path(), "a.log", rotation), numbered(0..20));
    let (kept, own): (Vec<_>, Vec<_>) =
        listing(folder.path()).into_iter().partition(|(name, _)| others.contains(&&name[..]));
    assert_eq!(kept.len(), others.len());
    let mut lines: Vec<_> = own.iter().flat_map(|(_, text)| text.split_inclusive('\n')).collect();
    lines.sort();
    assert_eq!(lines, numbered(14..20).collect::<Vec<_>>());
}

#[test]
fn a_pattern_owns_only_names_of_its_shape() {
    let pattern = NamePattern::new(Path::new(""), "eve-%Y-%m.json").unwrap();
    for name in ["eve-2023-11.json", "eve-2023-11.json.20231114T221320", "eve-2023-11.json.20231114T221320_2"] {
        assert!(pattern.owns(name), "{name}");
    }
    for name in ["eve-http-11.json", "eve-2023-11.json.gz", "eve-2023-11-14.json", "eve-"] {
        assert!(!pattern.owns(name), "{name}");
    }
    assert!(NamePattern::new(Path::new(""), "eve-%!.json").is_none());
}

#[test]
fn a_series_has_a_header_in_each_file_and_keeps_to_its_count() {
    let folder = tempdir().unwrap();
    let rotation = Rotation { size: Some(6), files: Some(3), ..Rotation::default() };
    let plan = FilePlan { series: true, header_length: 2, ..plan(folder.path(), "log.%s", rotation) };
    write(plan, ["A:00", "A:11", "A:22", "A:33", "A:44", "B:55"]);
    assert_eq!(contents(folder.path()), ["A:2233", "A:44", "B:55"]);
    assert!(listing(folder.path()).iter().all(|(name, _)| name.starts_with("log.1700000000")));
}

#[test]
fn lz4_files_hold_the_same_bytes() {
    let folder = tempdir().unwrap();
    write(FilePlan { lz4: Some(true), ..plan(folder.path(), "a.lz4", Rotation::default()) }, numbered(0..100));
    let mut text = String::new();
    lz4_flex::frame::FrameDecoder::new(fs::File::open(folder.path().join("a.lz4")).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, numbered(0..100).collect::<String>());
}

#[test]
fn reopening_lets_go_of_a_file_that_was_moved() {
    let folder = tempdir().unwrap();
    let sink = Sink::file(plan(folder.path(), "a.log", Rotation::default()), Sink::BLOCK_SIZE, health().0).unwrap();
    send(&sink, ["old\n"]);
    fs::rename(folder.path().join("a.log"), folder.path().join("a.log.1")).unwrap();
    sink.reopen();
    send(&sink, ["new\n"]);
    assert_eq!(listing(folder.path()), [("a.log".into(), "new\n".into()), ("a.log.1".into(), "old\n".into())]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_counted_reported_once_and_recovered_from() {
    let (folder, (health, warnings)) = (tempdir().unwrap(), health());
    let path = folder.path().join("a.log");
    std::os::unix::fs::symlink("/dev/full", &path).unwrap();
    let sink = Sink::file(plan(folder.path(), "a.log", Rotation::default()), Sink::BLOCK_SIZE, health.clone()).unwrap();
    send(&sink, numbered(0..3));
    send(&sink, numbered(3..5));
    assert_eq!(health.lost(), 5);
    assert!(
        matches!(&warnings.lock().unwrap()[..], [only] if only.starts_with("cannot write to the log: No space left"))
    );
    fs::remove_file(&path).unwrap();
    sink.reopen();
    send(&sink, ["back\n"]);
    assert_eq!(contents(folder.path()), ["back\n"]);
}

#[test]
fn a_record_cut_short_by_a_panic_is_left_out() {
    let folder = tempdir().unwrap();
    let sink = Sink::file(plan(folder.path(), "a.log", Rotation::default()), Sink::BLOCK_SIZE, health().0).unwrap();
    let mut buffer = Buffer::new(sink);
    let broken = |out: &mut Vec<u8>| {
        out.extend_from_slice(b"{\"half");
        std::panic::resume_unwind(Box::new(()));
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| buffer.record(Timestamp(0), broken))).unwrap_err();
    buffer.record(Timestamp(0), |out| out.extend_from_slice(b"whole\n"));
    buffer.flush();
    assert_eq!(contents(folder.path()), ["whole\n"]);
}

fn socket(path: &Path, kind: SocketKind, health: &Arc<Health>) -> Arc<Sink> {
    Sink::socket(SocketPlan { path: path.to_owned(), kind }, Sink::BLOCK_SIZE, health.clone()).unwrap()
}

#[test]
fn each_record_is_one_datagram_however_many_come_at_once() {
    let (folder, (health, _)) = (tempdir().unwrap(), health());
    let path = folder.path().join("socket");
    let reader = UnixDatagram::bind(&path).unwrap();
    send(&socket(&path, SocketKind::Datagram, &health), numbered(0..2000));
    let mut datagram = [0; 64];
    for line in numbered(0..2000) {
        let length = reader.recv(&mut datagram).unwrap();
        assert_eq!(&datagram[..length], line.as_bytes());
    }
    assert_eq!(health.lost(), 0);
}

#[test]
fn a_dead_socket_is_counted_and_tried_again() {
    let (folder, (health, warnings)) = (tempdir().unwrap(), health());
    let path = folder.path().join("socket");
    let sink = socket(&path, SocketKind::Stream, &health);
    send(&sink, numbered(0..3));
    while health.lost() < 3 {
        std::thread::yield_now();
    }
    let listener = UnixListener::bind(&path).unwrap();
    for line in ["to the first reader\n", "to its successor\n"] {
        send(&sink, [line]);
        let mut heard = String::new();
        BufReader::new(listener.accept().unwrap().0).read_line(&mut heard).unwrap();
        assert_eq!(heard, line);
    }
    assert_eq!((health.lost(), warnings.lock().unwrap().len()), (3, 1));
}

#[test]
fn a_stalled_reader_blocks_nothing() {
    let (folder, (health, warnings)) = (tempdir().unwrap(), health());
    let path = folder.path().join("socket");
    let _never_accepts = UnixListener::bind(&path).unwrap();
    let sink = socket(&path, SocketKind::Stream, &health);
    let record = vec![b'x'; relay::MAX_BACKLOG / 2];
    send(&sink, [&record; 5]);
    assert_eq!(health.lost(), 3);
    sink.close();
    assert_eq!(health.lost(), 5);
    assert!(matches!(&warnings.lock().unwrap()[..], [only] if only.contains("the reader is not keeping up")));
}

#[test]
fn a_folder_keeps_to_its_budget_and_spares_other_files() {
    let root = tempdir().unwrap();
    fs::write(root.path().join("notes"), "not the output's\n").unwrap();
    fs::write(root.path().join("0.own"), "00000").unwrap();
    let folder = Folder::open(root.path().into(), Some(10), |name| name.ends_with(".own"), health().0).unwrap();
    (1..4).for_each(|number| folder.append(&format!("{number}.own"), number.to_string().repeat(5).as_bytes()));
    assert_eq!(contents(root.path()), ["22222", "33333", "not the output's\n"]);
}
