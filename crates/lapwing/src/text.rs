//! Text for a terminal.

use std::fmt::Write;

use indicatif::HumanCount;

/// Spells out the characters that would command a terminal or reorder the text around them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && character != '\t') {
            let _ = write!(safe, "{}", character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// `1 packet`, `12,000 packets`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(printable("é \x1b[2J\u{9b}\r\u{202e}"), r"é \u{1b}[2J\u{9b}\r\u{202e}");
    }
}
