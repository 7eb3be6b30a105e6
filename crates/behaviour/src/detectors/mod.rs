//! The detectors, each a function of one host's tally, and the [`Judge`] that shows them windows.

mod baseline;
mod beacon;
mod detector;
mod finding;
mod judge;
mod memory;
mod thresholds;

use protocols::BadOption;

use self::detector::{Detector, Section};
pub use self::finding::Finding;
pub use self::judge::Judge;
pub use self::memory::Memory;

/// What is counted for each detector. The number is that of its series of windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// By client and server: `count` attempts that failed, with their services as values.
    PortScan,
    /// By client and service: `count` attempts that failed, with their servers as peers, and `amount` that did not.
    AddressScan,
    /// By client: `count` failed logins, with their servers as peers.
    SshGuessing,
    FtpGuessing,
    HttpGuessing,
    /// By server and service: `count` SYNs that led nowhere, with their senders as peers, and `amount` connections.
    SynFlood,
    /// By receiver: `count` datagrams without an answer, with their senders as peers.
    UdpFlood,
    /// By client, server and service: `count` attempts, with their moments.
    Beacon,
    /// By client and domain: `count` queries for encoded names, with those as values, and `amount` bytes in them.
    DnsTunnel,
    /// By host: `amount` bytes sent, its peers, and the services that it uses or offers as values.
    Baseline,
}

type Make = fn(&Section<'_>) -> Result<Box<dyn Detector>, BadOption>;

/// In the order of [`Measure`]: each detector's name under `behaviour`, and its default window in seconds.
const DETECTORS: [(&str, u32, Make); 10] = [
    ("port-scan", 300, thresholds::port_scan),
    ("address-scan", 300, thresholds::address_scan),
    ("ssh-guessing", 900, |section| thresholds::guessing(section, "SSH::Password_Guessing", "SSH")),
    ("ftp-guessing", 900, |section| thresholds::guessing(section, "FTP::Password_Guessing", "FTP")),
    ("http-guessing", 900, |section| thresholds::guessing(section, "HTTP::Password_Guessing", "HTTP")),
    ("syn-flood", 10, thresholds::syn_flood),
    ("udp-flood", 2, thresholds::udp_flood),
    ("beacon", 4 * 3600, beacon::make),
    ("dns-tunnel", 300, thresholds::dns_tunnel),
    ("baseline", 3600, baseline::make),
];
