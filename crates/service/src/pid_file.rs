//! The file that holds the sensor's process number while it runs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::failed;

/// Dropping it removes the file.
pub struct PidFile(PathBuf);

impl PidFile {
    /// Replaces a file that a crash left behind, but not that of a process that still runs.
    pub fn create(path: &Path) -> io::Result<Self> {
        let holder = fs::read_to_string(path).ok().and_then(|text| text.trim().parse().ok()).filter(|&pid| pid > 0);
        let is_alive = |&pid: &Pid| pid != Pid::this() && kill(pid, None) != Err(Errno::ESRCH);
        if let Some(pid) = holder.map(Pid::from_raw).filter(is_alive) {
            return Err(io::Error::other(format!("{} names process {pid}, which is already running", path.display())));
        }
        let write = || {
            // Made anew, so that a link that someone has put there is not followed.
            if path.symlink_metadata().is_ok_and(|about| about.is_file() || about.is_symlink()) {
                fs::remove_file(path)?;
            }
            io::Write::write_all(&mut fs::File::create_new(path)?, format!("{}\n", Pid::this()).as_bytes())
        };
        write().map_err(failed(format!("write {}", path.display())))?;
        Ok(Self(path.to_owned()))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        // Without privileges this may fail. The next start then finds that the process is gone.
        let _ = fs::remove_file(&self.0);
    }
}
