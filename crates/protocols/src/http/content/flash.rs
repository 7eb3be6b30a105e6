//! Compressed Flash files, which `file.data` shows uncompressed when `swf-decompression` is on.

use super::coding::{Coding, Decoder};
use crate::{BadOption, Options};

/// The signature, version and uncompressed length.
const HEADER: usize = 8;
/// With LZMA, the compressed length and the coder's properties follow.
const LZMA_HEADER: usize = HEADER + 9;
const MAX_OUTPUT: usize = 50_000_000;

#[derive(Clone, Copy)]
pub struct FlashSettings {
    deflate: bool,
    lzma: bool,
    /// How many compressed bytes are read, and how many uncompressed ones are made.
    input: usize,
    output: usize,
}

impl FlashSettings {
    /// Reads the `swf-decompression` at `root`; `None` where it is off.
    pub fn read(options: &dyn Options, root: &str) -> Result<Option<Self>, BadOption> {
        let key = |name: &str| format!("{root}.{name}");
        let types = [("deflate", (true, false)), ("lzma", (false, true)), ("both", (true, true))];
        let (deflate, lzma) = options.choice(&key("type"), &types, (true, true))?;
        let depth = |name, most| options.size(&key(name), 0).map(|depth| if depth == 0 { most } else { depth });
        let (input, output) = (depth("compress-depth", usize::MAX)?, depth("decompress-depth", MAX_OUTPUT)?);
        Ok(options.flag(&key("enabled"), false)?.then_some(Self { deflate, lzma, input, output }))
    }
}

enum State {
    Header(Vec<u8>),
    Decoding(Decoder),
    /// It is no compressed Flash file.
    Other,
}

pub struct Flash {
    /// Its depths count down.
    settings: FlashSettings,
    state: State,
}

impl Flash {
    pub fn new(settings: FlashSettings) -> Self {
        Self { settings, state: State::Header(Vec::new()) }
    }

    /// Takes a file's next bytes, and gives `out` those to inspect.
    pub fn feed(&mut self, data: &[u8], out: &mut dyn FnMut(&[u8])) {
        let FlashSettings { deflate, lzma, input, output } = &mut self.settings;
        match &mut self.state {
            State::Other => out(data),
            State::Decoding(decoder) => {
                let data = &data[..data.len().min(*input)];
                *input -= data.len();
                // What came before a fault has been handed on, and the decoder drops the rest.
                decoder.feed(data, &mut |data| take(data, output, out)).ok();
            }
            State::Header(start) => {
                start.extend_from_slice(data);
                if start.len() < LZMA_HEADER {
                    return;
                }
                let start = std::mem::take(start);
                let (coding, compressed) = match &start[..3] {
                    b"CWS" if *deflate => (Coding::Deflate, start[HEADER..].to_vec()),
                    // The usual LZMA header has a length after the properties, here "unknown".
                    b"ZWS" if *lzma => {
                        let parts = [&start[HEADER + 4..LZMA_HEADER], &[0xff; 8], &start[LZMA_HEADER..]];
                        (Coding::Lzma { memory: MAX_OUTPUT }, parts.concat())
                    }
                    _ => {
                        self.state = State::Other;
                        return out(&start);
                    }
                };
                out(b"F");
                out(&start[1..HEADER]);
                self.state = State::Decoding(Decoder::new(&[coding], MAX_OUTPUT as u64));
                self.feed(&compressed, out);
            }
        }
    }

    pub fn finish(mut self, out: &mut dyn FnMut(&[u8])) {
        match self.state {
            State::Header(start) => out(&start),
            State::Decoding(decoder) => {
                decoder.finish(&mut |data| take(data, &mut self.settings.output, out)).ok();
            }
            State::Other => {}
        }
    }
}

fn take(data: &[u8], room: &mut usize, out: &mut dyn FnMut(&[u8])) -> bool {
    let data = &data[..data.len().min(*room)];
    *room -= data.len();
    out(data);
    *room > 0
}
