//! `lapwing ctl`: one command to a running sensor.

use std::path::PathBuf;
use std::process::ExitCode;

use engine::settings::{Settings, Sources};
use service::socket::{self, Client};

use crate::text::printable;
use crate::{Failure, print};

#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true, after_help = format!("Commands:\n{}", socket::usage()))]
pub struct Ctl {
    /// The sensor's socket, if it is not Suricata's usual one
    #[arg(short = 's', long, value_name = "FILE")]
    socket: Option<PathBuf>,
    /// Find the socket in this settings file
    #[arg(short = 'c', value_name = "FILE", conflicts_with = "socket")]
    settings: Option<PathBuf>,
    command: String,
    arguments: Vec<String>,
}

impl Ctl {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let request = socket::request(&self.command, &self.arguments)?;
        let settings = Settings::load(&Sources { file: self.settings.clone(), ..Sources::default() })?;
        let path = self.socket.clone().unwrap_or_else(|| socket::path(settings.options()));
        let message = Client::connect(&path)?.call(&request)??;
        let text = message.as_str().map_or_else(|| format!("{message:#}"), str::to_owned);
        print(&text.lines().map(printable).collect::<Vec<_>>())
    }
}
