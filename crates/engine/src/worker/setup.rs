//! What the workers of a run share.

use std::sync::Arc;

use behaviour::HomeNet;
use flow::defrag::DefragSettings;
use flow::tcp::TcpSettings;
use flow::{ExceptionPolicies, Flow, FlowSettings};
use output::Needs;
use protocols::session::SessionSetup;
use wire::DecodeSettings;

use super::{ChecksumChecks, ChecksumSample, Memcap};

/// Memory caps are those of the whole run.
#[derive(Clone, Default)]
pub struct WorkerSettings {
    pub decode: DecodeSettings,
    pub defrag: DefragSettings,
    pub flow: FlowSettings,
    pub tcp: TcpSettings,
    /// `app-layer.memcap`.
    pub sessions_memcap: Option<u64>,
    pub exceptions: ExceptionPolicies,
    pub checksums: ChecksumChecks,
    pub checksum_sample: ChecksumSample,
    /// Whether drops take effect.
    pub prevention: bool,
    /// Whether verdicts are logged and counted, but not carried out.
    pub dry_run: bool,
    pub shunt: Option<Shunt>,
    pub home_net: Option<HomeNet>,
    /// `stats.stream-events`.
    pub count_stream_events: bool,
    /// `stats.decoder-events-prefix`; `None` where `stats.decoder-events` is off.
    pub decoder_events_prefix: Option<String>,
    /// Whether to keep a tally for the summary.
    pub tally: bool,
    /// Whether frames come from interfaces. Loss is then measured, and streams are kept for rules that are yet to come.
    pub live: bool,
}

impl WorkerSettings {
    /// Whether a segment that contradicts its stream is rewritten.
    #[inline]
    pub(super) fn mends(&self) -> bool {
        self.prevention && self.tcp.inline
    }
}

/// `flow.shunt`: how much of a flow is inspected, both directions together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shunt {
    pub packets: u64,
    pub bytes: u64,
}

impl Shunt {
    #[inline]
    pub(super) fn is_due(self, flow: &Flow) -> bool {
        let [one, other] = flow.totals.0;
        one.packets + other.packets >= self.packets || one.bytes + other.bytes >= self.bytes
    }
}

pub struct WorkerSetup {
    pub(super) settings: WorkerSettings,
    /// Without what rules need.
    sessions: SessionSetup,
    pub(super) needs: Needs,
    workers: usize,
}

impl WorkerSetup {
    /// Adds to the settings what the outputs need.
    pub fn new(settings: WorkerSettings, mut sessions: SessionSetup, needs: &Needs, workers: usize) -> Self {
        sessions.midstream = settings.tcp.midstream;
        sessions.files = needs.files.clone();
        sessions.zeek = needs.zeek;
        sessions.share_among(workers.max(1));
        if needs.frames {
            protocols::all().for_each(|(id, _)| sessions.want_frames(id));
        }
        Self { settings, sessions, needs: needs.clone(), workers: workers.max(1) }
    }

    pub(crate) fn sessions(&self) -> &SessionSetup {
        &self.sessions
    }

    /// Adds what the rules need.
    pub(crate) fn sessions_for(&self, rules: Option<&detect::Needs>) -> Arc<SessionSetup> {
        let mut sessions = self.sessions.clone();
        if let Some(rules) = rules {
            sessions.files.join(&rules.files);
            sessions.lookback = rules.lookback;
            rules.frames.iter().for_each(|&id| sessions.want_frames(id));
        }
        Arc::new(sessions)
    }

    /// For a run on captures of their own.
    pub(crate) fn start_afresh(&self) {
        self.settings.checksum_sample.restart();
    }

    pub(crate) fn memcap(&self, cap: Memcap) -> u64 {
        let WorkerSettings { flow, tcp, defrag, .. } = &self.settings;
        match cap {
            Memcap::Stream => tcp.memcap,
            Memcap::Reassembly => tcp.reassembly_memcap,
            Memcap::Flow => flow.memcap,
            Memcap::Defrag => defrag.memcap as u64,
        }
    }

    /// Each worker gets an equal part of every cap.
    pub(super) fn settings_of_one_worker(&self) -> WorkerSettings {
        let mut settings = self.settings.clone();
        let WorkerSettings { flow, tcp, defrag, sessions_memcap, .. } = &mut settings;
        for cap in [&mut flow.memcap, &mut tcp.memcap, &mut tcp.reassembly_memcap].into_iter().chain(sessions_memcap) {
            *cap /= self.workers as u64;
        }
        for cap in [&mut defrag.memcap, &mut defrag.trackers, &mut defrag.max_fragments] {
            *cap = cap.div_ceil(self.workers);
        }
        settings
    }
}
