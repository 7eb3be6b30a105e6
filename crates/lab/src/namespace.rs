//! A network namespace that cannot be left behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Counters;

/// Mounts /sys afresh, puts back the control groups that this hides, and becomes the program.
const WITH_OWN_SYSFS: &str = r#"exec 9</sys/fs/cgroup
mount -n -t sysfs sysfs /sys
mount -nc --rbind /proc/self/fd/9 /sys/fs/cgroup
exec "$@" 9<&-"#;

/// A network namespace with loopback up and IPv6 off, so that no frame appears unasked.
///
/// It has no name, only a descriptor, so the kernel removes it however this process ends. Dropping it kills the
/// programs that still run in it.
#[derive(Debug)]
pub struct Namespace {
    handle: File,
}

/// Why namespaces cannot be made here, if they cannot.
pub fn available() -> io::Result<()> {
    Namespace::new()?.run("ethtool --version").map(drop)
}

/// For a test to return early on. Where namespaces cannot be made it says so, past the capture of test output.
pub fn skipped() -> bool {
    let Err(error) = available() else { return false };
    let _ = writeln!(io::stderr(), "skipped {}: {error}", std::thread::current().name().unwrap_or("a test"));
    true
}

/// Runs a command to its end and gives what it printed. A failure holds its complaint.
pub fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        io::Error::new(error.kind(), format!("cannot run {}: {error}", command.get_program().display()))
    })?;
    if !output.status.success() {
        let last_word = command.get_args().last().unwrap_or(command.get_program()).display();
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("`{last_word}` failed ({}): {}", output.status, complaint.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Namespace {
    pub fn new() -> io::Result<Self> {
        let handle = on_own_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)?;
            File::open("/proc/thread-self/ns/net")
        })
        .map_err(|error| io::Error::new(error.kind(), format!("cannot make a network namespace: {error}")))?;
        let namespace = Self { handle };
        if Path::new("/proc/sys/net/ipv6").exists() {
            namespace.sysctl("ipv6/conf/default/disable_ipv6", "1")?;
        }
        namespace.run("ip link set lo up")?;
        Ok(namespace)
    }

    /// Runs `work` on a thread inside. Sockets that it opens stay inside, whichever thread then uses them.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_own_thread(|| {
            setns(&self.handle, CloneFlags::CLONE_NEWNET)?;
            work()
        })
    }

    /// A command that runs inside, and sees this namespace's interfaces under /sys. The child's process number is
    /// the program's own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.path()));
        command.args(["unshare", "--mount", "sh", "-ec", WITH_OWN_SYSFS, "sh"]);
        command.arg(program);
        command
    }

    /// Runs lines of shell inside, such as `ip link set sensor0 down`, up to the first that fails.
    pub fn run(&self, script: &str) -> io::Result<String> {
        self.enter(|| output_of(Command::new("sh").args(["-ec", script])))
    }

    /// Sets one of this namespace's settings under /proc/sys/net, such as `ipv4/ip_forward`.
    pub fn sysctl(&self, name: &str, value: &str) -> io::Result<()> {
        self.enter(|| fs::write(format!("/proc/sys/net/{name}"), value))
    }

    pub fn counters(&self, interface: &str) -> io::Result<Counters> {
        Counters::parse(&self.enter(|| fs::read_to_string("/proc/thread-self/net/dev"))?, interface)
    }

    /// The file by which other programs can name this namespace.
    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.handle.as_raw_fd())
    }

    fn residents(&self) -> io::Result<Vec<Pid>> {
        let own = self.handle.metadata()?;
        let resident = |process: fs::DirEntry| {
            let pid = process.file_name().to_str()?.parse().ok()?;
            let theirs = fs::metadata(process.path().join("ns/net")).ok()?;
            ((theirs.dev(), theirs.ino()) == (own.dev(), own.ino())).then(|| Pid::from_raw(pid))
        };
        Ok(fs::read_dir("/proc")?.flatten().filter_map(resident).collect())
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        for pid in self.residents().unwrap_or_default() {
            // It may have ended by itself meanwhile.
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}
