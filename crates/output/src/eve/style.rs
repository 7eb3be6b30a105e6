//! The settings of one EVE log.

use protocols::{BadOption, LogStyle, Options};

use super::alert::AlertStyle;
use super::anomaly::AnomalyStyle;
use super::file::read_wanted_facts;
use super::packet::DropStyle;
use super::payload::read_payload_limit;
use super::stats::StatsStyle;
use super::stream::StreamStyle;
use super::xff::Xff;
use crate::setup::{Entry, Setup};

pub struct ProtocolLog {
    pub event_type: &'static str,
    pub style: LogStyle,
    pub xff: Option<Xff>,
}

pub struct FilesStyle {
    pub stored_only: bool,
    pub xff: Option<Xff>,
}

/// The log's `types`.
#[derive(Default)]
pub struct Style {
    pub alert: Option<AlertStyle>,
    pub anomaly: Option<AnomalyStyle>,
    pub drop: Option<DropStyle>,
    pub files: Option<FilesStyle>,
    pub stats: Option<StatsStyle>,
    pub stream: Option<StreamStyle>,
    /// The most bytes of a frame to show.
    pub frame: Option<usize>,
    pub flow: bool,
    pub netflow: bool,
    pub arp: bool,
    pub metadata: bool,
    pub notice: bool,
    /// By protocol index.
    pub protocols: Vec<Vec<ProtocolLog>>,
}

impl Style {
    pub fn read(log: &dyn Options, setup: &mut Setup<'_>) -> Result<Self, BadOption> {
        let mut style = Self { protocols: protocols::all().map(|_| Vec::new()).collect(), ..Self::default() };
        let shared_xff = Xff::read(log)?;
        for entry in Entry::all(log, "types") {
            let options: &dyn Options = &entry;
            if options.flag("enabled", true)? {
                let xff = if options.children("xff").is_empty() { shared_xff.clone() } else { Xff::read(options)? };
                style.add(&entry.name, options, xff, setup)?;
            }
        }
        // Suricata's settings cannot list notices, so a log of alerts has them unless it says otherwise.
        style.notice |= style.alert.is_some() && !Entry::all(log, "types").iter().any(|entry| entry.name == "notice");
        if setup.environment.dry_run && style.alert.is_some() {
            style.drop.get_or_insert(DropStyle::OF_DRY_RUN);
        }
        Ok(style)
    }

    fn add(
        &mut self,
        name: &str,
        options: &dyn Options,
        xff: Option<Xff>,
        setup: &mut Setup<'_>,
    ) -> Result<(), BadOption> {
        let needs = &mut setup.needs;
        match name {
            "alert" => self.alert = Some(AlertStyle::read(options, xff, setup.environment, needs)?),
            "anomaly" => self.anomaly = Some(AnomalyStyle::read(options, needs)?),
            "drop" => self.drop = Some(DropStyle::read(options, setup.environment)?),
            "files" => {
                read_wanted_facts(options, needs)?;
                self.files = Some(FilesStyle { stored_only: options.flag("stored-only", false)?, xff });
            }
            "stats" => {
                needs.stats = true;
                self.stats = Some(StatsStyle::read(options)?);
            }
            "frame" => {
                needs.frames = true;
                self.frame = Some(read_payload_limit(options)?);
            }
            "stream" => {
                needs.every_packet = true;
                self.stream = Some(StreamStyle::read(options)?);
            }
            "flow" => self.flow = true,
            "netflow" => self.netflow = true,
            "notice" => self.notice = true,
            "arp" => self.arp = true,
            "metadata" => self.metadata = true,
            _ => {
                let mut is_known = false;
                for (id, protocol) in protocols::all() {
                    if let Some((_, event_type)) = protocol.log.filter(|(entry, _)| *entry == name) {
                        let style = (protocol.log_style)(options)?;
                        self.protocols[id.index()].push(ProtocolLog { event_type, style, xff: xff.clone() });
                        is_known = true;
                    }
                }
                if !is_known {
                    (setup.environment.warn)(&format!("{}: there are no records of this type", options.locate("")));
                }
            }
        }
        Ok(())
    }
}
