//! Suricata's methods on transactions, each a view of a rule keyword or of the transaction's record.

use detect::scripts::Scene;
use flow::Direction::{self, ToClient, ToServer};
use mlua::{LuaString, Result, Value};
use serde_json::{Value as Json, json};

use super::call::{Call, Class, Returned};
use crate::transaction::{Transaction, to_lua};

pub const HTTP: Class = Class {
    missing: |scene| unless_of(scene, &["http"], "error: protocol not http"),
    methods: &[
        ("request_line", |call| first(call, "http.request_line", ToServer)),
        ("response_line", |call| first(call, "http.response_line", ToClient)),
        ("request_uri_raw", |call| first(call, "http.uri.raw", ToServer)),
        ("request_uri_normalized", |call| first(call, "http.uri", ToServer)),
        ("request_host", |call| first(call, "http.host", ToServer)),
        ("request_headers_raw", |call| first(call, "http.header.raw", ToServer)),
        ("response_headers_raw", |call| first(call, "http.header.raw", ToClient)),
        ("request_headers", |call| call.give(call.lua.create_table_from(headers(call, ToServer)?)?)),
        ("response_headers", |call| call.give(call.lua.create_table_from(headers(call, ToClient)?)?)),
        ("request_header", |call| header(call, ToServer)),
        ("response_header", |call| header(call, ToClient)),
        ("request_body", |call| body(call, "http.request_body", ToServer)),
        ("response_body", |call| body(call, "http.response_body", ToClient)),
    ],
};

pub const DNS: Class = Class {
    missing: |scene| unless_of(scene, &["dns"], "error: protocol not dns"),
    methods: &[
        ("rrname", |call| first(call, "dns.queries.rrname", dns_direction(call.tx()?))),
        ("txid", |call| member(call, "/dns/id")),
        ("rcode", |call| call.give(call.tx()?.values(call.lua, "dns.rcode", dns_direction(call.tx()?))?.pop())),
        ("rcode_string", |call| member(call, "/dns/rcode")),
        ("recursion_desired", |call| {
            let dns = &call.tx()?.record()["dns"];
            call.give(dns["rd"] == true && dns["type"] == "request")
        }),
        ("queries", |call| dns_section(call, "queries")),
        ("answers", |call| dns_section(call, "answers")),
        ("authorities", |call| dns_section(call, "authorities")),
    ],
};

pub const TLS: Class = Class {
    missing: |scene| unless_of(scene, &["tls"], "error: protocol not tls"),
    methods: &[
        ("get_client_sni", |call| first(call, "tls.sni", ToServer)),
        ("get_client_version", |call| member(call, "/tls/version")),
        ("get_server_version", |call| member(call, "/tls/version")),
        ("get_client_serial", |call| first(call, "tls.cert_serial", ToServer)),
        ("get_server_serial", |call| first(call, "tls.cert_serial", ToClient)),
        ("get_client_cert_info", |call| certificate(call, ToServer)),
        ("get_server_cert_info", |call| certificate(call, ToClient)),
        ("get_client_cert_chain", |call| chain(call, ToServer)),
        ("get_server_cert_chain", |call| chain(call, ToClient)),
        ("get_client_cert_not_before", |call| date(call, "/tls/client/notbefore")),
        ("get_client_cert_not_after", |call| date(call, "/tls/client/notafter")),
        ("get_server_cert_not_before", |call| date(call, "/tls/notbefore")),
        ("get_server_cert_not_after", |call| date(call, "/tls/notafter")),
    ],
};

pub const JA3: Class = Class {
    missing: |scene| unless_of(scene, &["tls", "quic"], "error: protocol is not tls or quic"),
    methods: &[
        ("ja3_get_hash", |call| first(call, "ja3.hash", ToServer)),
        ("ja3_get_string", |call| first(call, "ja3.string", ToServer)),
        ("ja3s_get_hash", |call| first(call, "ja3s.hash", ToClient)),
        ("ja3s_get_string", |call| first(call, "ja3s.string", ToClient)),
    ],
};

pub const SSH: Class = Class {
    missing: |scene| unless_of(scene, &["ssh"], "error: protocol not ssh"),
    methods: &[
        ("client_proto", |call| first(call, "ssh.proto", ToServer)),
        ("server_proto", |call| first(call, "ssh.proto", ToClient)),
        ("client_software", |call| first(call, "ssh.software", ToServer)),
        ("server_software", |call| first(call, "ssh.software", ToClient)),
        ("client_hassh", |call| first(call, "ssh.hassh", ToServer)),
        ("client_hassh_string", |call| first(call, "ssh.hassh.string", ToServer)),
        ("server_hassh", |call| first(call, "ssh.hassh.server", ToClient)),
        ("server_hassh_string", |call| first(call, "ssh.hassh.server.string", ToClient)),
    ],
};

pub const SMTP: Class = Class {
    missing: |scene| unless_of(scene, &["smtp"], "error: protocol not SMTP"),
    methods: &[
        ("get_mail_from", |call| first(call, "smtp.mail_from", ToServer)),
        ("get_rcpt_list", |call| {
            call.give(call.lua.create_sequence_from(call.tx()?.values(call.lua, "smtp.rcpt_to", ToServer)?)?)
        }),
    ],
};

fn unless_of(scene: &Scene<'_>, names: &[&str], reason: &'static str) -> Option<&'static str> {
    let Some((id, _)) = scene.tx else { return Some("there is no transaction here: give the rule a hook") };
    (!id.protocol().rule_names.iter().any(|name| names.contains(name))).then_some(reason)
}

fn first(call: &Call<'_, '_>, keyword: &str, direction: Direction) -> Returned {
    call.give_bytes(call.tx()?.texts(keyword, direction).iter().next())
}

fn member(call: &Call<'_, '_>, pointer: &str) -> Returned {
    call.give_or(call.tx()?.record().pointer(pointer).map(|json| to_lua(call.lua, json)).transpose()?, "not found")
}

fn headers(call: &Call<'_, '_>, direction: Direction) -> Result<Vec<(LuaString, LuaString)>> {
    let keyword = if direction == ToServer { "http.request_header" } else { "http.response_header" };
    let split = |line: &[u8]| {
        let (name, rest) = line.split_at(line.windows(2).position(|pair| pair == b": ").unwrap_or(line.len()));
        Ok((call.lua.create_string(name)?, call.lua.create_string(rest.get(2..).unwrap_or_default())?))
    };
    call.tx()?.texts(keyword, direction).iter().map(split).collect()
}

fn header(call: &Call<'_, '_>, direction: Direction) -> Returned {
    let (_, wanted): (Value, LuaString) = call.arguments()?;
    let mut headers = headers(call, direction)?.into_iter();
    let found = headers.find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(&wanted.as_bytes()));
    call.give_or(found.map(|(_, value)| value), "header not found")
}

/// A list of pieces, and the offsets at which they start and end.
fn body(call: &Call<'_, '_>, keyword: &str, direction: Direction) -> Returned {
    let Some(window) = call.tx()?.body(keyword, direction).map(protocols::Body::held) else {
        return call.give((Value::Nil, "no body found"));
    };
    let pieces = call.lua.create_sequence_from([call.lua.create_string(window.data)?])?;
    call.give((pieces, window.offset, window.offset + window.data.len() as u64))
}

/// Each DNS message is a transaction of its own.
fn dns_direction(transaction: Transaction<'_>) -> Direction {
    transaction.tx.meta().only.unwrap_or(ToServer)
}

/// A table of records that counts from 0, as in Suricata.
fn dns_section(call: &Call<'_, '_>, section: &str) -> Returned {
    let (record, table) = (call.tx()?.record(), call.lua.create_table()?);
    for (index, entry) in record["dns"][section].as_array().into_iter().flatten().enumerate() {
        let addr = if section == "answers" { &entry["rdata"] } else { &Json::Null };
        let entry = json!({"rrname": entry["rrname"], "type": entry["rrtype"], "ttl": entry["ttl"], "addr": addr});
        table.raw_set(index, to_lua(call.lua, &entry)?)?;
    }
    call.give(table)
}

/// The version of TLS, and the certificate's subject, issuer and fingerprint.
fn certificate(call: &Call<'_, '_>, direction: Direction) -> Returned {
    let tx = call.tx()?;
    let text = |keyword| tx.values(call.lua, keyword, direction).map(|mut values| values.pop());
    let Some(subject) = text("tls.cert_subject")? else { return call.give((Value::Nil, "error: no cert")) };
    let version = to_lua(call.lua, &tx.record()["tls"]["version"])?;
    call.give((version, subject, text("tls.cert_issuer")?, text("tls.cert_fingerprint")?))
}

fn chain(call: &Call<'_, '_>, direction: Direction) -> Returned {
    let table = call.lua.create_table()?;
    for (index, der) in call.tx()?.texts("tls.certs", direction).iter().enumerate() {
        let entry = call.lua.create_table_from([("data", call.lua.create_string(der)?)])?;
        entry.raw_set("length", der.len())?;
        table.raw_set(index, entry)?;
    }
    call.give(table)
}

/// Seconds since 1970.
fn date(call: &Call<'_, '_>, pointer: &str) -> Returned {
    let seconds = |text: &str| format!("{text}Z").parse().map(jiff::Timestamp::as_second).ok();
    call.give_or(call.tx()?.record().pointer(pointer).and_then(Json::as_str).and_then(seconds), "error: no certificate")
}
