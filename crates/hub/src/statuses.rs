//! Copies the sensors' statuses to the console's store. Every hub reads them all, so that each store lists every sensor.

use cluster::Topic;
use cluster::format::Status;
use cluster::kafka::rdkafka::Message;
use cluster::kafka::rdkafka::message::OwnedMessage;
use store::Store;

use crate::Error;
use crate::kafka::{Reader, Site};

/// A real one has a few hundred bytes.
const LARGEST_STATUS: usize = 64 << 10;

pub fn run(site: &Site<'_>, store: &Store) -> Result<(), Error> {
    let reader = Reader::from_start(site, Topic::Sensors)?;
    let mut has_warned = false;
    loop {
        let mut statuses = Vec::new();
        for message in reader.batch()? {
            match read(&message) {
                Ok(status) => statuses.push(status),
                Err(_) if has_warned => {}
                Err(reason) => {
                    log::warn!("a sensor is not listed, as its status cannot be read: {reason}");
                    has_warned = true;
                }
            }
        }
        if !statuses.is_empty() {
            site.shift.persist(|| Ok(store.set_statuses(&statuses)?))?;
        }
    }
}

fn read(message: &OwnedMessage) -> Result<store::Status, String> {
    let sensor = String::from_utf8_lossy(message.key().unwrap_or_default()).into_owned();
    let checked = |value: &[u8]| match Status::decode(value) {
        _ if value.len() > LARGEST_STATUS => Err("it is too long".to_owned()),
        Ok(_) => Ok(String::from_utf8_lossy(value).into_owned()),
        Err(error) => Err(error.to_string()),
    };
    let json = message.payload().map(checked).transpose()?;
    Ok(store::Status { sensor, heard: message.timestamp().to_millis().unwrap_or(0), json })
}
