//! What Unix and Windows do differently with files and local sockets, under one set of names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::fs::File;
use std::io::{self, Read, Write};

pub use system::{
    UnixDatagram, UnixListener, UnixStream, creating_with_mode, give_way, has_ended, host_name, identity, identity_at,
    is_pipe, is_socket, set_mode,
};

/// A file's device and its number there, which stay the same when it is renamed.
pub type Identity = (u64, u64);

/// Reads or writes a file from an offset of its own, so that others can use the file meanwhile.
pub struct At<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        system::read_at(self.file, buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

impl Write for At<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        system::write_at(self.file, bytes, self.offset).inspect(|count| self.offset += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
