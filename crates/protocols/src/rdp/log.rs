//! The `rdp` record.

use super::client::{self, flags};
use super::{Message, Negotiation};
use crate::Record;
use crate::field::name_of;
use crate::framing::Reader;
use crate::framing::ber::{self, Ber, INTEGER, SEQUENCE};

const REQUEST_FLAGS: &[(&str, u16)] = &[
    ("restricted_admin_mode_required", 0x01),
    ("redirected_authentication_mode_required", 0x02),
    ("correlation_info_present", 0x08),
];
const RESPONSE_FLAGS: &[(&str, u16)] = &[
    ("extended_client_data", 0x01),
    ("dynvc_gfx", 0x02),
    ("restricted_admin", 0x08),
    ("redirected_authentication", 0x10),
];
const PROTOCOLS: &[(&str, u32)] = &[("rdp", 0), ("ssl", 1), ("hybrid", 2), ("rds_tls", 4), ("hybrid_ex", 8)];
const FAILURES: &[(&str, u32)] = &[
    ("ssl required by server", 1),
    ("ssl not allowed by server", 2),
    ("ssl cert not on server", 3),
    ("inconsistent flags", 4),
    ("hybrid required by server", 5),
    ("ssl with user auth required by server", 6),
];

pub fn write(message: &Message, out: &mut Record<'_>) {
    match message {
        Message::InitialRequest { cookie, negotiation } => {
            out.word("event_type", "initial_request");
            cookie.iter().for_each(|cookie| out.text("cookie", cookie));
            negotiation.iter().for_each(|request| flags("flags", REQUEST_FLAGS, request.flags.into(), out));
        }
        Message::InitialResponse(negotiation) => {
            out.word("event_type", "initial_response");
            negotiation.iter().for_each(|&answer| outcome(answer, out));
        }
        Message::ConnectRequest(blocks) => {
            out.word("event_type", "connect_request");
            client::write(blocks, out);
        }
        Message::ConnectResponse => out.word("event_type", "connect_response"),
        Message::Certificates(list) => {
            out.word("event_type", "tls_handshake");
            let mut reader = Reader::new(list);
            let serials = std::iter::from_fn(|| reader.sized(3)).filter_map(serial);
            out.array("x509_serials", |out| serials.for_each(|serial| out.text("", serial)));
        }
    }
}

fn outcome(answer: Negotiation, out: &mut Record<'_>) {
    match (answer.kind, name_of(PROTOCOLS, answer.value), name_of(FAILURES, answer.value)) {
        (Negotiation::RESPONSE, Some(protocol), _) => {
            flags("server_supports", RESPONSE_FLAGS, answer.flags.into(), out);
            out.word("protocol", protocol);
        }
        (Negotiation::FAILURE, _, Some(reason)) => {
            out.number("error_code", answer.value);
            out.word("reason", reason);
        }
        _ => {}
    }
}

/// A certificate's serial number in hexadecimal, without leading zeros.
fn serial(certificate: &[u8]) -> Option<String> {
    let mut signed = Ber::new(certificate).enter(SEQUENCE)?.enter(SEQUENCE)?;
    let _version = signed.tagged(ber::constructed(0));
    let digits = hex::encode(signed.content(INTEGER)?);
    Some(format!("{:0>1}", digits.trim_start_matches('0')))
}
