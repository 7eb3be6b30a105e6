//! BPF filter expressions, compiled and run by libpcap.

use wire::{Frame, LinkType};

use crate::libpcap::{Handle, Libpcap, Program};

#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("a capture filter needs libpcap, which could not be loaded: install libpcap0.8 (Debian) or libpcap")]
    LibraryMissing,
    #[error("bad capture filter {expression:?}: {reason}")]
    Invalid { expression: String, reason: String },
}

impl FilterError {
    pub(crate) fn invalid(expression: &str) -> impl FnOnce(String) -> Self {
        move |reason| Self::Invalid { expression: expression.to_owned(), reason }
    }
}

/// An expression in tcpdump's language.
pub struct Filter {
    libpcap: &'static Libpcap,
    expression: String,
    programs: Vec<(LinkType, Program)>,
}

impl Filter {
    /// What an expression may say depends on the link type, so it is judged at the first frame of each.
    pub fn new(expression: &str) -> Result<Self, FilterError> {
        let libpcap = Libpcap::get().ok_or(FilterError::LibraryMissing)?;
        Ok(Self { libpcap, expression: expression.to_owned(), programs: Vec::new() })
    }

    pub fn accepts(&mut self, frame: &Frame<'_>) -> Result<bool, FilterError> {
        if let Some((_, program)) = self.programs.iter().find(|(link, _)| *link == frame.link) {
            return Ok(program.accepts(frame.data, frame.wire_length));
        }
        let program = Handle::dead(self.libpcap, frame.link).and_then(|handle| handle.compile(&self.expression));
        self.programs.push((frame.link, program.map_err(FilterError::invalid(&self.expression))?));
        self.accepts(frame)
    }
}
