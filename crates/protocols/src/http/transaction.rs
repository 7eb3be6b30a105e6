//! What rules and logs see of an exchange.

use flow::{Direction, PerDirection};

use super::exchange::{Exchange, stage};
use super::{events, fields, log};
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx};

impl Transaction for Exchange {
    type LogStyle = log::Style;

    const FIELDS: &'static [Field<Self>] = fields::FIELDS;
    const DIRECTIONS_INTERACT: bool = false;
    const EVENTS: &'static [&'static str] = events::ALL;
    const STAGES: PerDirection<&'static [&'static str]> = PerDirection::new(
        &["request_started", "request_line", "request_headers", "request_body", "request_trailer", "request_complete"],
        &[
            "response_started",
            "response_line",
            "response_headers",
            "response_body",
            "response_trailer",
            "response_complete",
        ],
    );
    const FILES: PerDirection<Option<u8>> = PerDirection::new(Some(stage::BODY), Some(stage::BODY));
    const LOG: Option<(&'static str, &'static str)> = Some(("http", "http"));

    fn progress(&self, direction: Direction) -> u8 {
        self.stages[direction]
    }

    fn log(tx: &Tx<Self>, style: &log::Style, _record: usize, out: &mut Record<'_>) {
        out.number("tx_id", tx.meta.id);
        out.object("http", |out| log::write(tx, style, out));
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("http", |out| log::write(tx, &log::Style::EXTENDED, out));
    }

    fn tabulate(tx: &Tx<Self>, _: &mut Notes, scribe: &mut Scribe<'_>) {
        super::zeek::tabulate(tx, scribe);
    }

    fn request_header(&self, name: &[u8]) -> Option<&[u8]> {
        self.request().header(name)
    }
}
