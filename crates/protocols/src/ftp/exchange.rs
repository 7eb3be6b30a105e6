//! One command with its replies.

use super::command::{Command, Role};

pub mod events {
    pub const COMMAND_TOO_LONG: &str = "request_command_too_long";
    pub const REPLY_TOO_LONG: &str = "response_command_too_long";
    pub const TOO_MANY_TRANSACTIONS: &str = "too_many_transactions";
    pub const TOO_MANY_PRELIMINARY_RESPONSES: &str = "too_many_preliminary_responses";
    pub const FILE_BEFORE_PORT: &str = "file_before_port";
    pub const FILE_WITHOUT_NAME: &str = "file_without_name";
}

/// One line from the server.
pub struct Reply(Box<[u8]>);

impl Reply {
    pub fn new(line: &[u8]) -> Self {
        Self(line.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Only the last line of a reply has one.
    pub fn code(&self) -> Option<&[u8; 3]> {
        let (code, rest) = self.0.split_first_chunk()?;
        (code.iter().all(u8::is_ascii_digit) && matches!(rest, [] | [b' ', ..])).then_some(code)
    }

    pub fn is_preliminary(&self) -> bool {
        matches!(*self.0, [b'1', b'0'..=b'9', b'0'..=b'9', ..])
    }

    pub fn text(&self) -> Option<&[u8]> {
        self.0.get(if self.code().is_some() { 4 } else { 0 }..).filter(|text| !text.is_empty())
    }
}

#[derive(Default)]
pub struct Exchange {
    /// `None` for a greeting, or the reply to an unknown command.
    pub command: Option<&'static Command>,
    argument: Box<[u8]>,
    pub command_truncated: bool,
    pub replies: Vec<Reply>,
    pub reply_truncated: bool,
    pub answered: bool,
    /// That of the data connection which it sets up.
    pub port: Option<u16>,
    /// Whether it asks for a data connection to a host other than the client.
    pub bounces: bool,
}

impl Exchange {
    pub fn new(command: &'static Command, argument: &[u8], command_truncated: bool) -> Self {
        Self { command: Some(command), argument: argument.into(), command_truncated, ..Self::default() }
    }

    pub fn argument(&self) -> Option<&[u8]> {
        Some(&*self.argument).filter(|argument| !argument.is_empty())
    }

    pub fn codes(&self) -> impl Iterator<Item = &[u8; 3]> {
        self.replies.iter().filter_map(Reply::code)
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.replies.iter().filter_map(Reply::text)
    }

    pub fn mode(&self) -> Option<&'static str> {
        match self.command?.role {
            Role::Active(_) => Some("active"),
            Role::Passive(_) => Some("passive"),
            _ => None,
        }
    }
}
