//! Runs lapwing once, and measures it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use lab::{Inline, Pace, Veth};
use nix::time::ClockId;
use nix::unistd::Pid;
use tempfile::TempDir;
use testkit::Capture;

use crate::Result;
use crate::methods::{Feed, Load, Method};

const PACKETS_PER_FLOW: usize = 1000;
const SEGMENT: usize = 1448;
const PACE: Pace = Pace::FramesPerSecond(100_000.0);
const PATIENCE: Duration = Duration::from_secs(120);
/// Longer than any method holds frames back.
const QUIET: Duration = Duration::from_millis(50);
/// The address at which a routing sensor takes frames.
const ROUTER_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];

/// Nanoseconds for each packet.
pub struct Cost {
    pub lapwing: f64,
    /// On veth the kernel receives a frame on the sender's time. This is what capture adds to that.
    pub kernel: f64,
    pub lost: u64,
}

pub struct Bench {
    lapwing: PathBuf,
    rules: PathBuf,
    frames: Vec<Vec<u8>>,
    folder: TempDir,
    /// The sender's time with nobody listening.
    bare_sending: Duration,
}

/// Downloads that all go on at once.
fn traffic(packets: usize) -> Vec<Vec<u8>> {
    let text = include_bytes!("../../../../LICENSE").iter().copied().cycle();
    let body: Vec<u8> = text.take(SEGMENT * PACKETS_PER_FLOW).collect();
    let download = |flow: usize| {
        let mut capture = Capture::new();
        let mut connection = capture.tcp(&format!("10.0.{}.{}:40000", flow / 250, flow % 250 + 1), "198.18.0.1:80");
        connection.segment_size(SEGMENT).handshake().client("GET / HTTP/1.1\r\nHost: example.org\r\n\r\n");
        connection.server(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len() * 4 / 5));
        body[..body.len() * 4 / 5].chunks(4 * SEGMENT).for_each(|burst| _ = connection.server(burst));
        connection.close();
        capture.records().iter().map(|record| [&ROUTER_MAC, &record.data[ROUTER_MAC.len()..]].concat()).collect()
    };
    let flows: Vec<Vec<_>> = (0..packets.div_ceil(PACKETS_PER_FLOW).max(1)).map(download).collect();
    (0..flows[0].len()).flat_map(|index| flows.iter().map(move |flow| flow[index].clone())).collect()
}

/// Returns the CPU time that it took.
fn send(net: &Inline, frames: &[Vec<u8>]) -> Result<Duration> {
    let now = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
    let (sender, start) = (net.sender()?, now()?);
    sender.send(frames, PACE)?;
    Ok(now()? - start)
}

impl Bench {
    pub fn new(lapwing: &Path, rules: &Path, packets: usize) -> Result<Self> {
        let (frames, folder) = (traffic(packets), TempDir::new()?);
        Capture::new().push_all(frames.iter().cloned()).write(folder.path().join("traffic.pcap"))?;
        let net = Inline::bridged(Veth::default())?;
        let bare_sending = send(&net, &frames)?.min(send(&net, &frames)?);
        Ok(Self { lapwing: lapwing.canonicalize()?, rules: rules.canonicalize()?, frames, folder, bare_sending })
    }

    pub fn measure(&self, method: &Method, load: &Load) -> Result<Cost> {
        let is_routed = method.feed == Feed::Netfilter;
        let net = if is_routed { Inline::routed(Veth::default()) } else { Inline::bridged(Veth::default()) }?;
        if is_routed {
            net.sensor.run("iptables -A FORWARD -j NFQUEUE")?;
        }
        let mut run = self.start(&net, method, load)?;
        let cost = if method.feed == Feed::Memory {
            let (first, second) = (run.next_sample()?, run.next_sample()?);
            let lapwing = (second.cpu - first.cpu).as_nanos() as f64 / (second.seen - first.seen) as f64;
            Cost { lapwing, kernel: 0.0, lost: second.lost }
        } else {
            let (start, sent) = (run.cpu()?, self.frames.len() as u64);
            let sending = send(&net, &self.frames)?.saturating_sub(self.bare_sending);
            let spent = run.cpu_once_quiet()? - start;
            let (mut before, mut sample) = (None, run.next_sample()?);
            while sample.seen < sent && before.replace(sample.seen) != Some(sample.seen) {
                sample = run.next_sample()?;
            }
            let each = |time: Duration| time.as_nanos() as f64 / sent as f64;
            Cost { lapwing: each(spent), kernel: each(sending), lost: sample.lost + sent.saturating_sub(sample.seen) }
        };
        Ok(cost)
    }

    fn start(&self, net: &Inline, method: &Method, load: &Load) -> Result<Run> {
        let logs = TempDir::new_in(self.folder.path())?;
        let buffers = self.frames.len() + 8192;
        let fill = |word: &str| {
            let word = word.replace("{capture}", "../traffic.pcap").replace("{buffers}", &buffers.to_string());
            word.replace("{mib}", &(128 + buffers / 256).to_string())
        };
        let relief = load.relief.into_iter().flat_map(|relief| [relief, method.bypass_args]);
        let words = method.args.iter().copied().chain(relief).flat_map(str::split_whitespace);
        let mut command = net.sensor.command(&self.lapwing);
        command.args(["--runmode", "single", "--set", "stats.interval=1"]).args(words.map(fill));
        if load.has_rules {
            command.arg("-S").arg(&self.rules)
        } else {
            command.arg("--disable-detection")
        };
        let console = File::create(logs.path().join("console"))?;
        let child = command.current_dir(logs.path()).stdout(console.try_clone()?).stderr(console).spawn()?;
        let mut run = Run { child, logs };
        run.wait_for(|run| run.read("console").contains("engine started"))?;
        Ok(run)
    }
}

struct Sample {
    cpu: Duration,
    seen: u64,
    lost: u64,
}

struct Run {
    child: Child,
    logs: TempDir,
}

impl Run {
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.logs.path().join(name)).unwrap_or_default()
    }

    fn cpu(&self) -> Result<Duration> {
        Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id().try_into()?))?.now()?.into())
    }

    /// Waiting for the next counters would add the cost of idling.
    fn cpu_once_quiet(&self) -> Result<Duration> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let before = self.cpu()?;
            std::thread::sleep(QUIET);
            let now = self.cpu()?;
            if now - before < QUIET / 4 {
                return Ok(now);
            }
        }
        Err("lapwing stays busy without traffic".into())
    }

    fn wait_for(&mut self, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        while !holds(self) {
            if self.child.try_wait()?.is_some() || start.elapsed() > PATIENCE {
                return Err(self.read("console").lines().last().unwrap_or("lapwing says nothing").into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Waits for the next stats record.
    fn next_sample(&mut self) -> Result<Sample> {
        let length = |run: &Self| fs::metadata(run.logs.path().join("stats.log")).map_or(0, |file| file.len());
        let before = length(self);
        self.wait_for(|run| length(run) > before)?;
        let (cpu, text) = (self.cpu()?, self.read("stats.log"));
        let counter = |name: &str| {
            let line = text.lines().rev().find(|line| line.split_whitespace().next() == Some(name));
            line.and_then(|line| line.split_whitespace().last()?.parse().ok()).unwrap_or(0)
        };
        Ok(Sample { cpu, seen: counter("capture.seen"), lost: counter("capture.lost.total") })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
