//! Named bits, numbers and texts that rules set and test.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

/// A variable's name. Equal names are the same pointer, in every generation of rules.
#[derive(Clone, Copy, Debug)]
pub struct Name(&'static String);

static NAMES: LazyLock<Mutex<HashSet<&'static String>>> = LazyLock::new(Mutex::default);

impl Name {
    pub fn new(text: &str) -> Self {
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let text = text.to_owned();
        let name = names.get(&text).copied().unwrap_or_else(|| Box::leak(Box::new(text)));
        names.insert(name);
        Self(name)
    }

    /// The name, if any rule has used it.
    pub fn known(text: &str) -> Option<Self> {
        NAMES.lock().unwrap_or_else(PoisonError::into_inner).get(&text.to_owned()).copied().map(Self)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// Its bit in a summary of a set of names.
    pub(crate) fn summary(self) -> u32 {
        1 << (self.0.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into())) % 31)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Name {}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(other.0)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Name {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// A key and its value.
pub type Text = (Box<[u8]>, Box<[u8]>);

/// Each list is in the order that its entries were first set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables {
    pub bits: Vec<Name>,
    pub integers: Vec<(Name, u32)>,
    /// Text that a regular expression captured, under a key from the rule or from the traffic.
    pub texts: Vec<Text>,
    /// The entropy last measured in each buffer.
    pub entropies: Vec<(Name, f64)>,
}

impl Variables {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bits.is_empty() && self.integers.is_empty() && self.texts.is_empty() && self.entropies.is_empty()
    }

    pub fn integer(&self, name: Name) -> Option<u32> {
        self.integers.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }

    pub fn text(&self, key: &[u8]) -> Option<&[u8]> {
        self.texts.iter().find(|(known, _)| **known == *key).map(|(_, text)| &**text)
    }
}

/// Sets a variable in its list, keeping its place if it has one.
pub(crate) fn assign<K: PartialEq, V>(list: &mut Vec<(K, V)>, key: K, value: V) {
    match list.iter_mut().find(|(known, _)| *known == key) {
        Some((_, old)) => *old = value,
        None => list.push((key, value)),
    }
}

/// Whether a bit is set after `verb`.
pub(crate) fn bit_after(verb: rules::BitVerb, was_set: bool) -> bool {
    verb == rules::BitVerb::Set || (verb == rules::BitVerb::Toggle && !was_set)
}
