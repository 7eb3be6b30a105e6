//! What the headers of SMB 1 and SMB 2 have in common, and the values that both versions use.

/// The SMB 1 commands under which a file is logged.
pub const READ_ANDX: u8 = 0x2e;
pub const WRITE_ANDX: u8 = 0x2f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    V1(u8),
    /// SMB 3 differs only in dialect.
    V2(u16),
}

impl Command {
    pub fn is_v1(self) -> bool {
        matches!(self, Self::V1(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Nt(u32),
    Dos { class: u8, code: u16 },
}

impl Status {
    pub const SUCCESS: Self = Self::Nt(0);
    pub const PENDING: Self = Self::Nt(0x103);
    pub const BUFFER_OVERFLOW: Self = Self::Nt(0x8000_0005);
    pub const END_OF_FILE: Self = Self::Nt(0xc000_0011);

    pub fn is_success(self) -> bool {
        matches!(self, Self::SUCCESS | Self::Dos { class: 0, code: 0 })
    }

    /// Whether a response with this status carries what was asked for, or the start of it.
    pub fn brings_data(self) -> bool {
        self.is_success() || self == Self::BUFFER_OVERFLOW
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub command: Command,
    pub status: Status,
    pub is_response: bool,
    pub session: u64,
    /// 0 in an asynchronous message.
    pub tree: u32,
    /// What pairs a response with its request.
    pub message: u64,
}

impl Header {
    pub fn tree_key(&self) -> (u64, u32) {
        (self.session, self.tree)
    }
}

pub type Guid = [u8; 16];

/// An open file or pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    V1 { id: u16, session: u16 },
    V2(Guid),
}

/// Text without its zero bytes. That is how Suricata reads UTF-16, and so what rules expect.
pub fn narrow(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|&byte| byte != 0).collect()
}
