//! `stream_tcp` records: what each TCP packet did to its session, for debugging.

use flow::Direction;
use flow::tcp::{Refusal, StreamEvent, TcpState};
use foldhash::HashMap;
use protocols::{BadOption, Options};

use super::envelope::{Heading, write_direction};
use super::lines::Lines;
use super::packet::write_headers;
use crate::{Inspected, PacketView};

/// The state of each flow's session after its previous packet.
pub type PreviousStates = HashMap<u64, TcpState>;

pub struct StreamStyle {
    all: bool,
    events: bool,
    state_updates: bool,
    spurious_retransmissions: bool,
}

impl StreamStyle {
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            all: options.flag("all", false)?,
            events: options.flag("event-set", false)?,
            state_updates: options.flag("state-update", false)?,
            spurious_retransmissions: options.flag("spurious-retransmission", false)?,
        })
    }
}

pub fn write(
    lines: &mut Lines,
    style: &StreamStyle,
    states: &mut PreviousStates,
    view: &PacketView<'_>,
    inspected: &Inspected<'_>,
) {
    let (Some(flow), Some(tracked)) = (view.flow, inspected.tracked) else { return };
    let session = flow.tcp.as_deref();
    let before = session.and_then(|session| states.insert(flow.id, session.state()));
    let is_update = session.is_some_and(|session| before != Some(session.state()));
    let is_spurious = tracked.events.contains(StreamEvent::PktSpuriousRetransmission);
    let flags = [
        ("event_set", !tracked.events.is_empty(), style.events),
        ("state_update", is_update, style.state_updates),
        ("spurious_retransmission", is_spurious, style.spurious_retransmissions),
    ];
    if !style.all && !flags.iter().any(|&(_, is_set, is_wanted)| is_set && is_wanted) {
        return;
    }
    lines.write(Heading::new("stream_tcp", view), |out, _| {
        write_direction(out, view.direction);
        out.object("stream_tcp", |out| {
            out.object("packet", |out| {
                view.real().into_iter().for_each(|packet| write_headers(out, packet));
                out.array("flags", |out| flags.iter().filter(|flag| flag.1).for_each(|flag| out.word("", flag.0)));
            });
            out.object("session", |out| {
                let Some(session) = session else { return };
                out.word("state", session.state().name());
                if is_update {
                    out.word("pstate", before.map_or("none", TcpState::name));
                }
                for (key, direction) in [("client", Direction::ToServer), ("server", Direction::ToClient)] {
                    let (next, acknowledged) = session.sequence(direction);
                    out.object(key, |out| {
                        out.number("next_seq", next);
                        out.number("last_ack", acknowledged);
                    });
                }
            });
            out.unless_empty(|out| {
                out.array("events", |out| tracked.events.iter().for_each(|event| out.word("", event.name())))
            });
            if tracked.refusal == Some(Refusal::Invalid) {
                out.word("reason", "stream error");
            }
        });
    });
}
