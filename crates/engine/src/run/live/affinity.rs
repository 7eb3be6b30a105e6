//! The `threading` settings that give threads their processors and priorities.

use std::collections::HashMap;

use capture::live::processors;
use protocols::{BadOption, Options};

use crate::run::MOST_WORKERS;

const SETS: &str = "threading.cpu-affinity";
/// Each priority's niceness.
const PRIORITIES: [(&str, i32); 3] = [("low", 2), ("medium", 0), ("high", -2)];

/// Where one thread runs. With no processors, it is left to the system.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Seat {
    cpus: Vec<usize>,
    nice: i32,
}

impl Seat {
    /// Moves the calling thread there.
    pub fn take(&self, thread: &str) {
        let Self { cpus, nice } = self;
        if cpus.is_empty() {
            return;
        }
        match processors::settle(cpus, *nice) {
            Ok(()) => log::debug!("{thread} runs on processors {cpus:?} with niceness {nice}"),
            Err(error) => log::warn!("cannot run {thread} on processors {cpus:?} with niceness {nice}: {error}"),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Seats {
    pub management: Seat,
    pub receivers: Vec<Seat>,
    pub workers: Vec<Seat>,
}

#[derive(Clone, Debug, Default)]
struct CpuSet {
    cpus: Vec<usize>,
    /// Whether each thread keeps to one processor.
    is_exclusive: bool,
    nice: i32,
    nice_by_cpu: HashMap<usize, i32>,
    threads: Option<usize>,
    by_interface: HashMap<String, CpuSet>,
}

#[derive(Default)]
pub(super) struct Affinity {
    management: CpuSet,
    receive: CpuSet,
    worker: CpuSet,
    /// Whether processors on the card's NUMA node are taken first.
    autopin: bool,
}

impl Affinity {
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        Self::read_for(options, &processors::allowed())
    }

    fn read_for(options: &dyn Options, allowed: &[usize]) -> Result<Self, BadOption> {
        let autopin = options.flag("threading.autopin", false)?;
        if !options.flag("threading.set-cpu-affinity", false)? && !autopin {
            return Ok(Self::default());
        }
        let set = |name: &str, is_exclusive| {
            // The sets are members of a map, or items of a list in older files.
            let items = options.children(SETS).into_iter().map(|item| format!("{SETS}.{item}.{name}"));
            let key = items.into_iter().find(|key| !options.children(key).is_empty());
            CpuSet::read(options, &key.unwrap_or_else(|| format!("{SETS}.{name}")), allowed, is_exclusive)
        };
        Ok(Self {
            management: set("management-cpu-set", false)?,
            receive: set("receive-cpu-set", autopin)?,
            worker: set("worker-cpu-set", autopin)?,
            autopin,
        })
    }

    /// How many workers their set calls for.
    pub fn workers(&self) -> Option<usize> {
        self.worker.threads.or(Some(self.worker.cpus.len()).filter(|&count| count > 0))
    }

    /// Takes the interface of each reader, and the number of workers if they are not the readers.
    pub fn seats(&self, readers: Vec<&str>, workers: Option<usize>) -> Seats {
        self.seats_with(&readers, workers, &processors::near)
    }

    fn seats_with(&self, readers: &[&str], workers: Option<usize>, near: &dyn Fn(&str) -> Vec<usize>) -> Seats {
        let mut load = HashMap::new();
        let mut seat = |set: &CpuSet, interface: &str| {
            let near = if self.autopin { near(interface) } else { Vec::new() };
            set.by_interface.get(interface).unwrap_or(set).seat(&near, &mut load)
        };
        let (receivers, workers) = match workers {
            None => (Vec::new(), readers.iter().map(|name| seat(&self.worker, name)).collect()),
            Some(count) => (
                readers.iter().map(|name| seat(&self.receive, name)).collect(),
                readers.iter().cycle().take(count).map(|name| seat(&self.worker, name)).collect(),
            ),
        };
        Seats { management: seat(&self.management, ""), receivers, workers }
    }
}

impl CpuSet {
    fn read(options: &dyn Options, key: &str, allowed: &[usize], is_exclusive: bool) -> Result<Self, BadOption> {
        let key = |name: &str| format!("{key}.{name}");
        let listed = |name: &str| {
            let parse = |&text: &&str| {
                let cpus = if text == "all" { Some(allowed.to_vec()) } else { processors::parse_list(text) };
                let bad = || options.bad(&key(name), "all, a processor's number or a range such as 2-5");
                cpus.ok_or_else(|| BadOption { found: text.to_owned(), ..bad() })
            };
            options.list(&key(name)).iter().map(parse).collect::<Result<Vec<_>, _>>().map(|lists| lists.concat())
        };
        let asked = listed("cpu")?;
        let cpus: Vec<_> = allowed.iter().copied().filter(|cpu| asked.is_empty() || asked.contains(cpu)).collect();
        if cpus.is_empty() {
            let bad = options.bad(&key("cpu"), &format!("some of this machine's processors, {allowed:?}"));
            return Err(BadOption { found: options.list(&key("cpu")).join(","), ..bad });
        }
        let count = |text: &str| text.parse().ok().filter(|count| (1..=MOST_WORKERS).contains(count));
        let mut set = Self {
            cpus,
            is_exclusive: options.choice(&key("mode"), &[("exclusive", true), ("balanced", false)], is_exclusive)?,
            nice: options.choice(&key("prio.default"), &PRIORITIES, 0)?,
            threads: options.parsed(&key("threads"), &format!("a number from 1 to {MOST_WORKERS}"), count)?,
            ..Self::default()
        };
        for (name, nice) in PRIORITIES {
            set.nice_by_cpu.extend(listed(&format!("prio.{name}"))?.into_iter().map(|cpu| (cpu, nice)));
        }
        for item in options.children(&key("interface-specific-cpu-set")) {
            let key = key(&format!("interface-specific-cpu-set.{item}"));
            let name = options.text(&format!("{key}.interface")).unwrap_or_default();
            // The stock file has an example that names processors which most machines lack.
            match Self::read(options, &key, allowed, set.is_exclusive) {
                Ok(own) => drop(set.by_interface.insert(name.to_owned(), own)),
                Err(error) => log::warn!("{error}; {name} has the usual processors"),
            }
        }
        Ok(set)
    }

    /// `load` is how many threads keep to each processor so far.
    fn seat(&self, near: &[usize], load: &mut HashMap<usize, usize>) -> Seat {
        let rank = |cpu: &&usize| (load.get(*cpu).copied(), !near.contains(cpu));
        if let Some(&cpu) = self.cpus.iter().min_by_key(rank).filter(|_| self.is_exclusive) {
            *load.entry(cpu).or_default() += 1;
            return Seat { cpus: vec![cpu], nice: self.nice_by_cpu.get(&cpu).copied().unwrap_or(self.nice) };
        }
        let local: Vec<_> = self.cpus.iter().copied().filter(|cpu| near.contains(cpu)).collect();
        Seat { cpus: if local.is_empty() { self.cpus.clone() } else { local }, nice: self.nice }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPUS: [usize; 6] = [0, 1, 2, 3, 4, 5];

    fn places(seats: &[Seat]) -> Vec<(Vec<usize>, i32)> {
        seats.iter().map(|seat| (seat.cpus.clone(), seat.nice)).collect()
    }

    #[test]
    fn sets_give_processors_priorities_and_the_number_of_workers() {
        let options = [
            ("threading.set-cpu-affinity", "yes"),
            ("threading.cpu-affinity.0.management-cpu-set.cpu.0", "0"),
            ("threading.cpu-affinity.1.worker-cpu-set.cpu.0", "1-2"),
            ("threading.cpu-affinity.1.worker-cpu-set.mode", "exclusive"),
            ("threading.cpu-affinity.1.worker-cpu-set.prio.high.0", "2"),
            ("threading.cpu-affinity.1.worker-cpu-set.prio.default", "low"),
            ("threading.cpu-affinity.1.worker-cpu-set.interface-specific-cpu-set.0.interface", "b"),
            ("threading.cpu-affinity.1.worker-cpu-set.interface-specific-cpu-set.0.cpu.0", "5"),
        ];
        let affinity = Affinity::read_for(&options, &CPUS).unwrap();
        let seats = affinity.seats(vec!["a", "a", "a", "b"], None);
        assert_eq!(places(&seats.workers), [(vec![1], 2), (vec![2], -2), (vec![1], 2), (vec![5], 0)]);
        assert_eq!((seats.management.cpus, affinity.workers()), (vec![0], Some(2)));
    }

    #[test]
    fn autopin_fills_the_cards_node_first() {
        let affinity = Affinity::read_for(&[("threading.autopin", "yes")], &CPUS).unwrap();
        let seats = affinity.seats_with(&["a"], Some(3), &|_| vec![3, 4, 5]);
        assert_eq!(places(&seats.receivers), [(vec![3], 0)]);
        assert_eq!(places(&seats.workers), [(vec![4], 0), (vec![5], 0), (vec![0], 0)]);
    }

    #[test]
    fn processors_that_the_machine_lacks_are_refused() {
        let options = [("threading.set-cpu-affinity", "yes"), ("threading.cpu-affinity.worker-cpu-set.cpu.0", "8-9")];
        let error = Affinity::read_for(&options, &CPUS).err().unwrap().to_string();
        assert!(error.contains("worker-cpu-set.cpu") && error.contains("`8-9`"), "{error}");
    }
}
