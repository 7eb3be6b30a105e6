//! Reads and writes. All those of one handle in one direction make one transaction and one file.

use flow::{Direction, PerDirection};

use super::exchange::{Detail, Exchange, Transfer};
use super::header::{Command, Handle, Header, Status};
use super::header::{READ_ANDX, WRITE_ANDX};
use super::state::{Tree, raise};
use super::{Cx, Smb};
use crate::dcerpc::pdu::Pdu;
use crate::file::{Arriving, Chunks};
use crate::{File, FileState, Tx};

/// How long a file may be silent after a gap before its close is taken to have been lost.
const SECONDS_AFTER_GAP: u64 = 60;

const TOO_LARGE: PerDirection<&str> = PerDirection::new("write_request_too_large", "read_response_too_large");
const QUEUE_TOO_BIG: PerDirection<&str> = PerDirection::new("write_queue_size_exceeded", "read_queue_size_exceeded");
const QUEUE_TOO_LONG: PerDirection<&str> = PerDirection::new("write_queue_cnt_exceeded", "read_queue_cnt_exceeded");

/// The data of a write request or a read response.
pub struct Payload<'a> {
    /// The length that the message claims.
    length: usize,
    /// As much of it as has arrived.
    pub data: &'a [u8],
    /// Whether the record has room for that length.
    fits: bool,
}

impl<'a> Payload<'a> {
    /// `length` bytes from `start` in a message that will be `size` bytes long once it is all there.
    pub fn within(message: &'a [u8], size: usize, start: usize, length: usize) -> Option<Self> {
        let data = message.get(start..)?;
        Some(Self { length, data: &data[..length.min(data.len())], fits: length <= size.saturating_sub(start) })
    }
}

fn parts(tx: &mut Tx<Exchange>) -> Option<(&mut Transfer, &mut File)> {
    let Detail::File(transfer) = &mut tx.data.detail else { return None };
    Some((transfer, tx.meta.files.last_mut()?))
}

fn carries(tx: &Tx<Exchange>, handle: Handle, direction: Direction) -> bool {
    tx.transfer().is_some_and(|transfer| transfer.handle == handle && transfer.direction == direction)
        && tx.meta.files.last().is_some_and(|file| file.state() == FileState::Open)
}

fn end_file(tx: &mut Tx<Exchange>, how: fn(&mut File)) {
    if let Some((transfer, file)) = parts(tx) {
        transfer.chunks.release();
        how(file);
    }
}

impl Smb {
    /// Whether a chunk of this length is more than the server or the settings allow.
    pub(super) fn is_too_large(&self, length: usize, direction: Direction, cx: &Cx<'_, '_>) -> bool {
        let negotiated = self.max_sizes[direction] as usize;
        length > cx.config.limits[direction].chunk_size || (negotiated != 0 && length > negotiated)
    }

    /// Takes data written to or read from a handle.
    pub(super) fn payload(
        &mut self,
        header: &Header,
        handle: Handle,
        offset: u64,
        payload: &Payload<'_>,
        cx: &mut Cx<'_, '_>,
    ) {
        let direction = cx.direction;
        if !payload.fits || self.is_too_large(payload.length, direction, cx) {
            return raise(TOO_LARGE[direction], cx);
        }
        let open = cx.txs.iter().find(|tx| carries(tx, handle, direction)).map(|tx| tx.meta.id);
        if open.is_none() && self.turns_out_to_be_pipe(header, handle, payload.data) {
            if header.command.is_v1() || self.carries_calls(handle) {
                self.pipe_data(header, handle, payload.data, cx);
            }
            return;
        }
        let id = open.unwrap_or_else(|| self.open_file(header, handle, cx));
        let Some(tx) = cx.txs.get_mut(id) else { return };
        let Some((transfer, file)) = parts(tx) else { return };
        transfer.deadline = None;
        let (limits, next) = (&cx.config.limits[direction], transfer.chunks.next_offset());
        let (count, size) = transfer.chunks.waiting();
        if offset > next && size.saturating_add(payload.length) > limits.queue_size {
            return tx.meta.raise(QUEUE_TOO_BIG[direction]);
        }
        if offset > next && count >= limits.queue_count {
            return tx.meta.raise(QUEUE_TOO_LONG[direction]);
        }
        transfer.chunks.start(file, offset, payload.data);
        self.arriving[direction] = Arriving::after(id, offset, payload.length, payload.data.len());
        if offset < next {
            tx.meta.raise("file_overlap");
        }
    }

    /// A tree whose connect was missed is taken for a pipe share once it carries DCERPC.
    fn turns_out_to_be_pipe(&mut self, header: &Header, handle: Handle, data: &[u8]) -> bool {
        if let Some(tree) = self.trees.get(&header.tree_key()) {
            return tree.is_pipe;
        }
        let is_call = !header.command.is_v1() && Pdu::parse(data).is_some_and(|pdu| pdu.is_plausible());
        if is_call {
            self.trees.insert(header.tree_key(), Tree { name: Vec::new(), is_pipe: true });
            self.names.remove(&handle);
        }
        is_call
    }

    fn open_file(&mut self, header: &Header, handle: Handle, cx: &mut Cx<'_, '_>) -> u64 {
        // What is left out here is left out of Suricata's records too.
        let (direction, is_v1) = (cx.direction, header.command.is_v1());
        let is_v2_write = !is_v1 && direction == Direction::ToServer;
        let is_nameless = is_v1 == (direction == Direction::ToClient) && self.names.get(&handle).is_none();
        let name = if is_nameless { Vec::new() } else { self.name_of(handle) };
        let share = self.trees.get(&header.tree_key()).filter(|_| !is_v2_write).map(|tree| tree.name.clone());
        let command = Command::V1(PerDirection::new(WRITE_ANDX, READ_ANDX)[direction]);
        let header = if is_v1 { Header { command, session: 0, tree: 0, ..*header } } else { *header };

        let file = File::open(&name, direction, Chunks::INSPECTION, cx.link.files);
        let (share, chunks) = (share.unwrap_or_default(), Chunks::default());
        let detail = Detail::File(Box::new(Transfer { handle, direction, name, share, chunks, deadline: None }));
        let tx = cx
            .txs
            .push(Exchange { done: PerDirection::default(), ..Exchange::new(&header, self.dialect.clone(), detail) });
        tx.meta.files.push(file);
        tx.meta.id
    }

    /// Lets `advance` move the arriving chunk on, if there is one.
    pub(super) fn with_arriving(
        &mut self,
        cx: &mut Cx<'_, '_>,
        advance: impl FnOnce(&mut Arriving, &mut Chunks, &mut File),
    ) {
        if let Some(arriving) = &mut self.arriving[cx.direction]
            && let Some((transfer, file)) = cx.txs.get_mut(arriving.tx).and_then(parts)
            && file.state() == FileState::Open
        {
            advance(arriving, &mut transfer.chunks, file);
        }
    }

    /// A read has run into the end of its file.
    pub(super) fn end_of_file(handle: Handle, cx: &mut Cx<'_, '_>) {
        if let Some(tx) = cx.txs.find_mut(|tx| carries(tx, handle, Direction::ToClient)) {
            end_file(tx, File::close);
            tx.status = Some(Status::END_OF_FILE);
        }
    }

    pub(super) fn close(&mut self, handle: Handle, cx: &mut Cx<'_, '_>) {
        self.names.remove(&handle);
        let is_its =
            |tx: &Tx<Exchange>| tx.transfer().is_some_and(|it| it.handle == handle) && !tx.done[Direction::ToClient];
        while let Some(tx) = cx.txs.find_mut(is_its) {
            end_file(tx, File::close);
            tx.finish();
            if !tx.command.is_v1() {
                tx.status = Some(Status::SUCCESS);
            }
        }
    }

    /// Ends the transactions whose responses a gap has swallowed, and sets files a deadline.
    pub(super) fn give_up_before(&mut self, id: u64, cx: &mut Cx<'_, '_>) {
        let deadline = cx.link.time.seconds().saturating_add(SECONDS_AFTER_GAP);
        for tx in cx.txs.iter_mut().take_while(|tx| tx.meta.id < id) {
            if let Detail::File(transfer) = &mut tx.detail {
                transfer.deadline.get_or_insert(deadline);
                self.next_expiry.get_or_insert(deadline);
            } else {
                tx.finish();
            }
        }
    }

    pub(super) fn expire_files(&mut self, cx: &mut Cx<'_, '_>) {
        let now = cx.link.time.seconds();
        if self.next_expiry.is_none_or(|expiry| now <= expiry) {
            return;
        }
        let deadline = |tx: &Tx<Exchange>| tx.transfer().filter(|_| !tx.done[Direction::ToClient])?.deadline;
        while let Some(tx) = cx.txs.find_mut(|tx| deadline(tx).is_some_and(|deadline| now > deadline)) {
            end_file(tx, File::truncate);
            tx.finish();
        }
        self.next_expiry = cx.txs.iter().filter_map(deadline).min();
    }
}
