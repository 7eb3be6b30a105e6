//! The queue of captures.

use std::path::PathBuf;
use std::time::SystemTime;

use engine::run::FeedSettings;

use super::Kind::{Flag, Number, Path};
use super::{Answer, Call, Command, Kind, command, counted};
use crate::Queue;
use crate::queue::Task;

const FILE: (&str, Kind) = ("filename", Path);
const LOGS: (&str, Kind) = ("output-dir", Path);
const TENANT: (&str, Kind) = ("tenant", Number);
const CONTINUOUS: (&str, Kind) = ("continuous", Flag);
const DELETE: (&str, Kind) = ("delete-when-done", Flag);

pub const COMMANDS: &[Command] = &[
    Command {
        required: 2,
        ..command(
            "pcap-file",
            &[FILE, LOGS, TENANT, CONTINUOUS, DELETE],
            "Queue a capture, or a folder of them",
            |call| add(call, false),
        )
    },
    Command {
        required: 2,
        ..command("pcap-file-continuous", &[FILE, LOGS, TENANT, DELETE], "Queue a folder to watch", |call| {
            add(call, true)
        })
    },
    command("pcap-file-number", &[], "How many are waiting", |call| Ok(queue(call)?.state().waiting.len().into())),
    command("pcap-file-list", &[], "Those that are waiting", list),
    command("pcap-current", &[], "The one being inspected, or None", current),
    command("pcap-last-processed", &[], "When the capture read last was changed, in ms since 1970", last_processed),
    command("pcap-interrupt", &[], "Stop reading the present capture or folder", interrupt),
];

fn queue(call: &Call<'_>) -> Result<&'static Queue, String> {
    Ok(call.sensor.queue().ok_or("the sensor has no queue of captures")?)
}

fn add(call: &Call<'_>, continuous: bool) -> Answer {
    let (queue, path, log_dir) = (queue(call)?, PathBuf::from(call.text(FILE.0)?), PathBuf::from(call.text(LOGS.0)?));
    if !path.exists() {
        return Err("filename does not exist".into());
    } else if !log_dir.is_dir() {
        return Err("output-dir does not exist".into());
    } else if call.arguments.get(TENANT.0).is_some_and(|tenant| tenant != 0) {
        return Err("tenant must be 0, as there is one set of rules".into());
    }
    let feed = FeedSettings {
        continuous: call.flag(CONTINUOUS.0, continuous)?,
        delete_when_done: call.flag(DELETE.0, queue.defaults.delete_when_done)?,
        ..queue.defaults.clone()
    };
    queue.add(Task { path, log_dir, feed }).map(|()| "Successfully added file to list".into())
}

fn list(call: &Call<'_>) -> Answer {
    Ok(counted("files", queue(call)?.state().waiting.iter().map(|task| task.path.to_string_lossy())))
}

fn current(call: &Call<'_>) -> Answer {
    Ok(queue(call)?.state().current.as_ref().map_or("None".into(), |path| path.to_string_lossy().into()))
}

fn last_processed(call: &Call<'_>) -> Answer {
    let since = queue(call)?.state().last_read.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    Ok((since.unwrap_or_default().as_millis() as u64).into())
}

fn interrupt(call: &Call<'_>) -> Answer {
    queue(call)?.interrupt();
    Ok("Interrupted".into())
}
