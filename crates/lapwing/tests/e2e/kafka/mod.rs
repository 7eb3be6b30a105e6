//! A sensor's end of Kafka, against a real broker. `site.rs` has the broker and reads its topics.

mod outages;
mod records;
mod rules;
mod security;
mod site;
