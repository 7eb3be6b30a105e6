//! Checks that read numbers, lengths and encodings out of a buffer.

use super::row::{Builtin, keyword};
use crate::parse::value::{
    COMPARISONS, c_number, choice, first_item, first_word, items, lookup, negation, number, number_in, required,
    settings, unexpected,
};
use crate::parse::{Dialects, Draft, Fault, Result, Role, ensure};
use crate::{
    Asn1, Base64Decode, ByteExtract, ByteJump, ByteMath, ByteOperator, ByteTest, Check, Comparison, Encoding, Entropy,
    EntropyTest, IsDataAt, JumpOrigin, MathOperator, NumberRead, Operand,
};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("byte_test", "Compare a number in the buffer with a value", byte_test).role(Role::Check),
    keyword("byte_jump", "Move the cursor by a number in the buffer", byte_jump).role(Role::Check),
    keyword("byte_extract", "Keep a number in the buffer as a variable", byte_extract).role(Role::Check),
    keyword("byte_math", "Calculate a variable from a number in the buffer", byte_math).role(Role::Check),
    keyword("isdataat", "The buffer reaches, or does not reach, a position", isdataat).role(Role::Check),
    keyword("base64_decode", "Decode part of the buffer for base64_data", base64_decode).optional().role(Role::Check),
    keyword("base64_data", "Select what base64_decode produced", |d, _| d.select_decoded()).bare(),
    keyword("entropy", "Compare the buffer's Shannon entropy with a value", entropy).suricata(),
    keyword("asn1", "Look for malformed ASN.1", asn1),
    keyword("ber_data", "Snort 3: move into the BER element at the cursor", |d, a| {
        d.push(Check::BerData { tag: number(a)? }, true)
    })
    .only(Dialects::SNORT3),
    keyword("ber_skip", "Snort 3: move past the BER element at the cursor", ber_skip).only(Dialects::SNORT3),
];

const LONGEST_BINARY: i64 = 8;
/// The octal digits of the largest 64-bit number, and a leading zero.
const LONGEST_TEXT: i64 = 23;
const RADIXES: [(&str, u8); 3] = [("hex", 16), ("dec", 10), ("oct", 8)];

/// The options that all four `byte_*` keywords take.
#[derive(Default)]
struct Format {
    relative: bool,
    order: Option<Encoding>,
    text: bool,
    radix: Option<u8>,
    bitmask: Option<u32>,
}

impl Format {
    /// Takes one option, or refuses it, naming the keyword's `own` among those expected.
    fn take(&mut self, name: &str, value: &str, own: &[&str]) -> Result {
        let name = name.to_ascii_lowercase();
        let name = name.as_str();
        match (name, value) {
            ("relative", "") => self.relative = true,
            ("big", "") | ("endian", "big") => self.order = Some(Encoding::BigEndian),
            ("little", "") | ("endian", "little") => self.order = Some(Encoding::LittleEndian),
            ("dce", "") | ("endian", "dce") => self.order = Some(Encoding::Dce),
            ("string", "") => self.text = true,
            ("string", _) => (self.text, self.radix) = (true, Some(choice(value, &RADIXES)?)),
            ("hex" | "dec" | "oct", "") => self.radix = lookup(name, &RADIXES),
            ("bitmask", _) => self.bitmask = Some(number(value)?).filter(|&mask| mask != 0),
            _ => {
                let shared = ["relative", "big", "little", "dce", "string", "hex", "dec", "oct", "bitmask"];
                return Err(unexpected(name, &[own, &shared].concat()));
            }
        }
        Ok(())
    }

    fn read(&self, draft: &Draft<'_, '_>, length: &str, offset: &str, default_radix: u8) -> Result<NumberRead> {
        ensure!(self.text || self.radix.is_none(), "`hex`, `dec` and `oct` need `string` too");
        let (longest, encoding) = match self.text {
            true => (LONGEST_TEXT, Encoding::Text { radix: self.radix.unwrap_or(default_radix) }),
            false => (LONGEST_BINARY, self.order.unwrap_or(Encoding::BigEndian)),
        };
        Ok(NumberRead {
            length: draft.operand(length, |text| number_in(text, 0..=longest))?,
            offset: draft.operand(offset, signed)?,
            relative: self.relative,
            encoding,
            bitmask: self.bitmask,
        })
    }
}

fn signed(text: &str) -> Result<i64> {
    i32::try_from(c_number(text)?).map(i64::from).map_err(|_| Fault::new(format!("{text} is out of range")))
}

fn any_bits(text: &str) -> Result<i64> {
    c_number(text).map(|value| value as i64)
}

fn multiplier(text: &str) -> Result<u16> {
    Ok(number_in(text, 1..=u16::MAX.into())? as u16)
}

/// The first `N` items, and the options after them.
fn positional<'t, const N: usize>(
    argument: &'t str,
    usage: &str,
) -> Result<([&'t str; N], impl Iterator<Item = (&'t str, &'t str)>)> {
    let mut rest = items(argument);
    let leading = std::array::from_fn(|_| rest.next().unwrap_or_default());
    ensure!(!leading.contains(&""), "expected `{usage}`");
    Ok((leading, rest.map(first_word)))
}

fn byte_test(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let ([length, operator, value, offset], options) = positional(argument, "bytes, operator, value, offset")?;
    let mut format = Format::default();
    for (name, value) in options {
        format.take(name, value, &[])?;
    }
    let (negated, operator) = negation(operator);
    let operator = match operator {
        "&" => ByteOperator::And,
        "^" => ByteOperator::Xor,
        "" => ByteOperator::Compare(Comparison::Equal),
        _ => ByteOperator::Compare(choice(operator, &COMPARISONS)?),
    };
    let (read, value) = (format.read(draft, length, offset, 0)?, draft.operand(value, any_bits)?);
    draft.push(Check::ByteTest(ByteTest { read, operator, negated, value }), read.relative)
}

fn byte_jump(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let ([length, offset], options) = positional(argument, "bytes, offset")?;
    let mut format = Format::default();
    let (mut times, mut align, mut from, mut post_offset) = (1, false, JumpOrigin::AfterNumber, Operand::Literal(0));
    for (name, value) in options {
        match name {
            "multiplier" => times = multiplier(value)?,
            "align" => align = true,
            "from_beginning" | "from_end" => {
                ensure!(from == JumpOrigin::AfterNumber, "give only one of `from_beginning` and `from_end`");
                from = if name == "from_end" { JumpOrigin::End } else { JumpOrigin::Beginning };
            }
            "post_offset" => post_offset = draft.operand(value, signed)?,
            _ => format.take(name, value, &["multiplier", "align", "from_beginning", "from_end", "post_offset"])?,
        }
    }
    let read = format.read(draft, length, offset, 0)?;
    draft.push(Check::ByteJump(ByteJump { read, multiplier: times, align, from, post_offset }), read.relative)
}

fn byte_extract(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let ([length, offset, variable], options) = positional(argument, "bytes, offset, name")?;
    let mut format = Format::default();
    let (mut times, mut align) = (1, 1);
    for (name, value) in options {
        match name {
            "multiplier" => times = multiplier(value)?,
            "align" => align = choice(value, &[("2", 2), ("4", 4)])?,
            _ => format.take(name, value, &["multiplier", "align"])?,
        }
    }
    let read = format.read(draft, length, offset, 10)?;
    let slot = draft.define(variable)?;
    draft.push(Check::ByteExtract(ByteExtract { read, multiplier: times, align, slot }), read.relative)
}

fn byte_math(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    use MathOperator::{Add, Divide, Multiply, ShiftLeft, ShiftRight, Subtract};
    const OPERATORS: [(&str, MathOperator); 6] =
        [("+", Add), ("-", Subtract), ("*", Multiply), ("/", Divide), ("<<", ShiftLeft), (">>", ShiftRight)];
    const NEEDED: [&str; 5] = ["bytes", "offset", "oper", "rvalue", "result"];
    let mut format = Format::default();
    let mut values = [None; NEEDED.len()];
    for (name, value) in settings(argument) {
        match NEEDED.iter().position(|&needed| needed == name) {
            Some(index) => values[index] = Some(value),
            None => format.take(name, value, &NEEDED)?,
        }
    }
    let [length, offset, operator, value, result] = std::array::from_fn(|index| required(values[index], NEEDED[index]));
    let read = format.read(draft, length?, offset?, 10)?;
    let (operator, value) = (choice(operator?, &OPERATORS)?, draft.operand(value?, any_bits)?);
    let slot = draft.define(result?)?;
    draft.push(Check::ByteMath(ByteMath { read, operator, value, slot }), read.relative)
}

fn isdataat(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (count, options) = first_item(argument);
    let (negated, count) = negation(count);
    let count = draft.operand(count, |text| number_in(text, 0..=u16::MAX.into()))?;
    let mut relative = false;
    for option in items(options) {
        relative |= choice(option, &[("relative", true), ("rawbytes", false)])?;
    }
    let comparison = if relative && draft.is_suricata() { Comparison::GreaterOrEqual } else { Comparison::Greater };
    draft.push(Check::IsDataAt(IsDataAt { count, relative, comparison, negated }), relative)
}

fn base64_decode(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let mut decode = Base64Decode::default();
    let mut words = items(argument).flat_map(str::split_whitespace);
    while let Some(word) = words.next() {
        match word {
            "bytes" => decode.bytes = number(words.next().unwrap_or_default())?,
            "offset" => decode.offset = number(words.next().unwrap_or_default())?,
            "relative" => decode.relative = true,
            _ => return Err(unexpected(word, &["bytes", "offset", "relative"])),
        }
    }
    draft.push(Check::Base64Decode(decode), true)
}

fn entropy(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (mut bytes, mut offset, mut test) = (0, 0, None);
    for (name, value) in settings(argument) {
        match name {
            "bytes" => bytes = number(value)?,
            "offset" => offset = number(value)?,
            "value" => test = Some(entropy_test(value)?),
            _ => return Err(unexpected(name, &["bytes", "offset", "value"])),
        }
    }
    draft.push(Check::Entropy(Entropy { bytes, offset, test: required(test, "value")? }), false)
}

fn entropy_test(text: &str) -> Result<EntropyTest> {
    let real = |text: &str| {
        let value = text.trim().parse::<f64>().ok().filter(|value| value.is_finite());
        value.ok_or_else(|| Fault::new(format!("`{}` is not a number", text.trim())))
    };
    if let Some((comparison, rest)) = COMPARISONS.iter().find_map(|&(sign, is)| Some((is, text.strip_prefix(sign)?))) {
        return Ok(EntropyTest::Compare(comparison, real(rest)?));
    }
    let (negated, text) = negation(text);
    let Some((low, high)) = text.split_once("<>").or(text.split_once('-')) else {
        return Ok(EntropyTest::Compare(if negated { Comparison::NotEqual } else { Comparison::Equal }, real(text)?));
    };
    let (low, high) = (real(low)?, real(high)?);
    ensure!(low.total_cmp(&high).is_lt(), "the range {text} is empty");
    Ok(EntropyTest::Range { low, high, negated })
}

fn asn1(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const OPTIONS: [&str; 5] =
        ["bitstring_overflow", "double_overflow", "oversize_length", "absolute_offset", "relative_offset"];
    let mut asn1 = Asn1::default();
    let mut words = items(argument).flat_map(str::split_whitespace);
    while let Some(word) = words.next() {
        match word {
            "bitstring_overflow" => asn1.bitstring_overflow = true,
            "double_overflow" => asn1.double_overflow = true,
            "oversize_length" => asn1.oversize_length = Some(number(words.next().unwrap_or_default())?),
            "absolute_offset" | "relative_offset" => {
                asn1.offset = number(words.next().unwrap_or_default())?;
                asn1.relative = word == "relative_offset";
            }
            _ => return Err(unexpected(word, &OPTIONS)),
        }
    }
    draft.push(Check::Asn1(asn1), false)
}

fn ber_skip(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (tag, option) = first_item(argument);
    let optional = !option.is_empty() && choice(option, &[("optional", true)])?;
    draft.push(Check::BerSkip { tag: number(tag)?, optional }, true)
}
