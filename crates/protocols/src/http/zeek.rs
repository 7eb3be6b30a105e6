//! `http.log`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use flow::Direction::{self, ToClient, ToServer};

use super::content::ContentRange;
use super::exchange::Exchange;
use super::head::{is_token, number, parameter, starts_with_nocase};
use crate::framing::text::percent_decode;
use crate::zeek::{FileFacts, Fuid, List, Row, Scribe, Spelled, Table};
use crate::{File, Tx};

/// The headers that show a request to have passed a proxy.
const PROXY_HEADERS: [&[u8]; 7] = [
    b"forwarded",
    b"x-forwarded-for",
    b"x-forwarded-from",
    b"client-ip",
    b"via",
    b"xroxy-connection",
    b"proxy-connection",
];

pub(super) fn tabulate(tx: &Tx<Exchange>, scribe: &mut Scribe<'_>) {
    // A response has one file, and any after it is a download that its range has completed.
    let uploads = tx.meta.files.iter().filter(|file| file.direction == ToServer);
    let download = tx.meta.files.iter().find(|file| file.direction == ToClient);
    uploads.clone().for_each(|file| facts(tx, file, scribe).write(scribe.connection, scribe.logs));
    let download = download.map(|file| (log_download(tx, file, scribe), file));
    let flow_id = scribe.connection.flow_id;
    scribe.row(Table::Http, tx.meta.started, |row| {
        write_exchange(tx, row.put(tx.meta.id + 1));
        write_files(tx, uploads.clone().map(|file| (Fuid(flow_id, file.id), file)), row);
        write_files(tx, download.into_iter(), row);
    });
}

fn write_files<'a>(tx: &'a Exchange, files: impl Iterator<Item = (Fuid, &'a File)> + Clone, row: &mut Row<'_>) {
    row.put(List::unless_empty(files.clone().map(|(fuid, _)| fuid)));
    row.put(List::unless_empty(files.clone().filter_map(|(_, file)| file_name(tx, file))));
    row.put(List::unless_empty(files.filter_map(|(_, file)| file.mime_type())));
}

fn facts<'a>(tx: &'a Exchange, file: &'a File, scribe: &Scribe<'_>) -> FileFacts<'a> {
    let (head, mut facts) = (&tx.heads[file.direction], scribe.facts(file));
    facts.name = file_name(tx, file);
    // The file itself stops at the limit on bodies.
    if !is_form(tx, file.direction) {
        facts.size = tx.body_lengths[file.direction];
        let length = head.header(b"content-length").filter(|_| head.header(b"content-encoding").is_none());
        facts.total = length.and_then(|digits| number(digits, 10));
    }
    facts
}

fn log_download(tx: &Exchange, file: &File, scribe: &mut Scribe<'_>) -> Fuid {
    let mut facts = facts(tx, file, scribe);
    let Some((start, _)) = file.range else {
        facts.write(scribe.connection, scribe.logs);
        return Fuid(scribe.connection.flow_id, file.id);
    };
    facts.total = tx.response().header(b"content-range").and_then(|range| ContentRange::parse(range)?.size);
    scribe.file_range([tx.host, tx.raw_uri].map(|span| tx.request().get(span)), start, facts)
}

fn is_form(tx: &Exchange, direction: Direction) -> bool {
    direction == ToServer
        && tx.request().header(b"content-type").is_some_and(|it| starts_with_nocase(it, b"multipart/"))
}

/// The name that the sender gave it. The URI does not count.
fn file_name<'a>(tx: &'a Exchange, file: &'a File) -> Option<&'a [u8]> {
    match is_form(tx, file.direction) {
        true => Some(&file.name[..]).filter(|name| !name.is_empty()),
        false => parameter(tx.heads[file.direction].header(b"content-disposition")?, b"filename="),
    }
}

fn write_exchange(tx: &Exchange, row: &mut Row<'_>) {
    // Zeek takes nothing from a request whose line makes no sense.
    let uri = tx.request().get(tx.raw_uri).filter(|_| tx.method().first().is_some_and(u8::is_ascii_alphabetic));
    let uri = uri.filter(|_| tx.method().iter().all(|&byte| is_token(byte)));
    let header = |name: &[u8]| uri.and(tx.request().header(name));
    // A lone word after the method is the version if it looks like one, and otherwise the URI of HTTP/0.9.
    let lone_word = uri.filter(|_| tx.protocol(ToServer).is_none());
    let is_simple = lone_word.is_some_and(|word| !word.starts_with(b"HTTP/"));
    let uri = if lone_word.is_some() && !is_simple { Some(&[][..]) } else { uri };
    row.put(uri.and(Some(tx.method()))).put(header(b"host"));
    row.put(uri.map(|uri| Spelled(|out: &mut Vec<u8>| percent_decode(uri, out)))).put(header(b"referer"));

    const NO_REASON: &[u8] = b"<empty>";
    let (response, body) = (tx.response(), tx.body_lengths[ToClient]);
    let (version, status, length) = match tx.protocol(ToClient) {
        // To HTTP/0.9, all that comes back is the body.
        _ if is_simple && (body > 0 || response.line().is_some()) => {
            let head: usize = [response.line(), response.raw_headers()].into_iter().flatten().map(<[u8]>::len).sum();
            (Some(&b"0.9"[..]), Some((0, NO_REASON)), tx.response_length.saturating_add(head as u64))
        }
        Some(protocol) => {
            let reason = response.get(tx.reason).filter(|reason| !reason.is_empty()).unwrap_or(NO_REASON);
            (protocol.get("HTTP/".len()..), Some((tx.status, reason)), body)
        }
        None => (None, None, 0),
    };
    row.put(version).put(header(b"user-agent")).put(header(b"origin")).put(tx.body_lengths[ToServer]).put(length);
    let continued = tx.continued.then_some((100, &b"Continue"[..]));
    for (code, reason) in
        [status, status.filter(|(code, _)| (100..200).contains(code)).or(continued)].map(Option::unzip)
    {
        row.put(code).put(reason);
    }
    row.put(List([""; 0])).put(header(b"authorization").or(header(b"proxy-authorization")).and_then(user).as_deref());

    let is_proxied = PROXY_HEADERS.iter().any(|name| header(name).is_some());
    let proxied =
        tx.request().headers().filter(|(name, _)| PROXY_HEADERS.iter().any(|it| name.eq_ignore_ascii_case(it)));
    let proxied = proxied.map(|(name, value)| {
        Spelled(move |out: &mut Vec<u8>| {
            out.extend(name.iter().map(u8::to_ascii_uppercase).chain(*b" -> ").chain(value.iter().copied()))
        })
    });
    row.skip(1).put(is_proxied.then_some(List(proxied)));
}

/// The name in Basic credentials. The password is never logged.
fn user(authorization: &[u8]) -> Option<Vec<u8>> {
    let encoded = authorization.get("basic ".len()..).filter(|_| starts_with_nocase(authorization, b"basic "))?;
    let mut credentials =
        BASE64_STANDARD_NO_PAD.decode(encoded.trim_ascii().split(|&byte| byte == b'=').next()?).ok()?;
    credentials.truncate(memchr::memchr(b':', &credentials)?);
    Some(credentials)
}
