//! The settings as a tree that remembers where each key was written and whether anything read it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use protocols::Options;

/// In these sections, a setting with one of these words in its name is never shown.
const SECTIONS_WITH_SECRETS: [&str; 2] = ["kafka", "opensearch"];
const SECRET_WORDS: [&str; 7] = ["password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer", "api-key"];

/// Where a setting was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    BuiltIn,
    CommandLine,
    File {
        name: Arc<str>,
        line: usize,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => out.write_str("built-in settings"),
            Self::CommandLine => out.write_str("command line"),
            Self::File { name, line } => write!(out, "{name}:{line}"),
        }
    }
}

/// One key. The items of a list are children named `0`, `1` and so on.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) name: String,
    /// The dotted name from the root, as `--set` takes it.
    path: String,
    pub(super) origin: Origin,
    pub(super) value: Option<String>,
    pub(super) is_list: bool,
    pub(super) children: Vec<Node>,
    positions: HashMap<String, usize>,
    read: AtomicBool,
}

impl Node {
    /// The node at a dotted path below this one. Every node on the way counts as read.
    pub(super) fn find(&self, path: &str) -> Option<&Node> {
        let mut names = path.split('.').filter(|name| !name.is_empty());
        names.try_fold(self, |node, name| node.child(name).inspect(|child| child.read.store(true, Ordering::Relaxed)))
    }

    pub(super) fn child(&self, name: &str) -> Option<&Node> {
        self.positions.get(name).map(|&position| &self.children[position])
    }

    pub(super) fn was_read(&self) -> bool {
        self.read.load(Ordering::Relaxed)
    }

    /// What a list item is called: `dns` for both `- dns` and `- dns: {...}`.
    pub(super) fn item_name(&self) -> Option<&str> {
        self.value.as_deref().or_else(|| self.children.first().map(|child| child.name.as_str()))
    }

    /// The node at a dotted path below this one, made if it is missing.
    pub(super) fn entry(&mut self, path: &str, origin: &Origin) -> &mut Node {
        path.split('.').fold(self, |node, name| node.step(name, origin))
    }

    fn step(&mut self, name: &str, origin: &Origin) -> &mut Node {
        // Variable names are the user's own; everywhere else an underscore stands for a dash.
        let holds_variables = matches!(self.name.as_str(), "address-groups" | "port-groups");
        let name = if holds_variables { name.to_owned() } else { name.replace('_', "-") };
        if self.is_list && name.parse::<usize>().is_err() {
            let item = self.children.iter().position(|item| item.item_name() == Some(&name));
            let item = match item {
                Some(position) => &mut self.children[position],
                None => self.push_item(origin),
            };
            return item.child_entry(name, origin);
        }
        self.is_list |= self.children.is_empty() && name == "0";
        self.child_entry(name, origin)
    }

    pub(super) fn push_item(&mut self, origin: &Origin) -> &mut Node {
        self.is_list = true;
        self.child_entry(self.children.len().to_string(), origin)
    }

    fn child_entry(&mut self, name: String, origin: &Origin) -> &mut Node {
        // The bare item `- ftp` becomes `- ftp: {...}` once something is set below it.
        self.value.take_if(|value| *value == name);
        let position = *self.positions.entry(name.clone()).or_insert(self.children.len());
        if position == self.children.len() {
            let path = if self.path.is_empty() { name.clone() } else { format!("{}.{name}", self.path) };
            self.children.push(Node { name, path, origin: origin.clone(), ..Node::default() });
        }
        &mut self.children[position]
    }

    /// Forgets the contents, for a key that is being defined again.
    pub(super) fn redefine(&mut self, origin: &Origin) {
        let (name, path) = (std::mem::take(&mut self.name), std::mem::take(&mut self.path));
        *self = Node { name, path, origin: origin.clone(), ..Node::default() };
    }

    /// Its value, unless that is a secret.
    pub(super) fn shown(&self) -> Option<&str> {
        let (section, name) = self.path.split_once('.').unwrap_or_default();
        let is_secret = SECTIONS_WITH_SECRETS.contains(&section)
            && SECRET_WORDS.iter().any(|word| name.contains(word))
            && !name.ends_with("-file");
        self.value.as_deref().map(|value| if is_secret { "(hidden)" } else { value })
    }

    /// Appends everything below this node as `key = value` lines, the form that suricata-update reads.
    pub(super) fn dump(&self, lines: &mut Vec<String>) {
        for child in &self.children {
            let value = if self.is_list { child.item_name() } else { child.shown() };
            lines.push(format!("{} = {}", child.path, value.unwrap_or("(null)")));
            child.dump(lines);
        }
    }
}

impl Options for Node {
    fn text(&self, key: &str) -> Option<&str> {
        self.find(key)?.value.as_deref().filter(|text| !text.is_empty())
    }

    fn children(&self, key: &str) -> Vec<String> {
        self.find(key).into_iter().flat_map(|node| &node.children).map(|child| child.name.clone()).collect()
    }

    fn locate(&self, key: &str) -> String {
        // A key that is not set is placed at the nearest one above it that is.
        let (mut node, mut names) = (self, key.split('.').filter(|name| !name.is_empty()).peekable());
        while let Some(child) = names.peek().and_then(|name| node.child(name)) {
            node = child;
            names.next();
        }
        let path = [node.path.as_str()].into_iter().filter(|path| !path.is_empty()).chain(names);
        format!("{}: {}", node.origin, path.collect::<Vec<_>>().join("."))
    }
}
