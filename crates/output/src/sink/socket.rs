//! A Unix socket.

use std::io::{self, Write};
use std::path::PathBuf;

use platform::{UnixDatagram, UnixStream};

use super::{Block, Destination, Health};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SocketKind {
    Stream,
    /// One record in each datagram.
    Datagram,
    /// Datagrams that start with this priority and tag, and have no line end.
    Syslog(String),
}

#[derive(Clone, Debug)]
pub struct SocketPlan {
    pub path: PathBuf,
    pub kind: SocketKind,
}

enum Connection {
    Stream(UnixStream),
    Datagram(UnixDatagram),
}

pub struct Socket {
    plan: SocketPlan,
    connection: Option<Connection>,
}

impl Destination for Socket {
    fn write(&mut self, block: &Block, health: &Health) {
        for (sent, record) in block.records().enumerate() {
            // The second try is on a new connection, in case the reader has restarted.
            match self.send(record).or_else(|_| self.send(record)) {
                Ok(()) => {}
                Err(error) if self.connect().is_err() => return health.lose(block.marks.len() - sent, error),
                Err(error) => health.lose(1, error),
            }
        }
    }
}

impl Socket {
    pub fn new(plan: SocketPlan) -> Self {
        Self { plan, connection: None }
    }

    fn connect(&mut self) -> io::Result<()> {
        if self.connection.is_none() {
            self.connection = Some(match self.plan.kind {
                SocketKind::Stream => Connection::Stream(UnixStream::connect(&self.plan.path)?),
                SocketKind::Datagram | SocketKind::Syslog(_) => {
                    let socket = UnixDatagram::unbound()?;
                    socket.connect(&self.plan.path)?;
                    Connection::Datagram(socket)
                }
            });
        }
        Ok(())
    }

    fn send(&mut self, record: &[u8]) -> io::Result<()> {
        self.connect()?;
        let result = match (&mut self.connection, &self.plan.kind) {
            (Some(Connection::Stream(stream)), _) => stream.write_all(record),
            (Some(Connection::Datagram(socket)), SocketKind::Syslog(tag)) => {
                socket.send(&[tag.as_bytes(), record.trim_ascii_end()].concat()).map(drop)
            }
            (Some(Connection::Datagram(socket)), _) => socket.send(record).map(drop),
            (None, _) => Err(io::ErrorKind::NotConnected.into()),
        };
        result.inspect_err(|_| self.connection = None)
    }
}
