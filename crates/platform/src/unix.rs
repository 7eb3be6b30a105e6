//! Linux, macOS and the BSDs.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
pub use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::Path;

use crate::Identity;

const NICENESS: i32 = 10;

/// Options under which a new file has these permissions.
pub fn creating_with_mode(mode: u32) -> OpenOptions {
    let mut options = File::options();
    options.mode(mode);
    options
}

/// Hands `apply` the permissions that a mode such as `0o640` stands for.
pub fn set_mode(mode: u32, apply: impl FnOnce(Permissions) -> io::Result<()>) -> io::Result<()> {
    apply(Permissions::from_mode(mode))
}

pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.file_type().is_fifo())
}

/// A link to one is not.
pub fn is_socket(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.file_type().is_socket())
}

pub fn identity(file: &File) -> io::Result<Identity> {
    file.metadata().map(|about| (about.dev(), about.ino()))
}

/// Of the file at a path, whose metadata has just been read.
pub fn identity_at(_: &Path, about: &Metadata) -> io::Result<Identity> {
    Ok((about.dev(), about.ino()))
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// Lets other programs have the processor first.
pub fn give_way() {
    // This is refused only if the priority is lower already.
    rustix::process::setpriority_process(None, NICENESS).ok();
}

/// Whether it is certain that no process has that number.
pub fn has_ended(process: u32) -> bool {
    let pid = process.try_into().ok().and_then(rustix::process::Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

pub fn host_name() -> io::Result<String> {
    Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
}
