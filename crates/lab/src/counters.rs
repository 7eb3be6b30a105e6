//! What the kernel counts at an interface.

use std::io;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub received: u64,
    pub received_bytes: u64,
    /// Frames that the card missed or the kernel discarded on arrival.
    pub receive_drops: u64,
    pub sent: u64,
    pub sent_bytes: u64,
    pub send_drops: u64,
}

impl Counters {
    /// Reads an interface's line in the text of /proc/net/dev.
    pub fn parse(table: &str, interface: &str) -> io::Result<Self> {
        let line = table.lines().find_map(|line| line.trim_start().strip_prefix(interface)?.strip_prefix(':'));
        let numbers: Vec<u64> = line.unwrap_or_default().split_whitespace().map_while(|n| n.parse().ok()).collect();
        match numbers[..] {
            [received_bytes, received, _, receive_drops, _, _, _, _, sent_bytes, sent, _, send_drops, ..] => {
                Ok(Self { received, received_bytes, receive_drops, sent, sent_bytes, send_drops })
            }
            _ => Err(io::Error::new(io::ErrorKind::NotFound, format!("there is no interface {interface}"))),
        }
    }
}
