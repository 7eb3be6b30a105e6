//! The agent that sends traffic, and watches what an inline sensor passes on.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use lab::Listener;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use socket2::{SockFilter, SockRef};
use tempfile::TempDir;

use super::process::{Process, confine};
use super::{Agent, is_abandoned, usage, wait_until};
use crate::error::Context;
use crate::profile::{fill, words};
use crate::setup::Sending;
use crate::traffic::file::{Size, write_capture};
use crate::traffic::schedule::{Kind, Stream, evenly, merge};
use crate::traffic::template::Template;
use crate::traffic::{Background, Block, probes};
use crate::{Result, Traffic};

const TCPREPLAY: &str = "tcpreplay --quiet --intf1={interface} {capture}";

/// Another sender may take this much longer than the traffic lasts, to start and to finish, before it is stopped.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Does all that would otherwise delay the first frame.
    Prepare(Box<Job>),
    /// Answered by [`Sent`].
    Send,
    /// Sends so many fences, and is answered by their serial numbers.
    Fence(u16),
    /// Answered by [`Passed`].
    Finish,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub traffic: Traffic,
    pub sending: Sending,
    pub attacks: Vec<Template>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sent {
    pub size: Size,
    pub seconds: f64,
    /// The share of the rate asked for that was reached.
    pub pace: f64,
    pub probes: u16,
    pub first_attack: u16,
    pub attacks: u16,
}

/// What came out at the far side of an inline sensor.
#[derive(Debug, Serialize, Deserialize)]
pub struct Passed {
    pub frames: u64,
    /// Of each probe, in microseconds and in rising order.
    pub latencies: Vec<f64>,
}

pub(super) struct Sender {
    interfaces: Vec<String>,
    socket: lab::Sender,
    prepared: Option<Prepared>,
    /// Numbers go on from trial to trial, so that an engine that stays up sees new flows.
    next_copy: u32,
    next_attack: u16,
    next_fence: u16,
}

struct Prepared {
    job: Job,
    background: Background,
    other_sender: Option<OtherSender>,
    /// For probes as they leave and as they return, with the far interface's count of frames.
    watch: Option<([Listener; 2], u64)>,
}

/// A command that sends the background traffic. Probes and attacks still come from here.
struct OtherSender {
    words: Vec<String>,
    folder: TempDir,
    frames: u64,
}

impl Agent for Sender {
    type Request = Request;

    fn new(interfaces: Vec<String>) -> Result<Self> {
        let name = interfaces.first().ok_or("the sender has no interface")?;
        let socket = lab::Sender::open(name).context(format_args!("cannot send on {name}"))?;
        Ok(Self { interfaces, socket, prepared: None, next_copy: 0, next_attack: 0, next_fence: 0 })
    }

    fn handle(&mut self, request: Request) -> Result<Value> {
        Ok(match request {
            Request::Prepare(job) => json!(self.prepare(*job)?),
            Request::Send => json!(self.send()?),
            Request::Fence(count) => json!(self.fence(count)?),
            Request::Finish => json!(self.finish()?),
        })
    }
}

impl Sender {
    fn prepare(&mut self, job: Job) -> Result {
        confine(std::process::id(), job.sending.sender_affinity.as_ref())?;
        let background = Background::load(&job.traffic)?;
        let other_sender = job.sending.sender.as_ref().map(|line| self.other_sender(line, &background)).transpose()?;
        let watch = match &self.interfaces[..] {
            [near, far] => Some(([watch_probes(near)?, watch_probes(far)?], usage::interface(far)?.received)),
            _ => None,
        };
        self.prepared = Some(Prepared { job, background, other_sender, watch });
        Ok(())
    }

    fn other_sender(&mut self, line: &str, background: &Background) -> Result<OtherSender> {
        let (line, folder) = (if line == "tcpreplay" { TCPREPLAY } else { line }, tempfile::tempdir()?);
        let (capture, mut size) = (folder.path().join("traffic.pcap"), Size::default());
        if line.contains("{capture}") {
            let frames = background.stream(self.next_copy).inspect(|timed| advance(&mut self.next_copy, timed.copy));
            size = write_capture(&capture, Box::new(frames))?;
        }
        let values = [("interface", self.interfaces[0].clone()), ("capture", capture.display().to_string())];
        let words = words(line)?.iter().map(|word| fill(word, &values)).collect();
        Ok(OtherSender { words, folder, frames: size.frames })
    }

    fn send(&mut self) -> Result<Sent> {
        let Prepared { job, background, other_sender, .. } = self.prepared.as_ref().ok_or("nothing is prepared")?;
        let (seconds, probe) = (job.traffic.seconds, probes::probe());
        let probes = evenly(&probe, Kind::Probe, 0, probes::count(background.frames_per_second(), seconds), seconds);
        let own = merge(probes, job.traffic.attacks(&job.attacks, self.next_attack));
        let mut sent = Sent { first_attack: self.next_attack, ..Sent::default() };
        if let Some(other) = other_sender {
            let (before, start) = (usage::interface(&self.interfaces[0])?, Instant::now());
            let process = Process::start(&other.words, other.folder.path())?;
            play(&self.socket, own, seconds, &mut sent, &mut self.next_copy)?;
            // The time that it takes to exit is not part of its pace.
            let (mut count, mut elapsed) = (usage::interface(&self.interfaces[0])?.sent, start.elapsed());
            wait_until(GRACE, || {
                let now = usage::interface(&self.interfaces[0])?.sent;
                if now != count {
                    (count, elapsed) = (now, start.elapsed());
                }
                Ok(process.has_ended())
            })?;
            process.check_status()?;
            drop(process);
            let after = usage::interface(&self.interfaces[0])?;
            let size = Size { frames: after.sent - before.sent, bytes: after.sent_bytes - before.sent_bytes };
            let share = size.frames as f64 / (other.frames + sent.size.frames) as f64;
            let elapsed = elapsed.as_secs_f64().max(seconds);
            sent = Sent { size, seconds: elapsed, pace: share.min(1.0) * seconds / elapsed, ..sent };
        } else {
            play(&self.socket, merge(background.stream(self.next_copy), own), seconds, &mut sent, &mut self.next_copy)?;
        }
        self.next_attack = self.next_attack.wrapping_add(sent.attacks);
        Ok(sent)
    }

    fn fence(&mut self, count: u16) -> Result<Vec<u32>> {
        let fence = probes::fence();
        let fences: Vec<_> = evenly(&fence, Kind::Probe, self.next_fence, count, 0.0).collect();
        self.next_fence = self.next_fence.wrapping_add(count);
        self.socket.send(fences.iter().map(|timed| &timed.frame), lab::Pace::Unlimited)?;
        Ok(fences.iter().map(|timed| timed.copy).collect())
    }

    fn finish(&mut self) -> Result<Option<Passed>> {
        let Some(([near, far], before)) = self.prepared.take().and_then(|prepared| prepared.watch) else {
            return Ok(None);
        };
        let departures = probe_times(&near)?;
        let latency = |(serial, arrival): (u16, SystemTime)| arrival.duration_since(*departures.get(&serial)?).ok();
        let mut latencies: Vec<_> = probe_times(&far)?.into_iter().filter_map(latency).collect();
        latencies.sort();
        let latencies = latencies.iter().map(|latency| latency.as_secs_f64() * 1e6).collect();
        Ok(Some(Passed { frames: usage::interface(&self.interfaces[1])?.received.saturating_sub(before), latencies }))
    }
}

fn advance(next: &mut u32, copy: u32) {
    *next = copy.wrapping_add(1).max(*next);
}

/// Sends until the frames or the time run out. A sender that has fallen behind does not make the trial longer.
fn play(socket: &lab::Sender, frames: Stream, seconds: f64, sent: &mut Sent, next_copy: &mut u32) -> Result {
    let (start, mut first_unsent, mut last_attack) = (Instant::now(), seconds, None);
    let frames = frames.map_while(|timed| {
        if is_abandoned() {
            return None;
        }
        match timed.kind {
            Kind::Background if start.elapsed().as_secs_f64() > seconds => {
                first_unsent = timed.due.as_secs_f64();
                return None;
            }
            Kind::Background => advance(next_copy, timed.copy),
            Kind::Probe => sent.probes += 1,
            Kind::Attack => sent.attacks += u16::from(last_attack.replace(timed.copy) != Some(timed.copy)),
        }
        Some((timed.due, timed.frame))
    });
    let lab::Sent { frames, bytes, elapsed } = socket.send_timed(frames)?;
    let seconds = elapsed.as_secs_f64().max(seconds);
    *sent = Sent { size: Size { frames, bytes }, seconds, pace: first_unsent / seconds, ..*sent };
    Ok(())
}

/// A listener that the kernel wakes for nothing but frames from the probes' addresses.
fn watch_probes(interface: &str) -> Result<Listener> {
    const LOAD_HALF_WORD: u16 = 0x28;
    const JUMP_IF_EQUAL: u16 = 0x15;
    const RETURN: u16 = 0x06;
    let listener = Listener::open(interface).context(format_args!("cannot listen on {interface}"))?;
    SockRef::from(&listener).attach_filter(&[
        SockFilter::new(LOAD_HALF_WORD, 0, 0, probes::SOURCE_ADDRESS as u32),
        SockFilter::new(JUMP_IF_EQUAL, 0, 1, Block::PROBES.0.to_bits() >> 16),
        SockFilter::new(RETURN, 0, 0, u32::MAX),
        SockFilter::new(RETURN, 0, 0, 0),
    ])?;
    Ok(listener)
}

fn probe_times(listener: &Listener) -> Result<HashMap<u16, SystemTime>> {
    let mut times = HashMap::new();
    while let Some(arrival) = listener.receive(Duration::ZERO)? {
        times.extend(probes::serial(&arrival.frame).map(|serial| (serial, arrival.time)));
    }
    Ok(times)
}
