//! The `nfq` settings, and the queues named by `-q`.

use std::collections::BTreeSet;

use capture::Mark;
use capture::live::nfqueue::{Mode, NfQueue, Policy};
use capture::live::{CopyMode, MOST_ARRIVALS};
use protocols::{BadOption, Options};

use super::{Interface, Plan, Wish};
use crate::Error;

/// Each takes a socket and a file, and a process may usually have 1,024 of those.
const MOST_QUEUES: usize = 256;
const USUAL_BUFFER_SIZE: u32 = 8 << 20;

pub(super) fn plan(wish: &Wish<'_>) -> Result<Plan, Error> {
    let settings = read(wish.options, queues(wish.names)?)?;
    if wish.filter.is_some() {
        log::warn!("a capture filter has no effect on NFQUEUE: choose the packets with firewall rules");
    }
    let interface = Interface {
        name: "nfqueue".to_owned(),
        queues: settings.queues.len().min(wish.automatic_queues),
        copy_mode: CopyMode::Ips,
        ..Interface::default()
    };
    let sources = interface.queues;
    Ok(Plan { interfaces: vec![interface], open: Box::new(move |_| Ok(vec![settings.open(sources)?])) })
}

fn queues(names: &[String]) -> Result<Vec<u16>, Error> {
    let mut all = BTreeSet::new();
    for name in names {
        let (first, last) = name.split_once(':').unwrap_or((name, name));
        let range =
            first.trim().parse::<u16>().ok().zip(last.trim().parse().ok()).filter(|(first, last)| first <= last);
        let bad = || Error::Capture(format!("-q {name}: expected a queue from 0 to 65535, or a range such as 0:3"));
        all.extend(range.map(|(first, last)| first..=last).ok_or_else(bad)?);
    }
    if !(1..=MOST_QUEUES).contains(&all.len()) {
        return Err(Error::Capture(format!("-q: expected from 1 to {MOST_QUEUES} queues, as in -q 0")));
    }
    Ok(all.into_iter().collect())
}

fn read(options: &dyn Options, queues: Vec<u16>) -> Result<NfQueue, BadOption> {
    let mode = match options.text("mode").unwrap_or("accept") {
        "accept" => Mode::Accept,
        "repeat" => {
            let needed = || options.bad("repeat-mark", "a mark that keeps a packet out of the queue, in repeat mode");
            Mode::Repeat(mark(options, "repeat")?.ok_or_else(needed)?)
        }
        "route" => {
            let expected = "the number of a queue that is not given to -q, in route mode";
            let next = options
                .parsed("route-queue", expected, |text| text.parse().ok().filter(|next| !queues.contains(next)))?;
            Mode::Route(next.ok_or_else(|| options.bad("route-queue", expected))?)
        }
        _ => return Err(options.bad("mode", "accept, repeat or route")),
    };
    Ok(NfQueue {
        queues,
        policy: Policy { mode, bypass_mark: mark(options, "bypass")? },
        fail_open: options.flag("fail-open", false)?,
        batch: options.size("batchcount", MOST_ARRIVALS)?,
        buffer_size: options.size("buffer-size", USUAL_BUFFER_SIZE)? as usize,
    })
}

/// Without its mask, a mark sets its own bits and leaves the others.
fn mark(options: &dyn Options, purpose: &str) -> Result<Option<Mark>, BadOption> {
    let number = |part: &str| {
        let parse =
            |text: &str| text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16)).ok();
        options.parsed(&format!("{purpose}-{part}"), "a 32-bit number such as 1 or 0x10", parse)
    };
    let mask = number("mask")?;
    Ok(number("mark")?.map(|value| Mark { value, mask: mask.unwrap_or(value) }).filter(|mark| mark.mask != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_are_numbers_and_ranges() {
        let parse = |names: &[&str]| queues(&names.iter().map(|&name| name.into()).collect::<Vec<_>>()).ok();
        assert_eq!(parse(&["7", "0:2", "1"]), Some(vec![0, 1, 2, 7]));
        assert_eq!([&["2:1"][..], &["65536"], &["x"], &["0:999"], &[]].map(parse), [const { None }; 5]);
    }

    #[test]
    fn a_mode_that_would_send_packets_round_for_ever_is_refused() {
        let error = |options: &dyn Options| read(options, vec![0]).err().unwrap().to_string();
        assert!(error(&[("mode", "repeat")]).contains("repeat-mark"));
        assert!(error(&[("mode", "route"), ("route-queue", "0")]).contains("not given to -q"));
    }
}
