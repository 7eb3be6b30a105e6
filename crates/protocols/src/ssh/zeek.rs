//! `ssh.log`. Whether a login worked is inferred from the sizes of the server's encrypted packets.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use flow::Direction::{self, ToClient, ToServer};
use wire::{Packet, Timestamp};

use super::session::Greetings;
use crate::framing::Reader;
use crate::zeek::{Memory, Notes, Scribe, Spelled, Table};

/// "Authentication succeeded" is this much shorter than "service accepted", once both are padded.
const SUCCESS_SHORTER_BY: usize = 16;
/// A packet this much longer than "service accepted" is taken for a banner.
const BANNER_LONGER_BY: usize = 256;
/// Zeek 8 shows this many characters of a fingerprint.
const FINGERPRINT_SHOWN: usize = 32;

/// The places of the lists in a key exchange message.
mod list {
    pub const KEY_EXCHANGE: usize = 0;
    pub const HOST_KEY: usize = 1;
    pub const CIPHER: usize = 2;
    pub const MAC: usize = 4;
    pub const COMPRESSION: usize = 6;
}

impl Greetings {
    /// The client's first choice that the server offers too.
    fn agreed(&self, list: usize) -> Option<&[u8]> {
        let names = |direction: Direction| {
            let mut lists = Reader::new(self.offers[direction].as_deref()?);
            Some(std::iter::from_fn(|| lists.sized(4)).nth(list)?.split(|&byte| byte == b','))
        };
        // Real lists have a few dozen names, and longer ones must not make the search quadratic.
        const MAX_NAMES: usize = 128;
        let offered = names(ToClient)?.take(MAX_NAMES);
        let agreed = names(ToServer)?.take(MAX_NAMES).find(|name| offered.clone().any(|other| other == *name));
        Some(agreed.unwrap_or(b"Algorithm negotiation failed"))
    }

    fn version(&self) -> Option<u8> {
        let versions = self.banners.0.each_ref().map(|banner| match banner.as_deref()?.get("SSH-".len()..)? {
            [b'1', b'.', b'9', b'9', ..] => Some(None),
            [major @ (b'1' | b'2'), ..] => Some(Some(major - b'0')),
            _ => None,
        });
        match versions {
            [Some(Some(client)), Some(Some(server))] => (client == server).then_some(client),
            // 1.99 stands for either.
            [Some(client), Some(server)] => client.or(server).or(Some(2)),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Login {
    time: Timestamp,
    /// `None` once the row is written.
    greetings: Option<Greetings>,
    accepted_size: Option<usize>,
    failure_size: Option<usize>,
    has_had_banner: bool,
    attempts: u64,
    success: Option<bool>,
}

pub(super) fn tabulate(
    greetings: &Greetings,
    time: Timestamp,
    is_encrypted: bool,
    notes: &mut Notes,
    scribe: &mut Scribe<'_>,
) {
    let Some(login) = notes.of::<Login>(scribe) else { return };
    (login.time, login.greetings) = (time, Some(greetings.clone()));
    // Compression hides the sizes.
    if is_encrypted && !greetings.agreed(list::COMPRESSION).is_some_and(|name| name.starts_with(b"zlib")) {
        notes.watch(scribe);
    } else {
        notes.finish(scribe);
    }
}

impl Memory for Login {
    fn packet(&mut self, packet: &Packet<'_>, direction: Direction, scribe: &mut Scribe<'_>) -> bool {
        let size = packet.payload.len();
        match (self.accepted_size, self.failure_size) {
            _ if direction == ToServer => {}
            (None, _) => self.accepted_size = Some(size),
            (Some(accepted), _) if size + SUCCESS_SHORTER_BY == accepted => {
                (self.attempts, self.success) = (self.attempts + 1, Some(true));
                self.finish(scribe);
                return false;
            }
            (Some(accepted), None) if size > accepted + BANNER_LONGER_BY && !self.has_had_banner => {
                self.has_had_banner = true;
            }
            // Clients first ask which methods there are, and are refused.
            (_, None) => self.failure_size = Some(size),
            (_, Some(failure)) if size == failure => (self.attempts, self.success) = (self.attempts + 1, Some(false)),
            _ => {}
        }
        true
    }

    fn finish(&mut self, scribe: &mut Scribe<'_>) {
        let Some(greetings) = self.greetings.take() else { return };
        let direction =
            match [scribe.connection.client, scribe.connection.server].map(|end| scribe.logs.is_local(end.address)) {
                [true, false] => Some("OUTBOUND"),
                [false, true] => Some("INBOUND"),
                _ => None,
            };
        let fingerprint = greetings.host_key.map(|digest| BASE64_STANDARD_NO_PAD.encode(digest));
        scribe.row(Table::Ssh, self.time, |row| {
            row.put(greetings.version()).put(self.success).put(self.attempts).put(direction);
            row.put(greetings.banners[ToServer].as_deref()).put(greetings.banners[ToClient].as_deref());
            for list in [list::CIPHER, list::MAC, list::COMPRESSION, list::KEY_EXCHANGE, list::HOST_KEY] {
                row.put(greetings.agreed(list));
            }
            row.put(fingerprint.as_ref().map(|text| {
                Spelled(|out: &mut Vec<u8>| out.extend("SHA256:".bytes().chain(text.bytes().take(FINGERPRINT_SHOWN))))
            }));
        });
    }
}
