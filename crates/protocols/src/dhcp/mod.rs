//! DHCP (RFC 2131, options in RFC 2132). Each message is a transaction.

mod zeek;

use flow::Direction;

pub use self::zeek::Conversation;
use crate::field::name_of;
use crate::framing::Reader;
use crate::zeek::{Notes, Scribe};
use crate::{
    BadOption, Configure, Consumed, Context, Field, Malformed, Options, Parsed, Parser, Probe, Recognition, Record,
    RecordDirection, Start, Transaction, Transport, Tx,
};

/// The fixed part up to the end of the hardware address. The server and file names after it are not kept.
const KEPT: usize = 44;
const OPTIONS_AT: usize = 240;
const COOKIE: [u8; 4] = [99, 130, 83, 99];
const BOOT_REQUEST: u8 = 1;
const BOOT_REPLY: u8 = 2;
const ACK: u8 = 5;

mod option {
    pub const PAD: u8 = 0;
    pub const SUBNET_MASK: u8 = 1;
    pub const ROUTERS: u8 = 3;
    pub const DNS_SERVERS: u8 = 6;
    pub const HOSTNAME: u8 = 12;
    pub const DOMAIN: u8 = 15;
    pub const REQUESTED_IP: u8 = 50;
    pub const LEASE_TIME: u8 = 51;
    pub const MESSAGE_TYPE: u8 = 53;
    pub const PARAMETERS: u8 = 55;
    pub const MESSAGE: u8 = 56;
    pub const RENEWAL_TIME: u8 = 58;
    pub const REBINDING_TIME: u8 = 59;
    pub const VENDOR_CLASS: u8 = 60;
    pub const CLIENT_ID: u8 = 61;
    pub const CLIENT_NAME: u8 = 81;
    pub const END: u8 = 255;
}

const MESSAGE_TYPES: &[(&str, u8)] = &[
    ("discover", 1),
    ("offer", 2),
    ("request", 3),
    ("decline", 4),
    ("ack", ACK),
    ("nak", 6),
    ("release", 7),
    ("inform", 8),
];
const PARAMETERS: &[(&str, u8)] = &[
    ("subnet_mask", 1),
    ("router", 3),
    ("dns_server", 6),
    ("domain", 15),
    ("arp_timeout", 35),
    ("ntp_server", 42),
    ("tftp_server_name", 66),
    ("tftp_server_ip", 150),
];

pub struct Dhcp;

#[derive(Clone)]
pub struct Message {
    fixed: [u8; KEPT],
    options: Box<[u8]>,
}

/// The next option that is not padding; `None` where the options are cut short.
fn next_option<'a>(reader: &mut Reader<'a>) -> Option<(u8, &'a [u8])> {
    let mut ahead = *reader;
    let code = std::iter::from_fn(|| ahead.u8()).find(|&code| code != option::PAD)?;
    let value = if code == option::END { &[] } else { ahead.sized(1)? };
    *reader = ahead;
    Some((code, value))
}

fn is_well_formed(code: u8, value: &[u8]) -> bool {
    match code {
        option::LEASE_TIME | option::RENEWAL_TIME | option::REBINDING_TIME => value.len() == 4,
        option::CLIENT_ID => value.len() > 1,
        _ => true,
    }
}

impl Message {
    /// An option's first well-formed value.
    fn option(&self, wanted: u8) -> Option<&[u8]> {
        let mut reader = Reader::new(&self.options);
        let mut options = std::iter::from_fn(|| next_option(&mut reader));
        options.find(|&(code, value)| code == wanted && is_well_formed(code, value)).map(|(_, value)| value)
    }

    fn seconds(&self, code: u8) -> Option<u64> {
        Reader::new(self.option(code)?).u32().map(u64::from)
    }

    fn message_type(&self) -> Option<u8> {
        self.option(option::MESSAGE_TYPE)?.first().copied()
    }

    fn word_at(&self, at: usize) -> [u8; 4] {
        std::array::from_fn(|index| self.fixed[at + index])
    }

    fn log_details(&self, out: &mut Record<'_>) {
        out.address("client_ip", self.word_at(12));
        if self.fixed[0] == BOOT_REPLY {
            out.address("relay_ip", self.word_at(24));
            out.address("next_server_ip", self.word_at(20));
        }
        for (key, code) in [("requested_ip", option::REQUESTED_IP), ("subnet_mask", option::SUBNET_MASK)] {
            if let Some(address) = self.option(code).and_then(|value| <[u8; 4]>::try_from(value).ok()) {
                out.address(key, address);
            }
        }
        for (key, code) in [("routers", option::ROUTERS), ("dns_servers", option::DNS_SERVERS)] {
            if let Some(list) = self.option(code) {
                out.array(key, |out| list.as_chunks::<4>().0.iter().for_each(|&address| out.address("", address)));
            }
        }
        for (key, code) in [
            ("lease_time", option::LEASE_TIME),
            ("renewal_time", option::RENEWAL_TIME),
            ("rebinding_time", option::REBINDING_TIME),
        ] {
            self.seconds(code).into_iter().for_each(|seconds| out.number(key, seconds));
        }
        if let Some(codes) = self.option(option::PARAMETERS) {
            let names = codes.iter().filter_map(|&code| name_of(PARAMETERS, code));
            out.array("params", |out| names.for_each(|name| out.word("", name)));
        }
        if let Some(class) = self.option(option::VENDOR_CLASS).filter(|class| !class.is_empty()) {
            out.text("vendor_class_identifier", class);
        }
    }
}

impl Parser for Dhcp {
    type Config = ();
    type Tx = Message;

    const NAME: &'static str = "dhcp";
    const TRANSPORTS: &'static [Transport] = &[Transport::Udp];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Udp, 67), (Transport::Udp, 68)];

    fn probe(probe: &Probe<'_>) -> Recognition {
        let is_marked = |fixed: &[u8]| matches!(fixed[0], BOOT_REQUEST | BOOT_REPLY) && fixed.ends_with(&COOKIE);
        probe.data.get(..OPTIONS_AT).is_some_and(|fixed| probe.expected || is_marked(fixed)).into()
    }

    fn new((): &(), _: Start) -> Self {
        Self
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        let (&fixed, options) = data.first_chunk().zip(data.get(OPTIONS_AT..)).ok_or(Malformed)?;
        let (mut reader, mut is_malformed) = (Reader::new(options), false);
        let is_ended = std::iter::from_fn(|| next_option(&mut reader)).any(|(code, value)| {
            is_malformed |= !is_well_formed(code, value);
            code == option::END
        });
        let options = options[..options.len() - reader.len()].into();
        let tx = cx.txs.push_one_way(cx.direction, Message { fixed, options });
        if is_malformed {
            tx.meta.raise("malformed_options");
        }
        if !is_ended {
            tx.meta.raise("truncated_options");
        }
        Ok(Consumed::All)
    }
}

pub struct LogStyle {
    /// Every message in full, and not only the acknowledgements that tie an address to a host.
    extended: bool,
}

impl Configure for LogStyle {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self { extended: options.flag("extended", false)? })
    }
}

impl Transaction for Message {
    type LogStyle = LogStyle;

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::number("dhcp.leasetime", "The lease time in seconds", |tx, _, each| {
            tx.seconds(option::LEASE_TIME).into_iter().for_each(each);
        })
        .both(0),
        Field::<Self>::number("dhcp.renewal_time", "The seconds until the client renews its lease", |tx, _, each| {
            tx.seconds(option::RENEWAL_TIME).into_iter().for_each(each);
        })
        .both(0),
        Field::<Self>::number("dhcp.rebinding_time", "The seconds until the client asks any server", |tx, _, each| {
            tx.seconds(option::REBINDING_TIME).into_iter().for_each(each);
        })
        .both(0),
    ];
    const EVENTS: &'static [&'static str] = &["malformed_options", "truncated_options"];
    const LOG: Option<(&'static str, &'static str)> = Some(("dhcp", "dhcp"));

    fn progress(&self, _: Direction) -> u8 {
        1
    }

    fn records(&self, style: &LogStyle) -> usize {
        usize::from(style.extended || self.message_type() == Some(ACK))
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::OfPacket
    }

    fn tabulate(tx: &Tx<Self>, _: &mut Notes, scribe: &mut Scribe<'_>) {
        tx.data.tabulate(scribe);
    }

    fn log(tx: &Tx<Self>, style: &LogStyle, _: usize, out: &mut Record<'_>) {
        out.object("dhcp", |out| {
            let operation = name_of(&[("request", BOOT_REQUEST), ("reply", BOOT_REPLY)], tx.fixed[0]);
            out.word("type", operation.unwrap_or("<unknown>"));
            out.number("id", u32::from_be_bytes(tx.word_at(4)));
            let hardware = &tx.fixed[28..];
            out.colon_hex("client_mac", hardware.get(..usize::from(tx.fixed[2])).unwrap_or(hardware));
            out.address("assigned_ip", tx.word_at(16));
            if let Some(code) = tx.message_type() {
                out.word("dhcp_type", name_of(MESSAGE_TYPES, code).unwrap_or("unknown"));
            }
            if let Some([_kind, id @ ..]) = tx.option(option::CLIENT_ID) {
                out.colon_hex("client_id", id);
            }
            if let Some(name) = tx.option(option::HOSTNAME).filter(|name| !name.is_empty()) {
                out.text("hostname", name);
            }
            if style.extended {
                tx.log_details(out);
            }
        });
    }

    /// Suricata's alerts carry nothing of a DHCP message.
    fn describe(_: &Tx<Self>, _: &mut Record<'_>) {}
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::NoOptions;
    use crate::testing::Script;

    fn message(operation: u8, options: &[u8]) -> Vec<u8> {
        let mut fixed = vec![operation, 1, 6, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 9];
        fixed.resize(28, 0);
        fixed.extend([2, 0, 0, 0, 0, 0xab]);
        fixed.resize(OPTIONS_AT - COOKIE.len(), 0);
        [&fixed, &COOKIE[..], options].concat()
    }

    #[test]
    fn only_acknowledgements_are_logged_unless_extended() {
        let mut script = Script::udp::<Dhcp>();
        script.client(message(1, b"\x35\x01\x03\x37\x03\x01\x02\x06\xff"));
        script.server(message(2, b"\0\x35\x01\x05\x33\x04\0\0\x0e\x10\x0c\x02pc\x03\x04\x0a\0\0\x01\xff\x3a\x04abcd"));
        let want = json!({"dhcp": {"type": "reply", "id": 7, "client_mac": "02:00:00:00:00:ab",
            "assigned_ip": "10.0.0.9", "dhcp_type": "ack", "hostname": "pc"}});
        assert_eq!(script.records(&NoOptions), [want]);

        let extended = script.records(&[("extended", "yes")]);
        assert_eq!(extended[0]["dhcp"]["params"], json!(["subnet_mask", "dns_server"]));
        assert_eq!(extended[1]["dhcp"]["routers"], json!(["10.0.0.1"]));
        assert_eq!(script.field("dhcp.leasetime", Direction::ToClient), ["3600"]);
        assert!(script.field("dhcp.renewal_time", Direction::ToClient).is_empty(), "it follows the end mark");
        assert!(script.events().is_empty());
    }

    #[test]
    fn faulty_options_raise_events() {
        let mut script = Script::udp::<Dhcp>();
        script.client(message(1, b"\x33\x02ab\xff")).client(message(1, b"\x0c\x09pc"));
        assert_eq!(script.events(), ["malformed_options", "truncated_options"]);
        assert!(script.client([1; OPTIONS_AT - 1]).failed);
    }
}
