//! Keywords that change a sticky buffer before it is checked.

use super::content;
use super::row::{Builtin, keyword};
use crate::parse::value::{choice, number, number_in, quoted, settings, unexpected};
use crate::parse::{Draft, Result, ensure};
use crate::{Base64Mode, Digest, Regex, Transform};

const DEFAULT_DECOMPRESSED_SIZE: u32 = 1024;
const LARGEST_DECOMPRESSED_SIZE: i64 = 16 << 20;

macro_rules! plain {
    ($name:literal, $summary:literal, $transform:expr) => {
        keyword($name, $summary, |d, _| d.transform($transform)).bare().suricata()
    };
}

pub(super) const KEYWORDS: &[Builtin] = &[
    plain!("dotprefix", "Put a dot before the buffer", Transform::DotPrefix),
    plain!("domain", "Keep the registered domain of a host name", Transform::Domain),
    plain!("tld", "Keep the public suffix of a host name", Transform::Tld),
    plain!("strip_whitespace", "Remove all white space", Transform::StripWhitespace),
    plain!("compress_whitespace", "Shorten each run of white space to one character", Transform::CompressWhitespace),
    plain!("to_lowercase", "Convert to lower case", Transform::Lowercase),
    plain!("to_uppercase", "Convert to upper case", Transform::Uppercase),
    plain!("header_lowercase", "Convert the names of headers to lower case", Transform::HeaderLowercase),
    plain!("strip_pseudo_headers", "Remove HTTP/2 pseudo-headers", Transform::StripPseudoHeaders),
    plain!("url_decode", "Decode percent escapes and plus signs", Transform::UrlDecode),
    plain!("to_md5", "Replace the buffer with its MD5", Transform::Digest(Digest::Md5)),
    plain!("to_sha1", "Replace the buffer with its SHA-1", Transform::Digest(Digest::Sha1)),
    plain!("to_sha256", "Replace the buffer with its SHA-256", Transform::Digest(Digest::Sha256)),
    keyword("xor", "XOR the buffer with a repeating key", xor).suricata(),
    keyword("pcrexform", "Keep the first group that a regular expression captures", pcrexform).suricata(),
    keyword("from_base64", "Decode base64", from_base64).optional().suricata(),
    keyword("gunzip", "Decompress gzip", |d, a| d.transform(Transform::Gunzip { max_size: max_size(a)? }))
        .optional()
        .suricata(),
    keyword("zlib_deflate", "Decompress zlib", |d, a| d.transform(Transform::ZlibDeflate { max_size: max_size(a)? }))
        .optional()
        .suricata(),
];

fn xor(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let mut key = Vec::new();
    content::decode_hex(quoted(argument)?.as_bytes(), &mut key)?;
    ensure!(!key.is_empty(), "the key is empty");
    draft.transform(Transform::Xor(key.into()))
}

fn pcrexform(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let pattern = quoted(argument)?;
    ensure!(pattern.contains('('), "the expression needs a group in parentheses, which becomes the buffer");
    draft.transform(Transform::Extract(Regex { pattern: pattern.into(), ..Regex::default() }))
}

fn from_base64(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const MODES: [(&str, Base64Mode); 3] =
        [("rfc4648", Base64Mode::Rfc4648), ("rfc2045", Base64Mode::Rfc2045), ("strict", Base64Mode::Strict)];
    let (mut bytes, mut offset, mut mode) = (0, 0, Base64Mode::Rfc4648);
    for (name, value) in settings(argument) {
        match name {
            "bytes" => bytes = number::<u16>(value)?.into(),
            "offset" => offset = number::<u16>(value)?.into(),
            "mode" => mode = choice(value, &MODES)?,
            _ => return Err(unexpected(name, &["bytes", "offset", "mode"])),
        }
    }
    draft.transform(Transform::FromBase64 { bytes, offset, mode })
}

fn max_size(argument: &str) -> Result<u32> {
    settings(argument).try_fold(DEFAULT_DECOMPRESSED_SIZE, |_, (name, value)| match name {
        "max-size" => Ok(number_in(value, 1..=LARGEST_DECOMPRESSED_SIZE)? as u32),
        _ => Err(unexpected(name, &["max-size"])),
    })
}
