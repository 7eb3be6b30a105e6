//! `fileinfo` records, and the files of an alert.

use protocols::{AnyTx, BadOption, File, FileSettings, FileState, Options, Record, StoreDecision};

use super::envelope::{Envelope, Heading};
use super::xff::{self, Xff};
use crate::{Needs, PacketView};

/// Reads `force-magic` and `force-hash`, for an output that records files.
pub fn read_wanted_facts(options: &dyn Options, needs: &mut Needs) -> Result<(), BadOption> {
    needs.file_records = true;
    needs.files.magic |= options.flag("force-magic", false)?;
    read_wanted_hashes(options, &mut needs.files)
}

pub fn read_wanted_hashes(options: &dyn Options, files: &mut FileSettings) -> Result<(), BadOption> {
    files.md5 |= options.flag("force-md5", false)?;
    for hash in options.list("force-hash") {
        *match hash.to_ascii_lowercase().as_str() {
            "md5" => &mut files.md5,
            "sha1" => &mut files.sha1,
            "sha256" => &mut files.sha256,
            _ => return Err(BadOption { found: hash.to_owned(), ..options.bad("force-hash", "md5, sha1 or sha256") }),
        } = true;
    }
    Ok(())
}

pub fn write_fileinfo(
    buffer: &mut Vec<u8>,
    envelope: &mut Envelope,
    xff: Option<&Xff>,
    packet: &PacketView<'_>,
    tx: &dyn AnyTx,
    file: &File,
) {
    let mut heading = Heading::new("fileinfo", packet).towards(file.direction);
    let forwarded = xff.and_then(|xff| xff.apply(tx, &mut heading));
    envelope.on_packet(buffer, &heading, |out, _| {
        tx.describe(out);
        packet
            .flow
            .and_then(|flow| flow.app.current.known_name())
            .into_iter()
            .for_each(|name| out.word("app_proto", name));
        out.object("fileinfo", |out| write_facts(out, tx, file));
        xff::write(out, forwarded);
    });
}

pub fn write_facts(out: &mut Record<'_>, tx: &dyn AnyTx, file: &File) {
    if !file.name.is_empty() {
        out.text("filename", &file.name);
    }
    if let Some(store) = file.store() {
        out.unless_empty(|out| out.array("sid", |out| store.sids().iter().for_each(|&sid| out.number("", sid))));
    }
    if let Some(magic) = file.magic().filter(|_| file.logged) {
        out.text("magic", magic);
    }
    out.flag("gaps", file.has_gaps());
    match file.state() {
        FileState::Open => out.word("state", "UNKNOWN"),
        FileState::Closed => out.word("state", "CLOSED"),
        FileState::Truncated => out.word("state", "TRUNCATED"),
    }
    file.md5().into_iter().for_each(|digest| out.hex("md5", digest));
    file.sha1().into_iter().for_each(|digest| out.hex("sha1", digest));
    file.sha256().into_iter().for_each(|digest| out.hex("sha256", digest));
    let stored_as = file.store().and_then(|store| store.stored_as());
    out.flag("stored", stored_as.is_some());
    if let Some(id) = stored_as {
        out.number("file_id", id);
    } else if !file.logged && file.store().is_some_and(|store| store.decision() == StoreDecision::Store) {
        out.flag("storing", true);
    }
    out.number("size", file.size());
    if let Some((start, end)) = file.range {
        out.number("start", start);
        out.number("end", end);
    }
    out.number("tx_id", tx.meta().id);
}
