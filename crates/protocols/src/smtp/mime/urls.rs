//! The URLs in an entity's decoded content.

use memchr::memmem;

use super::Sink;

/// A URL that runs on past this many bytes may be cut short.
const MAX_URL: usize = 8192;

#[derive(Default)]
pub struct Urls {
    /// The last word seen, which may not be whole.
    text: Vec<u8>,
}

impl Urls {
    pub fn feed(&mut self, content: &[u8], sink: &mut Sink<'_, '_>) {
        let (whole, rest) = content.split_at(content.iter().rposition(ends_url).map_or(0, |at| at + 1));
        self.text.extend_from_slice(whole);
        if !whole.is_empty() || self.text.len() > MAX_URL {
            self.search(sink);
        }
        self.text.extend_from_slice(rest);
    }

    /// Takes the URLs from the text that is held.
    pub fn search(&mut self, sink: &mut Sink<'_, '_>) {
        let (text, mut searched) = (&self.text, 0);
        for colon in memmem::find_iter(text, b"://") {
            let starts = |scheme: &String| {
                let start = colon.checked_sub(scheme.len()).filter(|&start| start >= searched)?;
                text[start..colon].eq_ignore_ascii_case(scheme.as_bytes()).then_some(start)
            };
            let Some(start) = sink.settings.url_schemes.iter().filter_map(starts).min() else { continue };
            let after_scheme = colon + 3;
            searched = text[after_scheme..].iter().position(ends_url).map_or(text.len(), |at| after_scheme + at);
            let start = if sink.settings.log_url_scheme { start } else { after_scheme };
            if let Some(url) = sink.contents.keep(&text[start..searched], sink.meta) {
                sink.contents.urls.push(url);
            }
        }
        self.text.clear();
    }
}

fn ends_url(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'\'' | b'<' | b'>' | b']')
}
