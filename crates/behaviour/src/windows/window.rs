//! One span of time, with a bounded number of tallies.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wire::Timestamp;

use super::tallies::Tallies;
use super::{Key, Tally};

/// For how many seconds after its end a window still takes counts.
pub const GRACE: u64 = 3;
/// A window that starts this many seconds after the present was made by a wrong clock, or before the clock stepped back.
const FAR_AHEAD: u64 = 60;
/// Of [`Window::encode`].
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// In seconds since 1970.
    pub start: u64,
    pub seconds: u64,
    /// How many tallies it has forgotten to make room.
    pub evicted: u64,
    most_keys: usize,
    tallies: Tallies,
}

#[derive(Serialize, Deserialize)]
struct Stored<List> {
    version: u32,
    start: u64,
    seconds: u64,
    tallies: List,
}

impl Window {
    /// The window of that length which holds the second `time`.
    pub fn around(time: u64, seconds: u64, most_keys: usize) -> Self {
        Self { start: time - time % seconds.max(1), seconds, evicted: 0, most_keys, tallies: Tallies::default() }
    }

    /// Changes the key's tally, which begins empty.
    #[inline(always)]
    pub fn change(&mut self, key: Key, change: impl FnOnce(&Key, &mut Tally)) {
        let make_room = |tallies: &mut Tallies| {
            if tallies.len() >= self.most_keys {
                self.evicted += tallies.shed() as u64;
            }
        };
        self.tallies.change(key, make_room, change);
    }

    pub fn absorb(&mut self, key: Key, other: Tally) {
        self.change(key, |_, tally| tally.absorb(other));
    }

    pub fn get(&self, key: &Key) -> Option<Cow<'_, Tally>> {
        self.tallies.get(key)
    }

    pub fn keys(&self) -> usize {
        self.tallies.len()
    }

    pub fn into_tallies(self) -> impl Iterator<Item = (Key, Tally)> {
        self.tallies.into_entries()
    }

    pub fn merge(&mut self, mut other: Self) {
        if other.tallies.len() > self.tallies.len() {
            std::mem::swap(&mut self.tallies, &mut other.tallies);
        }
        self.take_in(other, |_, _| ());
    }

    /// As [`Self::merge`], and shows `grown` each tally that the other adds to.
    pub fn take_in(&mut self, other: Self, mut grown: impl FnMut(&Key, &Tally)) {
        self.evicted += other.evicted;
        if self.keys() == 0 && other.keys() <= self.most_keys {
            self.tallies = other.tallies;
            return self.tallies.iter().for_each(|entry| grown(&entry.0, &entry.1));
        }
        for (key, news) in other.into_tallies() {
            self.change(key, |key, tally| {
                tally.absorb(news);
                grown(key, tally);
            });
        }
    }

    pub(super) fn is_over(&self, now: Timestamp) -> bool {
        now.seconds() >= self.start.saturating_add(self.seconds).saturating_add(GRACE)
    }

    pub(super) fn is_far_ahead(&self, now: Timestamp) -> bool {
        self.start > now.seconds() + FAR_AHEAD
    }

    /// With another limit on its tallies from now on.
    pub fn limited_to(self, most_keys: usize) -> Self {
        Self { most_keys, ..self }
    }

    /// The window as JSON, for another machine to merge.
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    pub fn decode(bytes: &[u8], most_keys: usize) -> serde_json::Result<Self> {
        Self::from_stored(serde_json::from_slice(bytes)?, most_keys)
    }

    fn from_stored<E: de::Error>(stored: Stored<Vec<(Key, Tally)>>, most_keys: usize) -> Result<Self, E> {
        let Stored { version, start, seconds, tallies } = stored;
        if version != VERSION {
            return Err(E::custom(format!("a window of version {version}, not {VERSION}")));
        }
        let mut window = Self::around(start, seconds, most_keys);
        tallies.into_iter().for_each(|(key, tally)| window.absorb(key, tally));
        Ok(window)
    }
}

impl Serialize for Window {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tallies: Vec<_> = self.tallies.iter().collect();
        Stored { version: VERSION, start: self.start, seconds: self.seconds, tallies }.serialize(serializer)
    }
}

/// It has no limit until it is given one.
impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_stored(Stored::deserialize(deserializer)?, usize::MAX)
    }
}
