//! Telling a protocol from the first bytes of one direction.

use std::ops::RangeInclusive;

use flow::Direction;

use super::signatures::Signatures;
use crate::{Probe, ProtocolId, Recognition, Transport};

/// Probes see at most this many bytes, which bounds the work of asking again as they trickle in.
const MAX_PROBED: usize = 16 << 10;

pub(super) struct Sample<'a> {
    pub data: &'a [u8],
    pub direction: Direction,
    pub server_port: u16,
    pub client_port: u16,
    /// Whether the flow may have been seen backwards.
    pub reversible: bool,
    /// The protocol that the other direction or an upgrade suggests.
    pub hint: Option<ProtocolId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// `backwards` says that such bytes travel the other way.
    Found {
        id: ProtocolId,
        backwards: bool,
    },
    NeedMore,
    /// Nothing is expected here that it could be, but more of it may yet be a protocol away from its ports.
    NothingYet,
    Nothing,
}

struct Ports {
    id: ProtocolId,
    ports: RangeInclusive<u16>,
    of_server: bool,
}

pub(super) struct Recogniser {
    transport: Transport,
    signatures: Signatures,
    ports: Vec<Ports>,
    /// A bit for each port that `ports` mentions.
    mentioned: Vec<u64>,
    enabled: Vec<ProtocolId>,
    pub probe_all_ports: bool,
}

impl Recogniser {
    pub fn new(transport: Transport, probe_all_ports: bool) -> Self {
        Self {
            transport,
            signatures: Signatures::default(),
            ports: Vec::new(),
            mentioned: vec![0; (1 << 16) / 64],
            enabled: Vec::new(),
            probe_all_ports,
        }
    }

    pub fn add(&mut self, id: ProtocolId, server: Vec<RangeInclusive<u16>>, client: Vec<RangeInclusive<u16>>) {
        self.enabled.push(id);
        for signature in id.protocol().signatures.iter().filter(|signature| signature.transport == self.transport) {
            self.signatures.add(id, signature);
        }
        for (ranges, of_server) in [(server, true), (client, false)] {
            for ports in ranges {
                ports.clone().for_each(|port| self.mentioned[usize::from(port / 64)] |= 1 << (port % 64));
                self.ports.push(Ports { id, ports, of_server });
            }
        }
    }

    pub fn recognise(&self, sample: &Sample<'_>) -> Outcome {
        let data = sample.data.get(..MAX_PROBED).unwrap_or(sample.data);
        let mut undecided = data.len() < self.signatures.depth[sample.direction];
        let mut is_possible = false;
        // Gives whether the bytes travel backwards, if they are the protocol's.
        let mut probe = |id: ProtocolId, direction, expected| {
            match (id.protocol().probe)(&Probe { data, transport: self.transport, direction, expected }) {
                Recognition::Yes => return Some(direction != sample.direction),
                Recognition::Travelling(direction) => return Some(direction != sample.direction),
                Recognition::NeedMore if expected => undecided = true,
                Recognition::NeedMore => is_possible = true,
                Recognition::No => {}
            }
            None
        };

        let signed = self.signatures.matches(data).filter_map(|(id, signature)| {
            let backwards = signature.direction != sample.direction;
            // Where protocols share a signature, the other direction decides, and then a probe.
            let rank = (backwards, sample.hint != Some(id), !signature.confirm);
            if backwards && !sample.reversible {
                None
            } else if signature.confirm {
                probe(id, signature.direction, true).map(|probed| (rank, id, probed))
            } else {
                Some((rank, id, backwards))
            }
        });
        if let Some((_, id, backwards)) = signed.min() {
            return Outcome::Found { id, backwards };
        }

        let (forwards, backwards) = (sample.direction, sample.direction.opposite());
        let hinted = sample.hint.filter(|id| self.enabled.contains(id));
        let usual = hinted.into_iter().chain(self.on_ports(sample.server_port, sample.client_port));
        let reversed = self.on_ports(sample.client_port, sample.server_port).filter(|_| sample.reversible);
        let others = if self.probe_all_ports { self.enabled.as_slice() } else { &[] };
        let found = (usual.map(|id| (id, forwards, true)))
            .chain(reversed.map(|id| (id, backwards, true)))
            .chain(others.iter().map(|&id| (id, forwards, false)))
            .find_map(|(id, direction, expected)| Some((id, probe(id, direction, expected)?)));
        match found {
            Some((id, backwards)) => Outcome::Found { id, backwards },
            None if undecided && data.len() < MAX_PROBED => Outcome::NeedMore,
            None if is_possible && data.len() < MAX_PROBED => Outcome::NothingYet,
            None => Outcome::Nothing,
        }
    }

    fn on_ports(&self, server: u16, client: u16) -> impl Iterator<Item = ProtocolId> {
        let is_mentioned = |port: u16| self.mentioned[usize::from(port / 64)] & 1 << (port % 64) != 0;
        let candidates = if is_mentioned(server) || is_mentioned(client) { self.ports.as_slice() } else { &[] };
        let matching =
            candidates.iter().filter(move |at| at.ports.contains(if at.of_server { &server } else { &client }));
        matching.map(|at| at.id)
    }
}
