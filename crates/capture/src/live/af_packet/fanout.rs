//! How the kernel deals an interface's frames among its sockets.

use std::io;

use libc::{
    BPF_A, BPF_ADD, BPF_ALU, BPF_AND, BPF_B, BPF_H, BPF_IMM, BPF_IND, BPF_JEQ, BPF_JSET, BPF_LD, BPF_LDX, BPF_MEM,
    BPF_MISC, BPF_MUL, BPF_RET, BPF_RSH, BPF_ST, BPF_TAX, BPF_TXA, BPF_W, BPF_X, SOL_PACKET, sock_filter,
};
use wire::LinkType;

use super::socket::Socket;
use crate::live::classic::{REFUSE, jump, step};

/// The most sockets in a group, unless it asks for more.
const USUAL_GROUP_SIZE: usize = 256;
const MOST_TAGS: usize = 3;
const MOST_LABELS: usize = 4;
const GOLDEN_RATIO: u32 = 0x9e37_79b1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fanout {
    /// By pair of hosts. The kernel's own hash takes in ports, and would part a flow from its fragments, its ICMP errors
    /// and its FTP data connections.
    Flow,
    /// By the processor that received the frame.
    Cpu,
    /// By the card's queue.
    Queue,
}

impl Fanout {
    /// Adds a bound socket to a group, or to a new one that no other program has, and returns the group's number.
    pub(super) fn join(
        self,
        socket: &Socket,
        group: Option<u16>,
        size: usize,
        link: LinkType,
        forwards: bool,
    ) -> io::Result<u16> {
        let kind = match self {
            Self::Flow => libc::PACKET_FANOUT_CBPF,
            Self::Cpu => libc::PACKET_FANOUT_CPU,
            Self::Queue => libc::PACKET_FANOUT_QM,
        };
        let flags = if group.is_none() { libc::PACKET_FANOUT_FLAG_UNIQUEID } else { 0 }
            | if forwards { libc::PACKET_FANOUT_FLAG_IGNORE_OUTGOING } else { 0 };
        let request = (kind | flags) << 16 | u32::from(group.unwrap_or(0));
        match size {
            ..=USUAL_GROUP_SIZE => socket.set(SOL_PACKET, libc::PACKET_FANOUT, &request)?,
            _ => socket.set(SOL_PACKET, libc::PACKET_FANOUT, &[request, size as u32])?,
        }
        if self == Self::Flow && group.is_none() {
            socket.set_program(SOL_PACKET, libc::PACKET_FANOUT_DATA, &host_pair_program(link))?;
        }
        socket.get(SOL_PACKET, libc::PACKET_FANOUT).map(|[state]| state as u16)
    }
}

/// Hashes the outermost pair of IP addresses, as [`wire::host_pair_hash`] does. Other frames get zero.
///
/// The index register holds the offset of the header in hand.
fn host_pair_program(link: LinkType) -> Vec<sock_filter> {
    let origin = if link == LinkType::ETHERNET { libc::SKF_LL_OFF } else { libc::SKF_NET_OFF };
    let load = |size, offset: i32| step(BPF_LD | size | BPF_IND, (origin + offset) as u32);
    let advance =
        |bytes| vec![step(BPF_MISC | BPF_TXA, 0), step(BPF_ALU | BPF_ADD, bytes), step(BPF_MISC | BPF_TAX, 0)];
    // Runs `body` if the accumulator is one of `values`.
    let when = |values: &[u32], body: Vec<sock_filter>| {
        let tests = (1..).zip(values).map(|(done, &value)| match values.len() - done {
            0 => jump(BPF_JEQ, value, 0, body.len() as u8),
            left => jump(BPF_JEQ, value, left as u8, 0),
        });
        tests.chain(body.iter().copied()).collect::<Vec<_>>()
    };
    let hash = |first: i32, words: u32| {
        let fetch = (0..words).flat_map(|word| [load(BPF_W, first + 4 * word as i32), step(BPF_ST, word)]);
        let add = (0..words - 1).flat_map(|word| [step(BPF_LDX | BPF_MEM, word), step(BPF_ALU | BPF_ADD | BPF_X, 0)]);
        let mix = [step(BPF_ALU | BPF_MUL, GOLDEN_RATIO), step(BPF_ALU | BPF_RSH, 16), step(BPF_RET | BPF_A, 0)];
        fetch.chain(add).chain(mix).collect::<Vec<_>>()
    };

    // An "unreachable" message goes with the datagram that it quotes.
    let is_unreachable = [vec![load(BPF_B, 20)], when(&[3], advance(28))].concat();
    let is_icmp = [vec![load(BPF_B, 9)], when(&[1], is_unreachable)].concat();
    let is_whole = [vec![load(BPF_H, 6), step(BPF_ALU | BPF_AND, 0x3fff)], when(&[0], is_icmp)].concat();
    let ipv4 = [vec![load(BPF_B, 0)], when(&[0x45], is_whole), hash(12, 2)].concat();
    let version = vec![load(BPF_B, 0), step(BPF_ALU | BPF_RSH, 4)];
    let ip = [version, when(&[4], ipv4), when(&[6], hash(8, 8)), vec![REFUSE]].concat();
    if link != LinkType::ETHERNET {
        return [vec![step(BPF_LDX | BPF_IMM, 0)], ip].concat();
    }

    let ether_type = vec![load(BPF_H, 0)];
    let tag = [ether_type.clone(), when(&[0x8100, 0x88a8, 0x9100], advance(4))].concat();
    let label = [vec![load(BPF_B, 4), jump(BPF_JSET, 1, 3, 0)], advance(4)].concat();
    let mpls = when(&[0x8847, 0x8848], [label.repeat(MOST_LABELS - 1), advance(6), ip.clone()].concat());
    let pppoe = when(&[0x8864], [advance(10), ip.clone()].concat());
    let plain = when(&[0x0800, 0x86dd], [advance(2), ip].concat());
    [vec![step(BPF_LDX | BPF_IMM, 12)], tag.repeat(MOST_TAGS), ether_type, plain, pppoe, mpls, vec![REFUSE]].concat()
}
