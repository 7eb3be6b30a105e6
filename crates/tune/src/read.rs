//! Describes the real machine, from ethtool, /sys and /proc.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{fs, io};

use crate::machine::{Card, Hugepages, Interrupt};
use crate::{Cpus, Machine, ethtool};

/// Where ethtool lies, which an ordinary user's search path leaves out.
const SYSTEM_FOLDERS: &str = "/usr/local/sbin:/usr/sbin:/sbin";

pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    let path =
        std::env::var("PATH").map_or_else(|_| SYSTEM_FOLDERS.to_owned(), |path| format!("{path}:{SYSTEM_FOLDERS}"));
    command.env("PATH", path).env("LC_ALL", "C");
    command
}

impl Machine {
    /// It changes nothing, and needs no privileges.
    pub fn read(interface: &str) -> io::Result<Self> {
        let folders = entries(Path::new("/sys/class/net"));
        let interfaces: Vec<_> =
            folders.iter().filter(|folder| folder.is_dir()).map(|folder| name_of(folder)).collect();
        if !interfaces.contains(&interface) {
            let known = interfaces.join(", ");
            return Err(io::Error::other(format!("there is no interface {interface:?} among Linux's: {known}")));
        }
        let missing = |error| io::Error::other(format!("cannot run ethtool; is it installed? {error}"));
        command("ethtool").arg("--version").output().map_err(missing)?;
        let ask = |option: &str, more: &[&str]| {
            let output = command("ethtool").args([option, interface]).args(more).output().ok()?;
            output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
        };
        Ok(Self::around(ethtool::read_card(interface, &ask), Path::new("/")))
    }

    /// The machine whose /sys and /proc lie under `root`.
    pub(crate) fn around(card: Card, root: &Path) -> Self {
        let device = root.join("sys/class/net").join(&card.name).join("device");
        // A virtio card's PCI device is its parent.
        let device = [device.clone(), device.join("..")]
            .into_iter()
            .find(|device| device.join("msi_irqs").exists())
            .unwrap_or(device);
        let cpus: Cpus = read(&root.join("sys/devices/system/cpu/online")).unwrap_or_default();
        let node_folder = |node: u32| root.join(format!("sys/devices/system/node/node{node}"));
        let node =
            read(&device.join("numa_node")).and_then(|node| Some((node, read(&node_folder(node).join("cpulist"))?)));
        let node = node.filter(|(_, local)| *local != cpus);

        let interrupt = |entry: &PathBuf| {
            let number = name_of(entry).parse().ok()?;
            Some(Interrupt { number, cpus: read(&root.join(format!("proc/irq/{number}/smp_affinity_list")))? })
        };
        let mut interrupts: Vec<_> = entries(&device.join("msi_irqs")).iter().filter_map(interrupt).collect();
        interrupts.sort_by_key(|interrupt| interrupt.number);

        let is_irqbalance =
            |process: &PathBuf| read::<String>(&process.join("comm")).is_some_and(|name| name == "irqbalance");
        let runs_irqbalance = entries(&root.join("proc")).iter().any(is_irqbalance);
        let memory = node.as_ref().map_or_else(|| root.join("sys/kernel/mm"), |&(node, _)| node_folder(node));
        Self { card, cpus, node, interrupts, runs_irqbalance, hugepages: hugepages(&memory.join("hugepages")) }
    }
}

fn hugepages(folder: &Path) -> Option<Hugepages> {
    let free_kib = |pool: &PathBuf| {
        let page_kib: usize = name_of(pool).strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
        Some(page_kib * read::<usize>(&pool.join("free_hugepages"))?)
    };
    let file = folder.join("hugepages-2048kB/nr_hugepages");
    let free_mib = entries(folder).iter().filter_map(free_kib).sum::<usize>() / 1024;
    Some(Hugepages { free_mib, reserved: read(&file)?, file: file.display().to_string() })
}

fn read<T: FromStr>(file: &Path) -> Option<T> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
