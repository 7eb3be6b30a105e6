//! A packet builder that lets tests read as short scripts.
//!
//! ```
//! use lapwing_testkit::{Capture, dns, udp};
//!
//! let mut capture = Capture::new();
//! capture.push(udp("10.0.0.1:5000", "10.0.0.53:53", dns::query(7, "example.org", dns::A)));
//! capture
//!     .tcp("10.0.0.1:40000", "10.0.0.2:80")
//!     .handshake()
//!     .client(b"GET / HTTP/1.0\r\n\r\n")
//!     .server(b"HTTP/1.0 204 No Content\r\n\r\n")
//!     .close();
//! let file = capture.pcap();
//! ```
//!
//! It shares no code with the decoder that it tests, and panics on a script that makes no sense.

mod capture;
mod conversation;
pub mod demo;
pub mod dialogue;
pub mod dns;
mod packet;
mod seeds;
mod segment;
pub mod tls;

pub use capture::{Capture, Record};
pub use conversation::{Conversation, Side};
pub use packet::{Packet, checksum, ethernet, icmp, ip, ping, udp};
pub use seeds::offer_seed;
pub use segment::{Segment, flags, tcp};

/// The bytes of a length field of 16 bits.
fn length_16(length: usize) -> [u8; 2] {
    u16::try_from(length).expect("a length that fits in 16 bits").to_be_bytes()
}
