//! One node, without the security plugin.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::process::{Process, QUICK_JVM, free_port, installed, watched};

/// OpenSearch does not run as root, so root starts it as this user.
const NOBODY: u32 = 65534;

const SETTINGS: &str = "discovery.type: single-node
network.host: 127.0.0.1
cluster.routing.allocation.disk.threshold_enabled: false
";

const JVM_OPTIONS: &str = "-Xms512m\n-Xmx512m\n21-:-javaagent:agent/opensearch-agent.jar\n";

const LOGGING: &str = "appender.console.type = Console
appender.console.name = console
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
";

/// What it prints once it listens and knows its indices again.
const READY: &str = "indices into cluster_state";

pub struct OpenSearch {
    process: Option<Process>,
    folder: TempDir,
    home: PathBuf,
    port: u16,
}

impl OpenSearch {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With more lines of `opensearch.yml`.
    pub fn start_with(settings: &str) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let (port, transport, path) = (free_port(), free_port(), folder.path().display());
        let settings = format!(
            "{SETTINGS}http.port: {port}\ntransport.port: {transport}\n\
             path.data: {path}/data\npath.logs: {path}/logs\n{settings}"
        );
        let options = format!("{JVM_OPTIONS}{}\n-Djava.io.tmpdir={path}\n", QUICK_JVM.join("\n"));
        for (name, text) in [("opensearch.yml", &*settings), ("jvm.options", &options), ("log4j2.properties", LOGGING)]
        {
            fs::write(folder.path().join(name), text).expect("room for the settings");
        }
        let mut node = Self { process: None, folder, home: installed("opensearch"), port };
        node.restart();
        node
    }

    /// It stays the same over restarts.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it again on what it had stored.
    pub fn restart(&mut self) {
        self.kill();
        let folder = self.folder.path();
        let mut command = watched(self.home.join("bin/opensearch"));
        command.current_dir(folder).env("OPENSEARCH_PATH_CONF", folder).env("OPENSEARCH_TMPDIR", folder);
        // The Java that it brings is newer than many a system's.
        command.env_remove("JAVA_HOME");
        if rustix::process::geteuid().is_root() {
            chown(folder, Some(NOBODY), Some(NOBODY)).expect("a folder of our own");
            command.uid(NOBODY).gid(NOBODY);
        }
        self.process = Some(Process::start(&mut command, &folder.join("log"), READY));
    }
}
