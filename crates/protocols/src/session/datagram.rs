//! The application layer over UDP. Each direction is recognised by its first datagram alone.

use flow::{Direction, Flow};
use wire::Packet;

use super::driver::{Feed, Input};
use super::recognise::{Outcome, Sample};
use super::{AppProto, Driver, Fed, Session, SessionEvent};
use crate::Transport;

impl Session {
    /// Whether that direction has been recognised, and no parser reads it.
    #[inline]
    pub fn ignores_datagrams(&self, direction: Direction) -> bool {
        self.seen[direction] != AppProto::Unknown && (self.parser.is_none() || self.ended[direction])
    }
}

impl Driver {
    /// Takes a datagram, and adds to `fed`. If it shows that the flow was seen backwards, both the flow and `direction` turn.
    #[inline]
    pub fn datagram(
        &mut self,
        flow: &mut Flow,
        session: &mut Session,
        direction: &mut Direction,
        packet: &Packet<'_>,
        fed: &mut Fed,
    ) {
        if session.ignores_datagrams(*direction) {
            return;
        }
        let is_first = session.seen[*direction] == AppProto::Unknown;
        let mut feed =
            Feed { driver: self, flow, session, direction, transport: Transport::Udp, time: packet.time, fed };
        if is_first {
            feed.recognise_datagram(packet.payload);
        }
        if !packet.payload.is_empty() {
            feed.parse_datagram(packet.payload);
        }
    }
}

impl Feed<'_> {
    fn recognise_datagram(&mut self, data: &[u8]) {
        let other = self.session.seen[self.direction.opposite()];
        let outcome = self.driver.setup.udp.recognise(&Sample {
            data,
            direction: *self.direction,
            server_port: self.flow.server().port,
            client_port: self.flow.client().port,
            reversible: self.driver.setup.midstream,
            hint: other.id(),
        });
        self.fed.recognised = true;
        self.session.seen[*self.direction] = match (outcome, other) {
            (Outcome::Found { id, .. }, AppProto::Known(first)) => {
                if id != first {
                    self.raise(SessionEvent::MismatchProtocolBothDirections);
                }
                AppProto::Known(id)
            }
            (Outcome::Found { id, backwards }, _) => {
                if backwards {
                    self.reverse();
                }
                self.start(id, None);
                AppProto::Known(id)
            }
            (_, AppProto::Unknown) => {
                self.session.protocol = AppProto::Failed;
                AppProto::Failed
            }
            _ => other,
        };
        if other == AppProto::Unknown {
            self.counts().flows += 1;
        }
    }

    fn parse_datagram(&mut self, data: &[u8]) {
        let parsed = self.call(*self.direction, Input::Datagram(data), |parser, data, link| parser.parse(data, link));
        // The next datagram starts afresh, so an error does not end parsing.
        if let Some(Err(_)) = parsed {
            self.counts().parser_errors += 1;
            self.fed.error = true;
        }
        self.grant();
    }
}
