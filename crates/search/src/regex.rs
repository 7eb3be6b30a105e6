//! PCRE2, with limits on each match, and machine code made only for the patterns that get used.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;

use pcre2_sys::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegexFlags {
    pub caseless: bool,
    pub dot_all: bool,
    pub multi_line: bool,
    pub extended: bool,
    pub anchored: bool,
    pub dollar_end_only: bool,
    pub ungreedy: bool,
    /// Whether the caller reads groups.
    pub captures: bool,
    /// Whether to allow far more work than [`RegexLimits`] does.
    pub generous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegexLimits {
    pub steps: u32,
    pub depth: u32,
}

impl RegexLimits {
    const GENEROUS: Self = Self { steps: 1_000_000, depth: 100_000 };
}

impl Default for RegexLimits {
    fn default() -> Self {
        Self { steps: 3500, depth: 1500 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}, at character {offset} of the pattern")]
pub struct RegexError {
    pub message: String,
    pub offset: usize,
}

#[derive(Debug)]
struct Code(NonNull<pcre2_code_8>);

// SAFETY: PCRE2 documents that matching never changes compiled code, so threads may share it.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    fn compile(pattern: &str, options: u32) -> Result<Self, RegexError> {
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the pointer and length are those of one string, and a null context is allowed.
        let code =
            unsafe { pcre2_compile_8(pattern.as_ptr(), pattern.len(), options, &mut error, &mut offset, null_mut()) };
        NonNull::new(code).map(Self).ok_or_else(|| {
            let mut text = [0; 256];
            // SAFETY: the pointer and length are those of one array.
            let length = unsafe { pcre2_get_error_message_8(error, text.as_mut_ptr(), text.len()) };
            RegexError { message: String::from_utf8_lossy(&text[..length.max(0) as usize]).into_owned(), offset }
        })
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `pcre2_compile_8` and has no other owner.
        unsafe { pcre2_code_free_8(self.0.as_ptr()) }
    }
}

#[derive(Debug)]
pub struct Regex {
    pattern: Box<str>,
    options: u32,
    generous: bool,
    code: OnceLock<Option<Code>>,
}

impl Regex {
    /// Whether patterns become machine code here. A system's own PCRE2, or its policy on memory, may not allow it.
    pub fn has_jit() -> bool {
        // SAFETY: the code is valid and not shared.
        Code::compile("a", 0).is_ok_and(|code| unsafe { pcre2_jit_compile_8(code.0.as_ptr(), PCRE2_JIT_COMPLETE) } == 0)
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    pub(crate) fn is_caseless(&self) -> bool {
        self.options & PCRE2_CASELESS != 0
    }

    pub(crate) fn is_extended(&self) -> bool {
        self.options & PCRE2_EXTENDED != 0
    }

    pub fn new(pattern: &str, flags: RegexFlags) -> Result<Self, RegexError> {
        let options = [
            (flags.caseless, PCRE2_CASELESS),
            (flags.dot_all, PCRE2_DOTALL),
            (flags.multi_line, PCRE2_MULTILINE),
            (flags.extended, PCRE2_EXTENDED),
            (flags.anchored, PCRE2_ANCHORED),
            (flags.dollar_end_only, PCRE2_DOLLAR_ENDONLY),
            (flags.ungreedy, PCRE2_UNGREEDY),
        ];
        let mut options = options.iter().filter(|(set, _)| *set).fold(0, |all, (_, option)| all | option);
        // Groups cost time, but a pattern that refers back to one cannot do without them.
        if !flags.captures && Code::compile(pattern, options | PCRE2_NO_AUTO_CAPTURE).is_ok() {
            options |= PCRE2_NO_AUTO_CAPTURE;
        } else {
            Code::compile(pattern, options)?;
        }
        Ok(Self { pattern: pattern.into(), options, generous: flags.generous, code: OnceLock::new() })
    }

    /// The first match that starts at or after `from`.
    pub fn find(
        &self,
        subject: &[u8],
        from: usize,
        scratch: &mut RegexScratch,
    ) -> Result<Option<Range<usize>>, Exhausted> {
        let code = self.code.get_or_init(|| {
            let code = Code::compile(&self.pattern, self.options).ok()?;
            // SAFETY: the code is valid and not yet shared. If this fails, PCRE2 interprets instead.
            unsafe { pcre2_jit_compile_8(code.0.as_ptr(), PCRE2_JIT_COMPLETE) };
            Some(code)
        });
        let code = code.as_ref().ok_or(Exhausted)?.0.as_ptr();
        let context = scratch.contexts[usize::from(self.generous)];
        // SAFETY: the pointer and length are those of one slice, PCRE2 checks `from`, and the
        // scratch's blocks are live and ours alone.
        let result = unsafe { pcre2_match_8(code, subject.as_ptr(), subject.len(), from, 0, scratch.data, context) };
        scratch.groups = match result {
            0 => RegexScratch::GROUPS,
            1.. => result as usize,
            PCRE2_ERROR_NOMATCH => 0,
            _ => {
                scratch.exhausted += 1;
                return Err(Exhausted);
            }
        };
        Ok(scratch.group(0))
    }
}

/// A match was given up at a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

/// One thread's working memory for matches.
pub struct RegexScratch {
    data: *mut pcre2_match_data_8,
    /// With the usual limits, then with the generous ones.
    contexts: [*mut pcre2_match_context_8; 2],
    groups: usize,
    /// How many matches were given up at a limit.
    pub exhausted: u64,
}

// SAFETY: the blocks belong to this value alone and are tied to no thread.
unsafe impl Send for RegexScratch {}

impl RegexScratch {
    const GROUPS: usize = 32;

    pub fn new(limits: RegexLimits) -> Self {
        let contexts = [limits, RegexLimits::GENEROUS].map(|limits| {
            // SAFETY: a null general context is allowed, and the result is checked before use.
            unsafe {
                let context = pcre2_match_context_create_8(null_mut());
                assert!(!context.is_null(), "out of memory");
                pcre2_set_match_limit_8(context, limits.steps);
                pcre2_set_depth_limit_8(context, limits.depth);
                context
            }
        });
        // SAFETY: a null general context is allowed.
        let data = unsafe { pcre2_match_data_create_8(Self::GROUPS as u32, null_mut()) };
        assert!(!data.is_null(), "out of memory");
        Self { data, contexts, groups: 0, exhausted: 0 }
    }

    /// Where a group of the latest match lies in its subject.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        // SAFETY: the latest match filled `groups` pairs of offsets, which is at most `GROUPS`.
        let offsets = unsafe { std::slice::from_raw_parts(pcre2_get_ovector_pointer_8(self.data), 2 * self.groups) };
        let [start, end] = *offsets.as_chunks().0.get(number)?;
        (start != usize::MAX).then_some(start..end)
    }
}

impl Drop for RegexScratch {
    fn drop(&mut self) {
        // SAFETY: each pointer came from the matching `create` call and has no other owner.
        unsafe {
            pcre2_match_data_free_8(self.data);
            self.contexts.into_iter().for_each(|context| pcre2_match_context_free_8(context));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(pattern: &str, flags: RegexFlags, subject: &[u8]) -> Result<Option<Range<usize>>, Exhausted> {
        Regex::new(pattern, flags).unwrap().find(subject, 0, &mut RegexScratch::new(RegexLimits::default()))
    }

    #[test]
    fn matches_bytes_with_flags_and_back_references() {
        let plain = RegexFlags::default();
        assert_eq!(find(r"a\xffb", RegexFlags { caseless: true, ..plain }, b"-A\xffB"), Ok(Some(1..4)));
        assert_eq!(find(r"(.)\1", plain, b"abccd"), Ok(Some(2..4)));
        assert_eq!(find("^$", plain, b""), Ok(Some(0..0)));
        assert_eq!(find("x", plain, b"y"), Ok(None));
    }

    #[test]
    fn runaway_backtracking_stops_at_the_limit() {
        assert_eq!(find("^(a|aa)+$", RegexFlags::default(), &[[b'a'; 60].as_slice(), b"!"].concat()), Err(Exhausted));
    }

    #[test]
    fn a_bad_pattern_says_where() {
        let error = Regex::new("a(b", RegexFlags::default()).unwrap_err();
        assert_eq!(error.to_string(), "missing closing parenthesis, at character 3 of the pattern");
    }
}
