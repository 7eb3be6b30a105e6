//! Running the program on a flood, and measuring it from outside.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::flood::{Flood, PROBES};

/// The rules after the first give the floods something to make the sensor keep.
const RULES: &str = r#"
alert http any any -> any any (msg:"innocent"; http.uri; content:"/probe"; sid:1;)
alert tcp any any -> any any (content:"not in any stream"; sid:2;)
alert http any any -> any any (http.request_body; content:"not in any body"; sid:3;)
alert tcp any any -> any any (file.data; content:"not in any file"; sid:4;)
alert udp any any -> any any (content:"remember"; pcre:"/( +)/, flow:text"; noalert; sid:5;)
alert udp any any -> any any (content:"count"; detection_filter:track by_src, count 5, seconds 3600; sid:6;)
"#;

const CAPS: [&str; 7] = [
    "flow.memcap",
    "stream.memcap",
    "stream.reassembly.memcap",
    "defrag.memcap",
    "app-layer.memcap",
    "app-layer.protocols.http.byterange.memcap",
    "detect.thresholds.memcap",
];

/// Other limits are lifted, so that the caps alone must hold.
const SETTINGS: [&str; 4] = [
    "stream.reassembly.depth=0",
    "defrag.trackers=100000000",
    "defrag.max-frags=100000000",
    "outputs.1.eve-log.filename=/dev/null",
];

/// The caps that a flood does not aim at are smaller by this factor, which keeps the bound on memory tight.
const OTHER_CAPS: u64 = 32;

/// A run that takes this much memory over eight times its caps, or this long, is killed.
const MOST_MEMORY: u64 = 1 << 30;
const MOST_TIME: Duration = Duration::from_secs(900);

/// The unit of the times under /proc.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Trial<'a> {
    pub program: &'a Path,
    pub arguments: &'a [String],
    /// The bytes of each cap that the flood aims at.
    pub cap: u64,
}

#[derive(Debug)]
pub struct Measured {
    pub frames: u64,
    pub peak: u64,
    /// The sum of all caps.
    pub allowed: u64,
    pub cpu_seconds: f64,
    /// Whether every request of the innocent connection raised its alert.
    pub alerted: bool,
    /// The first of the flood's counters that counted, with its value.
    pub shed: Option<(&'static str, u64)>,
}

impl Trial<'_> {
    pub fn run(&self, flood: &Flood, size: u64) -> Result<Measured, Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        let read = |name: &str| fs::read_to_string(folder.path().join(name));
        fs::write(folder.path().join("rules"), RULES)?;
        let caps = CAPS.map(|name| (name, if flood.caps.contains(&name) { self.cap } else { self.cap / OTHER_CAPS }));
        let allowed = caps.iter().map(|(_, bytes)| bytes).sum();

        let mut command = Command::new(fs::canonicalize(self.program)?);
        command.args(["-r", "-", "-S", "rules", "-k", "none", "--threads", "1"]).current_dir(&folder);
        command.args(caps.map(|(name, bytes)| format!("--set={name}={bytes}")));
        command.args(SETTINGS.map(|setting| format!("--set={setting}"))).args(self.arguments);
        let mut child = command.stdin(Stdio::piped()).stderr(File::create(folder.path().join("console"))?).spawn()?;
        let input = child.stdin.take().ok_or("the program has no input")?;
        let (frames, (peak, cpu_seconds)) = std::thread::scope(|scope| {
            let watching = scope.spawn(|| watch(&mut child, 8 * allowed + MOST_MEMORY));
            (flood.write(size, input), watching.join().unwrap_or_default())
        });
        let status = child.wait()?;
        if !status.success() {
            return Err(format!("{status}, at {} MiB: {}", peak >> 20, read("console")?).into());
        }

        let stats = read("stats.log")?;
        let counted = |&wanted: &&'static str| {
            let line = stats.lines().rfind(|line| line.split(' ').next() == Some(wanted))?;
            Some((wanted, line.rsplit(' ').next()?.parse().ok()?))
        };
        Ok(Measured {
            frames: frames?,
            peak,
            allowed,
            cpu_seconds,
            alerted: read("fast.log")?.matches("innocent").count() == 1 + PROBES,
            shed: flood.counters.iter().find_map(counted),
        })
    }
}

/// Follows a process until it has ended, and gives its greatest resident memory and its processor time.
fn watch(child: &mut Child, most_memory: u64) -> (u64, f64) {
    let (start, mut peak, pid) = (Instant::now(), 0, child.id());
    let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let kibibytes = |status: String| status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok();
    while let Some(resident) = kibibytes(read("status")) {
        peak = resident << 10;
        if peak > most_memory || start.elapsed() > MOST_TIME {
            // It may have ended by itself meanwhile.
            let _ = child.kill();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let stat = read("stat");
    let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    (peak, user_and_system.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND)
}
