//! Fields: one table row makes a rule keyword, its `--list-keywords` line and its manual entry.

use flow::{Direction, PerDirection};

use crate::{Body, Tx};

/// A compiled use of a keyword that has a syntax of its own.
pub type Test<T> = Box<dyn Fn(&Tx<T>, Direction) -> bool + Send + Sync>;

pub(crate) enum Read<T> {
    Bytes(fn(&Tx<T>, Direction, &mut Values)),
    Body(fn(&Tx<T>, Direction) -> Option<&Body>),
    FileData,
    Number(fn(&Tx<T>, Direction, &mut dyn FnMut(u64))),
    Test(fn(&str) -> Result<Test<T>, String>),
}

/// A keyword that looks at a transaction. It applies in no direction until [`Self::to_server`],
/// [`Self::to_client`] or [`Self::both`] names one.
pub struct Field<T> {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) stages: PerDirection<Option<u8>>,
    pub(crate) multi: bool,
    pub(crate) once: bool,
    pub(crate) hex: bool,
    pub(crate) names: &'static [(&'static str, u64)],
    pub(crate) bits: bool,
    pub(crate) read: Read<T>,
}

impl<T> Clone for Read<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Read<T> {}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> Field<T> {
    /// Two tables as one of `N` rows, for a protocol that takes on another's keywords.
    pub const fn join<const N: usize>(first: &[Self], second: &[Self]) -> [Self; N] {
        let mut all = [first[0]; N];
        let (start, end) = all.split_at_mut(first.len());
        start.copy_from_slice(first);
        end.copy_from_slice(second);
        all
    }

    const fn new(name: &'static str, summary: &'static str, read: Read<T>) -> Self {
        Self {
            name,
            summary,
            aliases: &[],
            stages: PerDirection::new(None, None),
            multi: false,
            once: false,
            hex: false,
            names: &[],
            bits: false,
            read,
        }
    }

    /// A sticky buffer. `read` adds nothing where the value is absent or has yet to arrive.
    pub const fn bytes(name: &'static str, summary: &'static str, read: fn(&Tx<T>, Direction, &mut Values)) -> Self {
        Self::new(name, summary, Read::Bytes(read))
    }

    /// A sticky buffer that grows, and is inspected window by window.
    pub const fn body(name: &'static str, summary: &'static str, read: fn(&Tx<T>, Direction) -> Option<&Body>) -> Self {
        Self::new(name, summary, Read::Body(read))
    }

    /// `file.data` under another name, for this protocol and the given directions only.
    pub const fn file_data(name: &'static str, summary: &'static str) -> Self {
        Self::new(name, summary, Read::FileData)
    }

    /// A keyword with the usual integer syntax. It matches if any number that `read` yields does.
    pub const fn number(
        name: &'static str,
        summary: &'static str,
        read: fn(&Tx<T>, Direction, &mut dyn FnMut(u64)),
    ) -> Self {
        Self::new(name, summary, Read::Number(read))
    }

    /// A keyword with a syntax of its own. `compile` takes its argument, or says what is wrong with it.
    pub const fn test(name: &'static str, summary: &'static str, compile: fn(&str) -> Result<Test<T>, String>) -> Self {
        Self::new(name, summary, Read::Test(compile))
    }

    /// Inspected in requests once their progress reaches `stage`, and on every update until it
    /// passes that stage or the request completes. The value must be final by then.
    pub const fn to_server(self, stage: u8) -> Self {
        Self { stages: PerDirection::new(Some(stage), self.stages.0[1]), ..self }
    }

    /// As [`Self::to_server`], for responses.
    pub const fn to_client(self, stage: u8) -> Self {
        Self { stages: PerDirection::new(self.stages.0[0], Some(stage)), ..self }
    }

    pub const fn both(self, stage: u8) -> Self {
        self.to_server(stage).to_client(stage)
    }

    /// Older spellings. The legacy content modifiers, such as `http_uri`, belong to the rule parser.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Marks a buffer that may have several values, each inspected alone.
    pub const fn multi(self) -> Self {
        Self { multi: true, ..self }
    }

    /// Marks a buffer of hexadecimal digits, which a rule may write in either case.
    pub const fn hex(self) -> Self {
        Self { hex: true, ..self }
    }

    /// Marks a test that a rule may make only once, as a second could only repeat or contradict it.
    pub const fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// Names that a rule may use in place of numbers.
    pub const fn names(self, names: &'static [(&'static str, u64)]) -> Self {
        Self { names, ..self }
    }

    /// Names for single bits, which a rule may list in place of a number, as in `dup,!retain`.
    pub const fn bits(self, names: &'static [(&'static str, u64)]) -> Self {
        Self { names, bits: true, ..self }
    }
}

/// The name of `number` in a table such as [`Field::names`] takes.
#[inline]
pub(crate) fn name_of<N: Copy + Into<i128>>(
    table: &[(&'static str, N)],
    number: impl Into<i128>,
) -> Option<&'static str> {
    let number = number.into();
    table.iter().find(|&&(_, known)| known.into() == number).map(|&(name, _)| name)
}

/// The values of buffers, end to end in storage that the detector reuses.
#[derive(Debug, Default)]
pub struct Values {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Values {
    pub fn push(&mut self, value: impl AsRef<[u8]>) {
        self.build(|bytes| bytes.extend_from_slice(value.as_ref()));
    }

    /// Adds the value that `write` appends. The vector may already hold other values.
    pub fn build(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

/// Takes an `Option` as well as a list.
impl<V: AsRef<[u8]>> Extend<V> for Values {
    fn extend<I: IntoIterator<Item = V>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}
