//! Lists of file digests, for `filemd5`, `filesha1` and `filesha256`.

use std::collections::HashSet;
use std::path::Path;

use rules::Digest;

use super::files;

pub struct DigestList(HashSet<Box<[u8]>>);

impl DigestList {
    /// Each line starts with a digest in hex, as `md5sum` and its kin print them.
    pub fn load(path: &Path, algorithm: Digest) -> Result<Self, String> {
        let digits = match algorithm {
            Digest::Md5 => 32,
            Digest::Sha1 => 40,
            Digest::Sha256 => 64,
        };
        let mut digests = HashSet::new();
        files::each_line(path, |line| {
            let word = line.split(|c: char| !c.is_ascii_hexdigit()).next().filter(|word| word.len() == digits);
            let digest = word.and_then(|word| hex::decode(word).ok());
            digests.insert(digest.ok_or_else(|| format!("expected a digest of {digits} hex digits"))?.into());
            Ok(())
        })?;
        Ok(Self(digests))
    }

    pub fn contains(&self, digest: &[u8]) -> bool {
        self.0.contains(digest)
    }
}
