//! The shards of one partition, and their form in a checkpoint.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{BufReader, BufWriter, Read};

use behaviour::Finding;
use cluster::format::Windows;

use super::bench::Bench;
use super::shard::{Saved, Shard};
use crate::Error;
use crate::counts::Counts;

/// A checkpoint's first byte. JSON follows, compressed with Zstandard.
const VERSION: u8 = 1;
const COMPRESSION_LEVEL: i32 = 1;
/// The most bytes of JSON that are read back.
const LARGEST_CHECKPOINT: u64 = 8 << 30;

#[derive(Default)]
pub struct Partition(BTreeMap<u8, Shard>);

impl Partition {
    /// Takes the next message. One that cannot be read changes nothing.
    pub fn take(
        &mut self,
        bench: &Bench<'_>,
        value: &[u8],
        stamp: i64,
        counts: &Counts,
    ) -> Result<Vec<Finding>, Error> {
        let message = Windows::decode(value, bench.most_keys)?;
        let shard = match self.0.entry(message.progress.shard) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Shard::new(bench)?),
        };
        Ok(shard.take(bench, message, stamp, counts))
    }

    pub fn has(&self, shard: u8) -> bool {
        self.0.contains_key(&shard)
    }

    /// Whether any window has yet to be judged.
    pub fn is_waiting(&self) -> bool {
        self.0.values().any(Shard::is_waiting)
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        let shards = self.0.iter().map(|(number, shard)| shard.save().map(|saved| (number, saved)));
        let mut encoder = zstd::Encoder::new(vec![VERSION], COMPRESSION_LEVEL)?;
        encoder.include_checksum(true)?;
        let mut writer = BufWriter::new(encoder);
        serde_json::to_writer(&mut writer, &shards.collect::<Result<Vec<_>, _>>()?)?;
        Ok(writer.into_inner().map_err(|error| error.into_error())?.finish()?)
    }

    pub fn load(bench: &Bench<'_>, bytes: &[u8]) -> Result<Self, Error> {
        let Some((&VERSION, packed)) = bytes.split_first() else {
            return Err(Error::Lasting(format!("Kafka has none of version {VERSION}")));
        };
        let json = BufReader::new(zstd::Decoder::new(packed)?.take(LARGEST_CHECKPOINT));
        let shards: Vec<(u8, Saved)> = serde_json::from_reader(json)?;
        let shards = shards.into_iter().map(|(number, saved)| Ok((number, Shard::load(bench, saved)?)));
        shards.collect::<Result<_, Error>>().map(Self)
    }
}
