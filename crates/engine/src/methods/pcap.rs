//! The `pcap` settings.

use capture::live::Pcap;
use protocols::{BadOption, Options};

use super::{Interface, InterfaceOptions, LiveChecksums, Plan, Wish};
use crate::Error;

const USUAL_BUFFER_SIZE: i32 = 32 << 20;

pub(super) fn plan(wish: &Wish<'_>) -> Result<Plan, Error> {
    // An ordinary libpcap gives each of its handles every frame.
    let mut interfaces = Interface::read_all(&Wish { automatic_queues: 1, ..*wish }, "")?;
    let mut all = Vec::new();
    for interface in &mut interfaces {
        let options: &dyn Options = &InterfaceOptions::new(wish.options, "", &interface.name);
        if interface.peer.is_some() {
            return Err(options.bad("copy-mode", "none, since libpcap cannot forward; use --af-packet").into());
        }
        if interface.checksums == LiveChecksums::Kernel {
            interface.checksums = LiveChecksums::Guess;
        }
        all.push(read(interface, options)?);
    }
    let open = move |wanted: &[&Interface]| {
        all.iter().filter(|one| wanted.iter().any(|wanted| wanted.name == one.interface)).map(Pcap::open).collect()
    };
    Ok(Plan { interfaces, open: Box::new(open) })
}

fn read(interface: &Interface, options: &dyn Options) -> Result<Pcap, BadOption> {
    Ok(Pcap {
        interface: interface.name.clone(),
        queues: interface.queues,
        buffer_size: options.size("buffer-size", USUAL_BUFFER_SIZE)?,
        snapshot_length: Some(options.size("snaplen", 0)?).filter(|&length| length > 0),
        promiscuous: options.flag("promisc", true)?,
        filter: interface.filter.clone(),
    })
}
