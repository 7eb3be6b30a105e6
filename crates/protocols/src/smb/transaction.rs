//! What rules and logs see of an exchange.

use flow::{Direction, PerDirection};

use super::exchange::Exchange;
use super::log::{self, Types};
use crate::dcerpc::CarriesCall;
use crate::{Field, Record, Test, Transaction, Tx};

fn version(argument: &str) -> Result<Test<Exchange>, String> {
    let is_v1 = match argument.trim() {
        "1" => true,
        "2" => false,
        other => return Err(format!("expected 1 or 2, found `{other}`")),
    };
    Ok(Box::new(move |tx, _| tx.command.is_v1() == is_v1))
}

impl Transaction for Exchange {
    type LogStyle = Types;

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("smb.named_pipe", "The path of a tree connect to a pipe share", |tx, _, out| {
            out.extend(tx.path(true));
        })
        .aliases(&["smb_named_pipe"])
        .to_server(1),
        Field::<Self>::bytes("smb.share", "The path of a tree connect to any other share", |tx, _, out| {
            out.extend(tx.path(false));
        })
        .aliases(&["smb_share"])
        .to_server(1),
        Field::<Self>::bytes("smb.ntlmssp_user", "The user in an NTLM session set-up", |tx, _, out| {
            out.extend(tx.ntlm().map(|ntlm| &ntlm.user));
        })
        .to_server(1),
        Field::<Self>::bytes("smb.ntlmssp_domain", "The domain in an NTLM session set-up", |tx, _, out| {
            out.extend(tx.ntlm().map(|ntlm| &ntlm.domain));
        })
        .to_server(1),
        Field::test("smb.version", "The version of an SMB message: 1, or 2 for SMB 2 and 3", version).once().both(0),
        Self::IFACE,
        Self::OPNUM,
        Self::STUB_DATA,
    ];
    const EVENTS: &'static [&'static str] = &[
        "internal_error",
        "malformed_data",
        "record_overflow",
        "malformed_ntlmssp_request",
        "malformed_ntlmssp_response",
        "duplicate_negotiate",
        "negotiate_malformed_dialects",
        "file_overlap",
        "request_to_client",
        "response_to_server",
        "negotiate_max_read_size_too_large",
        "negotiate_max_write_size_too_large",
        "read_request_too_large",
        "read_response_too_large",
        "read_queue_size_exceeded",
        "read_queue_cnt_exceeded",
        "write_request_too_large",
        "write_queue_size_exceeded",
        "write_queue_cnt_exceeded",
        "unusual_ntlmssp_order",
        "too_many_transactions",
    ];
    const FILES: PerDirection<Option<u8>> = PerDirection::new(Some(0), Some(0));
    const LOG: Option<(&'static str, &'static str)> = Some(("smb", "smb"));

    fn progress(&self, direction: Direction) -> u8 {
        self.done[direction].into()
    }

    fn is_big_endian(&self, direction: Direction) -> bool {
        self.call().is_some_and(|call| call.is_big_endian(direction))
    }

    fn records(&self, types: &Types) -> usize {
        types.includes(&self.detail).into()
    }

    fn log(tx: &Tx<Self>, _: &Types, _: usize, out: &mut Record<'_>) {
        out.number("tx_id", tx.meta.id);
        Self::describe(tx, out);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("smb", |out| log::exchange(tx, out));
    }
}
