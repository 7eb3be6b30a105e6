//! YAML files into the settings tree, with Suricata's includes and its rules for repeated keys.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::SettingsError;
use super::tree::{Node, Origin};

/// Levels of maps, lists and includes together. The stock file has eight.
const MAX_DEPTH: usize = 64;
/// Keys and items after aliases and includes are expanded. The stock file has under a thousand.
const MAX_NODES: usize = 200_000;

/// A value as written, before includes, aliases and dotted keys are resolved.
struct Value {
    origin: Origin,
    content: Content,
}

enum Content {
    Null,
    Text(String),
    /// `!include FILE`
    Include(String),
    List(Vec<Rc<Value>>),
    Map(Vec<(Rc<Value>, Rc<Value>)>),
}

pub(super) struct Loader {
    /// Included files are looked for beside the main file.
    folder: PathBuf,
    nodes: usize,
}

impl Loader {
    pub(super) fn new(main_file: Option<&Path>) -> Self {
        Self { folder: main_file.and_then(Path::parent).unwrap_or(Path::new("")).to_owned(), nodes: 0 }
    }

    pub(super) fn load_built_in(&mut self, text: &str, root: &mut Node) -> Result<(), SettingsError> {
        self.load_text(text, None, root, 0)
    }

    /// A file named on the command line: as typed if it is there, else beside the main file.
    pub(super) fn load_file(&mut self, file: &Path, root: &mut Node) -> Result<(), SettingsError> {
        let beside = self.folder.join(file);
        let file = if !file.exists() && beside.exists() { &beside } else { file };
        self.load(file, &Origin::CommandLine, root, 0)
    }

    fn load(&mut self, file: &Path, named_at: &Origin, node: &mut Node, depth: usize) -> Result<(), SettingsError> {
        let bytes = std::fs::read(file).map_err(|error| {
            SettingsError::new(named_at, format!("cannot read the settings file {}: {error}", file.display()))
        })?;
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        self.load_text(&text, Some(file.to_string_lossy().into()), node, depth)
    }

    fn load_text(
        &mut self,
        text: &str,
        file: Option<Arc<str>>,
        node: &mut Node,
        depth: usize,
    ) -> Result<(), SettingsError> {
        // YAML would take it for part of the name, and report a fault elsewhere or none.
        let is_glued = |line: &str| {
            line.split_once(':').is_some_and(|(name, rest)| !name.contains('#') && rest.starts_with('\u{a0}'))
        };
        if let Some((index, name)) = text.lines().position(is_glued).zip(file.clone()) {
            return Err(SettingsError::new(
                &Origin::File { name, line: index + 1 },
                "replace the non-breaking space after the colon with a plain one",
            ));
        }
        let mut reader = Reader { parser: Parser::new_from_str(text), file, anchors: HashMap::new() };
        while let Some(document) = reader.value(0)? {
            match document.content {
                Content::Map(_) | Content::Null => self.apply(&document, node, depth)?,
                _ => return Err(SettingsError::new(&document.origin, "expected settings of the form `name: value`")),
            }
        }
        Ok(())
    }

    fn apply(&mut self, value: &Value, node: &mut Node, depth: usize) -> Result<(), SettingsError> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(SettingsError::new(&value.origin, format!("more than {MAX_NODES} settings")));
        }
        check_depth(depth, &value.origin)?;
        match &value.content {
            Content::Null => {}
            Content::Text(text) => node.value = Some(text.clone()),
            Content::Include(_) => self.include(value, node, depth)?,
            Content::List(items) => {
                node.is_list = true;
                for item in items {
                    self.apply(item, node.push_item(&item.origin), depth + 1)?;
                }
            }
            Content::Map(entries) => {
                for (key, value) in entries {
                    self.apply_entry(key, value, node, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn apply_entry(&mut self, key: &Value, value: &Value, node: &mut Node, depth: usize) -> Result<(), SettingsError> {
        let Content::Text(name) = &key.content else {
            return Err(SettingsError::new(&key.origin, "the name of a setting must be text"));
        };
        match (name.as_str(), &value.content) {
            ("include", _) => self.include(value, node, depth),
            ("<<", Content::List(maps)) => maps.iter().rev().try_for_each(|map| self.apply(map, node, depth)),
            ("<<", _) => self.apply(value, node, depth),
            _ => {
                let depth = depth + name.matches('.').count();
                check_depth(depth, &key.origin)?;
                let child = node.entry(name, &key.origin);
                // A repeated key replaces the earlier one, but a dotted key adds to the map it names.
                if !(name.contains('.') && matches!(value.content, Content::Map(_))) {
                    child.redefine(&key.origin);
                }
                self.apply(value, child, depth)
            }
        }
    }

    fn include(&mut self, files: &Value, node: &mut Node, depth: usize) -> Result<(), SettingsError> {
        check_depth(depth + 1, &files.origin)?;
        match &files.content {
            Content::Null => Ok(()),
            Content::Text(file) | Content::Include(file) => {
                self.load(&self.folder.join(file), &files.origin, node, depth + 1)
            }
            Content::List(list) => list.iter().try_for_each(|file| self.include(file, node, depth + 1)),
            Content::Map(_) => Err(SettingsError::new(&files.origin, "include takes a file name or a list of them")),
        }
    }
}

pub(super) fn check_depth(depth: usize, origin: &Origin) -> Result<(), SettingsError> {
    if depth > MAX_DEPTH {
        let message = format!("settings are nested more than {MAX_DEPTH} deep; does a file include itself?");
        return Err(SettingsError::new(origin, message));
    }
    Ok(())
}

/// Gathers the parser's events into values.
struct Reader<'a> {
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    file: Option<Arc<str>>,
    anchors: HashMap<usize, Rc<Value>>,
}

impl Reader<'_> {
    fn origin(&self, line: usize) -> Origin {
        self.file.clone().map_or(Origin::BuiltIn, |name| Origin::File { name, line })
    }

    /// The next value, or `None` at the end of the enclosing list, map or file.
    fn value(&mut self, depth: usize) -> Result<Option<Rc<Value>>, SettingsError> {
        while let Some(event) = self.parser.next_event() {
            let (event, span) = event.map_err(|error| {
                SettingsError::new(&self.origin(error.marker().line()), format!("invalid YAML: {}", error.info()))
            })?;
            let origin = self.origin(span.start.line());
            check_depth(depth, &origin)?;
            let (content, anchor) = match event {
                Event::Nothing | Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => continue,
                Event::StreamEnd | Event::SequenceEnd | Event::MappingEnd => break,
                Event::Alias(anchor) => {
                    let value = self.anchors.get(&anchor).cloned();
                    return value.map(Some).ok_or_else(|| SettingsError::new(&origin, "an alias refers to itself"));
                }
                Event::Scalar(text, _, anchor, Some(tag)) if tag.suffix == "include" => {
                    (Content::Include(text.into_owned()), anchor)
                }
                Event::Scalar(text, ScalarStyle::Plain, anchor, _) if is_null(&text) => (Content::Null, anchor),
                Event::Scalar(text, _, anchor, _) => (Content::Text(text.into_owned()), anchor),
                Event::SequenceStart(anchor, _) => (Content::List(self.values(depth + 1)?), anchor),
                Event::MappingStart(anchor, _) => {
                    let values = self.values(depth + 1)?;
                    let entries = values.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone()));
                    (Content::Map(entries.collect()), anchor)
                }
            };
            let value = Rc::new(Value { origin, content });
            self.anchors.insert(anchor, value.clone());
            return Ok(Some(value));
        }
        Ok(None)
    }

    fn values(&mut self, depth: usize) -> Result<Vec<Rc<Value>>, SettingsError> {
        std::iter::from_fn(|| self.value(depth).transpose()).collect()
    }
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}
