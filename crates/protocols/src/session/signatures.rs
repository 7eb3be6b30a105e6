//! Every protocol's signatures for one transport, indexed so that most data is ruled out by a few bytes.

use flow::PerDirection;

use crate::{ProtocolId, Signature};

type Entry = (ProtocolId, &'static Signature);

/// The signatures that must start at one offset, by their first byte.
struct Anchored {
    offset: usize,
    /// For each first byte, where its signatures start. They end where those of the next byte start.
    starts: [u16; 257],
    entries: Vec<Entry>,
}

#[derive(Default)]
pub(super) struct Signatures {
    anchored: Vec<Anchored>,
    floating: Vec<Entry>,
    /// Once a direction has this many bytes, more will not make any signature match.
    pub depth: PerDirection<usize>,
}

impl Signatures {
    pub fn add(&mut self, id: ProtocolId, signature: &'static Signature) {
        let &Signature { offset, depth, bytes, direction, nocase, .. } = signature;
        self.depth[direction] = self.depth[direction].max(depth);
        let Some(&first) = bytes.first().filter(|_| offset + bytes.len() == depth) else {
            return self.floating.push((id, signature));
        };
        let at = self.anchored.iter().position(|anchored| anchored.offset == offset).unwrap_or_else(|| {
            self.anchored.push(Anchored { offset, starts: [0; _], entries: Vec::new() });
            self.anchored.len() - 1
        });
        for byte in (0..=u8::MAX).filter(|byte| *byte == first || nocase && byte.eq_ignore_ascii_case(&first)) {
            let Anchored { starts, entries, .. } = &mut self.anchored[at];
            let later = &mut starts[usize::from(byte) + 1..];
            entries.insert(later[0].into(), (id, signature));
            later.iter_mut().for_each(|start| *start += 1);
        }
    }

    /// The signatures, of either direction, that `data` has.
    #[inline]
    pub fn matches(&self, data: &[u8]) -> impl Iterator<Item = Entry> {
        let anchored = self.anchored.iter().filter_map(|at| {
            let byte = usize::from(*data.get(at.offset)?);
            at.entries.get(at.starts[byte].into()..at.starts[byte + 1].into())
        });
        anchored.flatten().chain(&self.floating).copied().filter(|(_, signature)| has(data, signature))
    }
}

fn has(data: &[u8], signature: &Signature) -> bool {
    let span = data.get(signature.offset..signature.depth.min(data.len())).unwrap_or_default();
    let starts_alike =
        |window: &&[u8]| signature.bytes.first().is_some_and(|first| first.eq_ignore_ascii_case(&window[0]));
    span.windows(signature.bytes.len().max(1)).filter(starts_alike).any(|window| {
        if signature.nocase { window.eq_ignore_ascii_case(signature.bytes) } else { window == signature.bytes }
    })
}
