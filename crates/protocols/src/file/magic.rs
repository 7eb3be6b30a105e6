//! A file's type from its first bytes, worded as libmagic words it so that existing rules match.

use std::cell::OnceCell;

use memchr::memmem;

use crate::framing::Reader;

/// The type is settled once this many bytes have come...
const ENOUGH: usize = 512;
/// ...from as many as have come by then, up to the end of an ISO 9660 volume descriptor.
const MOST: usize = 0x8800;

#[derive(Debug, Default)]
pub struct Magic {
    /// Empty for as long as the file has those bytes anyway, for `file.data`.
    head: Vec<u8>,
    description: OnceCell<String>,
}

impl Magic {
    pub fn update(&mut self, data: &[u8]) {
        if self.description.get().is_some() {
            self.head = Vec::new();
        } else {
            self.head.extend_from_slice(&data[..data.len().min(MOST - self.head.len())]);
        }
    }

    /// `elsewhere` is the file from its start, if `update` has been given none of it.
    pub fn description(&self, elsewhere: &[u8], ended: bool) -> Option<&str> {
        let head = if self.head.is_empty() { &elsewhere[..elsewhere.len().min(MOST)] } else { &self.head };
        // A disc image is blank up to its volume descriptor.
        let blank = || head.len() < MOST && head.iter().all(|&byte| byte == 0);
        let known = self.description.get().is_some() || ended || (head.len() >= ENOUGH && !blank());
        known.then(|| self.description.get_or_init(|| describe(head)).as_str())
    }
}

/// Words the type in full, or gives `None` where the bytes do not bear it out.
type Detail = fn(&[u8]) -> Option<String>;

/// Bytes at an offset, the plain name of the type, and what can say more. The first match wins.
pub(super) const TYPES: &[(usize, &[u8], &str, Option<Detail>)] = &[
    (0, b"%PDF-", "PDF document", Some(pdf)),
    (0, b"MZ", "MS-DOS executable", Some(portable_executable)),
    (0, b"\x7fELF", "ELF", Some(elf)),
    (0, b"\xcf\xfa\xed\xfe", "Mach-O 64-bit", Some(mach_o)),
    (0, b"\xce\xfa\xed\xfe", "Mach-O", Some(mach_o)),
    (0, b"\xca\xfe\xba\xbe\0\0\0", "compiled Java class data", Some(universal_binary)),
    (0, b"dex\n0", "Dalvik dex file", None),
    (0, b"PK\x03\x04", "Zip archive data", Some(zip)),
    (0, b"PK\x05\x06", "Zip archive data (empty)", None),
    (0, b"\x1f\x8b", "gzip compressed data", None),
    (0, b"BZh", "bzip2 compressed data", None),
    (0, b"\xfd7zXZ\0", "XZ compressed data", None),
    (0, b"\x28\xb5\x2f\xfd", "Zstandard compressed data (v0.8+)", None),
    (0, b"7z\xbc\xaf\x27\x1c", "7-zip archive data", Some(seven_zip)),
    (0, b"Rar!\x1a\x07\x01", "RAR archive data, v5", None),
    (0, b"Rar!\x1a\x07", "RAR archive data, v4", None),
    (0, b"MSCF\0\0\0\0", "Microsoft Cabinet archive data", None),
    (0, b"!<arch>\ndebian", "Debian binary package (format 2.0)", None),
    (0, b"!<arch>\n", "current ar archive", None),
    (0, b"\xed\xab\xee\xdb", "RPM v3.0", None),
    (257, b"ustar  \0", "POSIX tar archive (GNU)", None),
    (257, b"ustar\0", "POSIX tar archive", None),
    (0x8001, b"CD001", "ISO 9660 CD-ROM filesystem data", None),
    (0, b"\x89PNG\r\n\x1a\n", "PNG image data", Some(png)),
    (0, b"\xff\xd8\xff", "JPEG image data", Some(jpeg)),
    (0, b"GIF8", "GIF image data", Some(gif)),
    (0, b"II*\0", "TIFF image data, little-endian", None),
    (0, b"MM\0*", "TIFF image data, big-endian", None),
    (8, b"WEBPVP8", "RIFF (little-endian) data, Web/P image", None),
    (8, b"WAVEfmt", "RIFF (little-endian) data, WAVE audio", None),
    (8, b"AVI LIST", "RIFF (little-endian) data, AVI", None),
    (4, b"ftyp", "ISO Media", None),
    (0, b"ID3", "Audio file with ID3 version 2", None),
    (0, b"OggS", "Ogg data", None),
    (0, b"FLV\x01", "Macromedia Flash Video", None),
    (0, b"FWS", "Macromedia Flash data", Some(flash)),
    (0, b"CWS", "Macromedia Flash data (compressed)", Some(flash)),
    (0, b"ZWS", "Macromedia Flash data (lzma compressed)", Some(flash)),
    (0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Composite Document File V2 Document", None),
    (0, b"{\\rtf", "Rich Text Format data, version 1", None),
    (0, b"%!PS", "PostScript document text", None),
    (0, b"L\0\0\0\x01\x14\x02\0", "MS Windows shortcut", None),
    (0, b"ITSF\x03\0\0\0", "MS Windows HtmlHelp Data", None),
    (0, b"SQLite format 3\0", "SQLite 3.x database", None),
    (0, b"\xff\xfe", "Unicode text, UTF-16, little-endian text", None),
    (0, b"\xfe\xff", "Unicode text, UTF-16, big-endian text", None),
];

pub(super) fn describe(head: &[u8]) -> String {
    match TYPES.iter().find(|(offset, bytes, ..)| at(head, *offset).rest().starts_with(bytes)) {
        Some(&(_, _, name, detail)) => detail.and_then(|detail| detail(head)).unwrap_or_else(|| name.to_owned()),
        None if head.is_empty() => "empty".to_owned(),
        None => text(head).unwrap_or_else(|| "data".to_owned()),
    }
}

fn at(head: &[u8], offset: usize) -> Reader<'_> {
    Reader::new(head.get(offset..).unwrap_or_default())
}

fn named(number: impl Into<u32>, names: &[(u32, &'static str)]) -> Option<&'static str> {
    let number = number.into();
    names.iter().find(|&&(known, _)| known == number).map(|&(_, name)| name)
}

fn pdf(head: &[u8]) -> Option<String> {
    Some(format!("PDF document, version {}", head.get(5..8)?.escape_ascii()))
}

fn portable_executable(head: &[u8]) -> Option<String> {
    let header = at(head, at(head, 0x3c).u32_le()? as usize).rest().strip_prefix(b"PE\0\0")?;
    let machines = [(0x14c, "Intel 80386"), (0x8664, "x86-64"), (0xaa64, "Aarch64"), (0x1c4, "ARMv7 Thumb")];
    let machine = named(at(header, 0).u16_le()?, &machines).unwrap_or("Unknown processor type");
    let library = if at(header, 18).u16_le()? & 0x2000 == 0 { "" } else { " (DLL)" };
    let (format, runtime_entry) = if at(header, 20).u16_le()? == 0x20b { ("PE32+", 244) } else { ("PE32", 228) };
    let subsystems = [(1, " (native)"), (2, " (GUI)"), (3, " (console)"), (10, " (EFI application)")];
    let subsystem = named(at(header, 88).u16_le()?, &subsystems).unwrap_or_default();
    let managed = if at(header, runtime_entry).u32_le().unwrap_or(0) == 0 { "" } else { " Mono/.Net assembly" };
    Some(format!("{format} executable{library}{subsystem} {machine}{managed}, for MS Windows"))
}

fn elf(head: &[u8]) -> Option<String> {
    let [class, order] = at(head, 4).array()?;
    let half = |offset| if order == 2 { at(head, offset).u16() } else { at(head, offset).u16_le() };
    let (bits, order) = (named(class, &[(1, "32"), (2, "64")])?, named(order, &[(1, "LSB"), (2, "MSB")])?);
    let kind = named(half(16)?, &[(1, "relocatable"), (2, "executable"), (3, "shared object"), (4, "core file")])?;
    let machines = [
        (2, "SPARC"),
        (3, "Intel 80386"),
        (8, "MIPS"),
        (20, "PowerPC or cisco 4500"),
        (40, "ARM"),
        (62, "x86-64"),
        (183, "ARM aarch64"),
    ];
    let machine = named(half(18)?, &machines).unwrap_or("*unknown arch*");
    Some(format!("ELF {bits}-bit {order} {kind}, {machine}, version 1 (SYSV)"))
}

fn mach_o(head: &[u8]) -> Option<String> {
    let machines = [(7, "i386"), (12, "arm"), (0x100_0007, "64-bit x86_64"), (0x100_000c, "64-bit arm64")];
    let kinds = [(1, "object"), (2, "executable"), (6, "dynamically linked shared library"), (8, "bundle")];
    Some(format!("Mach-O {} {}", named(at(head, 4).u32_le()?, &machines)?, named(at(head, 12).u32_le()?, &kinds)?))
}

/// It shares its mark with Java classes, whose version stands where its small count does.
fn universal_binary(head: &[u8]) -> Option<String> {
    let count = *head.get(7)?;
    (count < 30).then(|| format!("Mach-O universal binary with {count} architectures"))
}

fn zip(head: &[u8]) -> Option<String> {
    let has = |name: &str| memmem::find(head, name.as_bytes()).is_some();
    let starts_with = |name: &str| at(head, 30).rest().starts_with(name.as_bytes());
    if starts_with("[Content_Types].xml") || starts_with("_rels/.rels") {
        let programs = [("word/", "Word 2007+"), ("xl/", "Excel 2007+"), ("ppt/", "PowerPoint 2007+")];
        let program = programs.iter().find(|(folder, _)| has(folder)).map_or("OOXML", |&(_, program)| program);
        return Some(format!("Microsoft {program}"));
    }
    if starts_with("META-INF/") {
        return Some("Java archive data (JAR)".to_owned());
    }
    let version = *head.get(4)?;
    let method = named(at(head, 8).u16_le()?, &[(0, "store"), (8, "deflate"), (12, "bzip2"), (14, "lzma")])?;
    let (major, minor) = (version / 10, version % 10);
    Some(format!("Zip archive data, at least v{major}.{minor} to extract, compression method={method}"))
}

fn seven_zip(head: &[u8]) -> Option<String> {
    at(head, 6).array().map(|[major, minor]| format!("7-zip archive data, version {major}.{minor}"))
}

fn png(head: &[u8]) -> Option<String> {
    let mut header = at(head, 16);
    let (width, height, [depth, colour, _, _, interlace]) = (header.u32()?, header.u32()?, header.array()?);
    let colours = [(0, " grayscale"), (2, "/color RGB"), (3, " colormap"), (4, " gray+alpha"), (6, "/color RGBA")];
    let (colour, interlace) = (named(colour, &colours)?, if interlace == 0 { "non-interlaced" } else { "interlaced" });
    Some(format!("PNG image data, {width} x {height}, {depth}-bit{colour}, {interlace}"))
}

fn jpeg(head: &[u8]) -> Option<String> {
    match at(head, 6).array()? {
        [b'J', b'F', b'I', b'F', 0, major, minor] => Some(format!("JPEG image data, JFIF standard {major}.{minor:02}")),
        [b'E', b'x', b'i', b'f', ..] => Some("JPEG image data, Exif standard".to_owned()),
        _ => None,
    }
}

fn gif(head: &[u8]) -> Option<String> {
    let mut header = at(head, 3);
    let (version, width, height) = (header.take(3)?.escape_ascii(), header.u16_le()?, header.u16_le()?);
    Some(format!("GIF image data, version {version}, {width} x {height}"))
}

fn flash(head: &[u8]) -> Option<String> {
    let [form, _, _, version] = at(head, 0).array()?;
    let packing = named(form, &[(b'C'.into(), " (compressed)"), (b'Z'.into(), " (lzma compressed)")]);
    Some(format!("Macromedia Flash data{}, version {version}", packing.unwrap_or_default()))
}

/// How text starts or what it holds, in lower case, with the words before and after its encoding.
const STARTS: &[(&str, &str, &str)] = &[
    ("#!/bin/sh", "POSIX shell script, ", " executable"),
    ("#!/bin/bash", "Bourne-Again shell script, ", " executable"),
    ("#!/usr/bin/env bash", "Bourne-Again shell script, ", " executable"),
    ("#!/usr/bin/python", "Python script, ", " executable"),
    ("#!/usr/bin/env python", "Python script, ", " executable"),
    ("#!/usr/bin/perl", "Perl script, ", " executable"),
    ("@echo off", "DOS batch file, ", ""),
    ("<?php", "PHP script, ", ""),
    ("<?xml", "XML 1.0 document, ", ""),
];
const HTML_TAGS: &[&str] = &["<!doctype html", "<html", "<head", "<title", "<script", "<style", "<table", "<a href="];

fn text(head: &[u8]) -> Option<String> {
    const LONG_LINE: usize = 300;
    if !head.iter().all(|byte| matches!(byte, 7..=13 | 27 | b' '..=b'~' | 0x80..)) {
        return None;
    }
    let encoding = match str::from_utf8(head) {
        _ if head.is_ascii() => "ASCII",
        Err(error) if error.error_len().is_some() => "ISO-8859",
        _ => "Unicode text, UTF-8",
    };
    let lower = head.to_ascii_lowercase();
    let is_html = || HTML_TAGS.iter().any(|tag| memmem::find(&lower, tag.as_bytes()).is_some());
    let (before, after) = match STARTS.iter().find(|(start, ..)| lower.starts_with(start.as_bytes())) {
        Some(&(_, before, after)) => (before, after),
        None => (if is_html() { "HTML document, " } else { "" }, ""),
    };
    let longest = head.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::len).max()?;
    let long = if longest > LONG_LINE { format!(", with very long lines ({longest})") } else { String::new() };
    let ends = match (memmem::find_iter(head, b"\r\n").count(), memchr::memchr_iter(b'\n', head).count()) {
        (0, 0) => ", with no line terminators",
        (0, _) => "",
        (pairs, all) if pairs == all => ", with CRLF line terminators",
        _ => ", with CRLF, LF line terminators",
    };
    Some(format!("{before}{encoding} text{after}{long}{ends}"))
}
