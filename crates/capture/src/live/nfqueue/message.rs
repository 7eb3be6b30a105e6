//! The netlink messages of `linux/netfilter/nfnetlink_queue.h`. Netlink's own fields are in this machine's byte order,
//! and netfilter's in the network's.

use std::ffi::c_int;

use libc::{NFQA_CAP_LEN, NFQA_MARK, NFQA_PACKET_HDR, NFQA_PAYLOAD, NFQNL_MSG_PACKET, NLMSG_ERROR};
use nix::errno::Errno;

const ALIGNMENT: usize = 4;
const ATTRIBUTE_HEADER: usize = 4;
/// The longest packet that an attribute can hold.
pub const LONGEST_PACKET: usize = u16::MAX as usize - ATTRIBUTE_HEADER;

/// Appends a request about a queue. The kernel answers only if it fails.
pub fn write(out: &mut Vec<u8>, kind: c_int, queue: u16, attributes: &[Option<(c_int, &[u8])>]) {
    let start = out.len();
    out.extend([0; 4]);
    out.extend([queue_kind(kind), libc::NLM_F_REQUEST as u16].map(u16::to_ne_bytes).as_flattened());
    // The sequence number and the sender, then any address family and version 0.
    out.extend([0; 10]);
    out.extend(queue.to_be_bytes());
    for &(kind, value) in attributes.iter().flatten() {
        out.extend([(ATTRIBUTE_HEADER + value.len()) as u16, kind as u16].map(u16::to_ne_bytes).as_flattened());
        out.extend(value);
        out.resize(out.len().next_multiple_of(ALIGNMENT), 0);
    }
    let length = (out.len() - start) as u32;
    out[start..][..4].copy_from_slice(&length.to_ne_bytes());
}

fn queue_kind(kind: c_int) -> u16 {
    (libc::NFNL_SUBSYS_QUEUE << 8 | kind) as u16
}

/// A packet that waits for its verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Queued<'a> {
    pub id: u32,
    pub mark: u32,
    /// From its IP header on.
    pub data: &'a [u8],
    /// More than that of `data`, if it was cut short.
    pub length: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Message<'a> {
    Packet(Queued<'a>),
    /// Of a request.
    Refusal(Errno),
}

/// The kernel sends each of these messages in a datagram of its own.
pub fn read(datagram: &[u8]) -> Option<Message<'_>> {
    let (&[_, _, _, _, low, high, ..], body) = datagram.split_first_chunk::<16>()?;
    let (&first_word, mut attributes) = body.split_first_chunk::<4>()?;
    match u16::from_ne_bytes([low, high]) {
        kind if kind == queue_kind(NFQNL_MSG_PACKET) => {}
        kind if c_int::from(kind) == NLMSG_ERROR => {
            return Some(Message::Refusal(Errno::from_raw(i32::from_ne_bytes(first_word).saturating_neg())));
        }
        _ => return None,
    }
    let (mut packet, mut id) = (Queued::default(), None);
    while let Some(&[a, b, c, d]) = attributes.first_chunk() {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(ATTRIBUTE_HEADER..length)?;
        let number = value.first_chunk().copied().map(u32::from_be_bytes);
        match c_int::from(u16::from_ne_bytes([c, d])) & libc::NLA_TYPE_MASK {
            NFQA_PACKET_HDR => id = number,
            NFQA_MARK => packet.mark = number?,
            NFQA_CAP_LEN => packet.length = number?,
            NFQA_PAYLOAD => packet.data = value,
            _ => {}
        }
        attributes = attributes.get(length.next_multiple_of(ALIGNMENT)..).unwrap_or_default();
    }
    Some(Message::Packet(Queued { id: id?, length: packet.length.max(packet.data.len() as u32), ..packet }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_is_read_back_and_no_cut_of_it_panics() {
        let attributes =
            [(NFQA_PACKET_HDR, &[0, 0, 0, 9, 8, 0, 2][..]), (NFQA_MARK, &[0, 0, 1, 0]), (NFQA_PAYLOAD, b"hello")];
        let mut datagram = Vec::new();
        write(&mut datagram, NFQNL_MSG_PACKET, 258, &attributes.map(Some));
        let packet = Queued { id: 9, mark: 256, data: b"hello", length: 5 };
        assert_eq!(read(&datagram), Some(Message::Packet(packet)));
        assert!((0..datagram.len() - 3).all(|length| read(&datagram[..length]) != Some(Message::Packet(packet))));
    }
}
