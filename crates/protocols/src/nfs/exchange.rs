//! NFS's transactions.

use flow::{Direction, PerDirection};

use super::rpc::Auth;
use crate::file::Chunks;

/// A call with its reply, or all the reads or writes of one file.
#[derive(Default)]
pub struct Exchange {
    pub xid: u32,
    pub version: u32,
    /// In version 4, the operation that the compound is about.
    pub procedure: u32,
    pub name: Vec<u8>,
    pub handle: Vec<u8>,
    /// The new name, in a rename.
    pub renamed: Vec<u8>,
    pub auth_flavor: u32,
    pub auth_body: Vec<u8>,
    pub denied: bool,
    pub status: u32,
    pub transfer: Option<Box<Transfer>>,
    pub done: PerDirection<bool>,
}

pub struct Transfer {
    pub direction: Direction,
    pub chunks: Chunks,
    /// How many messages have followed the one that started it.
    pub messages: u32,
    /// The call that ended the file.
    pub last_xid: Option<u32>,
    pub unanswered_reads: u32,
    pub committed: bool,
}

impl Exchange {
    pub fn with_auth(self, auth: Auth<'_>) -> Self {
        Self { auth_flavor: auth.flavor, auth_body: auth.body.to_vec(), ..self }
    }
}
