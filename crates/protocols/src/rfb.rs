//! The remote framebuffer protocol of VNC (RFC 6143). Its handshake is the flow's one transaction.

use flow::Direction::{self, ToClient, ToServer};

use crate::field::name_of;
use crate::framing::Reader;
use crate::{
    BadOption, Configure, Consumed, Context, Field, Malformed, Options, Parsed, Parser, Record, RecordDirection,
    Signature, Start, Transaction, Transport, Tx,
};

const VERSION_LENGTH: usize = 12;
/// The size and the pixel format, which come before the desktop's name.
const FRAMEBUFFER_LENGTH: usize = 20;
const NO_SECURITY: u32 = 1;
const VNC_AUTHENTICATION: u32 = 2;
const RESULTS: &[(&str, u64)] = &[("OK", 0), ("FAIL", 1), ("TOOMANY", 2), ("UNKNOWN", 3)];

pub struct Config {
    max_string: usize,
}

impl Configure for Config {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self { max_string: options.size("max-string-length", 4096)? })
    }
}

/// The message that is due.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Due {
    #[default]
    ServerVersion,
    ClientVersion,
    /// In version 3.3 the server decides alone.
    ImposedSecurity,
    OfferedSecurity,
    ChosenSecurity,
    Challenge,
    Response,
    SecurityResult,
    FailureReason,
    ClientInit,
    ServerInit,
    Nothing,
}

impl Due {
    fn direction(self) -> Direction {
        let is_clients = matches!(self, Self::ClientVersion | Self::ChosenSecurity | Self::Response | Self::ClientInit);
        if is_clients { ToServer } else { ToClient }
    }

    /// The bytes before the text of a message that ends in one.
    fn text_at(self) -> Option<usize> {
        match self {
            Self::FailureReason => Some(4),
            Self::ServerInit => Some(FRAMEBUFFER_LENGTH + 4),
            _ => None,
        }
    }

    /// The length of the message that starts `data`, or as much as it takes to tell.
    fn length(self, data: &[u8]) -> usize {
        if let Some(at) = self.text_at() {
            let length = data.get(at - 4..).and_then(|rest| Reader::new(rest).u32());
            return at.saturating_add(length.unwrap_or(0) as usize);
        }
        match self {
            Self::ServerVersion | Self::ClientVersion => VERSION_LENGTH,
            Self::ImposedSecurity | Self::SecurityResult => 4,
            Self::OfferedSecurity => 1 + data.first().map_or(0, |&count| usize::from(count)),
            Self::Challenge | Self::Response => 16,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy)]
struct Version {
    major: [u8; 3],
    minor: [u8; 3],
}

impl Version {
    fn parse(message: &[u8]) -> Option<Self> {
        let (major, rest) = message.strip_prefix(b"RFB ")?.split_first_chunk()?;
        Some(Self { major: *major, minor: rest.strip_prefix(b".")?.strip_suffix(b"\n")?.try_into().ok()? })
    }
}

#[derive(Default)]
pub struct Handshake {
    server_version: Option<Version>,
    client_version: Option<Version>,
    security: Option<u32>,
    challenge: Option<[u8; 16]>,
    response: Option<[u8; 16]>,
    result: Option<u32>,
    failure: Option<Box<[u8]>>,
    shared: Option<bool>,
    framebuffer: Option<([u8; FRAMEBUFFER_LENGTH], Box<[u8]>)>,
    is_over: bool,
}

impl Handshake {
    fn speaks(&self, minor: &[u8; 3]) -> bool {
        self.client_version.is_some_and(|version| version.minor == *minor)
    }

    /// Takes the message that was due. Gives the next one, or the event that ends the handshake.
    fn take(&mut self, due: Due, message: &[u8]) -> Result<Due, &'static str> {
        let mut reader = Reader::new(message);
        let text = || message.get(due.text_at()?..).map(Box::from);
        Ok(match due {
            Due::ServerVersion => {
                self.server_version = Version::parse(message);
                Due::ClientVersion
            }
            Due::ClientVersion => {
                self.client_version = Some(Version::parse(message).ok_or("malformed_message")?);
                if self.speaks(b"003") { Due::ImposedSecurity } else { Due::OfferedSecurity }
            }
            Due::OfferedSecurity if message == [0] => Due::FailureReason,
            Due::OfferedSecurity => Due::ChosenSecurity,
            Due::ImposedSecurity | Due::ChosenSecurity => {
                self.security = reader.u32().or_else(|| reader.u8().map(u32::from));
                match self.security {
                    Some(0) if due == Due::ImposedSecurity => Due::FailureReason,
                    Some(NO_SECURITY) if self.speaks(b"008") => Due::SecurityResult,
                    Some(NO_SECURITY) => Due::ClientInit,
                    Some(VNC_AUTHENTICATION) => Due::Challenge,
                    _ => return Err("unimplemented_security_type"),
                }
            }
            Due::Challenge => {
                self.challenge = reader.array();
                Due::Response
            }
            Due::Response => {
                self.response = reader.array();
                Due::SecurityResult
            }
            Due::SecurityResult => {
                self.result = reader.u32();
                match self.result {
                    Some(0) => Due::ClientInit,
                    Some(1) => Due::FailureReason,
                    _ => return Err("unknown_security_result"),
                }
            }
            Due::ClientInit => {
                self.shared = Some(message != [0]);
                Due::ServerInit
            }
            Due::ServerInit => {
                self.framebuffer = reader.array().zip(text());
                Due::Nothing
            }
            Due::FailureReason => {
                self.failure = text();
                Due::Nothing
            }
            Due::Nothing => Due::Nothing,
        })
    }

    fn log_authentication(&self, out: &mut Record<'_>) {
        self.security.into_iter().for_each(|security| out.number("security_type", security));
        if self.security == Some(VNC_AUTHENTICATION) {
            out.object("vnc", |out| {
                self.challenge.iter().for_each(|challenge| out.hex("challenge", challenge));
                self.response.iter().for_each(|response| out.hex("response", response));
            });
        }
        if let Some(result) = self.result {
            out.named("security_result", name_of(&RESULTS[..3], result), format_args!("UNKNOWN ({result})"));
        }
    }
}

fn log_framebuffer(fixed: &[u8; FRAMEBUFFER_LENGTH], name: &[u8], out: &mut Record<'_>) {
    let pair = |at: usize| u16::from_be_bytes([fixed[at], fixed[at + 1]]);
    out.number("width", pair(0));
    out.number("height", pair(2));
    out.text("name", name);
    out.object("pixel_format", |out| {
        out.number("bits_per_pixel", fixed[4]);
        out.number("depth", fixed[5]);
        out.flag("big_endian", fixed[6] != 0);
        out.flag("true_color", fixed[7] != 0);
        for (key, at) in [("red_max", 8), ("green_max", 10), ("blue_max", 12)] {
            out.number(key, pair(at));
        }
        for (key, at) in [("red_shift", 14), ("green_shift", 15), ("blue_shift", 16)] {
            out.number(key, fixed[at]);
        }
    });
}

pub struct Rfb {
    due: Due,
}

impl Parser for Rfb {
    type Config = Config;
    type Tx = Handshake;

    const NAME: &'static str = "rfb";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[Signature::tcp(ToServer, b"RFB "), Signature::tcp(ToClient, b"RFB ")];
    const FRAMES: &'static [&'static str] = &["pdu"];

    fn new(_: &Config, _: Start) -> Self {
        Self { due: Due::default() }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        let mut used = 0;
        while used < data.len() && self.due != Due::Nothing {
            let (due, rest, is_in_turn) = (self.due, &data[used..], self.due.direction() == cx.direction);
            let length = due.length(rest);
            let kept = due.text_at().map_or(length, |at| length.min(at.saturating_add(cx.config.max_string)));
            if is_in_turn && rest.len() < kept {
                return Ok(Consumed::Part { used, need: kept });
            }
            let message = rest.get(..kept).filter(|_| is_in_turn);
            if due == Due::ServerVersion {
                // A server that has connected to a listening viewer speaks out of turn, which is no error.
                if is_in_turn {
                    message.and_then(Version::parse).ok_or(Malformed)?;
                }
                cx.txs.push(Handshake::default());
            }
            let tx = cx.txs.last_mut().ok_or(Malformed)?;
            if is_in_turn && kept < length {
                tx.meta.raise("too_long_string");
            }
            let next = message.ok_or("confused_state").and_then(|message| tx.take(due, message));
            self.due = next.inspect_err(|event| tx.meta.raise(event)).unwrap_or(Due::Nothing);
            tx.is_over = self.due == Due::Nothing;
            if is_in_turn {
                cx.frame("pdu", used, Some(length), None);
                cx.inspect_raw();
            }
            used += kept;
        }
        Ok(Consumed::All)
    }
}

impl Transaction for Handshake {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("rfb.name", "The desktop's name", |tx, _, values| {
            values.extend(tx.framebuffer.as_ref().map(|(_, name)| name));
        })
        .to_client(1),
        Field::<Self>::number("rfb.sectype", "The security type in use", |tx, _, each| {
            tx.security.into_iter().for_each(|security| each(security.into()));
        })
        .to_server(0),
        Field::<Self>::number("rfb.secresult", "The outcome of authentication", |tx, _, each| {
            tx.result.into_iter().for_each(|result| each(result.into()));
        })
        .to_client(0)
        .names(RESULTS),
    ];
    const EVENTS: &'static [&'static str] = &[
        "malformed_message",
        "unimplemented_security_type",
        "unknown_security_result",
        "confused_state",
        "too_long_string",
    ];
    const LOG: Option<(&'static str, &'static str)> = Some(("rfb", "rfb"));

    fn progress(&self, _: Direction) -> u8 {
        self.is_over.into()
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::OfPacket
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("rfb", |out| {
            for (key, version) in
                [("server_protocol_version", tx.server_version), ("client_protocol_version", tx.client_version)]
            {
                if let Some(Version { major, minor }) = version {
                    out.object(key, |out| {
                        out.text("major", major);
                        out.text("minor", minor);
                    });
                }
            }
            out.object("authentication", |out| tx.log_authentication(out));
            tx.failure.iter().for_each(|reason| out.text("server_security_failure_reason", reason));
            tx.shared.into_iter().for_each(|shared| out.flag("screen_shared", shared));
            if let Some((fixed, name)) = &tx.framebuffer {
                out.object("framebuffer", |out| log_framebuffer(fixed, name, out));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::NoOptions;
    use crate::testing::Script;

    const SERVER_INIT: &[u8] = b"\x03\x20\x02\x58\x20\x18\0\x01\0\xff\0\xff\0\xff\x10\x08\0\0\0\0\0\0\0\x04desk";

    fn greeted(version: &str, options: &dyn Options) -> Script {
        let mut script = Script::new::<Rfb>(Transport::Tcp, options, None);
        script.piece = 1;
        script.server(version).client(version);
        script
    }

    #[test]
    fn an_authenticated_session_is_logged() {
        let mut script = greeted("RFB 003.003\n", &NoOptions);
        script.server([0, 0, 0, 2]).server([1; 16]).client([2; 16]).server([0; 4]).client([1]).server(SERVER_INIT);
        let record = &script.client(b"input").records(&NoOptions)[0]["rfb"];
        let want = json!({"security_type": 2, "security_result": "OK",
            "vnc": {"challenge": "01".repeat(16), "response": "02".repeat(16)}});
        assert_eq!(record["authentication"], want);
        assert_eq!(record["framebuffer"]["width"], 800);
        assert_eq!(script.field("rfb.name", ToClient), ["desk"]);
        assert!(script.events().is_empty());
    }

    #[test]
    fn version_3_8_has_a_result_even_without_security_and_a_long_name_is_cut() {
        let mut script = greeted("RFB 003.008\n", &[("max-string-length", "2")]);
        script.server([1, 1]).client([1]).server([0; 4]).client([0]).server(SERVER_INIT);
        assert_eq!(script.field("rfb.name", ToClient), ["de"]);
        assert_eq!(script.events(), ["too_long_string"]);
    }

    #[test]
    fn a_refusal_or_a_message_out_of_turn_ends_the_handshake() {
        let mut script = greeted("RFB 003.008\n", &NoOptions);
        script.server(b"\0\0\0\0\x04busy");
        assert_eq!(script.records(&NoOptions)[0]["rfb"]["server_security_failure_reason"], "busy");

        let mut script = greeted("RFB 003.008\n", &NoOptions);
        assert_eq!(script.client([1]).events(), ["confused_state"]);
        assert!(script.tx(0).is_complete(ToServer));
        assert_eq!(Script::tcp::<Rfb>().client("RFB 003.008\n").events(), ["confused_state"]);
    }
}
