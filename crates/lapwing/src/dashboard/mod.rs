//! `lapwing console`: feeds the store and serves the page. (The name `console` is the terminal library's.)

mod inspection;
mod intake;

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use store::{Follower, Log, Store};
use web::{Console, Intake, PacketSource, Token};

use crate::Failure;
use crate::flags::{DEFAULT_STORE, Retain};
use crate::text::counted;
use inspection::Inspection;

const DEFAULT_PORT: u16 = 5637;

const EXAMPLES: &str = "\
Examples:
  lapwing console -r traffic.pcap -S my.rules
  lapwing console --eve old/eve.json*
  lapwing console --follow /var/log/suricata/eve.json";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Dashboard {
    /// Import EVE logs, plain or gzipped
    #[arg(long, value_name = "FILE", num_args = 1..)]
    eve: Vec<PathBuf>,
    /// Keep up with a running sensor's EVE log, across rotations; may be repeated
    #[arg(long, value_name = "FILE")]
    follow: Vec<PathBuf>,
    /// A capture, or a folder of them, in which to look for a flow's packets; may be repeated
    #[arg(long, value_name = "PATH")]
    packets: Vec<PathBuf>,

    /// The store, made if it is missing
    #[arg(long, value_name = "FILE", default_value = DEFAULT_STORE)]
    db: PathBuf,
    #[command(flatten)]
    retain: Retain,

    /// Where to listen: an address, a port or both. Any address but loopback needs a token
    #[arg(long, value_name = "ADDRESS:PORT", default_value_t = SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)))]
    #[arg(value_parser = address)]
    listen: SocketAddr,
    /// A file that holds the token which visitors must give
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Captures and rules")]
    inspection: Inspection,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port_alone = text.parse().ok().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let address_alone = || text.parse::<IpAddr>().ok().map(|address| SocketAddr::new(address, DEFAULT_PORT));
    let both = || text.to_socket_addrs().ok()?.next();
    port_alone.or_else(address_alone).or_else(both).ok_or("expected an address and a port, such as 127.0.0.1:8080")
}

impl Dashboard {
    /// Returns only on failure. Every change is committed as it is made, so any signal may end it.
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let token = self.token()?;
        let listener = TcpListener::bind(self.listen)
            .map_err(|error| format!("cannot listen on {}: {error}; --listen names another port", self.listen))?;
        let mut logs = self.eve.iter().map(|path| Log::open(path)).collect::<Result<Vec<_>, _>>()?;
        let followers = self.follow.iter().map(|path| Follower::new(path)).collect::<Result<Vec<_>, _>>()?;
        let packets = self.packet_sources()?;
        let rules = if logs.is_empty() && followers.is_empty() && self.inspection.has_captures() {
            // Each alert will carry its rule.
            Default::default()
        } else {
            self.inspection.rule_texts()?
        };
        let store = Store::open(&self.db, self.retain.retention())?;
        log::info!(
            "the store, {}, holds {}",
            self.db.display(),
            counted(store.totals()?.events.unsigned_abs(), "event")
        );
        let mut intake = Intake { following: !followers.is_empty(), ..Intake::default() };
        logs.extend(self.inspection.run(&mut intake.faults)?);
        intake.importing = !logs.is_empty();
        if intake.following {
            // A sensor is running on the same machine.
            platform::give_way();
        }

        let console = Arc::new(Console { store, token, packets, rules, intake: Mutex::new(intake) });
        log::info!("the console is at http://{}/", listener.local_addr()?);
        std::thread::spawn({
            let console = console.clone();
            move || intake::run(&console, logs, followers)
        });
        console.serve(listener)?;
        Ok(ExitCode::SUCCESS)
    }

    fn token(&self) -> Result<Option<Token>, Failure> {
        let Some(file) = &self.token_file else {
            let refusal = format!("{} is not a loopback address, so it needs --token-file", self.listen.ip());
            return if self.listen.ip().is_loopback() { Ok(None) } else { Err(refusal.into()) };
        };
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        let token = encoding_rs::UTF_8.decode(&bytes).0.parse();
        Ok(Some(token.map_err(|reason| format!("{}: {reason}", file.display()))?))
    }

    fn packet_sources(&self) -> Result<Vec<PacketSource>, Failure> {
        for path in &self.packets {
            path.metadata().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        }
        let named = self.packets.iter().chain(&self.inspection.captures).cloned().map(PacketSource::Captures);
        let mut folders: Vec<&Path> = self.eve.iter().chain(&self.follow).filter_map(|log| log.parent()).collect();
        folders.dedup();
        Ok(named
            .chain(folders.into_iter().map(|folder| PacketSource::LogFolder(Path::new(".").join(folder))))
            .collect())
    }
}
