//! What rules and logs see of a command and its replies.

use flow::Direction;

use super::exchange::{Exchange, events};
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Test, Transaction, Tx, parse_flag};

fn mode(argument: &str) -> Result<Test<Exchange>, String> {
    let wanted = ["active", "passive"].into_iter().find(|mode| mode.eq_ignore_ascii_case(argument.trim()));
    let wanted = wanted.ok_or("expected active or passive")?;
    Ok(Box::new(move |tx, _| tx.port.is_some() && tx.mode() == Some(wanted)))
}

fn reply_received(argument: &str) -> Result<Test<Exchange>, String> {
    let wanted = parse_flag(argument.trim()).ok_or("expected yes or no")?;
    Ok(Box::new(move |tx, _| tx.command.is_some() && tx.answered == wanted))
}

fn bounce(argument: &str) -> Result<Test<Exchange>, String> {
    if argument.is_empty() { Ok(Box::new(|tx, _| tx.bounces)) } else { Err("this keyword takes no argument".into()) }
}

impl Transaction for Exchange {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("ftp.command", "The command", |tx, _, out| out.extend(tx.command.map(|it| it.name)))
            .to_server(1),
        Field::<Self>::bytes("ftp.command_data", "The command's argument", |tx, _, out| out.extend(tx.argument()))
            .to_server(1),
        Field::<Self>::bytes("ftp.reply", "Each line of the replies", |tx, _, out| out.extend(tx.texts()))
            .to_client(1)
            .multi(),
        Field::<Self>::bytes("ftp.completion_code", "Each reply's code", |tx, _, out| out.extend(tx.codes()))
            .to_client(1)
            .multi(),
        Field::<Self>::number("ftp.dynamic_port", "The port set up for a transfer", |tx, _, each| {
            tx.port.into_iter().for_each(|port| each(port.into()));
        })
        .both(1),
        Field::test("ftp.mode", "A transfer is set up as active or as passive", mode).both(1),
        Field::test("ftp.reply_received", "Whether the command has been answered", reply_received).to_client(1),
        Field::test("ftpbounce", "A transfer is set up to a host other than the client", bounce).to_server(1),
    ];
    const EVENTS: &'static [&'static str] = &[
        events::COMMAND_TOO_LONG,
        events::REPLY_TOO_LONG,
        events::TOO_MANY_TRANSACTIONS,
        events::TOO_MANY_PRELIMINARY_RESPONSES,
        events::FILE_BEFORE_PORT,
        events::FILE_WITHOUT_NAME,
    ];
    const LOG: Option<(&'static str, &'static str)> = Some(("ftp", "ftp"));

    fn progress(&self, direction: Direction) -> u8 {
        u8::from(direction == Direction::ToServer || self.answered)
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        super::zeek::tabulate(tx, notes, scribe);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("ftp", |out| {
            if let Some(command) = tx.command {
                out.word("command", command.name);
            }
            if let Some(argument) = tx.argument() {
                out.text("command_data", argument);
                out.flag("command_truncated", tx.command_truncated);
            }
            out.unless_empty(|out| out.array("completion_code", |out| tx.codes().for_each(|code| out.text("", code))));
            out.unless_empty(|out| {
                out.array("reply", |out| tx.texts().for_each(|text| out.text("", &*String::from_utf8_lossy(text))));
            });
            if let Some(port) = tx.port {
                out.number("dynamic_port", port);
            }
            if let Some(mode) = tx.mode() {
                out.word("mode", mode);
            }
            out.word("reply_received", if tx.answered { "yes" } else { "no" });
            out.flag("reply_truncated", tx.reply_truncated);
        });
    }
}
