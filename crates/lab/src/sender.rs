//! Sends frames in batches, each at its time.

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, MultiHeaders, sendmmsg};

use crate::socket::packet_socket;

/// The most frames in one system call, and so in one burst.
const BATCH: usize = 64;

/// How long an interface may refuse frames for want of room before that is an error.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Unlimited,
    FramesPerSecond(f64),
    BitsPerSecond(f64),
}

impl Pace {
    /// Gives each frame the time at which it is due.
    pub fn schedule<F: AsRef<[u8]>>(self, frames: impl IntoIterator<Item = F>) -> impl Iterator<Item = (Duration, F)> {
        frames.into_iter().scan(0.0, move |seconds, frame| {
            let due = Duration::try_from_secs_f64(*seconds).ok()?;
            *seconds += match self {
                Self::Unlimited => 0.0,
                Self::FramesPerSecond(rate) => 1.0 / rate,
                Self::BitsPerSecond(rate) => 8.0 * frame.as_ref().len() as f64 / rate,
            };
            Some((due, frame))
        })
    }
}

/// What the interface took, and how long that lasted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    pub frames: u64,
    pub bytes: u64,
    pub elapsed: Duration,
}

impl Sent {
    pub fn frames_per_second(&self) -> f64 {
        self.frames as f64 / self.elapsed.as_secs_f64()
    }
}

/// An AF_PACKET socket that sends. Frames pass the queueing layer, which keeps each flow on one queue.
#[derive(Debug)]
pub struct Sender {
    socket: OwnedFd,
}

impl Sender {
    /// Opens an interface of the calling thread's namespace.
    pub fn open(interface: &str) -> io::Result<Self> {
        Ok(Self { socket: packet_socket(interface, None)? })
    }

    pub fn send(&self, frames: impl IntoIterator<Item: AsRef<[u8]>>, pace: Pace) -> io::Result<Sent> {
        self.send_timed(pace.schedule(frames))
    }

    /// Sends each frame no earlier than its time from now. Frames that are due together share a system call.
    pub fn send_timed<F: AsRef<[u8]>>(&self, frames: impl IntoIterator<Item = (Duration, F)>) -> io::Result<Sent> {
        let mut headers = MultiHeaders::preallocate(BATCH, None);
        let (mut frames, mut batch, mut sent) = (frames.into_iter().peekable(), Vec::new(), Sent::default());
        let start = Instant::now();
        while let Some((due, _)) = frames.peek() {
            std::thread::sleep(due.saturating_sub(start.elapsed()));
            let now = start.elapsed();
            batch.extend(std::iter::from_fn(|| Some(frames.next_if(|(due, _)| *due <= now)?.1)).take(BATCH));
            self.send_batch(&mut headers, &batch)?;
            sent.frames += batch.len() as u64;
            sent.bytes += batch.drain(..).map(|frame| frame.as_ref().len() as u64).sum::<u64>();
        }
        Ok(Sent { elapsed: start.elapsed(), ..sent })
    }

    fn send_batch(&self, headers: &mut MultiHeaders<()>, batch: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let slices: Vec<_> = batch.iter().map(|frame| [IoSlice::new(frame.as_ref())]).collect();
        let (mut rest, start) = (&slices[..], Instant::now());
        while let Some([first]) = rest.first() {
            match sendmmsg(self.socket.as_raw_fd(), headers, rest, [None; BATCH], [], MsgFlags::empty()) {
                Ok(results) => rest = &rest[results.count()..],
                Err(Errno::ENOBUFS | Errno::EINTR) if start.elapsed() < PATIENCE => std::thread::yield_now(),
                Err(error) => {
                    return Err(io::Error::other(format!("cannot send a frame of {} bytes: {error}", first.len())));
                }
            }
        }
        Ok(())
    }
}
