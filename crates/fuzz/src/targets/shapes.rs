//! Our reading of a regular expression, against PCRE2's.

use search::{Algorithm, Hits, Regex, RegexFlags, RegexLimits, RegexScratch, Shape};

use super::Work;

pub const SEEDS: [&str; 3] = [
    " (\\d\\d|x{2,3})-\\d{4} \n 12-3456 ",
    "(?i)[^]a-c\\x20]ev(?:il|en)\\b(?=.)\\W\nzEVIL!",
    "(?P<q>['\"])\\s*+java(?P=q)?\\1+?$\n' java'",
];

/// The input is a pattern, a line feed and a subject. A subject that matches must have the pattern's shape.
pub fn shapes() -> Work {
    let mut scratch = RegexScratch::new(RegexLimits::default());
    Box::new(move |input| {
        let (pattern, subject) = input.split_at(input.iter().take_while(|&&byte| byte != b'\n').count());
        let Ok(regex) = Regex::new(&String::from_utf8_lossy(pattern), RegexFlags::default()) else { return };
        if let Some(shape) = Shape::of(&regex)
            && let Ok(Some(_)) = regex.find(subject, 0, &mut scratch)
        {
            let mut hits = Hits::default();
            Algorithm::build_for_shapes(vec![shape]).scan(subject, &mut hits);
            assert!(hits.contains(0));
        }
    })
}
