//! SMB's transactions.

use std::sync::Arc;

use flow::{Direction, PerDirection};

use super::auth::{Credentials, Ntlm};
use super::header::{Command, Guid, Handle, Header, Status};
use crate::dcerpc::pdu::Interface;
use crate::dcerpc::{Call, CarriesCall};
use crate::file::Chunks;

/// A request with its response, a DCERPC call, or all the reads or writes of one file.
pub struct Exchange {
    pub command: Command,
    pub session: u64,
    pub tree: u32,
    pub message: u64,
    pub status: Option<Status>,
    pub dialect: Dialect,
    pub done: PerDirection<bool>,
    pub detail: Detail,
}

#[derive(Clone, Debug, Default)]
pub enum Dialect {
    #[default]
    Unknown,
    V1(Arc<Vec<u8>>),
    V2(u16),
}

pub enum Detail {
    Generic,
    Negotiate(Box<Negotiate>),
    SessionSetup(Box<SessionSetup>),
    TreeConnect(TreeConnect),
    Create(Create),
    File(Box<Transfer>),
    Call(Box<Call>),
    Ioctl { function: u32 },
    Rename { from: Vec<u8>, to: Vec<u8>, handle: Option<Handle> },
    Disposition { name: Vec<u8>, delete: bool, handle: Option<Handle> },
}

#[derive(Default)]
pub struct Negotiate {
    pub offered: Vec<Dialect>,
    pub client: Option<Guid>,
    pub server: Option<Guid>,
    /// The largest write and read that the server takes; 0 where it has not said.
    pub max_sizes: PerDirection<u32>,
}

#[derive(Default)]
pub struct SessionSetup {
    pub credentials: Option<Credentials>,
    /// Each end's operating system and SMB software, in SMB 1.
    pub hosts: PerDirection<Option<[Vec<u8>; 2]>>,
}

#[derive(Default)]
pub struct TreeConnect {
    pub path: Vec<u8>,
    pub is_pipe: bool,
    pub share_type: u8,
    /// The service asked for and the one given, in SMB 1.
    pub services: PerDirection<Option<Box<[u8]>>>,
}

#[derive(Default)]
pub struct Create {
    pub name: Vec<u8>,
    pub disposition: u32,
    pub options: u32,
    pub handle: Option<Handle>,
    /// Unix times of creation, last access, last write and last change.
    pub times: [u32; 4],
    pub size: u64,
}

pub struct Transfer {
    pub handle: Handle,
    pub direction: Direction,
    pub name: Vec<u8>,
    pub share: Vec<u8>,
    pub chunks: Chunks,
    /// After a gap, the second at which it is given up unless more of it comes.
    pub deadline: Option<u64>,
}

impl Exchange {
    /// A request that waits for its response.
    pub fn new(header: &Header, dialect: Dialect, detail: Detail) -> Self {
        let Header { command, session, tree, message, .. } = *header;
        Self { command, session, tree, message, status: None, dialect, done: PerDirection::new(true, false), detail }
    }

    pub fn is_answered_by(&self, header: &Header) -> bool {
        // SMB 1 reuses message numbers, so the session and tree must agree wherever they are settled.
        let in_place = match self.detail {
            Detail::File(_) => false,
            Detail::Call(_) => !header.status.brings_data(),
            Detail::Negotiate(_) | Detail::SessionSetup(_) | Detail::TreeConnect(_) => true,
            _ => !self.command.is_v1() || (self.session, self.tree) == header.tree_key(),
        };
        self.message == header.message && self.command == header.command && !self.done[Direction::ToClient] && in_place
    }

    pub fn finish(&mut self) {
        self.done = PerDirection::new(true, true);
    }

    pub fn transfer(&self) -> Option<&Transfer> {
        if let Detail::File(transfer) = &self.detail { Some(transfer) } else { None }
    }

    pub fn path(&self, is_pipe: bool) -> Option<&[u8]> {
        match &self.detail {
            Detail::TreeConnect(tree) if tree.is_pipe == is_pipe => Some(&tree.path),
            _ => None,
        }
    }

    pub fn ntlm(&self) -> Option<&Ntlm> {
        let Detail::SessionSetup(setup) = &self.detail else { return None };
        if let Some(Credentials::Ntlm(ntlm)) = &setup.credentials { Some(ntlm) } else { None }
    }
}

impl CarriesCall for Exchange {
    fn call(&self) -> Option<&Call> {
        if let Detail::Call(call) = &self.detail { Some(call) } else { None }
    }

    /// Suricata takes a call on a pipe to go to any interface that the flow has bound.
    fn interfaces(call: &Call) -> impl Iterator<Item = &Interface> {
        call.interfaces.as_slice().iter()
    }
}
