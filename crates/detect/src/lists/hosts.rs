//! What is known of addresses: their reputation and their country.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::path::Path;

use protocols::parse_network;

use super::files;
use super::settings::ReputationFiles;

#[derive(Default)]
pub struct Reputation {
    categories: HashMap<String, u8>,
    /// By category and network.
    scores: HashMap<(u8, Network), u8>,
    /// The numbers of host bits that the networks have.
    sizes: BTreeSet<u32>,
}

/// Whether it is IPv4, its prefix, and the number of host bits.
type Network = (bool, u128, u32);

fn network(address: IpAddr, host_bits: u32) -> Network {
    match address {
        IpAddr::V4(address) => (true, u128::from(address.to_bits()).unbounded_shr(host_bits), host_bits),
        IpAddr::V6(address) => (false, address.to_bits().unbounded_shr(host_bits), host_bits),
    }
}

fn unlike(line: &str, form: &str) -> String {
    format!("expected `{form}`, found `{line:.80}`")
}

impl Reputation {
    const MAX_SCORE: u8 = 127;

    pub fn load(sources: &ReputationFiles) -> Result<Self, String> {
        let mut known = Self::default();
        files::each_line(&sources.categories, |line| {
            let mut columns = line.split(',').map(str::trim);
            let category = columns.next().and_then(|id| id.parse().ok()).zip(columns.next());
            let (id, name) = category.ok_or_else(|| unlike(line, "number,name,description"))?;
            known.categories.insert(name.to_owned(), id);
            Ok(())
        })?;
        for list in &sources.lists {
            files::each_line(list, |line| {
                let columns: Vec<&str> = line.split(',').map(str::trim).collect();
                let entry = match columns[..] {
                    [heading, ..] if heading.eq_ignore_ascii_case("ip") => return Ok(()),
                    [address, category, score, ..] => {
                        let key = parse_network(address)
                            .map(|it| network(it.addr(), (it.max_prefix_len() - it.prefix_len()).into()));
                        category.parse().ok().zip(key).zip(score.parse().ok())
                    }
                    _ => None,
                };
                let entry = entry.filter(|&(_, score)| score <= Self::MAX_SCORE);
                let (key @ (_, (_, _, size)), score) =
                    entry.ok_or_else(|| unlike(line, "address,category number,score from 0 to 127"))?;
                known.scores.insert(key, score);
                known.sizes.insert(size);
                Ok(())
            })?;
        }
        Ok(known)
    }

    pub fn category(&self, name: &str) -> Option<u8> {
        self.categories.get(name).copied()
    }

    /// That of the smallest network that holds the address.
    pub fn score(&self, address: IpAddr, category: u8) -> Option<u8> {
        self.sizes.iter().find_map(|&size| self.scores.get(&(category, network(address, size)))).copied()
    }
}

/// A MaxMind country or city database.
pub struct Countries(maxminddb::Reader<Vec<u8>>);

impl Countries {
    pub fn open(path: &Path) -> Result<Self, String> {
        maxminddb::Reader::open_readfile(path)
            .map(Self)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    pub fn of(&self, address: IpAddr) -> Option<[u8; 2]> {
        // The reader would take the leading bits for an IPv4 address.
        if address.is_ipv6() && self.0.metadata.ip_version == 4 {
            return None;
        }
        let record: maxminddb::geoip2::Country<'_> = self.0.lookup(address).ok()??;
        record.country?.iso_code?.as_bytes().try_into().ok()
    }
}
