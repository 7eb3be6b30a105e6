//! A set of rules, compressed and cut into chunks, and the manifest that puts them into force.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Message, Run, from_json, now, to_json};
use crate::Error;

/// The most bytes of rule text in a set.
pub const LARGEST_RULES: usize = 256 << 20;
/// Half of Kafka's default limit on a message.
const CHUNK: usize = 512 << 10;
const MOST_CHUNKS: usize = 128;
/// How many chunks a reader holds: those of two sets of the largest size. Past it the oldest are forgotten.
const MOST_HELD: usize = 2 * MOST_CHUNKS;
const LONGEST_KEY: usize = 64;
const NEXT_FILE: &str = "\n# lapwing: next file\n";
/// Any further files count as part of the last.
const MOST_FILES: usize = 10_000;
const MANIFEST: &str = "manifest";
/// How many digits of the digest make a set's version.
const VERSION_DIGITS: usize = 12;

/// The text of a set of rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleText {
    pub text: Vec<u8>,
    /// SHA-256, in hexadecimal.
    digest: String,
}

impl RuleText {
    pub fn new(text: Vec<u8>) -> Self {
        Self { digest: hex::encode(Sha256::digest(&text)), text }
    }

    /// Files are kept apart, since each may be in a dialect of its own. Their names are left behind.
    pub fn of_files<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        Self::new(texts.collect::<Vec<_>>().join(NEXT_FILE).into())
    }

    pub fn files(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.text).splitn(MOST_FILES, NEXT_FILE).map(str::to_owned).collect()
    }

    /// The same text always has the same.
    pub fn version(&self) -> &str {
        &self.digest[..VERSION_DIGITS]
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// Sets this publication's chunks apart from any other's.
    publication: Run,
    time: u64,
    sha256: String,
    bytes: usize,
    chunks: usize,
}

impl Manifest {
    fn keys(&self) -> impl Iterator<Item = String> {
        (0..self.chunks).map(|index| format!("chunk/{}/{index}", self.publication))
    }
}

/// The messages that publish a set. The manifest is sent once the broker has confirmed all chunks.
pub struct Publication {
    pub chunks: Vec<Message>,
    pub manifest: Message,
}

impl Publication {
    pub fn of(rules: &RuleText) -> Result<Self, Error> {
        let packed = zstd::bulk::compress(&rules.text, 9)?;
        let (bytes, chunks) = (rules.text.len(), packed.len().div_ceil(CHUNK));
        let manifest =
            Manifest { publication: Run::random()?, time: now(), sha256: rules.digest.clone(), bytes, chunks };
        check_size(&manifest)?;
        let chunk = |(key, chunk): (String, &[u8])| Message { key, value: Some(chunk.to_vec()) };
        Ok(Self {
            chunks: manifest.keys().zip(packed.chunks(CHUNK)).map(chunk).collect(),
            manifest: Message { key: MANIFEST.into(), value: Some(to_json(&manifest)?) },
        })
    }
}

fn check_size(manifest: &Manifest) -> Result<(), Error> {
    if manifest.bytes <= LARGEST_RULES && manifest.chunks <= MOST_CHUNKS {
        return Ok(());
    }
    let (plain, packed) = (LARGEST_RULES >> 20, (MOST_CHUNKS * CHUNK) >> 20);
    Err(Error::Malformed(format!("a set of rules may take {plain} MiB, and {packed} MiB when compressed")))
}

/// What the topic holds, for one who reads it from its start.
#[derive(Default)]
pub struct RulesLog {
    manifest: Option<Vec<u8>>,
    /// By key, each with its place in the topic.
    chunks: BTreeMap<String, (u64, Vec<u8>)>,
    taken: u64,
}

impl RulesLog {
    /// Takes the next message, and says whether that was the manifest.
    pub fn take(&mut self, key: &[u8], value: Option<&[u8]>) -> bool {
        let Some(key) = str::from_utf8(key).ok().filter(|key| key.len() <= LONGEST_KEY) else { return false };
        self.taken += 1;
        match value {
            _ if key == MANIFEST => self.manifest = value.map(<[u8]>::to_vec),
            // One that is too long is cut, and so fails its set.
            Some(value) => _ = self.chunks.insert(key.into(), (self.taken, value[..value.len().min(CHUNK)].to_vec())),
            None => _ = self.chunks.remove(key),
        }
        if self.chunks.len() > MOST_HELD {
            let oldest = self.chunks.values().map(|(place, _)| *place).min();
            self.chunks.retain(|_, (place, _)| Some(*place) != oldest);
        }
        key == MANIFEST
    }

    /// The version that the manifest claims.
    pub fn version(&self) -> Option<String> {
        let manifest: Manifest = from_json(self.manifest.as_ref()?).ok()?;
        let digits = manifest.sha256.get(..VERSION_DIGITS)?;
        digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| digits.to_owned())
    }

    /// The set that the manifest names. `None` where nothing has been published.
    pub fn rules(&self) -> Result<Option<RuleText>, Error> {
        let Some(manifest) = self.manifest.as_deref().map(from_json::<Manifest>).transpose()? else { return Ok(None) };
        check_size(&manifest)?;
        let chunks: Option<Vec<&[u8]>> = manifest.keys().map(|key| Some(&self.chunks.get(&key)?.1[..])).collect();
        let packed = chunks.ok_or_else(|| Error::Malformed("some of its chunks are missing".into()))?.concat();
        let rules = zstd::bulk::decompress(&packed, manifest.bytes).ok().map(RuleText::new);
        let rules = rules.filter(|rules| rules.digest == manifest.sha256);
        rules.map(Some).ok_or_else(|| Error::Malformed("its chunks do not match its digest".into()))
    }

    /// The messages that remove every chunk read so far.
    pub fn removals(&self) -> Vec<Message> {
        self.chunks.keys().map(|key| Message { key: key.clone(), value: None }).collect()
    }
}
