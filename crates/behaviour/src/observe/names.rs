//! DNS queries whose names look like encoded data.

use flow::{Direction, Flow};
use protocols::{AnyTx, ProtocolId, Values};
use wire::Timestamp;

use super::counts::{Counts, Fields};
use crate::Measure;
use crate::windows::{Item, Key};

/// Names that people make up have dots or hyphens more often than this.
const SHORTEST_RUN: usize = 16;
/// A name with fewer encoded bytes is not counted.
const LEAST_ENCODED: usize = 24;
/// So much before the domain is all data, however it is broken up.
const SURELY_ENCODED: usize = 100;
/// The limit of DNS itself.
const LONGEST_NAME: usize = 255;

pub struct Names {
    dns: Fields<1>,
    values: Values,
}

impl Names {
    pub fn new() -> Self {
        Self { dns: Fields::find(["dns.query"]), values: Values::default() }
    }

    #[inline]
    pub fn transaction(
        &mut self,
        counts: &mut Counts,
        time: Timestamp,
        flow: &Flow,
        protocol: ProtocolId,
        tx: &dyn AnyTx,
    ) {
        let Some([query]) = self.dns.of(protocol).filter(|_| tx.meta().inspects(Direction::ToServer)) else { return };
        self.values.clear();
        tx.bytes(query, Direction::ToServer, &mut self.values);
        for name in self.values.iter().filter(|name| name.len() > LEAST_ENCODED && encoded_bytes(name) >= LEAST_ENCODED)
        {
            // Resolvers vary the case of a name, and ask again.
            let name = name[name.len().saturating_sub(LONGEST_NAME)..].to_ascii_lowercase();
            let Some(domain) = psl::domain(&name).map(|domain| Box::<[u8]>::from(domain.as_bytes())) else { continue };
            let bytes = encoded_bytes(name.strip_suffix(&*domain).unwrap_or_default());
            if bytes >= LEAST_ENCODED {
                let key = Key { name: Some(domain), ..Key::of(flow.client().address) };
                counts.count(Measure::DnsTunnel, time, key, |tally| {
                    tally.add(1, bytes as u64).see_peer(flow.server().address).see_value(Item::Text(name.into()))
                });
            }
        }
    }
}

fn encoded_bytes(text: &[u8]) -> usize {
    let runs = text.split(|byte| matches!(byte, b'.' | b'-')).map(<[u8]>::len);
    if text.len() >= SURELY_ENCODED { text.len() } else { runs.filter(|&length| length >= SHORTEST_RUN).sum() }
}
