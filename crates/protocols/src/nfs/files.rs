//! Reads and writes. All those of one handle in one direction make one transaction and one file.

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;

use super::exchange::{Exchange, Transfer};
use super::rpc::Auth;
use super::{Cx, Nfs, Request};
use crate::file::{Arriving, Chunks};
use crate::{File, FileState, Tx};

/// Bounds on the chunks of a file that have come before their turn.
const MAX_WAITING_CHUNKS: usize = 1024;
const MAX_WAITING_BYTES: usize = 64 << 20;

/// The data of a write call or a read reply.
pub struct Chunk<'a> {
    pub offset: u64,
    /// The length that the message claims.
    pub length: usize,
    /// As much of it as has arrived.
    pub data: &'a [u8],
    pub is_last: bool,
}

fn parts(tx: &mut Tx<Exchange>) -> Option<(&mut Transfer, &mut File)> {
    Some((tx.data.transfer.as_mut()?, tx.meta.files.last_mut()?))
}

fn carries(tx: &Tx<Exchange>, handle: &[u8], direction: Direction) -> bool {
    tx.transfer.as_ref().is_some_and(|transfer| transfer.direction == direction)
        && tx.handle == handle
        && !tx.done[ToClient]
}

/// Ends the file if its last chunk is in and no read of it is still to be answered.
fn settle(tx: &mut Tx<Exchange>) {
    if let Some((transfer, file)) = parts(tx)
        && transfer.last_xid.is_some()
        && transfer.unanswered_reads == 0
    {
        transfer.chunks.release();
        file.close();
        tx.done = PerDirection::new(transfer.direction == ToClient, true);
    }
}

impl Nfs {
    /// The transaction of a handle's file, and whether it is new.
    fn transfer<'t>(
        &self,
        request: &Request,
        direction: Direction,
        cx: &'t mut Cx<'_, '_>,
    ) -> (&'t mut Tx<Exchange>, bool) {
        let is_new = !cx.txs.iter().any(|tx| carries(tx, &request.handle, direction));
        if is_new && direction == ToServer {
            // A written file is logged when the next one starts or, as in Suricata, when the flow ends.
            while let Some(written) = cx.txs.find_mut(|tx| tx.done[ToClient] && !tx.done[ToServer]) {
                written.done[ToServer] = true;
            }
        }
        let tx = cx.txs.find_or_push(
            |tx| !is_new && carries(tx, &request.handle, direction),
            || {
                let chunks = Chunks::default();
                let transfer =
                    Transfer { direction, chunks, messages: 0, last_xid: None, unanswered_reads: 0, committed: false };
                Exchange {
                    name: self.name_of(&request.handle),
                    transfer: Some(Box::new(transfer)),
                    ..request.exchange()
                }
            },
        );
        (tx, is_new)
    }

    /// Notes a read call, whose file has a transaction from now on.
    pub(super) fn expect_read(&self, request: &Request, credentials: Auth<'_>, cx: &mut Cx<'_, '_>) {
        let (tx, is_new) = self.transfer(request, ToClient, cx);
        if is_new {
            tx.data = std::mem::take(&mut tx.data).with_auth(credentials);
        }
        if let Some(transfer) = &mut tx.transfer {
            transfer.unanswered_reads = transfer.unanswered_reads.saturating_add(1);
        }
    }

    /// Notes the error that a read has met.
    pub(super) fn read_failed(request: &Request, status: u32, cx: &mut Cx<'_, '_>) {
        if let Some(tx) = cx.txs.find_mut(|tx| carries(tx, &request.handle, ToClient)) {
            tx.meta.files.iter_mut().for_each(File::truncate);
            (tx.status, tx.done) = (status, PerDirection::new(true, true));
        }
    }

    pub(super) fn chunk(&mut self, request: &Request, chunk: &Chunk<'_>, cx: &mut Cx<'_, '_>) {
        let (direction, settings) = (cx.direction, cx.link.files);
        let (tx, is_new) = self.transfer(request, direction, cx);
        if tx.meta.files.is_empty() {
            tx.meta.files.push(File::open(&tx.data.name, direction, Chunks::INSPECTION, settings));
        }
        let id = tx.meta.id;
        let Some((transfer, file)) = parts(tx) else { return };
        transfer.messages = transfer.messages.saturating_add((!is_new).into());
        transfer.unanswered_reads = transfer.unanswered_reads.saturating_sub(1);
        if chunk.is_last {
            transfer.last_xid = Some(request.xid);
        }
        let (count, size) = transfer.chunks.waiting();
        let has_room = count < MAX_WAITING_CHUNKS && size.saturating_add(chunk.length) <= MAX_WAITING_BYTES;
        if has_room || chunk.offset <= transfer.chunks.next_offset() {
            transfer.chunks.start(file, chunk.offset, chunk.data);
            self.arriving[direction] = Arriving::after(id, chunk.offset, chunk.length, chunk.data.len());
        } else {
            tx.meta.raise("truncated_file_data");
        }
        if self.arriving[direction].is_none() {
            settle(tx);
        }
    }

    /// Lets `advance` move the arriving chunk on, if there is one.
    pub(super) fn with_arriving(
        &mut self,
        cx: &mut Cx<'_, '_>,
        advance: impl FnOnce(&mut Arriving, &mut Chunks, &mut File),
    ) {
        let slot = &mut self.arriving[cx.direction];
        let Some(arriving) = slot else { return };
        let Some(tx) = cx.txs.get_mut(arriving.tx) else { return };
        if let Some((transfer, file)) = parts(tx).filter(|(_, file)| file.state() == FileState::Open) {
            advance(arriving, &mut transfer.chunks, file);
        }
        if slot.take_if(|arriving| arriving.left == 0).is_some() {
            settle(tx);
        }
    }

    /// A commit ends the file that is being written.
    pub(super) fn commit(request: &Request, cx: &mut Cx<'_, '_>) {
        if let Some(tx) = cx.txs.find_mut(|tx| carries(tx, &request.handle, ToServer))
            && let Some(transfer) = &mut tx.transfer
        {
            (transfer.last_xid, transfer.committed) = (Some(request.xid), true);
            transfer.messages = transfer.messages.saturating_add((request.version == 3).into());
            settle(tx);
        }
    }
}
