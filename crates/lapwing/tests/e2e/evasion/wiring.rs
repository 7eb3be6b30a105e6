//! Puts a script on the wire: in any segments, in any order, in fragments and in tunnels.

use std::ops::{Range, RangeInclusive};

use testkit::flags::{ACK, FIN, PSH, SYN};
use testkit::{Capture, Packet, Side, tcp, udp};

use super::attacks::{Attack, Script};
use super::dice::Dice;
use super::tunnels::{Tunnel, endpoint};

/// How one flow travels.
#[derive(Debug)]
pub struct Route {
    /// The client's address, which no other flow has, and the server's.
    pub hosts: [String; 2],
    tunnel: Option<Tunnel>,
    /// How many far ends the tunnel has, for packets to pick from.
    pub tunnel_ends: usize,
    is_tunnel_ipv6: bool,
    fragments: bool,
    pub tunnel_fragments: bool,
    /// Inline, a datagram whose fragments overlap is dropped whatever it holds.
    fragments_overlap: bool,
    initial_seq: u32,
}

impl Route {
    pub fn new(dice: &mut Dice, number: usize, is_inline: bool) -> Self {
        let tunnel = dice.one_in(2).then(|| dice.pick(&Tunnel::ALL));
        let hosts = match dice.one_in(2) || tunnel == Some(Tunnel::Teredo) {
            true => [format!("2001:db8:1::{:x}", number + 1), "2001:db8::1".to_owned()],
            false => [format!("10.1.{}.{}", number / 250, number % 250 + 1), "10.0.0.1".to_owned()],
        };
        Self {
            hosts,
            tunnel,
            tunnel_ends: 1,
            is_tunnel_ipv6: dice.one_in(3),
            fragments: dice.one_in(4),
            tunnel_fragments: dice.one_in(6),
            fragments_overlap: !is_inline,
            initial_seq: dice.pick(&[1000, u32::MAX - 20, i32::MAX as u32 - 20]),
        }
    }
}

/// Some bytes of a turn, and the numbers of the frames that it takes to deliver them.
pub type Shipment = (Range<usize>, RangeInclusive<u64>);

pub struct Wiring<'a> {
    pub dice: &'a mut Dice,
    pub capture: &'a mut Capture,
    pub route: &'a Route,
}

impl Wiring<'_> {
    /// Gives the shipments of the last turn.
    pub fn play(&mut self, attack: &Attack, script: &Script) -> Vec<Shipment> {
        let ends = [endpoint(&self.route.hosts[0], 40000), endpoint(&self.route.hosts[1], attack.port)];
        let (mut next, mut shipments) = ([self.route.initial_seq; 2], Vec::new());
        if attack.is_udp {
            let (side, data) = &script.turns[0];
            return vec![(0..data.len(), self.send(*side, udp(&ends[0], &ends[1], data)))];
        }
        let segment = |side: Side, next: [u32; 2]| {
            let (own, other) = (side as usize, side.other() as usize);
            tcp(&ends[own], &ends[other]).seq(next[own]).ack(next[other])
        };
        let step = |mut next: [u32; 2], side: Side, count: usize| {
            next[side as usize] = next[side as usize].wrapping_add(count as u32);
            next
        };
        let flags_alone = |this: &mut Self, next: &mut [u32; 2], flags: [u8; 2]| {
            for (side, flags) in [Side::Client, Side::Server].into_iter().zip(flags) {
                let segment = segment(side, *next).flags(flags);
                this.send(side, if flags == SYN { segment.ack(0) } else { segment }.packet());
                *next = step(*next, side, 1);
            }
            this.send(Side::Client, segment(Side::Client, *next).packet());
        };
        flags_alone(self, &mut next, [SYN, SYN | ACK]);
        for (turn, &(side, ref data)) in (1..).zip(&script.turns) {
            // The turns before the last but one are left whole, to keep the capture small.
            let is_cut = turn + 1 >= script.turns.len() || self.dice.one_in(4);
            let pieces = if is_cut { self.dice.scatter(data.len(), true) } else { Vec::from_iter(Some(0..data.len())) };
            let patience = self.dice.pick(&[1, 4, 1000]);
            shipments.clear();
            for (sent, piece) in (1..).zip(&pieces) {
                let segment_of_data = segment(side, step(next, side, piece.start)).flags(PSH | ACK);
                shipments
                    .push((piece.clone(), self.send(side, segment_of_data.payload(&data[piece.clone()]).packet())));
                if sent == pieces.len() || self.dice.one_in(patience) {
                    let received = in_order(pieces[..sent].iter());
                    self.send(side.other(), segment(side.other(), step(next, side, received)).packet());
                }
            }
            next = step(next, side, data.len());
        }
        flags_alone(self, &mut next, [FIN | ACK; 2]);
        shipments
    }

    fn send(&mut self, side: Side, packet: Packet) -> RangeInclusive<u64> {
        let (route, first) = (self.route, self.capture.records().len() as u64 + 1);
        for packet in self.fragment(packet, route.fragments) {
            let Some(tunnel) = route.tunnel else {
                self.capture.push(packet);
                continue;
            };
            let network = if route.is_tunnel_ipv6 { "2001:db8:2::" } else { "192.0.2." };
            let mut ends = [format!("{network}{}", 2 + self.dice.roll(0..route.tunnel_ends)), format!("{network}1")];
            ends.rotate_left(side as usize);
            let frames = self.fragment(tunnel.wrap(&packet, [&ends[0], &ends[1]]), route.tunnel_fragments);
            self.capture.push_all(frames);
        }
        first..=self.capture.records().len() as u64
    }

    fn fragment(&mut self, packet: Packet, is_wanted: bool) -> Vec<Packet> {
        if !is_wanted || self.dice.one_in(2) {
            return vec![packet];
        }
        let packet = packet.id(self.capture.records().len() as u16);
        let data = packet.payload();
        let pieces = self.dice.scatter(data.len().div_ceil(8), self.route.fragments_overlap).into_iter();
        let pieces = pieces.map(|units| 8 * units.start..data.len().min(8 * units.end));
        pieces.map(|piece| packet.fragment(piece.start, piece.end < data.len(), &data[piece])).collect()
    }
}

/// How many bytes a receiver can hand on, if it has these pieces.
pub fn in_order<'a>(pieces: impl Iterator<Item = &'a Range<usize>>) -> usize {
    let mut pieces: Vec<_> = pieces.collect();
    pieces.sort_by_key(|piece| piece.start);
    pieces.iter().fold(0, |end, piece| if piece.start <= end { end.max(piece.end) } else { end })
}
