//! The application layer over TCP.

use flow::tcp::{Delivery, TcpSession, Tracked, Tracker};
use flow::{Direction, Flow, PerDirection};
use wire::Timestamp;

use super::SessionEvent::*;
use super::driver::{Feed, Input};
use super::recognise::{Outcome, Sample};
use super::{AppProto, Driver, Fed, Phase, Session};
use crate::{Consumed, Frames, Malformed, ProtocolId, Transport};

/// Once one direction has sent this much that matches nothing, the other is no longer waited for.
const MAX_UNMATCHED: usize = 100_000;
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// A packet that its session has tracked.
pub struct Segment<'a> {
    pub direction: &'a mut Direction,
    pub tracked: &'a mut Tracked,
    pub time: Timestamp,
}

impl Driver {
    /// Reads what a segment has made available, and adds to `fed`. If that shows that the flow was seen backwards, both
    /// the flow and the segment's direction turn.
    #[inline]
    pub fn segment(
        &mut self,
        tracker: &mut Tracker,
        flow: &mut Flow,
        session: &mut Session,
        Segment { direction, tracked, time }: Segment<'_>,
        fed: &mut Fed,
    ) {
        let (opposite, own) = (tracked.deliver_opposite, tracked.deliver_own);
        let feed = Feed { driver: self, flow, session, direction, transport: Transport::Tcp, time, fed };
        let mut reader = Reader { feed, tracker, tracked };
        if opposite {
            reader.read(Side::Opposite);
        }
        if own {
            reader.read(Side::Own);
        }
    }
}

/// A direction as seen from the packet, which stays the same when the flow is reversed.
#[derive(Clone, Copy)]
enum Side {
    Own,
    Opposite,
}

struct Reader<'a> {
    feed: Feed<'a>,
    tracker: &'a mut Tracker,
    tracked: &'a mut Tracked,
}

impl Reader<'_> {
    #[inline]
    fn direction(&self, side: Side) -> Direction {
        match side {
            Side::Own => *self.feed.direction,
            Side::Opposite => self.feed.direction.opposite(),
        }
    }

    #[inline]
    fn tcp(&mut self) -> Option<&mut TcpSession> {
        self.feed.flow.tcp.as_deref_mut()
    }

    /// Takes all that one direction has ready.
    #[inline]
    fn read(&mut self, side: Side) -> Option<()> {
        // After an upgrade, the old protocol is flushed before the new one gets any data.
        while !self.feed.fed.flush {
            let direction = self.direction(side);
            let settled = self.feed.session.phase[direction] == Phase::Settled;
            match self.feed.flow.tcp.as_ref()?.next_delivery(direction, self.tracked.at_end) {
                Delivery::Nothing => break,
                Delivery::Data(length) if settled => self.parse(direction, length)?,
                Delivery::Data(length) => self.recognise(side, length)?,
                Delivery::Gap(length) => self.gap(direction, length)?,
                // Too few bytes ever to be recognised belong to the other direction's protocol.
                Delivery::End(1..) if !settled && self.tracked.at_end && self.feed.session.current().id().is_some() => {
                    self.feed.session.phase[direction] = Phase::Settled;
                    self.wait_for(direction, 0)?;
                }
                Delivery::End(length) => return self.end(direction, length),
            }
        }
        Some(())
    }

    fn parse(&mut self, direction: Direction, length: usize) -> Option<()> {
        self.open_stream_frame(direction);
        let parsed = self.feed.call(direction, Input::Stream(length), |parser, data, link| parser.parse(data, link));
        if self.tcp()?.is_one_sided() {
            // No transaction should wait for the end that is never heard.
            self.feed.session.abandon_transactions(direction.opposite());
        }
        let stream = self.tcp()?.stream_mut(direction);
        match parsed {
            Some(Ok(Consumed::All)) => stream.consume(length, 0),
            Some(Ok(Consumed::Part { used, need })) => {
                let used = used.min(length);
                stream.consume(used, need.max(length - used + 1));
            }
            Some(Err(Malformed)) => {
                self.feed.counts().parser_errors += 1;
                self.give_up();
            }
            None => self.feed.session.abandon(self.feed.flow),
        }
        self.feed.grant();
        Some(())
    }

    /// Each direction's first frame is all of its stream.
    #[inline]
    fn open_stream_frame(&mut self, direction: Direction) -> Option<()> {
        let Feed { driver, flow, session, .. } = &mut self.feed;
        let frames = &mut session.extras.as_mut()?.frames;
        if driver.setup.protocols[session.protocol.id()?.index()].frames && !frames.has_opened(direction) {
            frames.open(direction, Frames::STREAM, flow.tcp.as_ref()?.stream(direction).parsed(), None, None);
        }
        Some(())
    }

    fn gap(&mut self, direction: Direction, length: u64) -> Option<()> {
        if self.feed.session.current() != AppProto::Unknown {
            self.feed.session.phase[direction] = Phase::Settled;
            let rest = Input::Stream(self.tcp()?.stream(direction).before_gap());
            let skipped = self.feed.call(direction, rest, |parser, rest, link| parser.gap(rest, length, link));
            if let Some(Err(Malformed)) = skipped {
                self.tcp()?.stream_mut(direction).trigger_raw();
                self.feed.counts().gap_errors += 1;
                self.give_up();
            }
        } else {
            // What there is of this direction is kept for a while, as the other may yet tell what it is.
            let at_end = self.tracked.at_end;
            let stream = self.tcp()?.stream(direction);
            if stream.retained().end - stream.parsed() > MAX_UNMATCHED as u64 {
                self.fail();
            } else if !at_end && stream.before_gap() > 0 {
                return None;
            } else {
                self.feed.session.phase[direction] = Phase::Headless;
            }
        }
        self.tracker.skip_gap(self.feed.flow.tcp.as_mut()?, direction, length, self.tracked);
        self.feed.grant();
        Some(())
    }

    fn end(&mut self, direction: Direction, length: usize) -> Option<()> {
        let cut_short = self.tracked.at_end || self.tcp()?.stream(direction).depth_reached();
        let session = &mut *self.feed.session;
        if session.current() == AppProto::Unknown {
            // Its data is kept while the other direction may still tell what it is.
            session.ended[direction] = true;
            if session.ended[direction.opposite()] && session.is_upgrading() && session.expected.is_none() {
                // A tunnel that closes unrecognised is no longer the protocol that opened it.
                self.fail();
            } else if session.ended[direction.opposite()] {
                self.feed.session.abandon(self.feed.flow);
            }
            return Some(());
        }
        if session.phase[direction] != Phase::Settled && !cut_short {
            return Some(());
        }
        let rest = if session.phase[direction] == Phase::Settled { length } else { 0 };
        self.feed.call(direction, Input::Stream(rest), |parser, rest, link| parser.end(rest, link));
        self.feed.session.end_direction(self.feed.flow, direction);
        self.feed.grant();
        Some(())
    }

    fn give_up(&mut self) {
        self.feed.fed.error = true;
        self.feed.session.abandon(self.feed.flow);
    }

    fn recognise(&mut self, side: Side, length: usize) -> Option<()> {
        let direction = self.direction(side);
        if self.take_announced() {
            return Some(());
        }
        if self.feed.session.phase[direction] == Phase::Headless {
            return self.headless(direction, length);
        }
        match self.outcome(direction, length)? {
            Outcome::Found { id, backwards } => {
                if backwards && self.feed.session.current() == AppProto::Unknown && self.is_reversible() {
                    self.feed.reverse();
                }
                self.found(side, id)
            }
            Outcome::NeedMore if length <= MAX_UNMATCHED => self.wait_for(direction, length + 1),
            Outcome::NothingYet => self.unmatched(direction, length, length + 1),
            Outcome::NeedMore | Outcome::Nothing => self.unmatched(direction, length, MAX_UNMATCHED + 1),
        }
    }

    /// Starts a protocol that needs no recognising: an upgrade or another flow has announced it.
    fn take_announced(&mut self) -> bool {
        let feed = &mut self.feed;
        let upgrade = feed.session.extras.as_ref().and_then(|extras| extras.upgrade.as_ref());
        let certain = feed.session.expected.filter(|_| upgrade.is_some_and(|upgrade| upgrade.certain));
        let (id, note) = if let Some(id) = certain.filter(|&id| feed.driver.setup.is_enabled(id)) {
            (id, None)
        } else if feed.session.protocol == AppProto::Unknown
            && let Some(expected) = feed.driver.expectations.take(feed.flow)
        {
            feed.flow.set_parent(expected.parent);
            (expected.protocol, Some(expected.note))
        } else {
            return false;
        };
        feed.start(id, note);
        feed.counts().flows += 1;
        feed.session.seen = PerDirection::from_fn(|_| AppProto::Known(id));
        feed.session.phase = PerDirection::from_fn(|_| Phase::Settled);
        true
    }

    fn outcome(&self, direction: Direction, length: usize) -> Option<Outcome> {
        let Feed { flow, session, driver, .. } = &self.feed;
        let upgrade = session.extras.as_ref().and_then(|extras| extras.upgrade.as_ref());
        Some(driver.setup.tcp.recognise(&Sample {
            data: flow.tcp.as_ref()?.stream(direction).unparsed(length),
            direction,
            server_port: upgrade.and_then(|upgrade| upgrade.port).unwrap_or(flow.server().port),
            client_port: flow.client().port,
            reversible: driver.setup.midstream,
            hint: session.current().id().or(session.expected),
        }))
    }

    /// Whether nothing but the first packet's direction has told which end is the client.
    fn is_reversible(&self) -> bool {
        self.feed.session.original.is_none() && self.feed.flow.tcp.as_ref().is_some_and(|tcp| tcp.missed_handshake())
    }

    fn found(&mut self, side: Side, id: ProtocolId) -> Option<()> {
        let direction = self.direction(side);
        let session = &mut *self.feed.session;
        (session.seen[direction], session.phase[direction]) = (AppProto::Known(id), Phase::Settled);
        self.feed.fed.recognised = true;
        if let AppProto::Known(chosen) = session.current() {
            if chosen != id {
                // Until a parser has had data, the server is believed over the client.
                if !session.committed && direction == Direction::ToClient {
                    self.feed.start(id, None);
                }
                self.feed.raise(MismatchProtocolBothDirections);
            }
            return self.commit();
        }

        self.feed.start(id, None);
        let other = direction.opposite();
        self.wait_for(other, 0)?;
        if self.feed.session.committed {
            self.feed.counts().flows += 1;
        } else if self.tcp()?.first_data() == Some(other) {
            // The parser should hear the two ends in the order in which they spoke.
            self.read(match side {
                Side::Own => Side::Opposite,
                Side::Opposite => Side::Own,
            })?;
        }
        self.commit()
    }

    /// Lets the parser have its first data, unless the wrong end spoke first.
    fn commit(&mut self) -> Option<()> {
        if self.feed.session.committed || self.feed.session.is_over() {
            return Some(());
        }
        let first = self.feed.session.protocol.id()?.protocol().first;
        let one_sided = self.tcp()?.is_one_sided();
        if first.is_some() && first != self.tcp()?.first_data() && !one_sided {
            self.feed.raise(WrongDirectionFirstData);
            self.fail();
        } else {
            self.feed.session.committed = true;
            self.feed.counts().flows += 1;
        }
        Some(())
    }

    fn headless(&mut self, direction: Direction, length: usize) -> Option<()> {
        if self.feed.session.current() != AppProto::Unknown {
            self.feed.session.phase[direction] = Phase::Settled;
            return self.commit();
        }
        if length > MAX_UNMATCHED {
            self.fail();
        }
        self.wait_for(direction, MAX_UNMATCHED + 1)
    }

    /// Unless that settles it, the direction is looked at again once it has `enough` bytes.
    fn unmatched(&mut self, direction: Direction, length: usize, enough: usize) -> Option<()> {
        // A client joined in mid-request would only confuse a parser. One on a well-known port may be the server.
        let missed_start = direction == Direction::ToServer
            && self.is_reversible()
            && self.feed.flow.client().port >= FIRST_UNPRIVILEGED_PORT
            && !self.feed.driver.setup.tcp.probe_all_ports;
        let session = &mut *self.feed.session;
        session.phase[direction] = Phase::Unmatched;
        if let AppProto::Known(_) = session.current() {
            (session.seen[direction], session.phase[direction]) = (AppProto::Failed, Phase::Settled);
            self.feed.fed.recognised = true;
            self.feed.raise(DetectProtocolOnlyOneDirection);
            return self.commit();
        }
        if missed_start || session.phase[direction.opposite()] == Phase::Unmatched {
            self.fail();
        } else if length > MAX_UNMATCHED {
            self.feed.raise(ProtoDetectionSkipped);
            self.fail();
        } else {
            self.wait_for(direction, enough)?;
        }
        Some(())
    }

    fn wait_for(&mut self, direction: Direction, length: usize) -> Option<()> {
        self.tcp().map(|tcp| tcp.stream_mut(direction).consume(0, length))
    }

    /// Gives up on recognition.
    fn fail(&mut self) {
        self.feed.choose(AppProto::Failed);
        self.feed.counts().flows += 1;
        for seen in self.feed.session.seen.0.iter_mut().filter(|seen| **seen == AppProto::Unknown) {
            *seen = AppProto::Failed;
        }
        self.feed.session.abandon(self.feed.flow);
    }
}
