//! What is sent. Each source is a few `template`s of flows, and `schedule` plays copies of them under new addresses.

pub mod attacks;
pub mod file;
pub mod probes;
pub mod schedule;
mod sources;
pub mod template;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::file::export;
pub use self::sources::Background;
use crate::Result;
use crate::error::within;

/// The factors that give a rate. Each displaces the others.
pub const RATES: [&str; 3] = ["mbps", "pps", "flows-per-second"];

const ETHERNET_HEADER: usize = 14;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, rename_all = "kebab-case")]
#[group(skip)]
pub struct Traffic {
    /// The background traffic
    pub source: Source,
    /// The capture to loop; for a mix, a capture or a folder of them, each a template
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// The rate in megabits a second [default: 100, or a capture's own timing]
    #[arg(long, group = "rate")]
    pub mbps: Option<f64>,
    /// The rate in frames a second
    #[arg(long, group = "rate")]
    pub pps: Option<f64>,
    /// The rate in new flows a second
    #[arg(long, group = "rate")]
    pub flows_per_second: Option<f64>,
    /// How long the traffic lasts
    #[arg(long, default_value_t = Self::default().seconds)]
    pub seconds: f64,
    /// Bytes in a UDP frame or a full TCP one, from the Ethernet header on
    #[arg(long, default_value_t = Self::default().frame_size)]
    pub frame_size: usize,
    /// Put the text "testbed-marker" in each UDP frame
    #[arg(long)]
    pub marker: bool,
    /// Bytes that a TCP flow sends in a burst before they are acknowledged
    #[arg(long, default_value_t = Self::default().window)]
    pub window: usize,
    /// Bytes that a TCP flow carries before another takes its place
    #[arg(long, default_value_t = Self::default().flow_size)]
    pub flow_size: usize,
    /// UDP or TCP flows at once
    #[arg(long, default_value_t = Self::default().flows)]
    pub flows: u32,
    /// Copies of a capture at once, each under other addresses
    #[arg(long, default_value_t = Self::default().copies)]
    pub copies: u32,
    /// Merge in this many flows a second that are built from the rules
    #[arg(long, default_value_t = Self::default().attacks_per_second)]
    pub attacks_per_second: f64,
    /// The link's MTU
    #[arg(long, default_value_t = Self::default().mtu)]
    pub mtu: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Datagrams of one size
    Udp,
    /// Bulk flows
    Tcp,
    /// Short DNS, HTTP and TLS flows, or your own templates
    Mix,
    /// A capture, looped
    Capture,
    /// Nothing but the attacks
    None,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            source: Source::Udp,
            file: None,
            mbps: None,
            pps: None,
            flows_per_second: None,
            seconds: 5.0,
            frame_size: 1514,
            marker: false,
            window: 16 << 10,
            flow_size: 8 << 20,
            flows: 16,
            copies: 1,
            attacks_per_second: 0.0,
            mtu: 1500,
        }
    }
}

impl Traffic {
    pub(crate) fn check(&self) -> Result {
        let rates = RATES.into_iter().zip([self.mbps, self.pps, self.flows_per_second]);
        let rates: Vec<_> = rates.filter_map(|(name, rate)| Some((name, rate?))).collect();
        if let [(first, _), (second, _), ..] = rates[..] {
            return Err(format!("{first} and {second} each give the rate; keep one").into());
        }
        rates.into_iter().try_for_each(|(name, rate)| within(name, rate, 0.001..=1e9))?;
        within("seconds", self.seconds, 0.001..=86_400.0)?;
        within("mtu", self.mtu, 1500..=65_000)?;
        within(&format!("with an mtu of {}, frame-size", self.mtu), self.frame_size, 60..=self.largest_frame())?;
        within("window", self.window, 64..=65_535)?;
        within("flow-size", self.flow_size, 1..=1 << 30)?;
        within("frames in a flow", self.flow_size / self.segment_size(), 0..=1 << 21)?;
        within("flows", self.flows, 1..=1 << 24)?;
        within("copies", self.copies, 1..=1 << 16)?;
        within("attacks-per-second times seconds", self.attacks_per_second * self.seconds, 0.0..=u16::MAX.into())?;
        if self.source == Source::Capture && self.file.is_none() {
            return Err("the source `capture` needs a `file`".into());
        }
        Ok(())
    }

    /// The capture that this traffic is, if nothing is asked that would change it.
    pub(crate) fn plain_capture(&self) -> Option<&PathBuf> {
        let is_paced = self.mbps.or(self.pps).or(self.flows_per_second).is_some();
        let is_plain = self.source == Source::Capture && !is_paced && self.copies == 1;
        self.file.as_ref().filter(|_| is_plain && self.attacks_per_second == 0.0)
    }

    fn largest_frame(&self) -> usize {
        self.mtu + ETHERNET_HEADER
    }

    fn segment_size(&self) -> usize {
        self.window.min(self.frame_size - ETHERNET_HEADER - 40)
    }
}

/// 65,536 addresses that one kind of traffic comes from, so that an alert's address tells which flow it is on.
#[derive(Clone, Copy)]
pub struct Block(pub Ipv4Addr);

impl Block {
    /// These two are set aside for benchmarks (RFC 2544), and lie outside the usual HOME_NET.
    const BACKGROUND: Self = Self(Ipv4Addr::new(198, 18, 0, 0));
    pub const ATTACKS: Self = Self(Ipv4Addr::new(198, 19, 0, 0));
    pub const PROBES: Self = Self(Ipv4Addr::new(10, 254, 0, 0));

    /// The other end of every flow, inside the usual HOME_NET.
    const HOME: Ipv4Addr = Ipv4Addr::new(10, 1, 77, 77);

    /// Which copy an address belongs to, if it is one of these.
    pub fn serial(self, address: Ipv4Addr) -> Option<u16> {
        u16::try_from(address.to_bits() ^ self.0.to_bits()).ok()
    }

    fn address(self, serial: u16) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.0.to_bits() | u32::from(serial))
    }
}
