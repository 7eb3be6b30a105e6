//! Keywords that choose a buffer, measure it, or stand for a check on a particular one.

use super::row::{Builtin, keyword};
use super::{content, snort};
use crate::parse::value::{SIDES, choice, first_item, lookup, negation, unquoted};
use crate::parse::{Dialects, Draft, Fault, Result, Role, ensure};
use crate::{Buffer, Check, Content, Dialect, Digest, FieldTest, FileTest, IntTest, Keyword, KeywordKind, Side};

/// A keyword that follows a content in Suricata and Snort 2, and is a sticky buffer in Snort 3.
macro_rules! http_buffer {
    ($name:literal, $field:literal) => {
        keyword($name, concat!("Older spelling of ", $field, ": after a content, or before it in Snort 3"), |d, a| {
            http_buffer(d, $name, $field, a)
        })
        .optional()
        .role(Role::HttpBuffer)
    };
}

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("pkt_data", "Select the payload again", |d, _| d.select(Buffer::Payload, None, false)).bare(),
    keyword("frame", "Select a frame of a protocol", frame).suricata(),
    keyword("bsize", "The length of the buffer", bsize).suricata(),
    keyword("absent", "The buffer does not exist", absent).optional().suricata(),
    keyword("urilen", "The length of the HTTP URI", urilen).only(Dialects::NOT_SNORT3),
    keyword("uricontent", "A content in http.uri", uricontent).role(Role::Content).only(Dialects::NOT_SNORT3),
    http_buffer!("http_uri", "http.uri"),
    http_buffer!("http_raw_uri", "http.uri.raw"),
    http_buffer!("http_method", "http.method"),
    http_buffer!("http_header", "http.header"),
    http_buffer!("http_raw_header", "http.header.raw"),
    http_buffer!("http_cookie", "http.cookie"),
    http_buffer!("http_raw_cookie", "http.cookie").only(Dialects::SNORT),
    http_buffer!("http_client_body", "http.request_body"),
    http_buffer!("http_server_body", "http.response_body").suricata(),
    http_buffer!("http_stat_code", "http.stat_code"),
    http_buffer!("http_stat_msg", "http.stat_msg"),
    http_buffer!("http_user_agent", "http.user_agent").suricata(),
    http_buffer!("http_host", "http.host").suricata(),
    http_buffer!("http_raw_host", "http.host.raw").suricata(),
    keyword("filename", "Text in a file's name", |d, a| file_text(d, "file.name", a, false)).suricata(),
    keyword("fileext", "The extension of a file's name", |d, a| file_text(d, "file.name", a, true)).suricata(),
    keyword("filemagic", "Text in a file's type", |d, a| file_text(d, "file.magic", a, false)).suricata(),
    keyword("filesize", "The size of a file", filesize).suricata(),
    keyword("filemd5", "A file's MD5 is in a list", |d, a| file_digest(d, Digest::Md5, a)).suricata(),
    keyword("filesha1", "A file's SHA-1 is in a list", |d, a| file_digest(d, Digest::Sha1, a)).suricata(),
    keyword("filesha256", "A file's SHA-256 is in a list", |d, a| file_digest(d, Digest::Sha256, a)).suricata(),
];

/// Applies a keyword that came from the vocabulary.
pub(crate) fn protocol_keyword(draft: &mut Draft<'_, '_>, keyword: Keyword, argument: &str) -> Result {
    let name = keyword.canonical;
    match keyword.kind {
        KeywordKind::Value => {
            let argument = match draft.rule.dialect {
                Dialect::Snort3 => snort::protocol_argument(name, argument),
                _ => argument.into(),
            };
            draft.pending.content_is_latest = false;
            draft.rule.field_tests.push(FieldTest { keyword: name, argument });
            Ok(())
        }
        KeywordKind::Buffer { multi } => {
            let side = lookup(argument, &SIDES);
            // Snort 2 has `file_data:mime`, which changes nothing.
            if side.is_none() && !matches!(argument, "" | "mime") {
                let fault = Fault::new(format!("`{name}` selects a buffer and takes no value"));
                return Err(fault.suggest(format!("write `{name}; content:\"{}\";`", unquoted(argument))));
            }
            draft.select(Buffer::Field(name), side, multi)
        }
    }
}

fn frame(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let argument = unquoted(argument);
    let prefixed =
        argument.split_once('.').and_then(|(name, rest)| Some((draft.context.lexicon.protocol(name)?, rest)));
    let Some((protocol, name)) = prefixed.or(draft.rule.protocol.application.zip(Some(argument))) else {
        let fault = Fault::new(format!("the frame `{argument}` names no known protocol"));
        return Err(fault.suggest("name one in the rule's header, or before the frame as in `http1.request`"));
    };
    draft.select(Buffer::Frame([protocol, ".", name].concat().into()), None, false)
}

fn bsize(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    ensure!(draft.sticky().is_some() || draft.is_decoded(), "`bsize` needs a sticky buffer; the payload has `dsize`");
    draft.push(Check::Size { test: IntTest::parse(argument, &[])?, relative: false }, false)
}

fn absent(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let or_else = !argument.is_empty() && choice(argument, &[("or_else", true)])?;
    let place = draft.place(false);
    let first = matches!(draft.sticky(), Some(Buffer::Field(_))) && draft.checks(place).is_empty();
    ensure!(first, "`absent` must come straight after a protocol's sticky buffer");
    draft.push(Check::Absent { or_else }, false)
}

fn urilen(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (test, form) = first_item(argument);
    let raw = if form.is_empty() { !draft.is_suricata() } else { choice(form, &[("raw", true), ("norm", false)])? };
    let test = snort::inclusive_in_snort2(draft, test, u16::MAX.into())?;
    let place = draft.place_in(if raw { "http.uri.raw" } else { "http.uri" }, None);
    draft.checks(place).push(Check::Size { test, relative: false });
    Ok(())
}

fn uricontent(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    draft.push(Check::Content(content::literal(draft, argument)?), false)?;
    move_content(draft, "http.uri")
}

fn http_buffer(draft: &mut Draft<'_, '_>, keyword: &str, field: &'static str, argument: &str) -> Result {
    if draft.rule.dialect == Dialect::Snort3 {
        return snort::http_buffer(draft, keyword, field, argument);
    }
    ensure!(argument.is_empty(), "this keyword takes no value");
    move_content(draft, field)
}

fn move_content(draft: &mut Draft<'_, '_>, field: &'static str) -> Result {
    if draft.is_suricata() && (draft.sticky().is_some() || draft.is_decoded()) {
        let fault = Fault::new("a content modifier cannot be used while a sticky buffer is selected");
        return Err(fault.suggest(format!("put `{field};` before the content instead")));
    }
    let content = draft.take_content()?;
    ensure!(!content.rawbytes, "`rawbytes` applies only to the payload");
    draft.rule.is_for_http1 = true;
    let place = draft.place_in(field, None);
    draft.push_at(place, Check::Content(content))
}

/// In a `=>` rule, file keywords may start with a direction.
fn file_side(argument: &str) -> (Option<Side>, &str) {
    let (first, rest) = first_item(argument);
    lookup(first, &SIDES).map_or((None, argument), |side| (Some(side), rest))
}

fn file_text(draft: &mut Draft<'_, '_>, field: &'static str, argument: &str, extension: bool) -> Result {
    let (side, argument) = file_side(argument);
    let (negated, text) = negation(argument);
    let dot: &[u8] = if extension { b"." } else { b"" };
    let bytes = [dot, &content::decode(unquoted(text), true)?].concat().into();
    let place = draft.place_in(field, side);
    let content = Content { bytes, negated, nocase: true, endswith: extension, ..Content::default() };
    draft.checks(place).push(Check::Content(content));
    Ok(())
}

fn file_test(draft: &mut Draft<'_, '_>, argument: &str, test: impl FnOnce(&str) -> Result<FileTest>) -> Result {
    let (side, argument) = file_side(argument);
    draft.rule.file_side = side.or(draft.rule.file_side);
    draft.rule.file_tests.push(test(argument)?);
    Ok(())
}

fn filesize(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    file_test(draft, argument, |size| Ok(FileTest::Size(IntTest::parse(size, &[])?)))
}

fn file_digest(draft: &mut Draft<'_, '_>, algorithm: Digest, argument: &str) -> Result {
    draft.context.allow_file()?;
    file_test(draft, argument, |list| {
        let (negated, list) = negation(list);
        Ok(FileTest::Digest { algorithm, list: unquoted(list).into(), negated })
    })
}
