//! What a flow remembers between messages, and the steps that both versions take with it.

use flow::Direction::{ToClient, ToServer};
use flow::PerDirection;

use super::auth::Credentials;
use super::exchange::{Detail, Dialect, Exchange, Negotiate, SessionSetup};
use super::header::{Guid, Handle, Header};
use super::{Config, Cx};
use crate::Tx;
use crate::dcerpc::Interfaces;
use crate::file::Arriving;
use crate::framing::{Position, Reader};
use crate::recent::Recent;

/// The longest name kept for an open file or a share: four times the usual limit on a path.
const MAX_NAME: usize = 16 << 10;

pub struct Smb {
    pub(super) positions: PerDirection<Position>,
    pub(super) arriving: PerDirection<Option<Arriving>>,
    pub(super) dialect: Dialect,
    /// The largest write and read that the server takes; 0 where it has not said.
    pub(super) max_sizes: PerDirection<u32>,
    pub(super) names: Recent<Handle, Vec<u8>>,
    pub(super) trees: Recent<(u64, u32), Tree>,
    /// The handle and offset of each unanswered read, by message.
    pub(super) reads: Recent<u64, (Handle, u64)>,
    pub(super) interfaces: Interfaces,
    pub(super) split: PerDirection<Option<Split>>,
    /// Set by a gap, until a response is paired with its request again.
    pub(super) after_gap: bool,
    /// The earliest second at which a file may have to be given up.
    pub(super) next_expiry: Option<u64>,
}

/// A request or response that was longer than the read or write in which it began.
pub struct Split {
    pub pipe: Handle,
    pub tx: u64,
    pub left: usize,
    pub is_last_fragment: bool,
}

pub struct Tree {
    pub name: Vec<u8>,
    pub is_pipe: bool,
}

/// Raises an event that belongs to no transaction on the latest one.
pub fn raise(event: &'static str, cx: &mut Cx<'_, '_>) {
    if let Some(tx) = cx.txs.last_mut() {
        tx.meta.raise(event);
    }
}

/// Whether a message travels the way its header says. If not, an event is raised.
pub fn check_direction(header: &Header, cx: &mut Cx<'_, '_>) -> bool {
    let agrees = header.is_response == (cx.direction == ToClient);
    if !agrees {
        raise(if header.is_response { "response_to_server" } else { "request_to_client" }, cx);
    }
    agrees
}

/// The times of creation, last access, last write and last change, as Unix times.
pub fn file_times(reader: &mut Reader<'_>) -> Option<[u32; 4]> {
    const SECONDS_FROM_1601_TO_1970: u64 = 11_644_473_600;
    let ticks = [reader.u64_le()?, reader.u64_le()?, reader.u64_le()?, reader.u64_le()?];
    Some(ticks.map(|ticks| (ticks / 10_000_000).saturating_sub(SECONDS_FROM_1601_TO_1970) as u32))
}

fn capped(name: &[u8]) -> &[u8] {
    &name[..name.len().min(MAX_NAME)]
}

impl Smb {
    pub(super) fn with(config: &Config) -> Self {
        Self {
            positions: PerDirection::default(),
            arriving: PerDirection::default(),
            dialect: Dialect::Unknown,
            max_sizes: PerDirection::default(),
            names: Recent::new(config.max_names),
            trees: Recent::new(config.max_trees),
            reads: Recent::new(config.max_reads),
            interfaces: Interfaces::default(),
            split: PerDirection::default(),
            after_gap: false,
            next_expiry: None,
        }
    }

    /// Starts the transaction of a request.
    pub(super) fn begin<'t>(&self, header: &Header, detail: Detail, cx: &'t mut Cx<'_, '_>) -> &'t mut Tx<Exchange> {
        cx.txs.push(Exchange::new(header, self.dialect.clone(), detail))
    }

    /// Completes the transaction of the request that a response answers.
    pub(super) fn answer<'t>(&mut self, header: &Header, cx: &'t mut Cx<'_, '_>) -> Option<&'t mut Tx<Exchange>> {
        let id = cx.txs.iter().find(|tx| tx.is_answered_by(header))?.meta.id;
        self.complete(id, header, cx)
    }

    pub(super) fn complete<'t>(
        &mut self,
        id: u64,
        header: &Header,
        cx: &'t mut Cx<'_, '_>,
    ) -> Option<&'t mut Tx<Exchange>> {
        if std::mem::take(&mut self.after_gap) {
            self.give_up_before(id, cx);
        }
        let tx = cx.txs.get_mut(id)?;
        tx.finish();
        (tx.status, tx.dialect) = (Some(header.status), self.dialect.clone());
        match tx.detail {
            Detail::SessionSetup(_) => tx.session = header.session,
            Detail::TreeConnect(_) if header.status.is_success() => tx.tree = header.tree,
            _ => {}
        }
        Some(tx)
    }

    pub(super) fn name_of(&self, handle: Handle) -> Vec<u8> {
        self.names.get(&handle).map_or(&b"<unknown>"[..], Vec::as_slice).to_vec()
    }

    pub(super) fn remember_name(&mut self, handle: Handle, name: &[u8]) {
        self.names.insert(handle, capped(name).to_vec());
    }

    pub(super) fn is_pipe(&self, header: &Header) -> bool {
        self.trees.get(&header.tree_key()).is_some_and(|tree| tree.is_pipe)
    }

    pub(super) fn begin_negotiate<'t>(
        &self,
        header: &Header,
        offered: Vec<Dialect>,
        client: Option<Guid>,
        cx: &'t mut Cx<'_, '_>,
    ) -> Option<&'t mut Tx<Exchange>> {
        if let Some(earlier) = cx.txs.find_mut(|tx| tx.command == header.command && !tx.done[ToClient]) {
            earlier.meta.raise("duplicate_negotiate");
            return None;
        }
        let detail = Negotiate { offered, client, server: None, max_sizes: self.max_sizes };
        Some(self.begin(&Header { session: 0, tree: 0, ..*header }, Detail::Negotiate(Box::new(detail)), cx))
    }

    pub(super) fn begin_session(&self, header: &Header, blob: &[u8], host: Option<[Vec<u8>; 2]>, cx: &mut Cx<'_, '_>) {
        let tx = self.begin(header, Detail::Generic, cx);
        let mut setup = SessionSetup { credentials: Credentials::parse(blob, &mut tx.meta), ..SessionSetup::default() };
        setup.hosts[ToServer] = host;
        tx.detail = Detail::SessionSetup(Box::new(setup));
    }

    pub(super) fn connected(&mut self, header: &Header, path: &[u8], is_pipe: bool) {
        self.trees.insert(header.tree_key(), Tree { name: capped(path).to_vec(), is_pipe });
    }
}
