//! The list of protocols.

use std::sync::LazyLock;

use crate::Protocol;

/// Where two protocols would claim the same bytes, the earlier one wins.
#[rustfmt::skip]
const REGISTRY: &[fn() -> Protocol] = &[
    // Web
    Protocol::of::<crate::http::Http>,
    crate::http2::plain,
    crate::http2::carrying_dns,
    Protocol::of::<crate::websocket::WebSocket>,

    // Names and secure channels
    Protocol::of::<crate::dns::Dns>,
    Protocol::of::<crate::dns::Mdns>,
    Protocol::of::<crate::tls::Tls>,
    Protocol::of::<crate::ssh::Ssh>,
    Protocol::of::<crate::quic::Quic>,

    // Mail and other text
    Protocol::of::<crate::smtp::Smtp>,
    Protocol::of::<crate::ftp::Ftp>,
    Protocol::of::<crate::ftp::FtpData>,
    Protocol::of::<crate::pop3::Pop3>,
    Protocol::of::<crate::imap::Imap>,
    Protocol::of::<crate::telnet::Telnet>,
    Protocol::of::<crate::sip::Sip>,

    // File sharing and remote calls
    Protocol::of::<crate::smb::Smb>,
    Protocol::of::<crate::dcerpc::Dcerpc>,
    Protocol::of::<crate::nfs::Nfs>,
    Protocol::of::<crate::tftp::Tftp>,

    // Directory and management
    Protocol::of::<crate::kerberos::Kerberos>,
    Protocol::of::<crate::ldap::Ldap>,
    Protocol::of::<crate::snmp::Snmp>,

    // Remote access, messaging and industry
    Protocol::of::<crate::dhcp::Dhcp>,
    Protocol::of::<crate::ntp::Ntp>,
    Protocol::of::<crate::mqtt::Mqtt>,
    Protocol::of::<crate::pgsql::Pgsql>,
    Protocol::of::<crate::rfb::Rfb>,
    Protocol::of::<crate::rdp::Rdp>,
    Protocol::of::<crate::ike::Ike>,
    Protocol::of::<crate::dht::Dht>,
    Protocol::of::<crate::dnp3::Dnp3>,
    Protocol::of::<crate::enip::Enip>,
    Protocol::of::<crate::modbus::Modbus>,

];

static PROTOCOLS: LazyLock<Vec<Protocol>> = LazyLock::new(|| REGISTRY.iter().map(|describe| describe()).collect());

/// A protocol's place in [`all`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProtocolId(u8);

impl ProtocolId {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn protocol(self) -> &'static Protocol {
        &PROTOCOLS[self.index()]
    }
}

pub fn all() -> impl ExactSizeIterator<Item = (ProtocolId, &'static Protocol)> {
    PROTOCOLS.iter().enumerate().map(|(index, protocol)| (ProtocolId(index as u8), protocol))
}

/// The protocol that logs and settings call `name`.
pub fn by_name(name: &str) -> Option<ProtocolId> {
    all().find(|(_, protocol)| protocol.name == name).map(|(id, _)| id)
}
