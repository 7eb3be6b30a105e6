//! Transforms: what a buffer's bytes become before a rule sees them.

use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};
use md5::{Digest as _, Md5};
use rules::{Digest, UriPart};
use search::RegexScratch;
use sha1::Sha1;
use sha2::Sha256;

use crate::program::Transform;

/// Working space for a chain of transforms.
#[derive(Default)]
pub struct Transformer {
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Transformer {
    /// `None` where a transform finds nothing to give, which makes the buffer absent.
    pub fn apply<'a>(
        &'a mut self,
        transforms: &[Transform],
        data: &'a [u8],
        regex: &mut RegexScratch,
    ) -> Option<&'a [u8]> {
        for (index, transform) in transforms.iter().enumerate() {
            std::mem::swap(&mut self.input, &mut self.output);
            self.output.clear();
            let (input, out) = (if index == 0 { data } else { &self.input }, &mut self.output);
            match transform {
                Transform::Plain(transform) => plain(transform, input, out)?,
                Transform::Script(script) => script(input, out),
                Transform::Extract(pattern) => {
                    let group = pattern.find(input, 0, regex).ok().flatten().and_then(|_| regex.group(1));
                    out.extend_from_slice(group.and_then(|group| input.get(group)).unwrap_or(input));
                }
            }
        }
        Some(if transforms.is_empty() { data } else { &self.output })
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn plain(transform: &rules::Transform, input: &[u8], out: &mut Vec<u8>) -> Option<()> {
    use rules::Transform::*;
    let lines = || input.split_inclusive(|&byte| byte == b'\n');
    match transform {
        DotPrefix => {
            out.push(b'.');
            out.extend_from_slice(input);
        }
        Domain => out.extend_from_slice(psl::domain(input).as_ref().map_or(&[], psl::Domain::as_bytes)),
        Tld => out.extend_from_slice(psl::suffix(input).as_ref().map_or(&[], psl::Suffix::as_bytes)),
        StripWhitespace => out.extend(input.iter().filter(|byte| !is_space(byte))),
        CompressWhitespace => out.extend(input.chunk_by(|a, b| is_space(a) && is_space(b)).map(|run| run[0])),
        Lowercase => out.extend(input.iter().map(u8::to_ascii_lowercase)),
        Uppercase => out.extend(input.iter().map(u8::to_ascii_uppercase)),
        HeaderLowercase => lines().for_each(|line| {
            let (name, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
            out.extend(name.iter().map(u8::to_ascii_lowercase).chain(value.iter().copied()));
        }),
        StripPseudoHeaders => out.extend(lines().filter(|line| !line.starts_with(b":")).flatten()),
        UrlDecode => url_decode(input, out),
        PercentDecode => percent_decode(input, out),
        &HeaderLines { cookies } => {
            let length = input.iter().rposition(|byte| !b"\r\n".contains(byte))? + 1;
            let lines = input[..length].split_inclusive(|&byte| byte == b'\n');
            lines.filter(|line| cookies || !is_cookie(line)).for_each(|line| out.extend_from_slice(line));
        }
        Digest(self::Digest::Md5) => out.extend(Md5::digest(input)),
        Digest(self::Digest::Sha1) => out.extend(Sha1::digest(input)),
        Digest(self::Digest::Sha256) => out.extend(Sha256::digest(input)),
        Xor(key) => out.extend(input.iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key)),
        &FromBase64 { bytes, offset, mode } => {
            let rest = input.get(offset as usize..).unwrap_or_default();
            let encoded = if bytes == 0 { Some(rest) } else { rest.get(..bytes as usize) };
            crate::base64::decode(encoded.unwrap_or_default(), mode, out);
            // What does not decode is inspected as it is.
            if out.is_empty() {
                out.extend_from_slice(input);
            }
        }
        // Damaged data still gives what came before the damage.
        Gunzip { max_size } => drop(GzDecoder::new(input).take((*max_size).into()).read_to_end(out)),
        ZlibDeflate { max_size } => drop(ZlibDecoder::new(input).take((*max_size).into()).read_to_end(out)),
        HeaderValue(wanted) => {
            let value = lines()
                .filter_map(|line| split_once(line, b':'))
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes()));
            out.extend_from_slice(value?.1.trim_ascii());
        }
        Parameter { name: wanted, nocase } => {
            let query = split_once(input, b'?').map_or(input, |(_, query)| query);
            let named =
                |(name, _): &(&[u8], _)| if *nocase { name.eq_ignore_ascii_case(wanted) } else { *name == &**wanted };
            url_decode(query.split(|&byte| byte == b'&').filter_map(|pair| split_once(pair, b'=')).find(named)?.1, out);
        }
        UriPart(part) => out.extend_from_slice(uri_part(input, *part)?),
        Extract(_) | Script { .. } => return None,
    }
    Some(())
}

fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, text).map(|at| (&text[..at], &text[at + 1..]))
}

fn uri_part(uri: &[u8], part: UriPart) -> Option<&[u8]> {
    let cut = |text, separator| split_once(text, separator).map_or((text, None), |(head, tail)| (head, Some(tail)));
    let (rest, fragment) = cut(uri, b'#');
    let (rest, query) = cut(rest, b'?');
    let absolute = split_once(rest, b':').filter(|_| !rest.starts_with(b"/")).and_then(|(scheme, rest)| {
        let rest = rest.strip_prefix(b"//")?;
        Some((scheme, rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()))))
    });
    match part {
        UriPart::Scheme => Some(absolute?.0),
        UriPart::Host => Some(cut(absolute?.1.0, b':').0),
        UriPart::Port => cut(absolute?.1.0, b':').1,
        UriPart::Path => Some(absolute.map_or(rest, |(_, (_, path))| path)),
        UriPart::Query => query,
        UriPart::Fragment => fragment,
    }
}

fn is_cookie(line: &[u8]) -> bool {
    split_once(line, b':')
        .is_some_and(|(name, _)| name.eq_ignore_ascii_case(b"cookie") || name.eq_ignore_ascii_case(b"set-cookie"))
}

fn percent_decode(mut input: &[u8], out: &mut Vec<u8>) {
    while let Some((plain, rest)) = split_once(input, b'%') {
        out.extend_from_slice(plain);
        let mut byte = [0];
        (byte, input) = match rest.split_at_checked(2) {
            Some((digits, after)) if hex::decode_to_slice(digits, &mut byte).is_ok() => (byte, after),
            _ => (*b"%", rest.strip_prefix(b"%").unwrap_or(rest)),
        };
        out.extend(byte);
    }
    out.extend_from_slice(input);
}

fn url_decode(mut input: &[u8], out: &mut Vec<u8>) {
    while let [first, rest @ ..] = input {
        let mut byte = [if *first == b'+' { b' ' } else { *first }];
        let mut decoded = [0];
        input = match rest.split_at_checked(2) {
            Some((digits, after)) if *first == b'%' && hex::decode_to_slice(digits, &mut decoded).is_ok() => {
                byte = decoded;
                after
            }
            _ => rest,
        };
        out.extend(byte);
    }
}
