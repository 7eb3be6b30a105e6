//! Suricata's command socket: JSON objects over a Unix stream.
//!
//! A client names its version of the protocol, and then sends `{"command": .., "arguments": {..}}`. Each is answered
//! with `{"message": .., "return": "OK"}`, or `"NOK"`. One table of `commands` serves the `server` and the `client`.

mod client;
mod commands;
mod server;

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use protocols::Options;
use serde_json::Value;

pub use self::client::{Client, request};
pub use self::commands::usage;
pub use self::server::{Listener, Serving};

const FOLDER: &str = "/var/run/suricata";
const DEFAULT_NAME: &str = "suricata-command.socket";

/// `unix-command.filename`. A bare name is in Suricata's folder, where its clients look.
pub fn path(options: &dyn Options) -> PathBuf {
    let name = options.text("unix-command.filename").unwrap_or(DEFAULT_NAME);
    if name.contains('/') { name.into() } else { Path::new(FOLDER).join(name) }
}

/// The next message, if it has at most `limit` bytes. `None` where the other side has finished.
fn receive(from: impl BufRead, limit: u64) -> io::Result<Option<Value>> {
    let mut limited = from.take(limit);
    match serde_json::Deserializer::from_reader(&mut limited).into_iter().next().transpose() {
        Err(_) if limited.limit() == 0 => Err(io::Error::other(format!("the message is longer than {limit} bytes"))),
        message => Ok(message?),
    }
}
