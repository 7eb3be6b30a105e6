//! The libraries that every kind of script may require: `suricata.hashlib`, `suricata.base64` and `suricata.log`.

use base64::Engine;
use base64::engine::general_purpose::{PAD, STANDARD, STANDARD_NO_PAD};
use base64::engine::{DecodePaddingMode, GeneralPurpose};
use detect::scripts::decode_base64;
use log::Level;
use mlua::{Error, Lua, LuaString, Result, Table, UserData, UserDataMethods};
use rules::Base64Mode;
use sha2::Digest;
use sha2::digest::FixedOutputReset;
use wire::Address;

use crate::sandbox::logger;

const LOG_LEVELS: [(&str, Level); 7] = [
    ("error", Level::Error),
    ("warning", Level::Warn),
    ("notice", Level::Info),
    ("info", Level::Info),
    ("perf", Level::Debug),
    ("config", Level::Debug),
    ("debug", Level::Trace),
];

pub fn library(lua: &Lua, name: &str) -> Result<Option<Table>> {
    let library = lua.create_table()?;
    match name {
        "suricata.hashlib" => hashes(lua, &library)?,
        "suricata.base64" => base64(lua, &library)?,
        "suricata.log" => {
            LOG_LEVELS.into_iter().try_for_each(|(name, level)| library.set(name, logger(lua, level)?))?
        }
        _ => return Ok(None),
    }
    Ok(Some(library))
}

/// As EVE spells it.
pub fn address_text(lua: &Lua, address: Address) -> Result<LuaString> {
    let mut text = Vec::new();
    protocols::write_address(address.to_ip(), &mut text);
    lua.create_string(text)
}

struct Hasher<D>(D);

impl<D: Digest + FixedOutputReset + 'static> UserData for Hasher<D> {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("update", |_, this, data: LuaString| {
            Digest::update(&mut this.0, data.as_bytes());
            Ok(())
        });
        methods.add_method_mut("finalize", |lua, this, ()| lua.create_string(this.0.finalize_reset()));
        methods.add_method_mut("finalize_to_hex", |_, this, ()| Ok(hex::encode(this.0.finalize_reset())));
    }
}

/// Adds a function from bytes to bytes.
fn add(
    lua: &Lua,
    library: &Table,
    name: &str,
    convert: impl Fn(&[u8]) -> Result<Vec<u8>> + Send + 'static,
) -> Result<()> {
    library.set(name, lua.create_function(move |lua, data: LuaString| lua.create_string(convert(&data.as_bytes())?))?)
}

fn hashes(lua: &Lua, library: &Table) -> Result<()> {
    fn family<D: Digest + FixedOutputReset + Send + Sync + 'static>(
        lua: &Lua,
        library: &Table,
        name: &str,
    ) -> Result<()> {
        add(lua, library, &format!("{name}_digest"), |data| Ok(D::digest(data).to_vec()))?;
        add(lua, library, &format!("{name}_hexdigest"), |data| Ok(hex::encode(D::digest(data)).into()))?;
        library.set(name, lua.create_function(|_, ()| Ok(Hasher(<D as Digest>::new())))?)
    }
    family::<md5::Md5>(lua, library, "md5")?;
    family::<sha1::Sha1>(lua, library, "sha1")?;
    family::<sha2::Sha256>(lua, library, "sha256")
}

fn base64(lua: &Lua, library: &Table) -> Result<()> {
    let either = PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let either = GeneralPurpose::new(&base64::alphabet::STANDARD, either);
    for (name, engine) in [("encode", STANDARD), ("encode_nopad", STANDARD_NO_PAD)] {
        add(lua, library, name, move |data| Ok(engine.encode(data).into()))?;
    }
    for (name, engine) in [("decode", STANDARD), ("decode_nopad", STANDARD_NO_PAD), ("decode_padopt", either)] {
        add(lua, library, name, move |text| engine.decode(text).map_err(Error::external))?;
    }
    for (name, mode) in [("decode_rfc2045", Base64Mode::Rfc2045), ("decode_rfc4648", Base64Mode::Rfc4648)] {
        add(lua, library, name, move |text| {
            let mut data = Vec::new();
            decode_base64(text, mode, &mut data);
            Ok(data)
        })?;
    }
    Ok(())
}
