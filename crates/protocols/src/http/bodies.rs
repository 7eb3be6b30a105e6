//! How the reader of a message hands its body on, undoing the compression that its headers announce.

use super::content::{Coding, Content, Decoder, Destination, Fault};
use super::events;
use super::head::mentions;
use super::reader::Reader;
use crate::Tx;

/// The most layers of compression that are undone, whatever the settings allow.
const MAX_LAYERS: usize = 8;

impl<'flow> Reader<'_, 'flow> {
    pub fn add_content(&mut self, data: &[u8]) {
        if !std::mem::replace(&mut self.side.content.begun, true) {
            self.side.content.decoder = self.decoder();
        }
        let (Content { decoder, sink, .. }, mut to) = self.destination();
        let Some(decoder) = decoder else {
            sink.take(data, &mut to);
            return;
        };
        let fault = decoder.feed(data, &mut |data| sink.take(data, &mut to)).err();
        self.report(fault);
    }

    pub fn lose_content(&mut self, length: u64) {
        if length == 0 {
            return;
        }
        let (Content { decoder, sink, .. }, mut to) = self.destination();
        sink.lose(length, &mut to);
        decoder.iter_mut().for_each(|decoder| decoder.stop());
    }

    pub fn truncate_content(&mut self) {
        let (content, mut to) = self.destination();
        content.sink.truncate(&mut to);
    }

    pub fn end_content(&mut self) {
        if self.side.content.decoder.is_none() && self.side.content.sink.is_unopened() {
            return;
        }
        let (Content { decoder, sink, .. }, mut to) = self.destination();
        let fault = decoder.take().and_then(|decoder| decoder.finish(&mut |data| sink.take(data, &mut to)).err());
        sink.close(&mut to);
        self.report(fault);
    }

    fn destination(&mut self) -> (&mut Content, Destination<'_, 'flow>) {
        let (direction, limits) = (self.direction, self.profile.limits[self.direction]);
        let eager = self.profile.inline_bodies.unwrap_or(self.link.inline);
        let flash = &self.profile.flash;
        (&mut self.side.content, Destination { direction, tx: self.tx, link: self.link, limits, eager, flash })
    }

    fn report(&mut self, fault: Option<Fault>) {
        let Some(fault) = fault else { return };
        self.tx.meta.raise(match fault {
            Fault::Corrupt => events::GZIP_DECOMPRESSION_FAILED,
            Fault::Memory => events::LZMA_MEMLIMIT_REACHED,
            Fault::Bomb => events::COMPRESSION_BOMB,
        });
        if fault == Fault::Bomb {
            *self.bombs = self.bombs.saturating_add(1);
            if *self.bombs == self.profile.bomb_count {
                self.tx.meta.raise(events::COMPRESSION_BOMB_LIMIT_REACHED);
            }
        }
    }

    fn decoder(&mut self) -> Option<Box<Decoder>> {
        let (Tx { meta, data: exchange }, profile) = (&mut *self.tx, self.profile);
        let header = exchange.heads[self.direction].header(b"content-encoding")?;
        let mut codings = Vec::new();
        for name in header.split(|byte| b", ".contains(byte)).filter(|name| !name.is_empty()) {
            let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
            let coding = match (Coding::named(name), profile.lzma_memory) {
                (Some(coding), _) => coding,
                _ if is("identity") || is("none") || is("inflate") => continue,
                (None, Some(memory)) if is("lzma") => Coding::Lzma { memory },
                (None, _) => {
                    meta.raise(if is("lzma") {
                        events::LZMA_DECOMPRESSION_DISABLED
                    } else {
                        events::ABNORMAL_CE_HEADER
                    });
                    if mentions(name, b"gzip") || mentions(name, b"deflate") { Coding::Deflate } else { continue }
                }
            };
            if codings.len() == profile.layer_limit.min(MAX_LAYERS) {
                meta.raise(events::TOO_MANY_ENCODING_LAYERS);
                break;
            }
            codings.push(coding);
        }
        let allowed = !codings.is_empty() && (profile.bomb_count == 0 || *self.bombs < profile.bomb_count);
        allowed.then(|| Box::new(Decoder::new(&codings, profile.bomb_size)))
    }
}
