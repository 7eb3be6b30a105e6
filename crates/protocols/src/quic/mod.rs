//! QUIC handshakes. Each packet with a long header is a transaction, until its sender's hello is whole.

mod frames;
mod google;
mod packet;
mod protection;
mod sighting;
#[cfg(test)]
mod tests;
mod zeek;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;

use self::frames::CryptoStream;
use self::google::GoogleHello;
use self::packet::{Kind, Packet};
use self::protection::Keys;
use self::sighting::{Content, Sighting};
use crate::tls::{Hello, message};
use crate::{Consumed, Context, Parsed, Parser, Probe, Recognition, Start, Transport};

#[derive(Default)]
pub struct Quic {
    /// What Initial keys derive from: the id that the client first wrote to, or that a Retry gave.
    connection_id: Option<Box<[u8]>>,
    retried: bool,
    /// Whether the hello has come. What follows it is encrypted for good.
    greeted: PerDirection<bool>,
    streams: PerDirection<CryptoStream>,
}

impl Parser for Quic {
    type Config = ();
    type Tx = Sighting;

    const NAME: &'static str = "quic";
    const TRANSPORTS: &'static [Transport] = &[Transport::Udp];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Udp, 443), (Transport::Udp, 80)];

    fn probe(probe: &Probe<'_>) -> Recognition {
        let packet = Packet::split(probe.data).map(|(packet, _)| packet);
        if probe.expected {
            return (packet.is_some() || probe.data.first().copied().is_some_and(packet::is_short)).into();
        }
        let opens = |packet: Packet<'_>| Keys::derive(packet.version, packet.destination, ToServer)?.open(&packet);
        match packet.filter(|packet| packet.kind == Kind::Initial).and_then(opens) {
            Some(_) => Recognition::Travelling(ToServer),
            None => Recognition::No,
        }
    }

    fn new(_: &(), _: Start) -> Self {
        Self::default()
    }

    fn parse(&mut self, mut data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        let direction = cx.direction;
        while !self.greeted[direction]
            && let Some((packet, rest)) = Packet::split(data)
        {
            let (content, fault) = match self.read(&packet, direction) {
                Ok(content) => (content, None),
                Err(event) => (Content::Nothing, Some(event)),
            };
            let tx = cx.txs.push_one_way(direction, Sighting { version: packet.version, direction, content });
            if let Some(event) = fault {
                tx.meta.raise(event);
                break;
            }
            data = rest;
        }
        Ok(Consumed::All)
    }
}

impl Quic {
    /// Fails with the event for a packet that cannot be read.
    fn read(&mut self, packet: &Packet<'_>, direction: Direction) -> Result<Content, &'static str> {
        match packet.kind {
            Kind::Initial if protection::salt(packet.version).is_some() => return self.read_initial(packet, direction),
            Kind::Plain if direction == ToServer => {
                return Ok(GoogleHello::parse(packet.version, packet.payload).map_or(Content::Nothing, Content::Google));
            }
            // A client heeds only the first Retry, and then starts its handshake again.
            Kind::Retry if direction == ToClient && !self.retried => {
                *self = Self { connection_id: Some(packet.source.into()), retried: true, ..Self::default() };
            }
            _ => {}
        }
        Ok(Content::Nothing)
    }

    fn read_initial(&mut self, packet: &Packet<'_>, direction: Direction) -> Result<Content, &'static str> {
        let connection_id = self.connection_id.get_or_insert_with(|| packet.destination.into());
        let frames = Keys::derive(packet.version, connection_id, direction).and_then(|keys| keys.open(packet));
        let stream = &mut self.streams[direction];
        stream.read_frames(&frames.ok_or("failed_decrypt")?)?;
        let hello = match (stream.message(), direction) {
            (Some((message::CLIENT_HELLO, body)), ToServer) | (Some((message::SERVER_HELLO, body)), ToClient) => {
                Hello::parse(body, direction)
            }
            _ => return Ok(Content::Nothing),
        };
        *stream = CryptoStream::default();
        self.greeted[direction] = true;
        Ok(Content::Tls(hello))
    }
}
