//! What the two servers share: a Java program that cannot be left behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(600);

/// Starting quickly matters more here than the speed at which it ends up.
pub const QUICK_JVM: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/// Becomes the program, beside a watcher that kills their process group once standard input closes.
const WATCHED: &str = r#"exec 3<&0
{ cat <&3; kill -KILL 0; } >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-"#;

/// A port of the loopback on which nothing listens.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

/// The folder of the server with this name. The first call fetches it, which cannot be done from within a namespace.
pub fn installed(name: &str) -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/install-server");
    let output = Command::new(script).arg(name).output().expect("scripts/install-server to run");
    assert!(output.status.success(), "cannot install {name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// A command for [`Process::start`].
pub fn watched(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", WATCHED, "sh"]).arg(program).stdin(Stdio::piped()).process_group(0);
    command
}

/// Killed when dropped.
pub struct Process(Child);

impl Process {
    /// Returns once the program has printed `ready`.
    pub fn start(command: &mut Command, log: &Path, ready: &str) -> Self {
        let file = File::create(log).expect("a log file");
        command.stdout(file.try_clone().expect("a second descriptor")).stderr(file);
        let mut process = Self(command.spawn().expect("a shell"));
        let start = Instant::now();
        loop {
            let ended = !matches!(process.0.try_wait(), Ok(None));
            let printed = fs::read_to_string(log).unwrap_or_default();
            assert!(!ended && start.elapsed() < PATIENCE, "the server did not start:\n{printed}");
            if printed.contains(ready) {
                return process;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
