//! One lookup for this crate's keywords and the caller's.

use foldhash::HashMap;

use super::Fault;
use super::dialects::{Dialects, Role};
use super::value::lookup;
use crate::{Keyword, Vocabulary};

/// Keywords of Suricata and Snort that get a plain refusal instead of a guess at a misspelling.
const UNSUPPORTED: [&str; 17] = [
    "appid",
    "appids",
    "cvs",
    "file_type",
    "file_group",
    "gtp_info",
    "gtp_type",
    "gtp_version",
    "http_encode",
    "md5",
    "protected_content",
    "sd_pattern",
    "sha256",
    "sha512",
    "so",
    "soid",
    "vba_data",
];

/// Snort's names for services that Suricata calls something else.
const SNORT_SERVICES: [(&str, &str); 5] =
    [("ssl", "tls"), ("netbios-ssn", "smb"), ("kerberos", "krb5"), ("vnc", "rfb"), ("postgresql", "pgsql")];

#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// `index` is its place in the table of keywords.
    Builtin {
        index: usize,
        dialects: Dialects,
        role: Role,
    },
    Protocol(Keyword),
}

pub(crate) struct Lexicon<'v> {
    vocabulary: &'v dyn Vocabulary,
    words: HashMap<&'static str, Word>,
}

impl<'v> Lexicon<'v> {
    pub fn new(vocabulary: &'v dyn Vocabulary, ours: impl Iterator<Item = (&'static str, Word)>) -> Self {
        let theirs = vocabulary.names().into_iter();
        let theirs = theirs.filter_map(|name| Some((name, Word::Protocol(vocabulary.keyword(name)?))));
        Self { vocabulary, words: theirs.chain(ours).collect() }
    }

    pub fn word(&self, name: &str) -> Option<Word> {
        self.words.get(name).copied().or_else(|| {
            let name = name.to_ascii_lowercase();
            self.words.get(name.as_str()).copied().or_else(|| self.vocabulary.keyword(&name).map(Word::Protocol))
        })
    }

    /// The canonical name of a protocol's keyword that one of ours is lowered to.
    pub fn canonical(&self, name: &'static str) -> &'static str {
        match self.words.get(name) {
            Some(Word::Protocol(keyword)) => keyword.canonical,
            _ => name,
        }
    }

    pub fn protocol(&self, name: &str) -> Option<&'static str> {
        let name = lookup(name, &SNORT_SERVICES).unwrap_or(name);
        self.vocabulary.protocol(name).or_else(|| self.vocabulary.protocol(&name.to_ascii_lowercase()))
    }

    pub fn unknown_keyword(&self, name: &str) -> Fault {
        if name.is_empty() {
            Fault::new("an option is empty").suggest("remove the extra `;`")
        } else if UNSUPPORTED.iter().any(|unsupported| unsupported.eq_ignore_ascii_case(name)) {
            Fault::new(format!("the `{name}` keyword is not supported"))
        } else {
            Fault::unknown("keyword", name, self.words.keys().copied())
        }
    }

    pub fn unknown_protocol(&self, name: &str) -> Fault {
        let known = self.vocabulary.names().into_iter().filter(|name| self.vocabulary.protocol(name).is_some());
        Fault::unknown("protocol", name, known.chain(["tcp", "udp", "icmp", "ip"]))
    }
}

/// A keyword outside the quotes of another's argument.
pub(crate) fn swallowed_keyword<'t>(argument: &'t str, lexicon: &Lexicon<'_>) -> Option<&'t str> {
    let outside_quotes = argument.split('"').step_by(2);
    let mut words = outside_quotes.flat_map(|text| text.split(',')).flat_map(|item| item.split(' ').skip(1));
    words.find_map(|word| {
        let name = word.split(':').next()?;
        let stands_alone = name.len() < word.len() || argument.ends_with(word);
        (stands_alone && lexicon.word(name).is_some()).then_some(name)
    })
}
