//! What rules and logs see of a stream.

use flow::{Direction, PerDirection};

use super::stream::Stream;
use super::{fields, log};
use crate::{Field, Record, Transaction, Tx};

impl Transaction for Stream {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &fields::ALL;
    const EVENTS: &'static [&'static str] = &[
        "authority_host_mismatch",
        "compression_bomb",
        "continuation_without_headers",
        "data_stream_zero",
        "dns_request_too_long",
        "dns_response_too_long",
        "extra_header_data",
        "failed_decompression",
        "header_integer_overflow",
        "header_table_overflow",
        "invalid_client_magic",
        "invalid_frame_data",
        "invalid_frame_header",
        "invalid_frame_length",
        "invalid_header",
        "invalid_http1_settings",
        "invalid_range",
        "long_frame_data",
        "reassembly_limit_reached",
        "stream_id_reuse",
        "too_long_repeated_headers",
        "too_many_frames",
        "too_many_streams",
        "userinfo_in_uri",
    ];
    const FILES: PerDirection<Option<u8>> = PerDirection::new(Some(0), Some(0));
    const LOG: Option<(&'static str, &'static str)> = Some(("http2", "http"));

    /// A half that has ended may still send control frames, so neither is complete before the other.
    fn progress(&self, _: Direction) -> u8 {
        self.is_closed().into()
    }

    fn records(&self, _: &()) -> usize {
        self.halves.0.iter().any(log::is_notable).into()
    }

    fn event_type(&self) -> Option<&'static str> {
        self.dns().map(|_| "dns")
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("http", |out| log::write(tx, out));
        if let Some(message) = tx.dns() {
            message.log(0, crate::dns::LogStyle::RECORD, 0, out);
        }
    }

    fn request_header(&self, name: &[u8]) -> Option<&[u8]> {
        self.halves[Direction::ToServer].value(name)
    }
}
