//! The events that scripts can handle, and the table that describes each, in EVE's words.

use detect::Signature;
use flow::{Direction, EndReason, Endpoint};
use mlua::{Lua, LuaString, Result, Table};
use output::FlowView;
use protocols::{File, FileState, ProtocolId};
use wire::{Packet, Timestamp};

use crate::common::address_text;
use crate::transaction::{Transaction, to_lua};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    FlowStart,
    FlowEnd,
    File,
    Alert,
    Transaction(ProtocolId),
}

impl Event {
    const GENERAL: [(&str, Self); 4] =
        [("flow_start", Self::FlowStart), ("flow_end", Self::FlowEnd), ("file", Self::File), ("alert", Self::Alert)];

    /// A protocol's name covers what it does in a rule's header.
    pub fn named(name: &str) -> Vec<Self> {
        let general = Self::GENERAL.into_iter().filter(|(known, _)| *known == name).map(|(_, event)| event);
        let protocols = protocols::all().filter(|(_, it)| it.name == name || it.rule_names.contains(&name));
        general.chain(protocols.map(|(id, _)| Self::Transaction(id))).collect()
    }

    /// Below [`Self::count`].
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::FlowStart => 0,
            Self::FlowEnd => 1,
            Self::File => 2,
            Self::Alert => 3,
            Self::Transaction(id) => Self::GENERAL.len() + id.index(),
        }
    }

    pub fn count() -> usize {
        Self::GENERAL.len() + protocols::all().len()
    }
}

/// What only some events have.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Nothing,
    End(EndReason),
    File(&'a File),
    Alert(&'a Signature, &'a Packet<'a>),
}

/// What a handler is called for.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub time: Timestamp,
    pub flow: Option<&'a FlowView<'a>>,
    pub tx: Option<Transaction<'a>>,
    pub detail: Detail<'a>,
}

pub fn seconds(time: Timestamp) -> f64 {
    time.0 as f64 / 1e6
}

impl Occasion<'_> {
    pub fn at(time: Timestamp) -> Self {
        Self { time, flow: None, tx: None, detail: Detail::Nothing }
    }

    pub fn table(&self, lua: &Lua) -> Result<Table> {
        let event = lua.create_table_with_capacity(0, 12)?;
        event.raw_set("timestamp", seconds(self.time))?;
        if let Some(flow) = self.flow {
            event.raw_set("flow_id", flow.id)?;
            event.raw_set("app_proto", flow.app.current.known_name())?;
            set_ends(lua, &event, [flow.client(), flow.server()], flow.protocol())?;
        }
        let record = self.tx.map(Transaction::record).unwrap_or_default();
        for (name, member) in record.as_object().into_iter().flatten() {
            event.raw_set(name.as_str(), to_lua(lua, member)?)?;
        }
        match (self.detail, self.flow) {
            (Detail::End(reason), Some(flow)) => event.raw_set("flow", flow_table(lua, flow, reason)?)?,
            (Detail::File(file), _) => event.raw_set("fileinfo", file_table(lua, file)?)?,
            (Detail::Alert(rule, packet), _) => {
                let src = Endpoint { address: packet.src, port: packet.src_port };
                set_ends(lua, &event, [src, Endpoint { address: packet.dst, port: packet.dst_port }], packet.protocol)?;
                event.raw_set("alert", alert_table(lua, rule)?)?;
            }
            _ => {}
        }
        Ok(event)
    }
}

fn set_ends(lua: &Lua, event: &Table, [src, dest]: [Endpoint; 2], protocol: u8) -> Result<()> {
    event.raw_set("src_ip", address_text(lua, src.address)?)?;
    event.raw_set("src_port", src.port)?;
    event.raw_set("dest_ip", address_text(lua, dest.address)?)?;
    event.raw_set("dest_port", dest.port)?;
    event.raw_set("proto", output::protocol_name(protocol).map_or_else(|| format!("{protocol:03}"), str::to_owned))
}

fn flow_table(lua: &Lua, flow: &FlowView<'_>, reason: EndReason) -> Result<Table> {
    let [up, down] = flow.totals.0;
    let table = lua.create_table_from([
        ("pkts_toserver", up.packets),
        ("pkts_toclient", down.packets),
        ("bytes_toserver", up.bytes),
        ("bytes_toclient", down.bytes),
        ("age", flow.last.seconds().saturating_sub(flow.start.seconds())),
    ])?;
    table.raw_set("start", seconds(flow.start))?;
    table.raw_set("state", flow.state.name())?;
    table.raw_set("reason", reason.name())?;
    table.raw_set("alerted", flow.rules.alerted)?;
    Ok(table)
}

fn file_table(lua: &Lua, file: &File) -> Result<Table> {
    let table = lua.create_table_from::<_, LuaString>([("filename", lua.create_string(&file.name)?)])?;
    table.raw_set("size", file.size())?;
    table.raw_set("state", if file.state() == FileState::Truncated { "TRUNCATED" } else { "CLOSED" })?;
    table.raw_set("direction", if file.direction == Direction::ToServer { "to_server" } else { "to_client" })?;
    table.raw_set("magic", file.magic())?;
    table.raw_set("md5", file.md5().map(hex::encode))?;
    table.raw_set("sha1", file.sha1().map(hex::encode))?;
    table.raw_set("sha256", file.sha256().map(hex::encode))?;
    Ok(table)
}

fn alert_table(lua: &Lua, rule: &Signature) -> Result<Table> {
    let rule = &rule.description;
    let numbers =
        [("gid", rule.gid), ("signature_id", rule.sid), ("rev", rule.rev), ("severity", rule.priority.into())];
    let table = lua.create_table_from(numbers)?;
    table.raw_set("signature", &*rule.message)?;
    table.raw_set("category", rule.class.as_ref().map_or("", |class| &class.text))?;
    Ok(table)
}
