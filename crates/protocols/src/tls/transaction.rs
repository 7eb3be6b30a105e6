//! What rules and logs see of a connection.

use flow::{Direction, PerDirection};

use super::log::LogStyle;
use super::session::{Session, stage};
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx};

impl Transaction for Session {
    type LogStyle = LogStyle;

    const FIELDS: &'static [Field<Self>] = super::fields::FIELDS;
    const EVENTS: &'static [&'static str] = &[
        "INVALID_SSLV2_HEADER",
        "INVALID_TLS_HEADER",
        "INVALID_RECORD_VERSION",
        "INVALID_RECORD_TYPE",
        "INVALID_RECORD_LENGTH",
        "INVALID_SSL_RECORD",
        "TOO_MANY_RECORDS_IN_PACKET",
        "INVALID_ALERT_MESSAGE",
        "ERROR_MESSAGE_ENCOUNTERED",
        "HEARTBEAT_MESSAGE",
        "INVALID_HEARTBEAT_MESSAGE",
        "OVERFLOW_HEARTBEAT_MESSAGE",
        "DATALEAK_HEARTBEAT_MISMATCH",
        "INVALID_HANDSHAKE_MESSAGE",
        "HANDSHAKE_INVALID_LENGTH",
        "MULTIPLE_SNI_EXTENSIONS",
        "INVALID_SNI_TYPE",
        "INVALID_SNI_LENGTH",
        "INVALID_CERTIFICATE",
        "CERTIFICATE_INVALID_LENGTH",
        "CERTIFICATE_INVALID_VERSION",
        "CERTIFICATE_INVALID_SERIAL",
        "CERTIFICATE_INVALID_ALGORITHMIDENTIFIER",
        "CERTIFICATE_INVALID_X509NAME",
        "CERTIFICATE_INVALID_DATE",
        "CERTIFICATE_INVALID_EXTENSIONS",
        "CERTIFICATE_INVALID_DER",
        "CERTIFICATE_INVALID_SUBJECT",
        "CERTIFICATE_INVALID_ISSUER",
        "CERTIFICATE_INVALID_VALIDITY",
        "TOO_MANY_SUBJECT_ALTERNATIVE_NAMES",
    ];
    const STAGES: PerDirection<&'static [&'static str]> = PerDirection::new(
        &["client_in_progress", "client_hello_done", "client_cert_done", "client_handshake_done", "client_finished"],
        &[
            "server_in_progress",
            "server_hello",
            "server_cert_done",
            "server_hello_done",
            "server_handshake_done",
            "server_finished",
        ],
    );
    const LOG: Option<(&'static str, &'static str)> = Some(("tls", "tls"));

    fn progress(&self, direction: Direction) -> u8 {
        self.sides[direction].progress
    }

    fn ready_to_log(&self) -> bool {
        Direction::BOTH.into_iter().all(|direction| self.progress(direction) >= stage::HANDSHAKE_DONE[direction])
    }

    fn records(&self, style: &LogStyle) -> usize {
        style.wants(self).into()
    }

    fn log(tx: &Tx<Self>, style: &LogStyle, _: usize, out: &mut Record<'_>) {
        style.write(tx, out);
    }

    fn ready_to_tabulate(&self) -> bool {
        self.trace.as_ref().is_some_and(|trace| trace.is_established())
    }

    fn tabulate(tx: &Tx<Self>, _: &mut Notes, scribe: &mut Scribe<'_>) {
        if let Some(trace) = tx.trace.as_ref().filter(|trace| !trace.is_empty()) {
            let hellos = PerDirection::from_fn(|direction| tx.hello(direction));
            trace.tabulate(tx.meta.started, hellos, PerDirection::from_fn(|direction| tx.chain(direction)), scribe);
        }
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        LogStyle::ALERT.write(tx, out);
    }
}
