//! Application protocols: recognition, framing, fields and records.
//!
//! A protocol is one module that implements [`Parser`] and [`Transaction`], and one line in
//! `registry.rs`. Everything above this crate sees protocols only through [`Protocol`],
//! [`AnyParser`] and [`AnyTx`].

mod body;
mod code_table;
mod dcerpc;
mod dhcp;
mod dht;
mod dnp3;
pub mod dns;
mod enip;
mod erased;
mod field;
pub mod file;
mod frame;
pub mod framing;
mod ftp;
mod http;
mod http2;
mod ike;
mod imap;
mod kerberos;
mod ldap;
pub mod memory;
mod modbus;
mod mqtt;
mod nfs;
mod ntp;
mod options;
mod parser;
mod pgsql;
mod pop3;
mod quic;
mod rdp;
mod recent;
mod recognition;
mod record;
mod registry;
mod replay;
mod rfb;
pub mod session;
mod sip;
mod smb;
mod smtp;
mod snmp;
mod ssh;
mod telnet;
#[cfg(test)]
mod testing;
mod tftp;
mod tls;
mod transaction;
mod transactions;
mod websocket;
pub mod zeek;

pub use body::{Body, BodyLimits, Window};
pub use erased::{AnyParser, AnyTest, AnyTx, Configured, FieldInfo, FieldKind, LogStyle, Protocol};
pub use field::{Field, Test, Values};
pub use file::{File, FileSettings, FileState, Store, StoreDecision};
pub use frame::{Frame, Frames};
pub use options::{BadOption, Configure, NoOptions, OnDemand, Options, parse_flag, parse_network, parse_size};
pub use parser::{
    Consumed, Context, Encryption, Endpoints, Expectation, Link, Malformed, Parsed, Parser, Requests, Start, Upgrade,
};
pub use recognition::{Probe, Recognition, Signature, Transport};
pub use record::{Clock, Record, write_address};
pub use registry::{ProtocolId, all, by_name};
pub use replay::Replay;
pub use transaction::{Inspection, RecordDirection, Transaction, Tx, TxMeta};
pub use transactions::Transactions;
