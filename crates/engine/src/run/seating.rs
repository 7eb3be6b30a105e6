//! Which worker a frame is dealt to.

use protocols::{BadOption, Options};
use wire::{DecodeSettings, Frame, LinkType, Network, Packet};

/// `threading.tunnel-hosts`: which pair of addresses decides for a frame that carries a tunnel.
#[derive(Clone)]
pub(crate) enum Seating {
    Outer,
    Inner(DecodeSettings),
}

impl Seating {
    pub fn read(options: &dyn Options, decode: &DecodeSettings) -> Result<Self, BadOption> {
        let is_inner = options.choice("threading.tunnel-hosts", &[("outer", false), ("inner", true)], false)?;
        Ok(if is_inner { Self::Inner(decode.clone()) } else { Self::Outer })
    }

    #[inline]
    pub fn worker_of(&self, frame: &Frame<'_>, workers: usize) -> usize {
        let hash = match self {
            Self::Outer => wire::host_pair_hash(frame),
            Self::Inner(decode) => wire::host_pair_hash(&innermost(frame, decode)),
        };
        ((u64::from(hash) * workers as u64) >> u32::BITS) as usize
    }
}

/// The innermost IP packet. A fragment is not looked into, as the others of its datagram could not follow it.
#[inline(never)]
fn innermost<'a>(frame: &Frame<'a>, decode: &DecodeSettings) -> Frame<'a> {
    let packets = std::iter::successors(Some(Packet::decode(frame, decode)), |packet| packet.inner(decode));
    let datagrams = packets.filter_map(|packet| match packet.network {
        Network::Ipv4(ip) => Some(ip.datagram),
        Network::Ipv6(ip) => Some(ip.datagram),
        Network::Arp(_) | Network::None => None,
    });
    datagrams.last().map_or(*frame, |data| Frame { data, link: LinkType::RAW, ..*frame })
}
