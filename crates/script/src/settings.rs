//! `security.lua`.

use protocols::{BadOption, Options};

/// Suricata's default for both limits.
const STOCK_LIMIT: usize = 500_000;

/// What one copy of a script may use. Zero is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    /// For each call.
    pub instructions: usize,
}

impl Limits {
    /// Reads `max-bytes` and `max-instructions` under `section`.
    pub(crate) fn read(options: &dyn Options, section: &str, stock: Self) -> Result<Self, BadOption> {
        Ok(Self {
            bytes: options.size(&format!("{section}.max-bytes"), stock.bytes)?,
            instructions: options.size(&format!("{section}.max-instructions"), stock.instructions)?,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub allow_rules: bool,
    pub(crate) limits: Limits,
    /// Whether the scripts of rules get all of Lua's libraries, and so may reach files and processes.
    pub(crate) unrestricted: bool,
}

impl Settings {
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            allow_rules: options.flag("security.lua.allow-rules", true)?,
            limits: Limits::read(options, "security.lua", Limits { bytes: STOCK_LIMIT, instructions: STOCK_LIMIT })?,
            unrestricted: options.flag("security.lua.allow-restricted-functions", false)?,
        })
    }
}
