//! Windows. A file takes its permissions from its folder, so modes have no effect.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::windows::fs::{FileExt, MetadataExt};
use std::path::Path;

pub use uds_windows::{UnixListener, UnixStream};
use winapi_util::sysinfo::{ComputerNameKind, get_computer_name};

use crate::Identity;

const FILE_ATTRIBUTE_REPARSE_POINT: u32 = 0x400;

/// Its Unix sockets are streams only.
pub enum UnixDatagram {}

impl UnixDatagram {
    pub fn unbound() -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "Windows has no Unix datagram sockets"))
    }

    pub fn connect(&self, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub fn send(&self, _: &[u8]) -> io::Result<usize> {
        match *self {}
    }
}

pub fn creating_with_mode(_: u32) -> OpenOptions {
    File::options()
}

pub fn set_mode(_: u32, _: impl FnOnce(Permissions) -> io::Result<()>) -> io::Result<()> {
    Ok(())
}

pub fn is_pipe(path: &Path) -> bool {
    path.starts_with(r"\\.\pipe")
}

/// A socket is a reparse point that is not a link.
pub fn is_socket(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|about| about.is_file() && about.file_attributes() & FILE_ATTRIBUTE_REPARSE_POINT != 0)
}

pub fn identity(file: &File) -> io::Result<Identity> {
    winapi_util::file::information(file).map(|about| (about.volume_serial_number(), about.file_index()))
}

pub fn identity_at(path: &Path, _: &Metadata) -> io::Result<Identity> {
    identity(&File::open(path)?)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// Priority is left to whoever starts the program.
pub fn give_way() {}

/// That is never certain here.
pub fn has_ended(_process: u32) -> bool {
    false
}

pub fn host_name() -> io::Result<String> {
    Ok(get_computer_name(ComputerNameKind::DnsHostname)?.to_string_lossy().into_owned())
}
