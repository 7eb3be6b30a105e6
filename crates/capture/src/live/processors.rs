//! Which processors a thread runs on, and how eagerly.
#![allow(unsafe_code)]

use std::io;

/// The processors that this thread may use.
#[cfg(target_os = "linux")]
pub fn allowed() -> Vec<usize> {
    let set = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap_or_default();
    (0..nix::sched::CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect()
}

/// Keeps this thread to `cpus`, and gives it the niceness `nice` unless that is zero.
#[cfg(target_os = "linux")]
pub fn settle(cpus: &[usize], nice: i32) -> io::Result<()> {
    let mut set = nix::sched::CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &set)?;
    if nice != 0 {
        // SAFETY: the call takes only numbers. On Linux it affects the calling thread alone.
        nix::errno::Errno::result(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, nice) })?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn allowed() -> Vec<usize> {
    (0..std::thread::available_parallelism().map_or(1, usize::from)).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn settle(_: &[usize], _: i32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The processors on the NUMA node of a card, by its interface name or its PCI address. Empty if that is not known.
pub fn near(interface: &str) -> Vec<usize> {
    let devices = [format!("/sys/class/net/{interface}/device"), format!("/sys/bus/pci/devices/{interface}")];
    let list = devices.iter().find_map(|device| std::fs::read_to_string(format!("{device}/local_cpulist")).ok());
    list.and_then(|list| parse_list(&list)).unwrap_or_default()
}

/// Reads text such as `0-3,8`.
pub fn parse_list(text: &str) -> Option<Vec<usize>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (first.trim().parse::<u16>().ok()?, last.trim().parse().ok()?);
        (first <= last).then(|| (first..=last).map(usize::from))
    };
    Some(text.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
