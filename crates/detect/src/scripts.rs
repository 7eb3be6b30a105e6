//! The way out to the scripts that rules name. This crate knows no scripting language.

use std::fmt::Debug;
use std::path::Path;

use flow::{Flow, PerDirection};
use protocols::session::AppProto;
use protocols::{AnyTx, ProtocolId};
use rules::ScriptTest;
use wire::Packet;

pub use crate::base64::decode as decode_base64;
use crate::lists::Lists;
use crate::state::assign;
use crate::{FlowState, Gate, Name, Signature};

/// Whether a rule's script holds. Every worker calls the same one.
pub type Test = Box<dyn Fn(&mut Scene<'_>) -> bool + Send + Sync>;

/// Appends what a buffer's bytes become.
pub type Transform = Box<dyn Fn(&[u8], &mut Vec<u8>) + Send + Sync>;

/// Loads scripts. An error says what is wrong with one.
pub trait Interpreter: Debug + Send + Sync {
    fn test(&self, path: &Path, keyword: &ScriptTest) -> Result<(Test, ScriptNeeds), String>;
    fn transform(&self, path: &Path, arguments: &[Box<str>]) -> Result<Transform, String>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ScriptNeeds {
    /// The script waits for a transaction that has this buffer.
    pub buffer: Option<&'static str>,
}

/// All that a script may see and change, at the point where the rest of its rule has matched.
pub struct Scene<'a> {
    pub rule: &'a Signature,
    pub packet: &'a Packet<'a>,
    pub flow: Option<&'a Flow>,
    /// The flow's protocol: now, as each direction showed it, and before an upgrade.
    pub apps: (AppProto, PerDirection<AppProto>, AppProto),
    pub tx: Option<(ProtocolId, &'a dyn AnyTx)>,
    /// What `byte_extract` and `byte_math` produced, by slot.
    pub extracted: &'a [u64],
    pub state: &'a mut FlowState,
    pub(crate) lists: &'a Lists,
    pub(crate) gate: &'a dyn Gate,
}

impl Scene<'_> {
    pub fn set_integer(&mut self, name: Name, value: u32) {
        assign(&mut self.state.extras().variables.integers, name, value);
    }

    pub fn set_text(&mut self, name: Name, value: &[u8]) {
        self.state.extras().set_text(name.as_str().as_bytes().into(), value.into());
    }

    pub fn has_dataset(&self, name: &str) -> bool {
        self.lists.named(name).is_some()
    }

    /// Says whether the value is new to the set.
    pub fn add_to_dataset(&self, name: &str, value: &[u8]) -> Result<bool, &'static str> {
        let set = self.lists.named(name).ok_or("dataset not found")?;
        let key = set.key(value).ok_or("the value is not of the dataset's type")?;
        set.expect_changes();
        self.gate.wait_turn();
        if set.get(key).is_some() {
            return Ok(false);
        }
        set.change(key.into(), true).map(|()| true).map_err(|_| "the dataset is full, or cannot be saved")
    }
}
