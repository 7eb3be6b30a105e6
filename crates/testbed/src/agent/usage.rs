//! What the kernel says of processes, cores and interfaces, as proc(5) lays it out.

use std::fs;
use std::sync::LazyLock;

use nix::unistd::{SysconfVar, sysconf};
use serde::{Deserialize, Serialize};

use crate::Result;

/// What a process and its descendants have used so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub user_seconds: f64,
    pub system_seconds: f64,
    pub resident_bytes: u64,
}

/// A core's time so far, in ticks.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Core {
    pub total: u64,
    /// Apart from softirq.
    pub busy: u64,
    pub softirq: u64,
}

/// Nothing, for a process that has gone meanwhile.
fn read(path: impl AsRef<std::path::Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().map(|word| word.parse().unwrap_or(0)).collect()
}

/// The value on a line such as `VmRSS: 12 kB`.
fn field<'a>(text: &'a str, name: &str) -> &'a str {
    text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':')).unwrap_or_default().trim()
}

fn kilobytes(text: &str, name: &str) -> u64 {
    numbers(field(text, name)).first().copied().unwrap_or(0)
}

/// The sum of fields of /proc/PID/stat, numbered as in the manual.
fn stat(pid: u32, fields: &[usize]) -> u64 {
    let from_third = numbers(read(format!("/proc/{pid}/stat")).rsplit_once(')').unwrap_or_default().1);
    fields.iter().filter_map(|field| from_third.get(field - 3)).sum()
}

pub fn is_zombie(pid: u32) -> bool {
    field(&read(format!("/proc/{pid}/status")), "State").starts_with('Z')
}

/// Of a process that has ended, in the form that waitpid gives.
pub fn exit_status(pid: u32) -> u64 {
    stat(pid, &[52])
}

pub fn threads(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
}

/// A process and its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let children =
        threads(pid).into_iter().flat_map(|task| numbers(&read(format!("/proc/{pid}/task/{task}/children"))));
    std::iter::once(pid).chain(children.flat_map(|child| family(child as u32))).collect()
}

pub fn of_family(pid: u32) -> Usage {
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as f64;
    family(pid).into_iter().fold(Usage::default(), |sum, pid| Usage {
        user_seconds: sum.user_seconds + stat(pid, &[14, 16]) as f64 / ticks_per_second,
        system_seconds: sum.system_seconds + stat(pid, &[15, 17]) as f64 / ticks_per_second,
        resident_bytes: sum.resident_bytes + 1024 * kilobytes(&read(format!("/proc/{pid}/status")), "VmRSS"),
    })
}

pub fn cores() -> Vec<Core> {
    let core = |line: &str| match numbers(line)[..] {
        [_, user, nice, system, idle, waiting, irq, softirq, stolen, ..] => {
            let busy = user + nice + system + irq;
            Some(Core { total: busy + idle + waiting + softirq + stolen, busy, softirq })
        }
        _ => None,
    };
    read("/proc/stat").lines().skip(1).take_while(|line| line.starts_with("cpu")).filter_map(core).collect()
}

/// The cores that this process might use when it first asked.
pub fn usual_cores() -> String {
    static CORES: LazyLock<String> = LazyLock::new(|| field(&read("/proc/self/status"), "Cpus_allowed_list").into());
    CORES.clone()
}

pub fn interface(name: &str) -> Result<lab::Counters> {
    Ok(lab::Counters::parse(&read("/proc/self/net/dev"), name)?)
}

/// Packets that found a netfilter queue, or its socket, full.
pub fn queue_drops() -> u64 {
    let queues = read("/proc/self/net/netfilter/nfnetlink_queue");
    queues.lines().flat_map(|line| numbers(line).into_iter().skip(5).take(2)).sum()
}

pub fn machine() -> Result<String> {
    let (processor, memory) = (fs::read_to_string("/proc/cpuinfo")?, kilobytes(&read("/proc/meminfo"), "MemTotal"));
    Ok(format!(
        "{} × {} (cores {}), {:.0} GiB, Linux {}",
        cores().len(),
        field(&processor, "model name"),
        usual_cores(),
        memory as f64 / f64::from(1 << 20),
        read("/proc/sys/kernel/osrelease").trim()
    ))
}
