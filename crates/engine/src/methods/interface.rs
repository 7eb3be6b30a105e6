//! The settings that interfaces have under every capture method.

use capture::live::CopyMode;
use protocols::{BadOption, Options, parse_flag};

use super::Wish;
use crate::Error;

/// The entry whose settings hold wherever an interface's own entry is silent.
const DEFAULT_ENTRY: &str = "default";
const MOST_QUEUES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    /// How many sources its port will have.
    pub queues: usize,
    pub copy_mode: CopyMode,
    /// The interface that its frames leave by. It is in the plan too, with as many queues.
    pub peer: Option<String>,
    pub filter: Option<String>,
    pub checksums: LiveChecksums,
}

/// An interface's `checksum-checks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LiveChecksums {
    /// Those that the card or the kernel does not vouch for.
    #[default]
    Kernel,
    /// All, but one that looks left to a card is accepted: for a method that is told nothing.
    Guess,
    All,
    None,
}

impl Interface {
    /// The interfaces that are wished for and their peers, from the list of entries under the key `list`, which is
    /// empty where the section is itself the list.
    pub fn read_all(wish: &Wish<'_>, list: &str) -> Result<Vec<Self>, Error> {
        let listed = || entries(wish.options, list).map(|(_, name)| name).filter(|&name| name != DEFAULT_ENTRY);
        let mut names: Vec<String> =
            if wish.names.is_empty() { listed().map(str::to_owned).collect() } else { wish.names.to_vec() };
        let mut all: Vec<Self> = Vec::new();
        names.reverse();
        while let Some(name) = names.pop() {
            if all.iter().all(|known| known.name != name) {
                let interface = Self::read(wish, &InterfaceOptions::new(wish.options, list, &name), name)?;
                names.extend(interface.peer.clone());
                all.push(interface);
            }
        }
        all.iter().try_for_each(|interface| interface.check_peer(&all))?;
        Ok(all)
    }

    fn read(wish: &Wish<'_>, options: &dyn Options, name: String) -> Result<Self, BadOption> {
        let count = |text: &str| match text {
            "auto" => Some(wish.automatic_queues),
            _ => text.parse().ok().filter(|count| (1..=MOST_QUEUES).contains(count)),
        };
        let queues = options.parsed("threads", &format!("auto or a number from 1 to {MOST_QUEUES}"), count)?;
        let modes = [("none", CopyMode::None), ("tap", CopyMode::Tap), ("ips", CopyMode::Ips)];
        let copy_mode = options.choice("copy-mode", &modes, CopyMode::None)?;
        let peer = options.text("copy-iface").filter(|&peer| copy_mode != CopyMode::None && peer != "none");
        if copy_mode != CopyMode::None && peer.is_none_or(|peer| peer == name) {
            return Err(options.bad("copy-iface", "the name of another interface, since copy-mode is set"));
        }
        let checksums = options.parsed("checksum-checks", "kernel, auto, yes or no", |text| match text {
            "kernel" | "auto" => Some(LiveChecksums::Kernel),
            _ => parse_flag(text).map(|all| if all { LiveChecksums::All } else { LiveChecksums::None }),
        })?;
        Ok(Self {
            name,
            queues: queues.unwrap_or(wish.automatic_queues).min(wish.most_queues),
            copy_mode,
            peer: peer.map(str::to_owned),
            filter: options.text("bpf-filter").or(wish.filter).map(str::to_owned),
            checksums: checksums.unwrap_or_default(),
        })
    }

    fn check_peer(&self, all: &[Self]) -> Result<(), Error> {
        let Some(peer) = all.iter().find(|other| self.peer.as_ref() == Some(&other.name)) else { return Ok(()) };
        let fault = if peer.peer.as_ref() != Some(&self.name) {
            "each must have a copy-mode, and name the other as its copy-iface"
        } else if peer.queues != self.queues {
            "they must have the same number of threads"
        } else {
            return Ok(());
        };
        Err(Error::Capture(format!("{} and {} cannot be a pair: {fault}", self.name, peer.name)))
    }
}

/// With `bypass: yes`, how many flows the kernel may bypass.
#[cfg(target_os = "linux")]
pub(super) fn bypassed_flows(options: &dyn Options) -> Result<Option<u32>, BadOption> {
    const USUAL: u32 = 65_536;
    const MOST: u32 = 1 << 24;
    let count = |text: &str| text.parse().ok().filter(|count| (1..=MOST).contains(count));
    let flows = options.parsed("max-bypassed-flows", &format!("a number from 1 to {MOST}"), count)?;
    Ok(options.flag("bypass", false)?.then(|| flows.unwrap_or(USUAL)))
}

/// The key and the interface name of each entry.
fn entries<'a>(options: &'a dyn Options, list: &str) -> impl Iterator<Item = (String, &'a str)> {
    let prefix = if list.is_empty() { String::new() } else { format!("{list}.") };
    options.children(list).into_iter().filter_map(move |index| {
        let key = format!("{prefix}{index}");
        options.text(&format!("{key}.interface")).map(|name| (key, name))
    })
}

/// The settings of one interface: its own entry in a list, and then the entry named `default`.
pub struct InterfaceOptions<'a> {
    options: &'a dyn Options,
    entries: Vec<String>,
}

impl<'a> InterfaceOptions<'a> {
    pub fn new(options: &'a dyn Options, list: &str, name: &str) -> Self {
        let entry = |wanted| entries(options, list).find(|&(_, name)| name == wanted).map(|(key, _)| key);
        Self { options, entries: [name, DEFAULT_ENTRY].into_iter().filter_map(entry).collect() }
    }

    fn full_key(&self, key: &str) -> Option<String> {
        let is_set = |key: &String| self.options.text(key).is_some() || !self.options.children(key).is_empty();
        self.entries.iter().map(|entry| format!("{entry}.{key}")).find(is_set)
    }
}

impl Options for InterfaceOptions<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.options.text(&self.full_key(key)?)
    }

    fn children(&self, key: &str) -> Vec<String> {
        self.full_key(key).map(|key| self.options.children(&key)).unwrap_or_default()
    }

    fn locate(&self, key: &str) -> String {
        let own = || self.entries.first().map_or_else(|| key.to_owned(), |entry| format!("{entry}.{key}"));
        self.options.locate(&self.full_key(key).unwrap_or_else(own))
    }
}
