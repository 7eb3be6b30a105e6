//! Whole windows leave the workers for a thread that packs them, and that tells the hubs how far this sensor has come.

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use behaviour::Outlet;
use behaviour::windows::Window;

use crate::format::WindowPacker;
use crate::spool::{Batch, Outbox, Pace};
use crate::{Error, Topic, lock};

/// How long windows wait for others to share their messages.
const GATHERING: Duration = Duration::from_millis(500);
/// How often the hubs hear from a sensor that has no windows for them.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// The most tallies that wait to be packed. Further windows are discarded.
const MOST_WAITING: usize = 1 << 20;

pub struct Windows {
    tray: Mutex<Tray>,
    change: Condvar,
    outbox: Arc<Outbox>,
    pace: Pace,
}

#[derive(Default)]
struct Tray {
    windows: Vec<(usize, Window)>,
    tallies: usize,
    discarded: u64,
    complete_to: u64,
    is_finished: bool,
    is_closed: bool,
}

impl fmt::Debug for Windows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the windows for the hubs")
    }
}

impl Outlet for Windows {
    fn pass(&self, windows: Vec<(usize, Window)>, complete_to: Option<u64>) {
        let mut tray = lock(&self.tray);
        if tray.tallies >= MOST_WAITING && self.pace == Pace::Broker {
            tray = self
                .change
                .wait_while(tray, |tray| tray.tallies >= MOST_WAITING)
                .unwrap_or_else(PoisonError::into_inner);
        }
        if tray.tallies >= MOST_WAITING {
            tray.discarded += windows.len() as u64;
        } else {
            tray.tallies += windows.iter().map(|(_, window)| window.keys()).sum::<usize>();
            tray.windows.extend(windows);
        }
        (tray.complete_to, tray.is_finished) = (complete_to.unwrap_or(tray.complete_to), complete_to.is_none());
    }
}

impl Windows {
    pub fn new(outbox: Arc<Outbox>, pace: Pace) -> Self {
        Self { tray: Mutex::default(), change: Condvar::new(), outbox, pace }
    }

    /// Has [`Self::pack`] send what is left, and end.
    pub fn close(&self) {
        lock(&self.tray).is_closed = true;
        self.change.notify_all();
    }

    pub fn pack(&self, mut packer: WindowPacker) -> Result<(), Error> {
        let mut send = |shard: u8, value: &[u8]| {
            let mut batch = Batch::new(Topic::Windows);
            batch.push(shard.to_string().as_bytes(), value);
            self.outbox.put(&batch);
        };
        packer.flush(Some(0), &mut send)?;
        let mut last_sent = Instant::now();
        loop {
            let Tray { windows, discarded, complete_to, is_finished, is_closed, .. } = self.take();
            if discarded > 0 {
                self.outbox.discard(discarded, "windows come faster than they can be packed");
            }
            // Heartbeats would only fill the spool while the broker is away.
            let is_due = !windows.is_empty() || last_sent.elapsed() >= HEARTBEAT && !self.outbox.is_stalled();
            windows.into_iter().try_for_each(|(series, window)| packer.add(series, window, &mut send))?;
            if is_due || is_closed {
                packer.flush((!is_finished && !is_closed).then_some(complete_to), &mut send)?;
                last_sent = Instant::now();
            }
            if is_closed {
                return Ok(());
            }
        }
    }

    /// What has gathered in a while.
    fn take(&self) -> Tray {
        let waited = self.change.wait_timeout_while(lock(&self.tray), GATHERING, |tray| !tray.is_closed);
        let (mut tray, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let emptied = Tray { windows: Vec::new(), tallies: 0, discarded: 0, ..*tray };
        self.change.notify_all();
        std::mem::replace(&mut tray, emptied)
    }
}
