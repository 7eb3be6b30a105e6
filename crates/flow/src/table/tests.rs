use testkit::{Capture, icmp, udp};
use wire::{DecodeSettings, Frame, LinkType};

use super::*;
use crate::ExceptionPolicy;
use crate::tcp::{TcpSettings, Tracker};

/// Plays a capture as a worker would, and keeps the flows that end.
struct Run {
    table: FlowTable<()>,
    ended: Vec<(Flow, EndReason)>,
}

impl Run {
    fn new(settings: FlowSettings, capture: &Capture) -> Self {
        let mut run = Self { table: FlowTable::new(settings), ended: Vec::new() };
        let mut tracker = Tracker::new(TcpSettings::default(), ExceptionPolicy::Ignore);
        for (number, record) in (1..).zip(capture.records()) {
            let frame = Frame::new(&record.data, LinkType::ETHERNET, Timestamp(record.time), number);
            let packet = Packet::decode(&frame, &DecodeSettings::default());
            let Some((handle, mut direction)) = run.find(&packet) else { continue };
            let flow = &mut run.table.get_mut(handle).unwrap().flow;
            flow.count(&packet, direction);
            if let Some(tcp) = packet.tcp() {
                tracker.track(flow, &mut direction, &packet, &tcp, &mut Default::default());
            }
            run.table.reschedule(handle);
        }
        run
    }

    fn find(&mut self, packet: &Packet<'_>) -> Option<(Handle, Direction)> {
        let lookup = self.table.lookup(packet)?;
        match self.table.find(&lookup, packet) {
            Found::Flow(handle, direction) => return Some((handle, direction)),
            Found::Over(handle, reason) => self.end(handle, reason),
            Found::Nothing => {}
        }
        if let Some(victim) = self.table.crowded_out(u64::MAX) {
            self.end(victim, EndReason::Forced);
        }
        FlowTable::<()>::may_start(&lookup, packet)
            .then(|| (self.table.insert(&lookup, packet, ()), Direction::ToServer))
    }

    fn end(&mut self, handle: Handle, reason: EndReason) {
        self.ended.extend(self.table.remove(handle, reason).map(|entry| (entry.flow, reason)));
    }

    /// The client ports of the flows that time out by that many seconds into the capture.
    fn expire(&mut self, seconds: u64) -> Vec<u16> {
        while let Some(handle) = self.table.expired(Timestamp(Capture::START).plus_seconds(seconds)) {
            self.end(handle, EndReason::Timeout);
        }
        self.ended.drain(..).map(|(flow, _)| flow.client().port).collect()
    }

    fn all(mut self) -> Vec<(Flow, EndReason)> {
        self.table.handles().for_each(|handle| self.end(handle, EndReason::Shutdown));
        self.ended
    }
}

fn flows(capture: &Capture) -> Vec<(Flow, EndReason)> {
    Run::new(FlowSettings::default(), capture).all()
}

fn packets(flow: &Flow) -> [u64; 2] {
    flow.totals.0.map(|totals| totals.packets)
}

#[test]
fn both_directions_share_a_flow_but_vlans_and_address_families_do_not() {
    let mut capture = Capture::new();
    capture.push(udp("0.0.0.1:5", "0.0.0.2:6", "a")).push(udp("0.0.0.2:6", "0.0.0.1:5", "b"));
    capture.push(udp("0.0.0.1:5", "0.0.0.2:6", "c").vlan(7)).push(udp("[::1]:5", "[::2]:6", "d"));
    let seen: Vec<_> = flows(&capture).iter().map(|(flow, _)| (packets(flow), flow.state)).collect();
    assert_eq!(seen, [([1, 1], FlowState::Established), ([1, 0], FlowState::New), ([1, 0], FlowState::New)]);
    let untracked = Run::new(FlowSettings { track_vlans: false, ..FlowSettings::default() }, &capture).all();
    assert_eq!(packets(&untracked[0].0), [2, 1]);
}

#[test]
fn icmp_replies_and_errors_join_their_flows() {
    let (query, stray) = (udp("10.0.0.1:5", "10.0.0.2:6", "a"), udp("10.0.0.1:9", "10.0.0.2:9", "a"));
    let unreachable =
        |about: &testkit::Packet| icmp("10.0.0.9", "10.0.0.1", 3, 3, [vec![0; 4], about.datagram()].concat());
    let mut capture = Capture::new();
    capture.push(icmp("10.0.0.1", "10.0.0.2", 8, 0, [0; 4])).push(icmp("10.0.0.2", "10.0.0.1", 0, 0, [0; 4]));
    capture.push(query.clone()).push(unreachable(&query)).push(unreachable(&stray));
    let seen: Vec<_> = flows(&capture).iter().map(|(flow, _)| (flow.protocol(), packets(flow), flow.state)).collect();
    assert_eq!(seen, [(protocol::ICMP, [1, 1], FlowState::Established), (protocol::UDP, [1, 1], FlowState::New)]);
}

#[test]
fn timeouts_follow_the_state_and_the_last_packet() {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:1", "10.0.0.2:6", "a")).push(udp("10.0.0.1:2", "10.0.0.2:6", "a"));
    capture.tcp("10.0.0.1:3", "10.0.0.2:80").handshake();
    capture.tcp("10.0.0.1:4", "10.0.0.2:80").handshake().close();
    capture.wait(20).push(udp("10.0.0.1:2", "10.0.0.2:6", "a"));
    let mut run = Run::new(FlowSettings::default(), &capture);
    let expired = [30, 31, 51, 61, 600, 601].map(|seconds| run.expire(seconds));
    assert_eq!(expired, [vec![], vec![1], vec![2], vec![4], vec![], vec![3]]);
    assert_eq!(run.table.counters.memory, 0);
}

#[test]
fn a_replayed_or_late_connection_is_a_new_flow_with_a_repeatable_id() {
    let mut capture = Capture::new();
    for pause in [0, 0, 61] {
        capture.wait(pause).tcp("10.0.0.1:3", "10.0.0.2:80").handshake().client("a").close();
    }
    let (first, again) = (flows(&capture), flows(&capture));
    let reasons: Vec<_> = first.iter().map(|&(_, reason)| reason).collect();
    assert_eq!(reasons, [EndReason::TcpReuse, EndReason::Timeout, EndReason::Shutdown]);
    let ids = |flows: &[(Flow, EndReason)]| flows.iter().map(|(flow, _)| flow.id).collect::<Vec<_>>();
    assert_eq!(ids(&first), ids(&again));
    assert!(ids(&first).windows(2).all(|pair| pair[0] != pair[1] && pair[0] < 1 << 53));
}

#[test]
fn a_full_table_gives_up_unanswered_flows_before_established_ones() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:1", "10.0.0.2:80").handshake();
    capture.push_all((2..8).map(|port| udp(&format!("10.0.0.1:{port}"), "10.0.0.2:6", "a")));
    let settings = FlowSettings { memcap: 4 * FlowTable::<()>::BYTES_PER_FLOW, ..FlowSettings::default() };
    let mut run = Run::new(settings, &capture);
    assert_eq!(run.expire(0), [2, 3, 4]);
    assert_eq!((run.table.counters.forced, run.table.counters.emergencies), (3, 1));
    assert_eq!(run.expire(11).len(), 2, "the shorter timeouts hold only until enough is free");
    assert_eq!(run.table.counters.emergencies_over, 1);
}
