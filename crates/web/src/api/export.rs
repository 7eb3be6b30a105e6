//! Every event that matches a search, as a file. It is sent a page at a time, so it may be of any size.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use store::{Query, Stored};
use tokio_stream::wrappers::ReceiverStream;

use super::request::{Asked, attachment, work};
use crate::Console;
use crate::record::Record;

const PAGE: usize = 2000;

/// The name of each column but the last, which is the summary, and where its value is.
const COLUMNS: &[(&str, &str)] = &[
    ("timestamp", "/timestamp"),
    ("sensor", "/host"),
    ("event_type", "/event_type"),
    ("src_ip", "/src_ip"),
    ("src_port", "/src_port"),
    ("dest_ip", "/dest_ip"),
    ("dest_port", "/dest_port"),
    ("proto", "/proto"),
    ("app_proto", "/app_proto"),
    ("flow_id", "/flow_id"),
    ("sid", "/alert/signature_id"),
    ("severity", "/alert/severity"),
    ("category", "/alert/category"),
    ("action", "/alert/action"),
];

/// Writes a page of events, given whether any came before them.
type Encode = fn(&[Stored], bool) -> io::Result<Vec<u8>>;

pub async fn csv(State(console): State<Arc<Console>>, asked: Asked) -> impl IntoResponse {
    let names: Vec<&str> = COLUMNS.iter().map(|(name, _)| *name).collect();
    // The byte order mark tells a spreadsheet that this is UTF-8.
    let start = format!("\u{feff}{},summary\r\n", names.join(","));
    (attachment("text/csv; charset=utf-8", "events.csv"), stream(console, asked.query, start, csv_rows, ""))
}

pub async fn json(State(console): State<Arc<Console>>, asked: Asked) -> impl IntoResponse {
    (attachment("application/json", "events.json"), stream(console, asked.query, "[".into(), json_items, "\n]\n"))
}

fn stream(console: Arc<Console>, query: Query, start: String, encode: Encode, end: &'static str) -> Body {
    let (sender, receiver) = tokio::sync::mpsc::channel::<io::Result<Vec<u8>>>(1);
    tokio::spawn(async move {
        let (mut next, mut has_any) = (Some(Query { limit: PAGE, ..query }), false);
        sender.send(Ok(start.into())).await?;
        while let Some(query) = next.take() {
            let page = work(console.clone(), move |console| {
                let page = console.store.search(&query)?;
                let next = page.next.map(|next| Query { before: Some(next), ..query });
                Ok((encode(&page.items, has_any), has_any || !page.items.is_empty(), next))
            });
            // An error breaks the download off, so that it cannot pass for a whole one.
            let bytes;
            (bytes, has_any, next) =
                page.await.unwrap_or_else(|refusal| (Err(io::Error::other(refusal.1)), true, None));
            sender.send(bytes).await?;
        }
        sender.send(Ok(end.into())).await
    });
    Body::from_stream(ReceiverStream::new(receiver))
}

fn json_items(events: &[Stored], is_continued: bool) -> io::Result<Vec<u8>> {
    let separators = std::iter::once(if is_continued { ",\n" } else { "\n" }).chain(std::iter::repeat(",\n"));
    Ok(separators.zip(events).flat_map(|(separator, event)| [separator, &event.json]).collect::<String>().into())
}

fn csv_rows(events: &[Stored], _: bool) -> io::Result<Vec<u8>> {
    let mut builder = csv::WriterBuilder::new();
    let mut rows =
        builder.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for record in events.iter().map(Record::of) {
        let cells = COLUMNS.iter().map(|(_, pointer)| record.text(pointer)).chain([record.summary()]);
        rows.write_record(cells.map(|cell| inert(&cell)))?;
    }
    rows.into_inner().map_err(|error| error.into_error())
}

/// Text that a spreadsheet will not take for a formula, even one that splits cells at semicolons.
fn inert(text: &str) -> String {
    let (mut inert, mut may_start_cell) = (String::new(), true);
    for character in text.chars() {
        if may_start_cell && matches!(character, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            inert.push('\'');
        }
        let is_blank = character.is_whitespace() || character.is_control();
        may_start_cell = character == ';' || (may_start_cell && (is_blank || character == '"'));
        inert.push(if character.is_control() { ' ' } else { character });
    }
    inert
}
