//! The classes and reference systems that rules name.

use std::sync::Arc;

use foldhash::HashMap;

use super::value::{first_item, first_word, number};
use super::{Result, ensure};
use crate::Class;

/// The classes that public rule sets use, for when no classification.config says otherwise.
const CLASSES: [(&str, u8, &str); 47] = [
    ("attempted-admin", 1, "Attempt to gain administrator rights"),
    ("attempted-dos", 2, "Attempt to deny service"),
    ("attempted-recon", 2, "Attempt to gather information"),
    ("attempted-user", 1, "Attempt to gain user rights"),
    ("bad-unknown", 2, "Possibly harmful traffic"),
    ("client-side-exploit", 1, "Exploit against a client"),
    ("coin-mining", 2, "Cryptocurrency mining"),
    ("command-and-control", 1, "Malware command and control"),
    ("credential-theft", 1, "Stolen credentials"),
    ("default-login-attempt", 2, "Login with default credentials"),
    ("denial-of-service", 2, "Denial of service"),
    ("domain-c2", 1, "Domain used for command and control"),
    ("exploit-kit", 1, "Exploit kit"),
    ("external-ip-check", 2, "Lookup of own public address"),
    ("file-format", 1, "Malicious file"),
    ("icmp-event", 3, "ICMP event"),
    ("inappropriate-content", 1, "Inappropriate content"),
    ("malware-cnc", 1, "Known malware control traffic"),
    ("misc-activity", 3, "Other activity"),
    ("misc-attack", 2, "Other attack"),
    ("network-scan", 3, "Network scan"),
    ("non-standard-protocol", 2, "Non-standard protocol or event"),
    ("not-suspicious", 3, "Harmless traffic"),
    ("policy-violation", 1, "Possible breach of policy"),
    ("protocol-command-decode", 3, "Protocol command or anomaly"),
    ("pup-activity", 2, "Unwanted program"),
    ("rpc-portmap-decode", 2, "RPC query"),
    ("sdf", 2, "Sensitive data"),
    ("shellcode-detect", 1, "Executable code"),
    ("social-engineering", 2, "Possible social engineering"),
    ("string-detect", 3, "Suspicious string"),
    ("successful-admin", 1, "Administrator rights gained"),
    ("successful-dos", 2, "Service denied"),
    ("successful-recon-largescale", 2, "Information leaked on a large scale"),
    ("successful-recon-limited", 2, "Information leaked"),
    ("successful-user", 1, "User rights gained"),
    ("suspicious-filename-detect", 2, "Suspicious file name"),
    ("suspicious-login", 2, "Login with a suspicious user name"),
    ("system-call-detect", 2, "System call"),
    ("targeted-activity", 1, "Targeted attack"),
    ("tcp-connection", 4, "TCP connection"),
    ("trojan-activity", 1, "Trojan on the network"),
    ("unknown", 3, "Unknown traffic"),
    ("unsuccessful-user", 1, "Failure to gain user rights"),
    ("unusual-client-port-connection", 2, "Client on an unusual port"),
    ("web-application-activity", 2, "Access to a possibly vulnerable web application"),
    ("web-application-attack", 1, "Attack on a web application"),
];

/// Systems whose sites have closed keep their name as the prefix.
const REFERENCE_SYSTEMS: [(&str, &str); 12] = [
    ("url", "https://"),
    ("cve", "https://www.cve.org/CVERecord?id=CVE-"),
    ("nessus", "https://www.tenable.com/plugins/nessus/"),
    ("exploitdb", "https://www.exploit-db.com/exploits/"),
    ("md5", "md5:"),
    ("arachnids", "arachnids:"),
    ("bid", "bugtraq:"),
    ("bugtraq", "bugtraq:"),
    ("mcafee", "mcafee:"),
    ("msb", "msb:"),
    ("osvdb", "osvdb:"),
    ("secunia", "secunia:"),
];

/// Both tables are keyed in lower case.
pub(crate) struct Catalog {
    classes: HashMap<Box<str>, Arc<Class>>,
    defined_classes: u32,
    prefixes: HashMap<Box<str>, Box<str>>,
    metadata: HashMap<Box<str>, Arc<String>>,
}

fn find<'m, T>(map: &'m HashMap<Box<str>, T>, name: &str) -> Option<&'m T> {
    map.get(name).or_else(|| map.get(name.to_ascii_lowercase().as_str()))
}

impl Catalog {
    pub fn new() -> Self {
        let prefixes = REFERENCE_SYSTEMS.iter().map(|&(system, prefix)| (system.into(), prefix.into())).collect();
        let mut catalog =
            Self { classes: HashMap::default(), defined_classes: 0, prefixes, metadata: HashMap::default() };
        for (name, priority, text) in CLASSES {
            catalog.add_class(0, name, text, priority);
        }
        catalog
    }

    pub fn metadata_entry(&mut self, entry: &str) -> Arc<String> {
        match self.metadata.get(entry) {
            Some(shared) => shared.clone(),
            None => self.metadata.entry(entry.into()).or_insert(Arc::new(entry.into())).clone(),
        }
    }

    pub fn class(&self, name: &str) -> Option<Arc<Class>> {
        find(&self.classes, name).cloned()
    }

    pub fn class_names(&self) -> impl Iterator<Item = &str> {
        self.classes.keys().map(AsRef::as_ref)
    }

    fn add_class(&mut self, id: u32, name: &str, text: &str, priority: u8) -> Arc<Class> {
        let class = Arc::new(Class { id, name: name.into(), text: text.into(), priority });
        self.classes.insert(name.to_ascii_lowercase().into(), class.clone());
        class
    }

    /// Gives the class the category that Suricata logs for one it does not know.
    pub fn add_unknown_class(&mut self, name: &str) -> Arc<Class> {
        self.add_class(0, name, "Unknown Classtype", 3)
    }

    /// Reads what follows `config classification:`.
    pub fn define_class(&mut self, definition: &str) -> Result {
        let (name, rest) = first_item(definition);
        let (text, priority) = rest.rsplit_once(',').unwrap_or_default();
        ensure!(!name.is_empty() && !text.is_empty(), "expected `config classification: name, text, priority`");
        self.defined_classes += 1;
        self.add_class(self.defined_classes, name, text.trim(), number(priority.trim())?);
        Ok(())
    }

    pub fn reference_prefix(&self, system: &str) -> Option<&str> {
        find(&self.prefixes, system).map(AsRef::as_ref)
    }

    pub fn reference_systems(&self) -> impl Iterator<Item = &str> {
        self.prefixes.keys().map(AsRef::as_ref)
    }

    pub fn add_reference_system(&mut self, system: &str, prefix: &str) {
        self.prefixes.insert(system.to_ascii_lowercase().into(), prefix.into());
    }

    /// Reads what follows `config reference:`.
    pub fn define_reference_system(&mut self, definition: &str) -> Result {
        let (system, prefix) = first_word(definition);
        ensure!(!prefix.is_empty(), "expected `config reference: name prefix`");
        self.add_reference_system(system, prefix);
        Ok(())
    }
}
