//! What surrounds every run of the sensor: signals, the account, confinement, the pid file, the socket, the metrics and
//! Kafka.
//!
//! The order matters. Everything is opened with the privileges that the program started with, and nothing from outside
//! is answered until they have been given up.

use std::path::{Path, PathBuf};

use cluster::sensor::Membership;
use cluster::spool::Pace;
use engine::run::FeedSettings;
use engine::settings::{Settings, Sources};
use engine::{Control, Engine, Request};
use service::daemon::Daemon;
use service::prometheus::{self, Endpoint};
use service::socket::{self, Listener, Serving};
use service::{Account, Confinement, Mode, PidFile, Sensor, Signals, systemd};

use crate::args::Args;
use crate::shipping::{self, Shipping};
use crate::text::counted;
use crate::{Failure, messages};

/// A sensor that is not yet inspecting.
pub struct Starting {
    settings: &'static Settings,
    sources: Sources,
    daemon: Option<Daemon>,
    signals: Signals,
    account: Option<Account>,
    socket: Option<Listener>,
    metrics: Option<Endpoint>,
    pid_file: Option<PidFile>,
    shipping: Option<Shipping>,
    /// One that must wait until capture is open.
    confinement: Option<Confinement>,
}

/// Dropping it sends what is left for Kafka, and removes the socket and then the pid file.
pub struct Running {
    pub sensor: &'static Sensor,
    _membership: Option<Membership>,
    _socket: Option<Serving>,
    _pid_file: Option<PidFile>,
}

/// How long a run lasts, which decides whether the settings of the socket and the metrics apply to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Span {
    /// Until its last file. It keeps away from the socket of a sensor whose settings it shares.
    Files,
    /// Until its stream ends, or it is stopped.
    Open,
    Live,
}

impl Starting {
    pub fn new(
        args: &Args,
        settings: &'static Settings,
        sources: Sources,
        daemon: Option<Daemon>,
        control: &Control,
        span: Span,
    ) -> Result<Self, Failure> {
        let options = settings.options();
        let signals = Signals::catch(control)?;
        let account = if args.stays_with_its_user() { None } else { Account::read(options)? };
        service::daemon::set_umask(options)?;
        let mut this = Self {
            settings,
            sources,
            daemon,
            signals,
            account,
            socket: None,
            metrics: None,
            pid_file: None,
            shipping: None,
            confinement: None,
        };

        let of_daemon = options.text("pid-file").filter(|_| args.daemon).map(PathBuf::from);
        let pid_path = args.pidfile.clone().or(of_daemon);
        if let Some(path) = &pid_path {
            path.parent().map_or(Ok(()), |folder| this.make_folder(folder))?;
            this.pid_file = Some(PidFile::create(path)?);
        }
        let log_dir = Engine::log_dir(settings);
        this.make_folder(&log_dir)?;
        this.as_account(|| messages::configure(options, args.verbosity, Some(&log_dir)))?;

        let modes = [("auto", span == Span::Live), ("yes", true), ("true", true), ("no", false), ("false", false)];
        if args.unix_socket.is_some() {
            this.socket = Some(this.bind_socket()?);
        } else if span != Span::Files && options.choice("unix-command.enabled", &modes, false)? {
            // A sensor that cannot be steered is better than none.
            this.socket = this.bind_socket().inspect_err(|error| log::warn!("{error}")).ok();
        }
        if span != Span::Files || args.prometheus.is_some() {
            this.metrics = prometheus::address(options)?.map(Endpoint::bind).transpose()?;
        }
        let kafka = shipping::settings(settings)?;
        kafka.iter().try_for_each(|kafka| this.make_folder(&kafka.folder))?;
        if let Some(mut confinement) = Confinement::read(settings)? {
            kafka.iter().for_each(|kafka| confinement.allow_writing(&kafka.folder));
            this.confine(confinement, args, pid_path.as_deref())?;
        }
        if let Some(kafka) = kafka {
            let pace = if span == Span::Files { Pace::Broker } else { Pace::Traffic };
            this.shipping = Some(this.as_account_in(&kafka.folder.clone(), || Shipping::open(args, kafka, pace))?);
        }
        Ok(this)
    }

    /// Adds what the engine needs for Kafka.
    pub fn equip(&mut self, mut request: Request) -> Request {
        self.shipping.iter_mut().for_each(|shipping| shipping.equip(&mut request));
        request
    }

    /// It comes before any other thread has started, since a thread is confined only if the one that starts it is.
    fn confine(&mut self, mut confinement: Confinement, args: &Args, pid_file: Option<&Path>) -> Result<(), Failure> {
        let options = self.settings.options();
        let Request { rules, scripts, .. } = args.request();
        let files = [rules.unwrap_or_default().files, scripts, self.sources.includes.clone()].concat();
        files.iter().chain(&self.sources.file).for_each(|file| confinement.allow_reading(file));
        let socket = self.socket.as_ref().map(|_| socket::path(options));
        pid_file.into_iter().chain(socket.as_deref()).for_each(|file| confinement.allow_deleting(file));
        match args.interfaces.method.map(|method| method.flag) {
            // It opens whatever its drivers are told to, and removes its own files at the end.
            Some("dpdk") => {
                ["/var/run/dpdk", "/dev/hugepages"]
                    .iter()
                    .for_each(|folder| confinement.allow_deleting(folder.as_ref()));
                self.confinement = Some(confinement);
                return Ok(());
            }
            // Busy polling is set there, and unset at the end.
            Some("af-xdp") => confinement.allow_writing("/sys/devices".as_ref()),
            Some(_) => {}
            None if args.captures.is_empty() => confinement.allow_any_task(),
            None => {
                let feed = FeedSettings::read(options, None)?;
                args.captures.iter().for_each(|capture| confinement.allow_captures(capture, &feed));
            }
        }
        confinement.enforce();
        Ok(())
    }

    /// Whether the logs must be opened by [`Self::open_logs`].
    pub fn has_account(&self) -> bool {
        self.account.is_some()
    }

    pub fn open_logs(&self, engine: &Engine) -> Result<(), Failure> {
        self.as_account(|| Ok(engine.open_logs(self.settings, Some(&Engine::log_dir(self.settings)))?))
    }

    /// To be called once capture is open, on the thread that would open it again.
    pub fn finish(self, engine: &'static Engine, mode: Mode) -> Result<Running, Failure> {
        self.account.iter().try_for_each(|account| account.enter(&mode))?;
        self.confinement.iter().for_each(Confinement::enforce_late);
        let sensor = Sensor::new(engine, self.settings, self.sources, mode, messages::reopen);
        self.signals.deliver_to(sensor)?;
        let socket = self.socket.map(|socket| socket.serve(sensor)).transpose()?;
        self.metrics.map(|metrics| metrics.serve(sensor)).transpose()?;
        let membership = self.shipping.map(|shipping| shipping.start(sensor, engine)).transpose()?;
        log::info!("engine started with {}", counted(engine.workers() as u64, "worker"));
        match self.daemon {
            Some(daemon) => daemon.release_starter()?,
            None => systemd::notify("READY=1"),
        }
        Ok(Running { sensor, _membership: membership, _socket: socket, _pid_file: self.pid_file })
    }

    fn bind_socket(&self) -> Result<Listener, Failure> {
        let path = socket::path(self.settings.options());
        path.parent().map_or(Ok(()), |folder| self.make_folder(folder))?;
        let listener = Listener::bind(&path)?;
        self.account.iter().try_for_each(|account| account.own(&path))?;
        Ok(listener)
    }

    /// A folder that is new belongs to the account.
    fn make_folder(&self, folder: &Path) -> Result<(), Failure> {
        if !folder.as_os_str().is_empty() && !folder.is_dir() {
            std::fs::create_dir_all(folder)
                .map_err(|error| format!("cannot make the folder {}: {error}", folder.display()))?;
            self.account.iter().try_for_each(|account| account.own(folder))?;
        }
        Ok(())
    }

    fn as_account(&self, open: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
        self.as_account_in(&Engine::log_dir(self.settings), open)
    }

    fn as_account_in<T>(&self, folder: &Path, open: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        match &self.account {
            Some(account) => account.creating_in(folder, open)?,
            None => open(),
        }
    }
}
