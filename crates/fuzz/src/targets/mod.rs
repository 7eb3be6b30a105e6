//! The targets. Each takes any bytes, and fails by panicking: on any thread, and even where the engine catches it.

mod files;
mod pipeline;
mod protocol;
mod sensor;
mod shapes;
mod socket;

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

type Work = Box<dyn FnMut(&[u8])>;
type Start = fn() -> Work;

/// Besides these, each protocol of the registry is a target.
const TARGETS: [(&str, Start); 8] = [
    ("captures", files::captures),
    ("headers", files::headers),
    ("packets", pipeline::packets),
    ("dialogues", pipeline::dialogues),
    ("rules", pipeline::rules),
    ("shapes", shapes::shapes),
    ("settings", files::settings),
    ("socket", socket::commands),
];

static PANICS: AtomicUsize = AtomicUsize::new(0);

pub fn names() -> impl Iterator<Item = &'static str> {
    TARGETS.iter().map(|&(name, _)| name).chain(protocols::all().map(|(_, protocol)| protocol.name))
}

/// The seeds that a target has besides those that tests offer.
pub fn own_seeds(name: &str) -> Vec<Vec<u8>> {
    let lines = |text: &str| text.lines().map(Vec::from).collect();
    match name {
        "captures" | "headers" | "packets" => vec![pipeline::sample().pcap()],
        "rules" => lines(&sensor::rules()),
        "settings" => vec![sensor::SETTINGS.into()],
        "shapes" => shapes::SEEDS.map(Vec::from).into(),
        "socket" => socket::seeds(),
        _ => protocol::seeds(name),
    }
}

pub struct Target(Work);

impl Target {
    pub fn named(name: &str) -> Option<Self> {
        static WATCH: Once = Once::new();
        WATCH.call_once(watch);
        let listed = TARGETS.iter().find(|&&(known, _)| known == name).map(|(_, start)| start());
        listed.or_else(|| protocols::by_name(name).map(|id| protocol::parser(id.protocol()))).map(Self)
    }

    pub fn run(&mut self, input: &[u8]) {
        let before = PANICS.load(Ordering::SeqCst);
        (self.0)(input);
        assert_eq!(PANICS.load(Ordering::SeqCst), before, "a panic was caught");
    }
}

/// Counts panics, and has messages put into words, as that too works on the input.
fn watch() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::SeqCst);
        report(panic);
    }));
    log::set_logger(&Unheard).expect("no other logger");
    log::set_max_level(log::LevelFilter::Debug);
}

struct Unheard;

impl log::Log for Unheard {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        std::hint::black_box(record.args().to_string());
    }

    fn flush(&self) {}
}

/// Each line must be one JSON value.
#[track_caller]
fn assert_json_lines(text: &[u8]) {
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let read = str::from_utf8(line).ok().and_then(|line| serde_json::from_str::<serde::de::IgnoredAny>(line).ok());
        assert!(read.is_some(), "not JSON: {}", line.escape_ascii());
    }
}
