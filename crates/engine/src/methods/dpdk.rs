//! The `dpdk` settings.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use capture::live::dpdk::{self, Eal, MOST_CACHE_SIZE, QUEUE_PLACEHOLDER, Rings, Settings};
use protocols::{BadOption, Options};

use super::{Interface, InterfaceOptions, LiveChecksums, Plan, Wish};
use crate::Error;

const LIST: &str = "interfaces";
/// A port lowers these to what it allows.
const AUTOMATIC_RX_DESCRIPTORS: u16 = 4096;
const AUTOMATIC_TX_DESCRIPTORS: u16 = 1024;
const MOST_DESCRIPTORS: u16 = 32_768;
const MTUS: RangeInclusive<u16> = 68..=16_000;

pub(super) fn plan(wish: &Wish<'_>) -> Result<Plan, Error> {
    let arguments = eal_arguments(wish.options);
    let mut interfaces = Interface::read_all(wish, LIST)?;
    let mut settings = HashMap::new();
    for interface in &mut interfaces {
        let options = InterfaceOptions::new(wish.options, LIST, &interface.name);
        settings.insert(interface.name.clone(), read(&options, interface)?);
    }
    let started = OnceCell::new();
    let open = move |group: &[&Interface]| {
        let eal = started.get_or_init(|| Eal::start(&arguments).map(Arc::new).map_err(|error| error.to_string()));
        let chosen: Vec<_> = group.iter().map(|interface| &settings[&interface.name]).collect();
        let threads = group.first().map_or(0, |interface| interface.queues);
        let ports = dpdk::open(&eal.clone().map_err(io::Error::other)?, &chosen, threads)?;
        ports.into_iter().zip(group).map(|(port, one)| port.filtered(one.filter.as_deref(), group.len() > 1)).collect()
    };
    Ok(Plan { interfaces, open: Box::new(open) })
}

/// Each key of `eal-params` is an option, given once for each of its values.
fn eal_arguments(options: &dyn Options) -> Vec<String> {
    let mut arguments = Vec::new();
    for name in options.children("eal-params") {
        let values = options.list(&format!("eal-params.{name}"));
        let option = format!("{}{name}", if name.len() == 1 { "-" } else { "--" });
        match values[..] {
            [] | ["true" | "yes"] => arguments.push(option),
            ["false" | "no"] => {}
            _ if name.len() == 1 => {
                arguments.extend(values.iter().flat_map(|&value| [option.clone(), value.to_owned()]))
            }
            _ => arguments.extend(values.iter().map(|value| format!("{option}={value}"))),
        }
    }
    arguments
}

/// Nothing, where the setting is absent or `auto`.
fn number<T>(options: &dyn Options, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, BadOption>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    let parse = |text: &str| match text {
        "auto" => Some(None),
        _ => text.parse().ok().filter(|number| range.contains(number)).map(Some),
    };
    Ok(options.parsed(key, &format!("auto or a number from {} to {}", range.start(), range.end()), parse)?.flatten())
}

fn read(options: &dyn Options, interface: &mut Interface) -> Result<Settings, BadOption> {
    let checksum_offload = options.flag("checksum-checks-offload", true)? && interface.checksums != LiveChecksums::None;
    if checksum_offload {
        interface.checksums = LiveChecksums::Kernel;
    }
    let hash_functions = options.parsed("rss-hash-functions", "auto or flags such as 0x0104", |text| match text {
        "auto" => Some(None),
        _ => u64::from_str_radix(text.trim_start_matches("0x"), 16).ok().map(Some),
    })?;
    Ok(Settings {
        name: interface.name.clone(),
        rings: rings(options, interface)?,
        promiscuous: options.flag("promisc", true)?,
        multicast: options.flag("multicast", true)?,
        checksum_offload,
        vlan_strip: options.flag("vlan-strip-offload", false)?,
        mtu: number(options, "mtu", MTUS)?.unwrap_or(1500),
        hash_functions: hash_functions.flatten(),
        rx_descriptors: number(options, "rx-descriptors", 1..=MOST_DESCRIPTORS)?.unwrap_or(AUTOMATIC_RX_DESCRIPTORS),
        tx_descriptors: number(options, "tx-descriptors", 0..=MOST_DESCRIPTORS)?.unwrap_or(AUTOMATIC_TX_DESCRIPTORS),
        pool_size: number(options, "mempool-size", 1..=u32::MAX)?,
        cache_size: number(options, "mempool-cache-size", 0..=MOST_CACHE_SIZE)?,
        link_timeout: Duration::from_secs(options.size("linkup-timeout", 0)?),
        may_sleep: options.flag("interrupt-mode", false)?,
    })
}

fn rings(options: &dyn Options, interface: &Interface) -> Result<Option<Rings>, BadOption> {
    let Some(rx) = options.text("rx-ring") else { return Ok(None) };
    let tx = options.text("tx-ring");
    // A ring may have been made for one reader and one writer.
    for (key, name) in [("rx-ring", Some(rx)), ("tx-ring", tx)] {
        if interface.queues > 1 && name.is_some_and(|name| !name.contains(QUEUE_PLACEHOLDER)) {
            return Err(options.bad(key, &format!("a name with {QUEUE_PLACEHOLDER} in it, or else `threads: 1`")));
        }
    }
    Ok(Some(Rings { rx: rx.to_owned(), tx: tx.map(str::to_owned) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Settings, Sources};

    #[test]
    fn eal_params_become_options_in_their_order() {
        let params =
            [("l", "0"), ("no-huge", ""), ("no-pci", "yes"), ("in-memory", "no"), ("vdev.0", "a,b=c"), ("vdev.1", "d")];
        let overrides = params.map(|(name, value)| (format!("dpdk.eal-params.{name}"), value.to_owned())).into();
        let settings = Settings::load(&Sources { overrides, ..Sources::default() }).unwrap();
        assert_eq!(
            eal_arguments(settings.section("dpdk")),
            ["-l", "0", "--no-huge", "--no-pci", "--vdev=a,b=c", "--vdev=d"]
        );
    }
}
