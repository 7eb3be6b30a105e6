//! `suricata.hashlib` and `suricata.base64`.

use base64::Engine;
use base64::engine::general_purpose::{PAD, STANDARD, STANDARD_NO_PAD};
use base64::engine::{DecodePaddingMode, GeneralPurpose};
use detect::scripts::decode_base64;
use mlua::{Error, Lua, LuaString, Result, Table, UserData, UserDataMethods};
use rules::Base64Mode;
use sha2::Digest;
use sha2::digest::FixedOutputReset;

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

pub fn hashes(lua: &Lua, library: &Table) -> Result<()> {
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

pub fn base64(lua: &Lua, library: &Table) -> Result<()> {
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
