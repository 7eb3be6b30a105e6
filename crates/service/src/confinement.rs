//! What a sensor may do to files, as Landlock enforces it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use engine::Engine;
use engine::run::FeedSettings;
use engine::settings::Settings;
use protocols::{BadOption, Options, parse_flag};

const SECTION: &str = "security.landlock";

/// Libraries, name lookups, certificates, time zones and interfaces.
const SYSTEM: [&str; 8] = ["/usr", "/lib", "/lib64", "/etc", "/etc/resolv.conf", "/proc", "/sys", "/dev/stdin"];

/// Each lets rules write wherever they like.
const FREEDOMS: [&str; 2] = ["security.lua.allow-restricted-functions", "datasets.rules.allow-absolute-filenames"];

/// The kernel follows no longer a chain.
const MOST_LINKS: usize = 40;

static IS_CONFINED: AtomicBool = AtomicBool::new(false);

/// What to add to a message, if it tells of a refusal that may be Landlock's.
pub fn advice_on(message: &str) -> Option<&'static str> {
    const ADVICE: &str = "if Landlock refused this, add the folder to security.landlock.directories.write or .read, \
                          or set security.landlock.enabled=no, and restart";
    const EACCES: i32 = 13;
    let denial = || std::io::Error::from_raw_os_error(EACCES).to_string();
    (IS_CONFINED.load(Ordering::Relaxed) && message.contains(&denial())).then_some(ADVICE)
}

/// Folders stand for all that is below them. No program can be run in any case.
#[derive(Clone, Debug)]
pub struct Confinement {
    /// Whether `enabled` is `yes`. Otherwise anything may be read, as a reload may name any file.
    is_strict: bool,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    /// Where files may be deleted, but not made or changed.
    clearable: Vec<PathBuf>,
}

impl Confinement {
    /// Allows what the settings name. `None` where they turn it off.
    pub fn read(settings: &Settings) -> Result<Option<Self>, BadOption> {
        let options = settings.options();
        let parse =
            |text: &str| if text.eq_ignore_ascii_case("auto") { Some(None) } else { parse_flag(text).map(Some) };
        let enabled = options.parsed(&format!("{SECTION}.enabled"), "yes, no or auto", parse)?.flatten();
        let are_rules_free = FREEDOMS.iter().any(|key| options.text(key).and_then(parse_flag) == Some(true));
        if !enabled.unwrap_or(!are_rules_free) {
            return Ok(None);
        }
        let listed = |kind| options.list(&format!("{SECTION}.directories.{kind}")).into_iter().map(PathBuf::from);
        let mut this = Self {
            is_strict: enabled.is_some(),
            readable: listed("read").chain(SYSTEM.map(PathBuf::from)).collect(),
            writable: listed("write").chain(["/dev/null".into()]).collect(),
            clearable: Vec::new(),
        };
        this.allow_logs(options, &Engine::log_dir(settings));
        this.allow_data(options);
        if this.is_strict {
            this.readable.extend(std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths));
            let lines = settings.dump();
            let values = lines.iter().filter_map(|line| Some(Path::new(line.split_once(" = ")?.1)));
            values.filter(|value| value.exists()).for_each(|path| this.allow_reading(path));
        }
        Ok(Some(this))
    }

    /// With the rest of its folder, since a file that is replaced is another file.
    pub fn allow_reading(&mut self, path: &Path) {
        self.readable.extend(if path.is_dir() { vec![path.to_owned()] } else { places_of(path) });
    }

    /// A folder that does not exist yet is allowed by the nearest that does.
    pub fn allow_writing(&mut self, folder: &Path) {
        self.writable.push(nearest_folder(folder));
    }

    /// A file, or those in a folder.
    pub fn allow_deleting(&mut self, path: &Path) {
        self.clearable.push(nearest_folder(path));
    }

    /// A capture, or a folder of them.
    pub fn allow_captures(&mut self, path: &Path, feed: &FeedSettings) {
        self.allow_reading(path);
        if feed.delete_when_done {
            self.allow_deleting(path);
        }
    }

    /// For a process that takes captures, and folders for their logs, as it goes. Each is confined by itself.
    pub fn allow_any_task(&mut self) {
        if !self.is_strict {
            self.writable.push("/".into());
        }
    }

    /// Wherever the outputs write when `log_dir` is the log folder.
    pub(crate) fn allow_logs(&mut self, options: &dyn Options, log_dir: &Path) {
        self.allow_writing(log_dir);
        let below = |key: String| options.children(&key).into_iter().map(move |child| format!("{key}.{child}"));
        let entries = ["outputs", "logging.outputs"].map(String::from).into_iter().flat_map(below).flat_map(below);
        for entry in entries.chain(["zeek-logs".to_owned()]) {
            let text = |key| options.text(&format!("{entry}.{key}"));
            let is_file = text("filetype").is_none_or(|kind| kind == "regular" || kind == "file");
            if is_file && text("enabled").and_then(parse_flag) != Some(false) {
                let folder = log_dir.join(text("dir").or(text("certs-log-dir")).unwrap_or_default());
                self.writable.extend(text("filename").into_iter().flat_map(|name| places_of(&folder.join(name))));
                self.allow_writing(&folder);
            }
        }
        // An operator may have put a link in a log's place.
        let links = log_dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        self.writable.extend(links.filter(|path| path.is_symlink()).flat_map(|link| places_of(&link)));
    }

    fn allow_data(&mut self, options: &dyn Options) {
        let named = options.text("default-data-dir");
        let folder = Path::new(named.unwrap_or("."));
        // A service manager starts programs in the root, which nobody means as a place for data.
        if named.is_some() || std::env::current_dir().is_ok_and(|here| here.parent().is_some()) {
            self.allow_writing(folder);
        }
        for set in options.children("datasets") {
            let files = ["state", "save"].into_iter().filter_map(|key| options.text(&format!("datasets.{set}.{key}")));
            self.writable.extend(files.flat_map(|file| places_of(&folder.join(file))));
        }
    }

    /// Confines this thread and those that it starts from now on, for good.
    pub fn enforce(&self) {
        self.apply(false);
    }

    /// Also confines the threads that run already, where the kernel can.
    pub fn enforce_late(&self) {
        self.apply(true);
    }

    fn apply(&self, all_threads: bool) {
        match self.restrict(all_threads) {
            Ok(()) => {
                IS_CONFINED.store(true, Ordering::Relaxed);
                log::debug!("confined by Landlock, with writing allowed in {:?}", self.writable);
            }
            Err(reason) => {
                let level = if self.is_strict { log::Level::Warn } else { log::Level::Debug };
                log::log!(level, "not confined: Landlock needs Linux 5.19 or later, with it turned on ({reason})");
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn restrict(&self, all_threads: bool) -> Result<(), landlock::RulesetError> {
        use landlock::AccessFs::{MakeDir, MakeReg, ReadDir, ReadFile, Refer, RemoveFile, Truncate, WriteFile};
        use landlock::{
            ABI, Access, AccessFs, CompatLevel, Compatible, RestrictSelfAttr, Ruleset, RulesetAttr, RulesetCreatedAttr,
        };

        // Without `Refer`, no stored file could be moved to its place.
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(Refer)?;
        let ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_all(ABI::V3))?;
        let mut ruleset = ruleset.create()?;
        let (anywhere, reading) = (["/".into()], ReadFile | ReadDir);
        let grants = [
            (if self.is_strict { &self.readable[..] } else { &anywhere[..] }, reading),
            (&self.writable, reading | WriteFile | Truncate | MakeReg | MakeDir | RemoveFile | Refer),
            (&self.clearable, RemoveFile.into()),
        ];
        for rule in grants.into_iter().flat_map(|(paths, access)| landlock::path_beneath_rules(paths, access)) {
            // The kernel takes no rule for a pipe that has no name, and needs none.
            let _ = (&mut ruleset).add_rule(rule?);
        }
        ruleset.all_threads(all_threads)?.restrict_self().map(drop)
    }

    #[cfg(not(target_os = "linux"))]
    fn restrict(&self, _: bool) -> Result<(), &'static str> {
        Err("this is another system")
    }
}

fn nearest_folder(path: &Path) -> PathBuf {
    path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(".")).to_owned()
}

/// A file's folder, and that of the file that it links to. A device or a pipe stands for itself.
fn places_of(file: &Path) -> Vec<PathBuf> {
    if file.metadata().is_ok_and(|about| !about.is_file()) || file.starts_with("/dev/") && file.is_symlink() {
        return vec![file.to_owned()];
    }
    // What a link leads to may not have been made yet.
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(file.to_owned()), target).take(MOST_LINKS).map(|file| nearest_folder(&file)).collect()
}
