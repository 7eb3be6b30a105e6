//! What the two ends of a flow say, in a form that a fuzzer can mutate.
//!
//! Any bytes are a dialogue: a byte of flags and the server's port, then steps. A marker opens each step in place of a
//! length, so that bytes can be put in or taken out without upsetting the steps that follow.

use crate::Side;

const MARKER: [u8; 2] = [0xf5, b'~'];
/// The sizes that data can be cut to. A step names one by its place here.
const PIECES: [usize; 6] = [usize::MAX, 1, 2, 3, 7, 64];
const LOSE: u8 = PIECES.len() as u8;
const CLOSE: u8 = LOSE + 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dialogue {
    pub udp: bool,
    /// Whether the handshake was missed.
    pub midstream: bool,
    pub inline: bool,
    pub port: u16,
    pub steps: Vec<(Side, Act)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// Over TCP, in segments of `piece` bytes.
    Send {
        data: Vec<u8>,
        piece: usize,
    },
    /// This many bytes are sent, but not captured.
    Lose(u32),
    Close,
}

impl Dialogue {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let Some((&[flags, high, low], mut rest)) = bytes.split_first_chunk() else { return Self::default() };
        let mut steps = Vec::new();
        while let Some((&code, after)) = rest.split_first() {
            let (data, next) = after.split_at(after.windows(2).position(|pair| pair == MARKER).unwrap_or(after.len()));
            let act = match code >> 1 & 7 {
                LOSE => Act::Lose(data.iter().take(4).rfold(0, |sum, &byte| sum << 8 | u32::from(byte)).max(1)),
                CLOSE => Act::Close,
                piece => Act::Send { data: data.to_vec(), piece: PIECES[usize::from(piece)] },
            };
            steps.push((if code & 1 == 0 { Side::Client } else { Side::Server }, act));
            rest = next.get(MARKER.len()..).unwrap_or_default();
        }
        let [udp, midstream, inline] = [1, 2, 4].map(|bit| flags & bit != 0);
        Self { udp, midstream, inline, port: u16::from_be_bytes([high, low]), steps }
    }

    /// Data in pieces of a size that the format lacks is written whole.
    pub fn to_bytes(&self) -> Vec<u8> {
        let flags = u8::from(self.udp) | u8::from(self.midstream) << 1 | u8::from(self.inline) << 2;
        let steps = self.steps.iter().map(|(side, act)| {
            let (kind, data) = match act {
                Act::Send { data, piece } => (PIECES.iter().position(|it| it == piece).unwrap_or(0) as u8, &data[..]),
                Act::Lose(count) => (LOSE, &count.to_le_bytes()[..]),
                Act::Close => (CLOSE, &[][..]),
            };
            [&[kind << 1 | *side as u8], data].concat()
        });
        [&[flags][..], &self.port.to_be_bytes(), &steps.collect::<Vec<_>>().join(&MARKER[..])].concat()
    }
}

#[test]
fn a_dialogue_is_read_as_it_was_written() {
    let send = |data: &[u8], piece| Act::Send { data: data.to_vec(), piece };
    let acts = [send(b"GET", 1), Act::Lose(70_000), send(b"", usize::MAX), Act::Close, send(b"\xf5", 7)];
    let steps = [Side::Client, Side::Server].into_iter().cycle().zip(acts).collect();
    let dialogue = Dialogue { inline: true, port: 8080, steps, ..Dialogue::default() };
    assert_eq!(Dialogue::from_bytes(&dialogue.to_bytes()), dialogue);
}
