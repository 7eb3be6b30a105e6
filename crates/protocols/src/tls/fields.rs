//! The `tls.*`, `ssl_*` and `ja*` keywords.

use std::ops::RangeInclusive;

use flow::Direction::{self, ToClient};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use memchr::memmem::Finder;

use super::hello::Hello;
use super::session::stage::{CERTIFICATE, HELLO};
use super::session::{Session, state};
use super::version::{self, SSL_2, SSL_3, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3};
use super::x509::Chain;
use crate::{Field, Test, Tx, Values};

type Compiled = Result<Test<Session>, String>;
type Write = fn(&Chain, &mut Vec<u8>);

pub const FIELDS: &[Field<Session>] = &[
    Field::bytes("tls.sni", "The server name that the client asks for", server_name)
        .aliases(&["tls_sni"])
        .to_server(HELLO),
    Field::bytes("tls.alpn", "Each application protocol offered or selected", protocols).multi().both(HELLO),
    Field::bytes("tls.random", "The 32 random bytes of a hello", random::<0, 32>).both(HELLO),
    Field::bytes("tls.random_time", "The first 4 random bytes of a hello", random::<0, 4>).both(HELLO),
    Field::bytes("tls.random_bytes", "The last 28 random bytes of a hello", random::<4, 32>).both(HELLO),
    Field::bytes("ja3.hash", "The client's JA3 hash", ja3_hash).hex().aliases(&["ja3_hash"]).to_server(HELLO),
    Field::bytes("ja3.string", "The client's JA3 string", ja3).aliases(&["ja3_string"]).to_server(HELLO),
    Field::bytes("ja3s.hash", "The server's JA3S hash", ja3_hash).hex().to_client(HELLO),
    Field::bytes("ja3s.string", "The server's JA3S string", ja3).to_client(HELLO),
    Field::bytes("ja4.hash", "The client's JA4 fingerprint", ja4).aliases(&["ja4_hash"]).to_server(HELLO),
    Field::bytes("tls.certs", "Each certificate of the chain, in DER", certificates).multi().both(CERTIFICATE),
    Field::bytes("tls.cert_subject", "The certificate's subject", |tx, way, out| {
        text(tx, way, Chain::write_subject, out)
    })
    .aliases(&["tls_cert_subject"])
    .both(CERTIFICATE),
    Field::bytes("tls.cert_issuer", "The certificate's issuer", |tx, way, out| text(tx, way, Chain::write_issuer, out))
        .aliases(&["tls_cert_issuer"])
        .both(CERTIFICATE),
    Field::bytes("tls.cert_serial", "The certificate's serial", |tx, way, out| text(tx, way, Chain::write_serial, out))
        .hex()
        .aliases(&["tls_cert_serial"])
        .both(CERTIFICATE),
    Field::bytes("tls.cert_fingerprint", "The certificate's SHA-1", |tx, way, out| {
        text(tx, way, Chain::write_fingerprint, out);
    })
    .hex()
    .aliases(&["tls_cert_fingerprint"])
    .both(CERTIFICATE),
    Field::bytes("tls.subjectaltname", "Each alternative name of the server's certificate", alternative_names)
        .multi()
        .to_client(CERTIFICATE),
    Field::number("tls.cert_chain_len", "How many certificates the server sent", chain_length).to_client(CERTIFICATE),
    Field::test("tls.subject", "Text within the certificate's subject", |text| contains(text, Chain::write_subject))
        .both(CERTIFICATE),
    Field::test("tls.issuerdn", "Text within the certificate's issuer", |text| contains(text, Chain::write_issuer))
        .both(CERTIFICATE),
    Field::test("tls.fingerprint", "The certificate's SHA-1, in either case", |text| {
        contains(&text.to_ascii_lowercase(), Chain::write_fingerprint)
    })
    .both(CERTIFICATE),
    Field::test("tls_cert_notbefore", "When the certificate starts", |text| dated(text, |chain| chain.not_before))
        .to_client(CERTIFICATE),
    Field::test("tls_cert_notafter", "When the certificate ends", |text| dated(text, |chain| chain.not_after))
        .to_client(CERTIFICATE),
    Field::test("tls_cert_expired", "The certificate had ended when it was sent", |_| {
        at_sending(|chain, now| now > chain.not_after)
    })
    .to_client(CERTIFICATE),
    Field::test("tls_cert_valid", "The certificate was within its dates when it was sent", |_| {
        at_sending(|chain, now| (chain.not_before..=chain.not_after).contains(&now))
    })
    .to_client(CERTIFICATE),
    Field::test("tls.version", "The sender's version: 1.0 to 1.3, or a number such as 0x7f12", tls_version).both(0),
    Field::test("ssl_version", "The sender's version is among those listed, or with ! is not", ssl_version).both(0),
    Field::test("ssl_state", "The step of the handshake that the latest data took", ssl_state).both(0),
];

fn server_name(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).and_then(Hello::server_name));
}

fn protocols(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).into_iter().flat_map(Hello::protocols));
}

fn random<const START: usize, const END: usize>(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).and_then(Hello::random).map(|random| &random[START..END]));
}

fn ja3(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).map(|hello| hello.ja3(direction)));
}

fn ja3_hash(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).map(|hello| hello.ja3_hash(direction)));
}

fn ja4(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello(direction).map(|hello| hello.ja4(b't')));
}

fn certificates(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.chain(direction).into_iter().flat_map(Chain::certificates));
}

fn text(tx: &Tx<Session>, direction: Direction, write: Write, values: &mut Values) {
    if let Some(chain) = tx.chain(direction) {
        values.build(|text| write(chain, text));
    }
}

fn alternative_names(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    for name in tx.chain(direction).into_iter().flat_map(Chain::alternative_names) {
        values.build(|text| name.write(text));
    }
}

fn chain_length(tx: &Tx<Session>, direction: Direction, each: &mut dyn FnMut(u64)) {
    tx.chain(direction).into_iter().for_each(|chain| each(chain.certificates().count() as u64));
}

/// Whether `argument` starts with `!`, and what follows.
fn negation(argument: &str) -> (bool, &str) {
    let argument = argument.trim();
    argument.strip_prefix('!').map_or((false, argument), |rest| (true, rest.trim_start()))
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches('"')
}

fn contains(argument: &str, write: Write) -> Compiled {
    let (negated, wanted) = negation(argument);
    if unquoted(wanted).is_empty() {
        return Err("expected text in quotes".into());
    }
    let wanted = Finder::new(unquoted(wanted)).into_owned();
    Ok(Box::new(move |tx, direction| {
        tx.chain(direction).is_some_and(|chain| {
            let mut text = Vec::new();
            write(chain, &mut text);
            wanted.find(&text).is_some() != negated
        })
    }))
}

fn from_seconds(seconds: i64) -> Option<DateTime> {
    Some(TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(seconds).ok()?))
}

fn at_sending(holds: fn(&Chain, DateTime) -> bool) -> Compiled {
    Ok(Box::new(move |tx, _| {
        tx.chain(ToClient).zip(from_seconds(tx.time as i64)).is_some_and(|(chain, now)| holds(chain, now))
    }))
}

/// Reads `2024`, `2024-05-17 10:30` and the like, or seconds since 1970.
fn parse_date(text: &str) -> Option<DateTime> {
    let text = text.trim();
    if let Some(seconds) = text.parse().ok().filter(|_| text.len() != 4) {
        return from_seconds(seconds);
    }
    let mut parts = text.split(['-', ' ', 'T', ':']);
    let year = parts.next()?.parse().ok()?;
    let mut rest = [1, 1, 0, 0, 0];
    for (slot, part) in rest.iter_mut().zip(&mut parts) {
        *slot = part.parse().ok()?;
    }
    let [month, day, hour, minute, second] = rest;
    DateTime::new(year, month, day, hour, minute, second, 0).ok().filter(|_| parts.next().is_none())
}

fn parse_period(text: &str) -> Option<RangeInclusive<DateTime>> {
    let period = if let Some((first, last)) = text.split_once("<>") {
        parse_date(first)?..=parse_date(last)?
    } else if let Some(last) = text.strip_prefix('<') {
        DateTime::MIN..=parse_date(last)?
    } else if let Some(first) = text.strip_prefix('>') {
        parse_date(first)?..=DateTime::MAX
    } else {
        parse_date(text)?..=parse_date(text)?
    };
    (!period.is_empty()).then_some(period)
}

fn dated(argument: &str, date: fn(&Chain) -> DateTime) -> Compiled {
    let period =
        parse_period(unquoted(argument)).ok_or("expected DATE, <DATE, >DATE or DATE<>DATE, as in >2024-05-17")?;
    Ok(Box::new(move |tx, _| tx.chain(ToClient).is_some_and(|chain| period.contains(&date(chain)))))
}

/// A direction's version, with the drafts of TLS 1.3 counted as the real thing.
fn release(tx: &Tx<Session>, direction: Direction) -> u16 {
    let version = tx.sides[direction].version;
    if version::is_1_3(version) { TLS_1_3 } else { version }
}

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Result<T, String> {
    table
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        .map(|row| row.1)
        .ok_or_else(|| format!("expected one of {}", table.iter().map(|row| row.0).collect::<Vec<_>>().join(", ")))
}

fn tls_version(argument: &str) -> Compiled {
    let argument = unquoted(argument);
    if let Some(exact) = argument.strip_prefix("0x").and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
        return Ok(Box::new(move |tx, direction| tx.sides[direction].version == exact));
    }
    let wanted = named(&[("1.0", TLS_1_0), ("1.1", TLS_1_1), ("1.2", TLS_1_2), ("1.3", TLS_1_3)], argument)?;
    Ok(Box::new(move |tx, direction| release(tx, direction) == wanted))
}

fn ssl_version(argument: &str) -> Compiled {
    const VERSIONS: &[(&str, u16)] = &[
        ("sslv2", SSL_2),
        ("sslv3", SSL_3),
        ("tls1.0", TLS_1_0),
        ("tls1.1", TLS_1_1),
        ("tls1.2", TLS_1_2),
        ("tls1.3", TLS_1_3),
    ];
    let (negated, list) = negation(argument);
    // Snort repeats the `!` before each item of a negated list.
    let item = |name| named(VERSIONS, if negated { negation(name).1 } else { name });
    let listed = list.split(',').map(item).collect::<Result<Vec<_>, _>>()?;
    Ok(Box::new(move |tx, direction| {
        let version = release(tx, direction);
        version::is_known(version) && listed.contains(&version) != negated
    }))
}

fn ssl_state(argument: &str) -> Compiled {
    const STATES: &[(&str, u8)] = &[
        ("client_hello", state::CLIENT_HELLO),
        ("server_hello", state::SERVER_HELLO),
        ("client_keyx", state::CLIENT_KEY_EXCHANGE),
        ("server_keyx", state::SERVER_KEY_EXCHANGE),
        ("unknown", state::UNKNOWN),
    ];
    let (mut listed, mut inverted) = (0, 0);
    for (negated, name) in argument.split([',', '|']).map(negation) {
        let state = named(STATES, name)?;
        listed |= state;
        inverted |= if negated { state } else { 0 };
    }
    Ok(Box::new(move |tx, _| (tx.state ^ inverted) & listed != 0))
}
