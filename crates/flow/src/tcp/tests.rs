use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use testkit::Side::{Client, Server};
use testkit::flags::{ACK, FIN, RST, SYN, URG};
use testkit::{Capture, Conversation};
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp};

use super::StreamEvent::*;
use super::*;
use crate::Direction::{self, ToClient, ToServer};
use crate::{Exception, ExceptionPolicy, FlowSettings, FlowTable, Found, Handle, OsPolicy, PerDirection};

/// Plays a script as a worker would, and notes what both readers got, each with the number of its packet.
struct Run {
    tracker: Tracker,
    table: FlowTable<()>,
    handle: Option<Handle>,
    number: usize,
    parsed: PerDirection<Vec<(usize, String)>>,
    raw: Vec<(usize, u64, String)>,
    events: Vec<StreamEvent>,
    exceptions: Vec<Exception>,
}

impl Run {
    fn new(settings: TcpSettings, script: impl FnOnce(&mut Conversation<'_>)) -> Self {
        let mut capture = Capture::new();
        script(&mut capture.tcp("10.0.0.1:40000", "10.0.0.2:80"));
        let mut run = Self {
            tracker: Tracker::new(settings, ExceptionPolicy::Ignore),
            table: FlowTable::new(FlowSettings::default()),
            handle: None,
            number: 0,
            parsed: PerDirection::default(),
            raw: Vec::new(),
            events: Vec::new(),
            exceptions: Vec::new(),
        };
        for record in capture.records() {
            let frame = Frame::new(&record.data, LinkType::ETHERNET, Timestamp(record.time), 0);
            run.take(&Packet::decode(&frame, &DecodeSettings::default()));
        }
        run
    }

    fn of(script: impl FnOnce(&mut Conversation<'_>)) -> Self {
        Self::new(TcpSettings::default(), script)
    }

    fn take(&mut self, packet: &Packet<'_>) {
        let lookup = self.table.lookup(packet).unwrap();
        let (handle, mut direction) = match self.table.find(&lookup, packet) {
            Found::Flow(handle, direction) => (handle, direction),
            _ => (self.table.insert(&lookup, packet, ()), ToServer),
        };
        self.handle = Some(handle);
        let flow = &mut self.table.get_mut(handle).unwrap().flow;
        let mut tracked = Tracked::default();
        self.tracker.track(flow, &mut direction, packet, &packet.tcp().unwrap(), &mut tracked);
        self.read(direction, tracked);
    }

    fn read(&mut self, direction: Direction, mut tracked: Tracked) {
        self.number += 1;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if let Some(session) = &mut self.table.get_mut(self.handle.unwrap()).unwrap().flow.tcp {
            let sides = [(tracked.deliver_opposite, direction.opposite()), (tracked.deliver_own, direction)];
            for (_, side) in sides.into_iter().filter(|&(wanted, _)| wanted) {
                loop {
                    match session.next_delivery(side, tracked.at_end) {
                        Delivery::Data(length) => {
                            self.parsed[side].push((self.number, text(session.stream(side).unparsed(length))));
                            session.stream_mut(side).consume(length, 0);
                        }
                        Delivery::Gap(length) => {
                            self.parsed[side].push((self.number, format!("<{length}>")));
                            self.tracker.skip_gap(session, side, length, &mut tracked);
                        }
                        Delivery::End(_) => session.stream_mut(side).stop_parsing(),
                        Delivery::Nothing => break,
                    }
                }
            }
            if session.raw_ready(direction, &tracked) {
                let chunks = session.raw_chunks(direction, &tracked, Reach::New);
                self.raw.extend(chunks.map(|chunk| (self.number, chunk.offset, text(chunk.bytes))));
                session.raw_advance(direction, &tracked);
            }
            self.tracker.prune(session, direction, u64::MAX);
        }
        self.events.extend(tracked.events.iter());
        self.exceptions.extend(tracked.exception);
    }

    fn ended(mut self) -> Self {
        Direction::BOTH.into_iter().for_each(|direction| self.read(direction, Tracked::pseudo(true)));
        self
    }

    fn text(&self, direction: Direction) -> String {
        self.parsed[direction].iter().map(|(_, text)| text.as_str()).collect()
    }

    fn state(&mut self) -> Option<TcpState> {
        Some(self.table.get_mut(self.handle?)?.flow.tcp.as_ref()?.state())
    }
}

fn with_policy(policy: OsPolicy) -> TcpSettings {
    let mut settings = TcpSettings::default();
    settings.os_policies.insert([0; 4].into(), 0, policy);
    settings
}

#[test]
fn data_is_parsed_on_the_packet_that_acknowledges_it_and_all_is_freed_at_the_close() {
    let mut run = Run::of(|tcp| {
        tcp.initial_seqs(u32::MAX - 2, 7).handshake().client("hello").server("world").close();
    });
    assert_eq!(run.parsed, PerDirection::new(vec![(5, "hello".into())], vec![(7, "world".into())]));
    assert_eq!(run.raw, [(8, 0, "hello".into()), (9, 0, "world".into())]);
    assert_eq!((run.state(), run.events.len()), (Some(TcpState::Closed), 0));
    assert_eq!(run.tracker.counters.reassembly_memory, 0);
}

#[test]
fn raw_data_waits_for_a_whole_chunk_and_a_packet_of_its_own_direction() {
    let settings = TcpSettings { chunk_size: PerDirection::new(6, 6), ..TcpSettings::default() };
    let run = Run::new(settings, |tcp| {
        tcp.handshake().client("abcd").client("efgh").send(Client, "ij");
    });
    assert_eq!(run.ended().raw, [(8, 0, "abcdefgh".into()), (9, 8, "ij".into())]);
}

#[test]
fn inline_data_is_seen_at_once_in_a_sliding_window() {
    let settings = TcpSettings { inline: true, chunk_size: PerDirection::new(6, 6), ..TcpSettings::default() };
    let run = Run::new(settings, |tcp| {
        tcp.handshake().client("abc").client("def").client("ghi").send_at(Client, 8, "Xj");
    });
    assert_eq!(run.parsed[ToServer], [(4, "abc"), (6, "def"), (8, "ghi"), (10, "j")].map(|(n, s)| (n, s.into())));
    let windows: Vec<_> = run.raw.iter().map(|(_, _, text)| text).collect();
    assert_eq!(windows, ["abc", "abcdef", "defghi", "efghij"]);
    assert_eq!(run.events, [ReassemblyOverlapDifferentData]);
}

#[test]
fn a_hole_becomes_a_gap_only_once_it_is_acknowledged() {
    let filled = Run::of(|tcp| {
        tcp.handshake().send_at(Client, 3, "def").ack_to(Server, 0).send_at(Client, 0, "abc").ack(Server);
    });
    assert_eq!(filled.text(ToServer), "abcdef");
    let lost = Run::of(|tcp| {
        tcp.handshake().client("ab").lose(Client, 3).client("fg");
    });
    assert_eq!((lost.text(ToServer), lost.events), ("ab<3>fg".into(), vec![ReassemblySeqGap]));
}

#[test]
fn overlaps_go_by_the_receivers_system() {
    use OsPolicy::*;
    // The new segment starts before, with or after the old one, and ends before, with or after it.
    let expected = [
        (Bsd, "NNNoooooo"),
        (Windows, "NNNoooooo"),
        (Linux, "NNNooNooo"),
        (OldLinux, "NNNoNNooo"),
        (Solaris, "oNNoNNooN"),
        (Vista, "ooooooooo"),
        (Last, "NNNNNNNNN"),
    ];
    for (policy, winners) in expected {
        let shapes = [0, 2, 4].into_iter().flat_map(|start| [6, 8, 10].map(|end| (start, end)));
        let winner = |(start, end): (u32, u32)| {
            let run = Run::new(with_policy(policy), |tcp| {
                tcp.handshake().send_at(Client, 2, "oooooo").send_at(Client, start, "N".repeat((end - start) as usize));
                tcp.send_at(Client, 0, "xx").ack(Server);
            });
            run.text(ToServer).remove(5)
        };
        assert_eq!(shapes.map(winner).collect::<String>(), winners, "{policy:?}");
    }
}

#[test]
fn segments_that_the_receiver_would_refuse_stay_out_of_the_stream() {
    let mut run = Run::of(|tcp| {
        tcp.handshake().client("a");
        let next = tcp.next_segment(Client).payload("X");
        tcp.push(next.clone().ack(900_000)).push(next.clone().flags(RST | ACK).seq(1500).payload(""));
        tcp.push(next.flags(SYN).seq(77).ack(0).payload("")).client("b");
    });
    assert_eq!((run.text(ToServer), run.state()), ("ab".into(), Some(TcpState::Established)));
    assert_eq!(run.events, [EstInvalidAck, PktInvalidAck, EstSynResendDiffSeq]);
}

#[test]
fn an_old_timestamp_is_refused() {
    let run = Run::of(|tcp| {
        let (client, server) = (tcp.next_segment(Client), tcp.next_segment(Server));
        tcp.push(client.clone().flags(SYN).seq(1000).ack(0).timestamps(50, 0));
        tcp.push(server.flags(SYN | ACK).seq(5000).timestamps(9, 50)).push(client.clone().timestamps(51, 9));
        tcp.push(client.clone().payload("old").timestamps(20, 9)).push(client.payload("new").timestamps(52, 9));
    });
    let run = run.ended();
    assert_eq!((run.text(ToServer), run.events), ("new".into(), vec![PktInvalidTimestamp]));
}

#[test]
fn a_signed_reset_is_undone_when_its_sender_talks_on() {
    let run = Run::of(|tcp| {
        let reset = tcp.handshake().client("a").next_segment(Client).flags(RST | ACK).option(19, &[0; 16]);
        tcp.push(reset).client("b");
    });
    assert_eq!((run.text(ToServer), run.events), ("ab".into(), vec![SuspectedRstInject]));
}

#[test]
fn split_and_fast_open_handshakes_are_followed() {
    let split = Run::of(|tcp| {
        let (client, server) = (tcp.next_segment(Client).seq(1000), tcp.next_segment(Server).seq(5000));
        tcp.push(client.clone().flags(SYN).ack(0)).push(server.flags(SYN).ack(0)).push(client.flags(SYN | ACK));
        tcp.ack(Server).client("hi");
    });
    assert_eq!((split.text(ToServer), split.events), ("hi".into(), vec![]));

    let fast = Run::of(|tcp| {
        let syn = tcp.next_segment(Client).flags(SYN).seq(1000).ack(0).option(34, b"cookie").payload("early");
        let synack = tcp.push(syn).lose(Client, 5).next_segment(Server).flags(SYN | ACK).seq(5000);
        tcp.push(synack).client(" late");
    });
    assert_eq!((fast.text(ToServer), fast.events), ("early late".into(), vec![]));
}

#[test]
fn a_connection_is_joined_midway_only_when_asked() {
    let script = |tcp: &mut Conversation<'_>| {
        tcp.client("late").server("reply");
    };
    let mut ignored = Run::of(script);
    assert_eq!((ignored.state(), ignored.exceptions[0]), (None, Exception::Midstream));
    let joined = Run::new(TcpSettings { midstream: true, ..TcpSettings::default() }, script);
    assert_eq!((joined.text(ToServer), joined.text(ToClient)), ("late".into(), "reply".into()));
}

#[test]
fn one_side_alone_is_enough_when_asked() {
    let run = Run::new(TcpSettings { async_oneside: true, ..TcpSettings::default() }, |tcp| {
        let synack = tcp.next_segment(Server).flags(SYN | ACK).seq(5000);
        tcp.push(synack).send(Server, "one").lose(Client, 9).send(Server, "two");
    });
    assert_eq!(run.ended().text(ToClient), "onetwo");
}

#[test]
fn each_urgent_policy_treats_the_last_byte_its_own_way() {
    use UrgentPolicy::*;
    for (urgent, text) in [(Inline, "abXcd"), (OutOfBand, "abcd"), (Gap, "ab<1>cd"), (Drop, "<3>cd")] {
        let run = Run::new(TcpSettings { urgent, ..TcpSettings::default() }, |tcp| {
            tcp.handshake().raw(Client, 0, ACK | URG, "abX").client("cd");
        });
        assert_eq!(run.text(ToServer), text, "{urgent:?}");
    }
}

#[test]
fn reassembly_stops_at_the_depth_and_at_the_memory_cap() {
    let script = |tcp: &mut Conversation<'_>| {
        tcp.handshake().client("abc").client("defg").client("hij").raw(Client, 10, FIN | ACK, "");
    };
    let deep = Run::new(TcpSettings { depth: 5, ..TcpSettings::default() }, script);
    // The segment that crosses the depth is not acknowledged yet, so no parser gets it.
    assert_eq!((deep.text(ToServer), deep.events), ("abc".into(), vec![ReassemblyDepthReached]));
    assert_eq!(deep.tracker.counters.reassembly_memory, 0);

    let capped = Run::new(TcpSettings { reassembly_memcap: 4, ..TcpSettings::default() }, script);
    assert_eq!((capped.text(ToServer), capped.exceptions[0]), ("abc".into(), Exception::ReassemblyMemcap));
    assert_eq!(capped.tracker.counters.segment_memcap, 2);
}

#[test]
fn data_far_ahead_takes_little_memory_and_only_so_many_places() {
    let run = Run::new(TcpSettings { midstream: true, max_regions: 3, depth: 0, ..TcpSettings::default() }, |tcp| {
        for part in 0..4 {
            tcp.send_at(Client, part * 100_000_000, "far");
        }
    });
    assert_eq!(run.events, [ReassemblyInsertLimit]);
    assert!(run.tracker.counters.reassembly_memory < 200_000);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    /// The model keeps, for each byte, the letter of the first or the last segment that covered it.
    #[test]
    fn reassembly_agrees_with_a_model(
        segments in prop::collection::vec((0..60_u32, 1..12_usize, 0..4_u8), 1..26),
        spread in prop::sample::select(vec![1_u32, 1, 50_000]),
        last_wins: bool,
        initial: u32,
    ) {
        let mut model = std::collections::BTreeMap::new();
        let policy = if last_wins { OsPolicy::Last } else { OsPolicy::First };
        let settings = TcpSettings { midstream: true, max_regions: 0, depth: 0, ..with_policy(policy) };
        let run = Run::new(settings, |tcp| {
            tcp.initial_seqs(initial, 1).send(Client, "");
            let mut acknowledged = 0;
            for (letter, &(start, length, then)) in (b'a'..).zip(&segments) {
                let start = start * spread;
                tcp.send_at(Client, start, vec![letter; length]);
                for offset in (start..start + length as u32).filter(|&offset| offset >= acknowledged) {
                    let held = model.entry(offset).or_insert(letter);
                    *held = if last_wins { letter } else { *held };
                }
                if then == 0 {
                    acknowledged = (0..).find(|offset| !model.contains_key(offset)).unwrap();
                    tcp.ack_to(Server, acknowledged);
                }
            }
        });
        let run = run.ended();
        let inspected = run.raw.iter().flat_map(|(_, offset, text)| (*offset as u32..).zip(text.bytes()));
        let contiguous: String = (0..).map_while(|offset| model.get(&offset).copied().map(char::from)).collect();
        prop_assert_eq!(run.text(ToServer), contiguous);
        prop_assert_eq!(inspected.collect::<Vec<_>>(), model.into_iter().collect::<Vec<_>>());
    }
}
