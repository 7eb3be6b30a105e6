//! The commands of SMB 1 (MS-CIFS and MS-SMB).

use std::sync::Arc;

use flow::Direction::{ToClient, ToServer};

use super::exchange::{Create, Detail, Dialect, TreeConnect};
use super::files::Payload;
use super::header::{Command, Handle, Header, Status, narrow};
use super::header::{READ_ANDX, WRITE_ANDX};
use super::state::{check_direction, file_times, raise};
use super::{Cx, Smb, Version};
use crate::Malformed;
use crate::framing::Reader;

pub const HEADER: usize = 32;

const CLOSE: u8 = 0x04;
const RENAME: u8 = 0x07;
const WRITE: u8 = 0x0b;
const LOCKING_ANDX: u8 = 0x24;
const TRANS: u8 = 0x25;
const WRITE_AND_CLOSE: u8 = 0x2c;
const OPEN_ANDX: u8 = 0x2d;
const TRANS2: u8 = 0x32;
const TRANS2_SECONDARY: u8 = 0x33;
const TREE_DISCONNECT: u8 = 0x71;
const NEGOTIATE: u8 = 0x72;
const SESSION_SETUP_ANDX: u8 = 0x73;
const LOGOFF_ANDX: u8 = 0x74;
const TREE_CONNECT_ANDX: u8 = 0x75;
const NT_CREATE_ANDX: u8 = 0xa2;
const NT_CANCEL: u8 = 0xa4;

/// The commands after which another may follow in the same message.
const CHAINING: [u8; 8] = [
    LOCKING_ANDX,
    OPEN_ANDX,
    READ_ANDX,
    WRITE_ANDX,
    SESSION_SETUP_ANDX,
    LOGOFF_ANDX,
    TREE_CONNECT_ANDX,
    NT_CREATE_ANDX,
];
const END_OF_CHAIN: u8 = 0xff;

/// Bits of the header's twelfth byte.
const NT_STATUS: u8 = 0x40;
const UNICODE: u8 = 0x80;

pub fn header(message: &[u8]) -> Option<Header> {
    const RESPONSE: u8 = 0x80;
    let mut reader = Reader::new(message.strip_prefix(b"\xffSMB")?);
    let (command, status, [flags, _, features]) = (reader.u8()?, reader.u32_le()?, reader.array()?);
    reader.skip(12)?;
    let (tree, process, session, multiplex) = (reader.u16_le()?, reader.u16_le()?, reader.u16_le()?, reader.u16_le()?);
    let dos = Status::Dos { class: status as u8, code: (status >> 16) as u16 };
    Some(Header {
        command: Command::V1(command),
        status: if features & NT_STATUS == 0 { dos } else { Status::Nt(status) },
        is_response: flags & RESPONSE != 0,
        session: session.into(),
        tree: tree.into(),
        message: u64::from(process) << 16 | u64::from(multiplex),
    })
}

/// Whether the start of a record is enough to go on with, as all the rest is file content.
pub fn can_stream(smb: &Smb, start: &[u8]) -> bool {
    let Some(block) = Block::first(start, usize::MAX).filter(|block| block.next().is_none()) else { return false };
    let payload = match (block.command, block.header.is_response) {
        (WRITE_ANDX, false) => block.written().map(|(.., payload)| payload),
        (READ_ANDX, true) => block.read(),
        _ => None,
    };
    payload.is_some() && !smb.is_pipe(&block.header)
}

/// Takes a message that is `size` bytes long and starts `at` bytes into the call's data.
pub fn record(smb: &mut Smb, message: &[u8], at: usize, size: usize, cx: &mut Cx<'_, '_>) -> Result<(), Malformed> {
    let Some(first) = Block::first(message, size) else {
        raise("malformed_data", cx);
        return Err(Malformed);
    };
    Version::One.frames(at, size, cx);
    let mut next = check_direction(&first.header, cx).then_some(first);
    while let Some(block) = next.filter(|_| !cx.txs.is_over_limit()) {
        if block.header.is_response {
            if response(smb, &block, cx).is_none() {
                raise("malformed_data", cx);
            }
        } else if request(smb, &block, cx).is_none() {
            smb.begin(&block.header, Detail::Generic, cx).meta.raise("malformed_data");
        }
        next = block.next();
    }
    Ok(())
}

/// One command of a message: a counted run of words, then a counted run of bytes.
#[derive(Clone, Copy)]
struct Block<'a> {
    header: Header,
    command: u8,
    /// From the start of the header, which is where offsets count from.
    message: &'a [u8],
    /// The message's length once all of it has arrived.
    size: usize,
    start: usize,
}

impl<'a> Block<'a> {
    fn first(message: &'a [u8], size: usize) -> Option<Self> {
        Some(Self { header: header(message)?, command: *message.get(4)?, message, size, start: HEADER })
    }

    /// The next command of a chain. It must lie further on, so that a chain cannot loop.
    fn next(&self) -> Option<Self> {
        let (command, start) = (self.word(0).u8()?, usize::from(self.word(2).u16_le()?));
        let follows = CHAINING.contains(&self.command) && command != END_OF_CHAIN;
        let header = Header { command: Command::V1(command), ..self.header };
        (follows && start > self.start && start < self.message.len()).then_some(Self {
            header,
            command,
            start,
            ..*self
        })
    }

    fn words(&self) -> &'a [u8] {
        let mut reader = Reader::new(&self.message[self.start..]);
        reader.u8().and_then(|count| reader.take(2 * usize::from(count))).unwrap_or_default()
    }

    /// A reader this many bytes into the words.
    fn word(&self, offset: usize) -> Reader<'a> {
        Reader::new(self.words().get(offset..).unwrap_or_default())
    }

    fn number(&self, offset: usize) -> Option<usize> {
        self.word(offset).u16_le().map(usize::from)
    }

    fn handle(&self, mut place: Reader<'_>) -> Option<Handle> {
        Some(Handle::V1 { id: place.u16_le()?, session: self.header.session as u16 })
    }

    /// Where the bytes start.
    fn bytes_at(&self) -> usize {
        self.start + 1 + self.words().len() + 2
    }

    fn strings(&self, at: usize) -> Strings<'a> {
        let unicode = self.message.get(11).is_some_and(|features| features & UNICODE != 0);
        Strings { message: self.message, at, unicode }
    }

    /// The bytes that a count and an offset at this place among the words point to.
    fn span(&self, offset: usize) -> Option<&'a [u8]> {
        self.message.get(self.number(offset + 2)?..)?.get(..self.number(offset)?)
    }

    /// A file offset in two halves, of which the short form of a command lacks the upper.
    fn file_offset(&self, low: usize, high: usize) -> Option<u64> {
        Some(u64::from(self.word(high).u32_le().unwrap_or(0)) << 32 | u64::from(self.word(low).u32_le()?))
    }

    fn written(&self) -> Option<(Handle, u64, Payload<'a>)> {
        let (handle, offset, start, length) = if self.command == WRITE_ANDX {
            (self.word(4), self.file_offset(6, 24)?, self.number(22)?, self.number(18)? << 16 | self.number(20)?)
        } else {
            let before_data = if self.command == WRITE { 3 } else { 1 };
            (self.word(0), self.word(4).u32_le()?.into(), self.bytes_at() + before_data, self.number(2)?)
        };
        Some((self.handle(handle)?, offset, Payload::within(self.message, self.size, start, length)?))
    }

    fn read(&self) -> Option<Payload<'a>> {
        Payload::within(self.message, self.size, self.number(12)?, self.number(14)? << 16 | self.number(10)?)
    }
}

/// A run of terminated strings. Those in UTF-16 start at an even offset.
struct Strings<'a> {
    message: &'a [u8],
    at: usize,
    unicode: bool,
}

impl Strings<'_> {
    fn text(&mut self) -> Option<Vec<u8>> {
        let width = 1 + usize::from(self.unicode);
        let start = self.at.next_multiple_of(width);
        let rest = self.message.get(start..).filter(|rest| !rest.is_empty())?;
        let length = width * rest.chunks_exact(width).take_while(|unit| unit.iter().any(|&byte| byte != 0)).count();
        self.at = start + length + width;
        Some(narrow(&rest[..length]))
    }

    /// A string after a byte that gives its format.
    fn tagged(&mut self) -> Option<Vec<u8>> {
        self.at += 1;
        self.text()
    }

    fn ascii(mut self) -> Option<Vec<u8>> {
        self.unicode = false;
        self.text()
    }

    /// The sender's operating system and SMB software.
    fn host(mut self) -> [Vec<u8>; 2] {
        [(); 2].map(|()| self.text().unwrap_or_default())
    }
}

fn request(smb: &mut Smb, block: &Block<'_>, cx: &mut Cx<'_, '_>) -> Option<()> {
    const TRANSACT_PIPE: usize = 0x26;
    let (header, bytes_at) = (&block.header, block.bytes_at());
    let detail = match block.command {
        NEGOTIATE => return negotiate(smb, block, cx),
        SESSION_SETUP_ANDX => return session_setup(smb, block, cx),
        TREE_CONNECT_ANDX => {
            let mut strings = block.strings(bytes_at + block.number(6)?);
            // Suricata's rules and records lack the first of the two backslashes.
            let mut tree =
                TreeConnect { path: strings.text()?.get(1..).unwrap_or_default().to_vec(), ..TreeConnect::default() };
            tree.services[ToServer] = Some(strings.ascii()?.into());
            smb.begin(&Header { tree: 0, ..*header }, Detail::TreeConnect(tree), cx);
            None
        }
        TREE_DISCONNECT => {
            smb.trees.remove(&header.tree_key());
            Some(Detail::Generic)
        }
        NT_CREATE_ANDX => {
            let (disposition, options) = (block.word(35).u32_le()?, block.word(39).u32_le()?);
            let name = block.strings(bytes_at).text().unwrap_or_default();
            Some(Detail::Create(Create { name, disposition, options, ..Create::default() }))
        }
        RENAME => {
            let mut strings = block.strings(bytes_at);
            Some(Detail::Rename { from: strings.tagged()?, to: strings.tagged()?, handle: None })
        }
        CLOSE => {
            block.handle(block.word(0)).into_iter().for_each(|handle| smb.close(handle, cx));
            Some(Detail::Generic)
        }
        READ_ANDX => {
            smb.reads.insert(header.message, (block.handle(block.word(4))?, block.file_offset(6, 20)?));
            None
        }
        WRITE | WRITE_ANDX | WRITE_AND_CLOSE => {
            let (handle, offset, payload) = block.written()?;
            smb.payload(header, handle, offset, &payload, cx);
            if block.command == WRITE_AND_CLOSE {
                smb.close(handle, cx);
            }
            (block.command != WRITE_ANDX).then_some(Detail::Generic)
        }
        TRANS => {
            let data = block.span(22)?;
            let pipe = block.handle(block.word(30)).filter(|_| block.number(28) == Some(TRANSACT_PIPE));
            if let Some(pipe) = pipe.filter(|&pipe| smb.carries_calls(pipe)) {
                smb.reads.insert(header.message, (pipe, 0));
                smb.pipe_data(header, pipe, data, cx);
            }
            None
        }
        TRANS2 => set_info(smb, block),
        // These may well get no response.
        NT_CANCEL | TRANS2_SECONDARY | LOCKING_ANDX => {
            smb.begin(header, Detail::Generic, cx).finish();
            None
        }
        _ => Some(Detail::Generic),
    };
    if let Some(detail) = detail {
        smb.begin(header, detail, cx);
    }
    Some(())
}

fn negotiate(smb: &Smb, block: &Block<'_>, cx: &mut Cx<'_, '_>) -> Option<()> {
    const DIALECT_FORMAT: u8 = 2;
    const MAX_DIALECTS: usize = 256;
    let mut reader = Reader::new(block.message.get(block.bytes_at()..)?);
    let (mut offered, mut well_formed) = (Vec::new(), true);
    while let Some(entry) = reader.until(0) {
        well_formed &= matches!(entry, [DIALECT_FORMAT, _, ..]) && offered.len() < MAX_DIALECTS;
        if offered.len() == MAX_DIALECTS {
            break;
        }
        offered.push(Dialect::V1(Arc::new(entry.get(1..).unwrap_or_default().to_vec())));
    }
    if offered.is_empty() {
        return None;
    }
    if let Some(tx) = smb.begin_negotiate(&block.header, offered, None, cx).filter(|_| !well_formed) {
        tx.meta.raise("negotiate_malformed_dialects");
    }
    Some(())
}

fn session_setup(smb: &Smb, block: &Block<'_>, cx: &mut Cx<'_, '_>) -> Option<()> {
    const WORDS_WITH_BLOB: usize = 12;
    let (at, length) = (block.bytes_at(), block.number(14)?);
    if block.words().len() == 2 * WORDS_WITH_BLOB {
        let blob = block.message.get(at..at + length)?;
        smb.begin_session(&block.header, blob, Some(block.strings(at + length).host()), cx);
    } else {
        let second_password = if block.words().len() > 2 * WORDS_WITH_BLOB { block.number(16)? } else { 0 };
        let mut strings = block.strings(at + length + second_password);
        let (_account, _domain) = (strings.text(), strings.text());
        smb.begin_session(&block.header, &[], Some(strings.host()), cx);
    }
    Some(())
}

/// The renaming or deletion that a TRANS2 request asks for, if it does.
fn set_info(smb: &Smb, block: &Block<'_>) -> Option<Detail> {
    const BY_PATH: usize = 6;
    const BY_HANDLE: usize = 8;
    const RENAME: u16 = 1010;
    const DISPOSITION: u16 = 1013;
    let (mut parameters, mut data) = (Reader::new(block.span(18)?), Reader::new(block.span(22)?));
    let (handle, name, level) = match block.number(28)? {
        BY_PATH => (None, block.strings(block.number(20)? + 6).text()?, parameters.u16_le()?),
        BY_HANDLE => {
            let handle = block.handle(Reader::new(parameters.take(2)?))?;
            (Some(handle), smb.name_of(handle), parameters.u16_le()?)
        }
        _ => return None,
    };
    match level {
        DISPOSITION => Some(Detail::Disposition { name, delete: data.u8()? & 1 != 0, handle }),
        RENAME => {
            let (_replace_and_root, length) = (data.u64()?, data.u32_le()?);
            Some(Detail::Rename { from: name, to: narrow(data.take(length as usize)?), handle })
        }
        _ => None,
    }
}

fn response(smb: &mut Smb, block: &Block<'_>, cx: &mut Cx<'_, '_>) -> Option<()> {
    let (header, bytes_at) = (&block.header, block.bytes_at());
    let tx = smb.answer(header, cx).map(|tx| &mut tx.data);
    if matches!(block.command, READ_ANDX | TRANS) {
        match smb.reads.remove(&header.message).filter(|_| header.status.brings_data() && !block.words().is_empty()) {
            Some((pipe, _)) if block.command == TRANS => smb.pipe_data(header, pipe, block.span(12)?, cx),
            Some((handle, offset)) => smb.payload(header, handle, offset, &block.read()?, cx),
            None => {}
        }
        return Some(());
    }
    let Some(tx) = tx else { return Some(()) };
    match &mut tx.detail {
        Detail::SessionSetup(setup) if !block.words().is_empty() => {
            setup.hosts[ToClient] = Some(block.strings(bytes_at + block.number(6).unwrap_or(0)).host());
        }
        _ if !header.status.is_success() => {}
        Detail::Negotiate(detail) => {
            if let Some(chosen) = detail.offered.get(block.number(0)?) {
                (smb.dialect, tx.dialect) = (chosen.clone(), chosen.clone());
            }
            detail.server = block.message.get(bytes_at..).and_then(|bytes| bytes.first_chunk().copied());
        }
        Detail::TreeConnect(tree) => {
            let service = block.strings(bytes_at).ascii()?;
            tree.is_pipe = service == b"IPC";
            tree.services[ToClient] = Some(service.into());
            smb.connected(header, &tree.path, tree.is_pipe);
        }
        Detail::Create(create) => {
            let handle = block.handle(block.word(5))?;
            (create.handle, create.times) = (Some(handle), file_times(&mut block.word(11))?);
            create.size = block.word(47).u64_le()?;
            smb.remember_name(handle, &create.name);
        }
        _ => {}
    }
    Some(())
}
