//! A file's media type from its first bytes, named as Zeek names it.

use super::magic::TYPES;
use crate::framing::text::starts_with_nocase;

/// How much of a file is looked at to tell text from binary data.
const SAMPLE: usize = 128;

/// By the start of the name that [`TYPES`] gives.
#[rustfmt::skip]
const BINARY: &[(&str, &str)] = &[
    ("PDF", "application/pdf"), ("MS-DOS", "application/x-dosexec"), ("ELF", "application/x-executable"),
    ("Mach-O", "application/x-mach-o-executable"), ("compiled Java", "application/x-java-applet"),
    ("Zip", "application/zip"), ("gzip", "application/x-gzip"), ("bzip2", "application/x-bzip2"),
    ("XZ", "application/x-xz"), ("Zstandard", "application/zstd"), ("7-zip", "application/x-7z-compressed"),
    ("RAR", "application/x-rar"), ("Microsoft Cabinet", "application/vnd.ms-cab-compressed"),
    ("Debian", "application/x-debian-package"), ("current ar", "application/x-archive"), ("RPM", "application/x-rpm"),
    ("POSIX tar", "application/x-tar"), ("PNG", "image/png"), ("JPEG", "image/jpeg"), ("GIF", "image/gif"),
    ("TIFF", "image/tiff"), ("RIFF (little-endian) data, Web/P", "image/webp"),
    ("RIFF (little-endian) data, WAVE", "audio/x-wav"), ("RIFF", "video/x-msvideo"), ("ISO Media", "video/mp4"),
    ("Audio", "audio/mpeg"), ("Ogg", "application/ogg"), ("Macromedia Flash Video", "video/x-flv"),
    ("Macromedia", "application/x-shockwave-flash"), ("Composite", "application/msword"), ("Rich Text", "text/rtf"),
    ("PostScript", "application/postscript"), ("MS Windows shortcut", "application/x-ms-shortcut"),
    ("SQLite", "application/x-sqlite3"), ("Unicode", "text/plain"),
];

/// By how the text starts, in any case.
#[rustfmt::skip]
const TEXT: &[(&[u8], &str)] = &[
    (b"<!doctype html", "text/html"), (b"<html", "text/html"), (b"<head", "text/html"), (b"<body", "text/html"),
    (b"<title", "text/html"), (b"<script", "text/html"), (b"<!--", "text/html"), (b"<?xml", "application/xml"),
    (b"<svg", "image/svg+xml"), (b"<?php", "text/x-php"), (b"#!/bin/", "text/x-shellscript"),
];

pub(super) fn media_type(head: &[u8]) -> Option<&'static str> {
    let fits = |offset: usize, bytes: &[u8]| {
        head.get(offset) == bytes.first() && head.get(offset..).is_some_and(|rest| rest.starts_with(bytes))
    };
    if let Some((.., name, _)) = TYPES.iter().find(|(offset, bytes, ..)| fits(*offset, bytes)) {
        return BINARY.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, media)| media);
    }
    let sample = &head[..head.len().min(SAMPLE)];
    if sample.iter().fold(false, |found, byte| found | matches!(byte, 0..=8 | 14..=26 | 28..=31)) {
        return None;
    }
    let text = sample.strip_prefix(b"\xef\xbb\xbf").unwrap_or(sample).trim_ascii_start();
    Some(match text {
        [b'{' | b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'{', ..]) => "text/json",
        _ => TEXT.iter().find(|(start, _)| starts_with_nocase(text, start)).map_or("text/plain", |&(_, media)| media),
    })
}

#[cfg(test)]
mod tests {
    use super::media_type;

    #[test]
    fn types_are_told_by_content() {
        let heads: [&[u8]; 5] = [b"MZ\x90\0", b"\n<!DOCTYPE HTML>", b"{ \"a\": 1}", b"hello", b"\x01\x02"];
        let types = [Some("application/x-dosexec"), Some("text/html"), Some("text/json"), Some("text/plain"), None];
        assert_eq!(heads.map(media_type), types);
    }
}
