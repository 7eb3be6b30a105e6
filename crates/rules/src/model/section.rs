//! Buffers, their transforms, and the run of checks made on each.

use super::{Check, Digest, Regex, Side};

/// Checks that must all hold, in order, on one value of a buffer. A cursor starts at 0 and links them.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub buffer: Buffer,
    /// In a `=>` rule, the direction chosen for a buffer that exists in both.
    pub side: Option<Side>,
    pub transforms: Vec<Transform>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// The packet's payload or the reassembled stream.
    Payload,
    /// By the vocabulary's canonical name.
    Field(&'static str),
    /// Always with its protocol, as in `http1.request`.
    Frame(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Transform {
    DotPrefix,
    Domain,
    Tld,
    StripWhitespace,
    CompressWhitespace,
    Lowercase,
    Uppercase,
    HeaderLowercase,
    StripPseudoHeaders,
    UrlDecode,
    Digest(Digest),
    Xor(Box<[u8]>),
    /// `pcrexform`: the first capture group.
    Extract(Regex),
    /// `luaxform`.
    Script {
        file: Box<str>,
        arguments: Box<[Box<str>]>,
    },
    /// `bytes` is 0 for the rest of the buffer.
    FromBase64 {
        bytes: u32,
        offset: u32,
        mode: Base64Mode,
    },
    Gunzip {
        max_size: u32,
    },
    ZlibDeflate {
        max_size: u32,
    },
    /// From Snort 3's `http_header:field NAME`: the value of that header, whose name is in lower case here.
    /// A buffer without the header matches nothing.
    HeaderValue(Box<str>),
    /// From Snort 3's `http_param`: the value of a parameter in a URI's query.
    Parameter {
        name: Box<[u8]>,
        nocase: bool,
    },
    /// From Snort 3's `http_uri:path` and its kin.
    UriPart(UriPart),
    /// Snort 3's form of the raw headers, which lacks the last one's line end.
    HeaderLines {
        cookies: bool,
    },
    /// One pass of Snort 3's decoding: `%41` to `A` and `%%` to `%`. Unlike `UrlDecode`, it keeps `+`.
    PercentDecode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base64Mode {
    /// Stops at the first character outside the alphabet.
    Rfc4648,
    /// Skips characters outside the alphabet.
    Rfc2045,
    /// Fails on them.
    Strict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UriPart {
    Scheme,
    Host,
    Port,
    Path,
    Query,
    Fragment,
}
