//! What rules and logs see of an exchange.

use flow::{Direction, PerDirection};

use super::exchange::Exchange;
use super::rpc::Auth;
use super::{v3, v4};
use crate::{Field, Record, Transaction, Tx};

impl Exchange {
    fn procedure_name(&self) -> Option<&'static str> {
        match self.version {
            4 => v4::name(self.procedure),
            version => v3::name(version, self.procedure),
        }
    }

    fn log_rpc(&self, out: &mut Record<'_>) {
        const FLAVORS: [&str; 7] = ["NULL", "UNIX", "SHORT", "DH", "KERB", "RSA", "GSS"];
        out.number("xid", self.xid);
        out.word("status", if self.denied { "DENIED" } else { "ACCEPTED" });
        named("auth_type", FLAVORS.get(self.auth_flavor as usize).copied(), self.auth_flavor, out);
        if let Some((machine, user, group)) = (Auth { flavor: self.auth_flavor, body: &self.auth_body }).unix() {
            out.object("creds", |out| {
                out.text("machine_name", machine);
                out.number("uid", user);
                out.number("gid", group);
            });
        }
    }

    fn log_nfs(&self, id: u64, out: &mut Record<'_>) {
        let procedure = self.procedure_name();
        out.number("version", self.version);
        named("procedure", procedure, self.procedure, out);
        out.text("filename", &self.name);
        if !self.handle.is_empty() {
            let mut hash = flate2::Crc::new();
            hash.update(&self.handle);
            out.display("hhash", format_args!("{:x}", hash.sum()));
        }
        out.number("id", id + 1);
        out.flag("file_tx", self.transfer.is_some());
        out.word("type", "response");
        named("status", status_name(self.status), self.status, out);
        match procedure {
            Some("READ") => out.object("read", |out| self.log_transfer(out)),
            Some("WRITE") => out.object("write", |out| self.log_transfer(out)),
            Some("RENAME") => out.object("rename", |out| {
                out.text("from", &self.name);
                out.text("to", &self.renamed);
            }),
            _ => {}
        }
    }

    fn log_transfer(&self, out: &mut Record<'_>) {
        out.flag("first", self.transfer.is_some());
        out.flag("last", self.transfer.as_ref().is_some_and(|transfer| transfer.last_xid.is_some()));
        if let Some(transfer) = &self.transfer {
            out.number("last_xid", transfer.last_xid.unwrap_or(0));
            out.number("chunks", transfer.messages);
        }
    }
}

fn named(key: &str, name: Option<&'static str>, number: u32, out: &mut Record<'_>) {
    match name {
        Some(name) => out.word(key, name),
        None => out.display(key, number),
    }
}

fn status_name(status: u32) -> Option<&'static str> {
    #[rustfmt::skip]
    const NAMES: [(u32, &str); 29] = [
        (0, "OK"), (1, "ERR_PERM"), (2, "ERR_NOENT"), (5, "ERR_IO"), (6, "ERR_NXIO"), (13, "ERR_ACCES"),
        (17, "ERR_EXIST"), (18, "ERR_XDEV"), (19, "ERR_NODEV"), (20, "ERR_NOTDIR"), (21, "ERR_ISDIR"),
        (22, "ERR_INVAL"), (27, "ERR_FBIG"), (28, "ERR_NOSPC"), (30, "ERR_ROFS"), (31, "ERR_MLINK"),
        (63, "ERR_NAMETOOLONG"), (66, "ERR_NOTEMPTY"), (69, "ERR_DQUOT"), (70, "ERR_STALE"), (71, "ERR_REMOTE"),
        (10001, "ERR_BADHANDLE"), (10002, "ERR_NOT_SYNC"), (10003, "ERR_BAD_COOKIE"), (10004, "ERR_NOTSUPP"),
        (10005, "ERR_TOOSMALL"), (10006, "ERR_SERVERFAULT"), (10007, "ERR_BADTYPE"), (10008, "ERR_JUKEBOX"),
    ];
    NAMES.into_iter().find(|&(number, _)| number == status).map(|(_, name)| name)
}

impl Transaction for Exchange {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::number("nfs_procedure", "The number of an NFS call's procedure", |tx, _, each| {
            each(tx.procedure.into());
            if tx.transfer.as_ref().is_some_and(|transfer| transfer.committed) {
                each(if tx.version == 4 { v4::COMMIT } else { v3::COMMIT }.into());
            }
        })
        .aliases(&["nfs.procedure"])
        .to_server(0),
        Field::<Self>::number("nfs.version", "The version of an NFS call", |tx, _, each| each(tx.version.into()))
            .aliases(&["nfs_version"])
            .to_server(0),
    ];
    const EVENTS: &'static [&'static str] = &[
        "malformed_data",
        "non_existing_version",
        "unsupported_version",
        "too_many_transactions",
        "truncated_file_data",
    ];
    const FILES: PerDirection<Option<u8>> = PerDirection::new(Some(0), Some(0));
    const LOG: Option<(&'static str, &'static str)> = Some(("nfs", "nfs"));

    fn progress(&self, direction: Direction) -> u8 {
        self.done[direction].into()
    }

    /// Requests for attributes are too many to be worth a record each.
    fn records(&self, (): &()) -> usize {
        (self.version == 4 || self.procedure != v3::GETATTR).into()
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("rpc", |out| tx.log_rpc(out));
        out.object("nfs", |out| tx.log_nfs(tx.meta.id, out));
    }
}
