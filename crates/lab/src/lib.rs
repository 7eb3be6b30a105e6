//! Small networks on one Linux machine, for the testbed and for tests of live capture.
//!
//! ```
//! if lab::skipped() {
//!     return;
//! }
//! let net = Passive::new(Veth::default())?;
//! let sensor = net.sensor.command("lapwing").args(["-i", Passive::SENSOR]).spawn()?;
//! let sent = net.sender()?.send(&frames, Pace::FramesPerSecond(10_000.0))?;
//! assert_eq!(net.sensor.counters(Passive::SENSOR)?.received, sent.frames);
//! ```
//!
//! It needs root, iproute2, ethtool and util-linux, and changes nothing outside the namespaces that it makes.
#![cfg(target_os = "linux")]

mod counters;
mod layout;
mod listener;
mod namespace;
mod sender;
mod socket;
#[cfg(test)]
mod tests;
mod veth;

pub use counters::Counters;
pub use layout::{Balanced, Inline, Passive};
pub use listener::{Arrival, Listener};
pub use namespace::{Namespace, available, output_of, skipped};
pub use sender::{Pace, Sender, Sent};
pub use veth::Veth;
