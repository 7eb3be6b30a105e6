//! One worker's end of the logs of traffic: follows its connections, and shows their transactions to the protocols.

use std::sync::Arc;

use flow::{Direction, Flow, Slab};
use protocols::session::Apps;
use protocols::zeek::{Connection, Logs, Recall, Row, Scribe, Table, Uid};
use protocols::{AnyParser, BadOption, Options};
use wire::{Address, Packet, Timestamp, Transport};

use super::conn::Conn;
use super::local::is_private;
use super::shelf::{Log, Shelf};
use super::strays::{Strays, made_up_id};
use super::tcp::TcpCourse;
use super::weird::Weirds;
use crate::eve::read_wanted_hashes;
use crate::setup::{Entry, Setup};
use crate::{HomeNet, Inspected, PacketView};

/// Where a flow's connection is kept. A flow starts with the default, which is nowhere.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnSlot(Option<u32>);

/// What the workers' ends are made from.
pub struct TrafficPlan {
    shelf: Arc<Shelf>,
    home_net: Option<HomeNet>,
    recall: Recall,
}

impl TrafficPlan {
    /// `None` where the logs are off.
    pub fn read(setup: &mut Setup<'_>, shelf: &Arc<Shelf>) -> Result<Option<Self>, BadOption> {
        let options: &dyn Options = &Entry::section(setup.settings, "zeek-logs");
        if !options.flag("enabled", false)? {
            return Ok(None);
        }
        let needs = &mut setup.needs;
        read_wanted_hashes(options, &mut needs.files)?;
        (needs.zeek, needs.packet_events, needs.files.mime) = (true, true, true);
        Ok(Some(Self { shelf: shelf.clone(), home_net: setup.environment.home_net.clone(), recall: Recall::default() }))
    }

    pub fn writer(&self) -> TrafficLogs {
        let logs = Table::ALL.iter().map(|table| self.shelf.log(table.name(), &table.columns())).collect();
        TrafficLogs {
            books: Books { logs, home_net: self.home_net.clone() },
            recall: self.recall.clone(),
            conns: Slab::default(),
            strays: Strays::default(),
            weirds: Weirds::default(),
            tunnelled: None,
        }
    }

    /// Writes what has waited for all workers to end.
    pub fn finish(&self) {
        self.recall.expire(Timestamp(u64::MAX), &mut self.writer().books);
    }
}

struct Books {
    /// By table.
    logs: Vec<Log>,
    home_net: Option<HomeNet>,
}

impl Logs for Books {
    fn row(&mut self, table: Table, time: Timestamp, fill: &mut dyn FnMut(&mut Row<'_>)) {
        // The log's buffers are no part of the notes that are being charged.
        protocols::memory::measure(|| self.logs[table as usize].row(time, |row| fill(row.put(time))));
    }

    fn is_local(&self, address: Address) -> bool {
        is_private(address) || self.home_net.as_ref().is_some_and(|is_home| is_home(address))
    }
}

pub struct TrafficLogs {
    books: Books,
    recall: Recall,
    /// By [`ConnSlot`].
    conns: Slab<Conn>,
    strays: Strays,
    weirds: Weirds,
    /// A connection that has just started in a tunnel, with the number of its frame. The tunnel's own packet comes next.
    tunnelled: Option<(u32, u64)>,
}

impl TrafficLogs {
    pub const BYTES_PER_FLOW: u64 = (size_of::<Option<Conn>>() + size_of::<TcpCourse>()) as u64;

    /// The memory that [`Self::packet`] will read, so that it can be fetched ahead.
    #[inline]
    pub fn place(&self, slot: ConnSlot) -> Option<&impl Sized> {
        self.conns.slot(slot.0?)
    }

    /// The memory that it will read next, for a TCP connection.
    #[inline]
    pub fn course(&self, slot: ConnSlot) -> Option<&impl Sized> {
        self.conns.get(slot.0?)?.course()
    }

    /// Takes a packet of a flow, before it is parsed. One that is not intact has a wrong checksum.
    #[inline]
    pub fn packet(
        &mut self,
        slot: &mut ConnSlot,
        flow: &Flow,
        packet: &Packet<'_>,
        direction: Direction,
        is_intact: bool,
    ) {
        if packet.tunnel.is_some() {
            self.adopt(packet, flow.id);
        }
        // An ICMP error joins the flow that it is about, and IP in IP has a flow but no connection.
        if packet.protocol != flow.protocol() || matches!(packet.transport, Transport::None) {
            return self.stray_packet(packet);
        }
        let index = *slot.0.get_or_insert_with(|| self.start(flow, packet));
        let Some(conn) = self.conns.get_mut(index) else { return };
        if conn.count(packet, is_intact) && conn.notes.is_watching() {
            let (sent, packet) = (conn.latest(flow.client()), Some((packet, direction)));
            let (logs, recall) = (&mut self.books, &mut self.recall);
            conn.notes.show_packet(&mut Scribe { logs, recall, connection: &conn.id, protocol: "", sent, packet });
        }
    }

    fn start(&mut self, flow: &Flow, packet: &Packet<'_>) -> u32 {
        let index = self.conns.insert(Conn::new(flow.id, packet));
        if packet.depth > 0 {
            self.tunnelled = Some((index, packet.number));
        }
        index
    }

    fn adopt(&mut self, packet: &Packet<'_>, parent: u64) {
        if let Some((index, _)) = self.tunnelled.take().filter(|&(_, number)| number == packet.number)
            && let Some(conn) = self.conns.get_mut(index)
        {
            conn.parent = Some(Uid(parent));
        }
    }

    /// Takes a packet that belongs to no flow.
    #[inline(never)]
    pub fn stray_packet(&mut self, packet: &Packet<'_>) {
        if packet.tunnel.is_some() {
            self.adopt(packet, made_up_id((packet.src.min(packet.dst), packet.src.max(packet.dst))));
        } else if let Some(conn) = self.strays.find(packet, &mut self.books) {
            conn.count(packet, true);
        }
    }

    /// Logs a packet's events.
    pub(crate) fn events(&mut self, view: &PacketView<'_>, inspected: &Inspected<'_>) {
        let decoded = view.real().into_iter().flat_map(|packet| packet.events.iter()).map(|event| (event.name(), "ip"));
        let streamed = inspected.tracked.into_iter().flat_map(|it| it.events.iter()).map(|event| (event.name(), "tcp"));
        for (name, source) in decoded.chain(streamed) {
            let id = view.flow.map(|flow| Connection::of(flow));
            self.weirds.note(view.packet.time, id.as_ref(), name, source, &mut self.books);
        }
    }

    /// Logs the transactions that have all that their rows need, or with `ending` all of them.
    pub fn transactions(&mut self, slot: ConnSlot, view: &PacketView<'_>, parser: &mut dyn AnyParser, ending: bool) {
        let Some(flow) = view.flow.filter(|flow| !flow.rules.unlogged) else { return };
        let Some(conn) = slot.0.and_then(|index| self.conns.get_mut(index)) else { return };
        conn.take_client(flow.client());
        let mut scribe = Scribe {
            sent: conn.latest(flow.client()),
            logs: &mut self.books,
            recall: &mut self.recall,
            connection: &conn.id,
            protocol: flow.app.current.known_name().unwrap_or_default(),
            packet: view.real().map(|packet| (packet, view.direction)),
        };
        parser.each_due(view.direction, &mut |tx| {
            let meta = tx.meta_mut();
            meta.tabulated |= conn.is_damaged;
            if meta.tabulated {
                return;
            }
            if meta.started == Timestamp::default() {
                let sent = scribe.sent[meta.only.unwrap_or(Direction::ToServer)];
                meta.started = if sent == Timestamp::default() { view.packet.time } else { sent };
            }
            meta.files.iter_mut().for_each(|file| file.note_time(scribe.sent[file.direction]));
            if ending || tx.ready_to_tabulate() {
                tx.meta_mut().tabulated = true;
                tx.tabulate(&mut conn.notes, &mut scribe);
                for event in &tx.meta().events {
                    self.weirds.note(view.packet.time, Some(&conn.id), event, scribe.protocol, scribe.logs);
                }
            }
        });
    }

    /// The bytes that [`Self::finish_notes`] would free.
    pub fn held(&self, slot: ConnSlot) -> u64 {
        slot.0.and_then(|index| self.conns.get(index)).map_or(0, |conn| conn.notes.held())
    }

    /// Logs the rows that wait for more of a flow.
    #[inline]
    pub fn finish_notes(&mut self, slot: ConnSlot, flow: &Flow) {
        if let Some(conn) = slot.0.and_then(|index| self.conns.get_mut(index)).filter(|conn| !conn.notes.is_empty()) {
            let (logs, recall, sent) = (&mut self.books, &mut self.recall, conn.latest(flow.client()));
            conn.notes.finish(&mut Scribe { logs, recall, connection: &conn.id, protocol: "", sent, packet: None });
        }
    }

    /// Logs a flow that has ended.
    pub fn end(&mut self, slot: ConnSlot, flow: &Flow, app: &Apps) {
        self.finish_notes(slot, flow);
        if let Some(conn) = slot.0.and_then(|index| self.conns.remove(index)) {
            conn.write(app, &mut self.books);
        }
    }

    /// Logs what has timed out by `now`.
    pub fn tick(&mut self, now: Timestamp) {
        self.strays.expire(now, &mut self.books);
        self.recall.expire(now, &mut self.books);
    }

    /// Logs the connections that have no flow, as no more packets will come.
    pub fn finish(&mut self) {
        self.strays.expire(Timestamp(u64::MAX), &mut self.books);
    }

    pub(crate) fn flush(&mut self) {
        self.books.logs.iter_mut().for_each(Log::flush);
    }
}
