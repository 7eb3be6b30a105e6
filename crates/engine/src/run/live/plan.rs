//! From the settings to interfaces, and to the threads that read them.

use std::io::{self, ErrorKind};

use capture::live::{CopyMode, Port};

use super::affinity::{Affinity, Seats};
use super::shedding::Shedding;
use crate::Error;
use crate::methods::{Interface, LiveChecksums, Method, Opener, RunMode, Wish};
use crate::run::{MOST_WORKERS, RunSettings};
use crate::settings::Settings;

/// How many frames may wait for one worker under `autofp`, unless `max-pending-packets` asks for more.
const FEWEST_PENDING: usize = 16_384;

pub struct LivePlan {
    pub(super) layout: Layout,
    pub(super) open: Opener,
}

/// Interfaces that have begun to queue frames.
pub struct OpenCapture {
    pub(super) plan: LivePlan,
    /// For each of the plan's groups.
    pub(super) ports: Vec<Vec<Port>>,
}

/// One queue, by the index of its interface and its own.
pub(super) type QueueId = (usize, usize);

pub(super) struct Layout {
    pub interfaces: Vec<Interface>,
    /// The interfaces that are opened together: each pair, and every other by itself.
    pub groups: Vec<Vec<usize>>,
    /// The queues that each reading thread empties.
    pub readers: Vec<Vec<QueueId>>,
    /// Whether readers deal frames to workers, rather than being workers.
    pub deals: bool,
    pub most_pending: usize,
    pub seats: Seats,
    pub shedding: Option<Shedding>,
}

impl LivePlan {
    /// `names` are the interfaces from the command line, and `filter` is for those that have none in the settings.
    pub fn new(settings: &Settings, method: &Method, names: &[String], filter: Option<&str>) -> Result<Self, Error> {
        let options = settings.options();
        let (run, affinity) = (RunSettings::read(options)?, Affinity::read(options)?);
        let workers = run.asked_workers.or(affinity.workers()).unwrap_or(run.workers);
        let mode = run.mode.unwrap_or(method.run_mode);
        let wish = Wish {
            options: settings.section(method.section),
            names,
            filter,
            automatic_queues: if mode == RunMode::Workers { workers } else { 1 },
            most_queues: if mode == RunMode::Single { 1 } else { MOST_WORKERS },
        };
        let crate::methods::Plan { mut interfaces, open } = (method.plan)(&wish)?;
        if interfaces.is_empty() {
            let Method { flag, section, .. } = method;
            return Err(Error::Capture(format!(
                "name an interface, as in --{flag}=eth0, or list some under `{section}:`"
            )));
        }
        if !(options.flag("stream.checksum-validation", true)? && options.flag("capture.checksum-validation", true)?) {
            interfaces.iter_mut().for_each(|interface| interface.checksums = LiveChecksums::None);
        }
        for Interface { name, .. } in interfaces.iter().filter(|one| one.peer.is_some() && one.filter.is_some()) {
            log::warn!("{name}: frames that the capture filter refuses are not forwarded");
        }

        let groups = pairs(&interfaces);
        let are_apart = mode != RunMode::Single && options.flag("livedev.use-for-tracking", true)?;
        let readers = if are_apart { readers(&interfaces, &groups) } else { readers(&interfaces, &[groups.concat()]) };
        // With one worker, a thread that dealt to it would only add a copy.
        let deals = mode == RunMode::AutoFp && (workers > 1 || readers.len() > 1);
        let first_names = readers.iter().filter_map(|queues| Some(&*interfaces[queues.first()?.0].name));
        let seats = affinity.seats(first_names.collect(), deals.then_some(workers));
        let most_pending = options.size("max-pending-packets", 0)?.max(FEWEST_PENDING);
        let layout =
            Layout { interfaces, groups, readers, deals, most_pending, seats, shedding: Shedding::read(options)? };
        Ok(Self { layout, open: crate::methods::with_reject_outlet(open, options)? })
    }

    pub fn workers(&self) -> usize {
        self.layout.workers()
    }

    /// Whether drops take effect.
    pub fn prevention(&self) -> bool {
        self.layout.interfaces.iter().any(|interface| interface.copy_mode == CopyMode::Ips)
    }

    pub fn open(self) -> Result<OpenCapture, Error> {
        let open = |group: &Vec<usize>| {
            self.layout.open(&self.open, group).map_err(|error| {
                let is_denied = error.kind() == ErrorKind::PermissionDenied;
                let advice = if is_denied {
                    "; run as root, or with the capabilities CAP_NET_RAW and CAP_NET_ADMIN"
                } else {
                    ""
                };
                Error::Capture(format!("cannot capture on {}: {error}{advice}", self.layout.names(group)))
            })
        };
        let ports = self.layout.groups.iter().map(open).collect::<Result<_, _>>()?;
        Ok(OpenCapture { plan: self, ports })
    }
}

impl Layout {
    pub fn workers(&self) -> usize {
        self.seats.workers.len()
    }

    pub fn open(&self, open: &Opener, group: &[usize]) -> io::Result<Vec<Port>> {
        open(&group.iter().map(|&index| &self.interfaces[index]).collect::<Vec<_>>())
    }

    pub fn names(&self, group: &[usize]) -> String {
        group.iter().map(|&index| &*self.interfaces[index].name).collect::<Vec<_>>().join(" and ")
    }
}

fn pairs(interfaces: &[Interface]) -> Vec<Vec<usize>> {
    let group = |(index, interface): (usize, &Interface)| match interfaces
        .iter()
        .position(|other| Some(&other.name) == interface.peer.as_ref())
    {
        Some(peer) => (index < peer).then(|| vec![index, peer]),
        None => Some(vec![index]),
    };
    interfaces.iter().enumerate().filter_map(group).collect()
}

/// Interfaces that may carry the two directions of one flow have their queues of the same index read by one thread.
fn readers(interfaces: &[Interface], sharing: &[Vec<usize>]) -> Vec<Vec<QueueId>> {
    let reader = |group: &[usize], queue| {
        let queues = group.iter().filter(|&&index| queue < interfaces[index].queues).map(|&index| (index, queue));
        Some(queues.collect::<Vec<_>>()).filter(|queues| !queues.is_empty())
    };
    sharing.iter().flat_map(|group| (0..).map_while(move |queue| reader(group, queue))).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::methods::METHODS;
    use crate::settings::Sources;

    const PAIR: &str = "af-packet.0.interface=a af-packet.0.copy-mode=ips af-packet.0.copy-iface=b \
                        af-packet.1.interface=b af-packet.1.copy-mode=tap af-packet.1.copy-iface=a";

    fn plan(settings: &str, names: &[&str]) -> Result<LivePlan, String> {
        let pairs = settings.split_whitespace().chain(["threading.workers=2"]).filter_map(|one| one.split_once('='));
        let overrides = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let settings = Settings::load(&Sources { overrides, ..Sources::default() }).unwrap();
        let names: Vec<_> = names.iter().map(|&name| name.into()).collect();
        LivePlan::new(&settings, &METHODS[0], &names, None).map_err(|error| error.to_string())
    }

    #[test]
    fn the_run_mode_and_pairing_decide_who_reads_which_queue() {
        let shared = vec![vec![(0, 0), (1, 0)], vec![(0, 1), (1, 1)]];
        let cases = [
            ("", &["a", "b"][..], vec![vec![(0, 0)], vec![(0, 1)], vec![(1, 0)], vec![(1, 1)]], 4),
            ("livedev.use-for-tracking=no", &["a", "b"], shared.clone(), 2),
            (PAIR, &["b"], shared, 2),
            ("runmode=single", &["a", "b"], vec![vec![(0, 0), (1, 0)]], 1),
            ("runmode=autofp", &["a"], vec![vec![(0, 0)]], 2),
            ("af-packet.0.interface=default af-packet.0.threads=1", &["a"], vec![vec![(0, 0)]], 1),
        ];
        for (settings, names, readers, workers) in cases {
            let plan = plan(settings, names).unwrap();
            assert_eq!((&plan.layout.readers, plan.workers()), (&readers, workers), "{settings}");
            assert_eq!(plan.prevention(), settings == PAIR);
        }
    }

    #[test]
    fn settings_that_cannot_work_are_refused_with_their_cause() {
        let cases = [
            (String::new(), "name an interface, as in --af-packet=eth0"),
            (format!("{PAIR} af-packet.1.threads=3"), "the same number of threads"),
            (format!("{PAIR} af-packet.1.copy-mode=none"), "name the other as its copy-iface"),
            (format!("{PAIR} af-packet.0.copy-iface=a"), "af-packet.0.copy-iface: expected the name of another"),
            (format!("{PAIR} af-packet.1.cluster-type=cluster_ebpf"), "af-packet.1.cluster-type: expected one of"),
        ];
        for (settings, cause) in cases {
            let error = plan(&settings, &[]).err().unwrap();
            assert!(error.contains(cause), "{error}");
        }
    }
}
