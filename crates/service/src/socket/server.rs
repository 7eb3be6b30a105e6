//! The listening end. Each client has a thread, so that a slow command or an idle client holds up no other.

use std::fs;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use platform::{UnixListener, UnixStream};
use serde_json::{Value, json};

use super::{commands, receive};
use crate::{Sensor, failed};

const MOST_CLIENTS: usize = 64;
const LARGEST_REQUEST: u64 = 1 << 20;
/// How long a client may take to name its version, or to take an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// A socket that exists, and is not yet answered.
pub struct Listener {
    socket: UnixListener,
    serving: Serving,
}

/// Dropping it removes the socket, once the commands under way have been answered.
pub struct Serving {
    path: PathBuf,
    /// Read for as long as a command is under way.
    busy: Arc<RwLock<()>>,
}

impl Listener {
    /// Replaces a socket that a crash left behind, but not one that is in use. Its owner and group may connect.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let bind = || {
            if platform::is_socket(path)
                && UnixStream::connect(path).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
            {
                fs::remove_file(path)?;
            }
            let socket = UnixListener::bind(path)?;
            platform::set_mode(0o660, |permissions| fs::set_permissions(path, permissions)).map(|()| socket)
        };
        let socket = bind().map_err(failed(format!("take commands on {}", path.display())))?;
        Ok(Self { socket, serving: Serving { path: path.to_owned(), busy: Arc::default() } })
    }

    pub fn serve(self, sensor: &'static Sensor) -> io::Result<Serving> {
        let (Self { socket, serving }, clients) = (self, Arc::new(()));
        log::info!("taking commands on {}", serving.path.display());
        let busy = serving.busy.clone();
        let admit = move |stream: io::Result<UnixStream>| {
            let mut stream = stream?;
            stream.set_write_timeout(Some(PATIENCE))?;
            if Arc::strong_count(&clients) > MOST_CLIENTS {
                return send(&mut stream, Err(format!("there are {MOST_CLIENTS} clients already")), "\n");
            }
            let (place, busy) = (clients.clone(), busy.clone());
            crate::spawn("command", move || {
                converse(stream, sensor, &busy).unwrap_or_else(|error| log::debug!("a client was dropped: {error}"));
                drop(place);
            })
        };
        crate::spawn("socket", move || {
            sensor.await_workers();
            for error in socket.incoming().map(admit).filter_map(Result::err) {
                log::debug!("a client was refused: {error}");
                std::thread::sleep(engine::Control::POLL_INTERVAL);
            }
        })?;
        Ok(serving)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        // Without privileges this may fail. The next start then finds that nothing listens.
        let _ = fs::remove_file(&self.path);
        drop(self.busy.write());
    }
}

fn converse(stream: UnixStream, sensor: &'static Sensor, busy: &RwLock<()>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut stream = BufReader::new(stream);
    let Some(greeting) = next_request(&mut stream)? else { return Ok(()) };
    let ending = match greeting["version"].as_str() {
        Some("0.1") => "",
        Some("0.2") => "\n",
        _ => return send(stream.get_mut(), Err(r#"begin with {"version": "0.2"}"#.to_owned()), "\n"),
    };
    stream.get_mut().write_all(format!("{}{ending}", json!({ "return": "OK" })).as_bytes())?;
    stream.get_ref().set_read_timeout(None)?;
    while let Some(request) = next_request(&mut stream)? {
        let _under_way = busy.read().unwrap_or_else(PoisonError::into_inner);
        send(stream.get_mut(), commands::run(sensor, &request), ending)?;
    }
    Ok(())
}

/// After a request that cannot be read there is no telling where the next begins, so the client is told and dropped.
fn next_request(stream: &mut BufReader<UnixStream>) -> io::Result<Option<Value>> {
    receive(&mut *stream, LARGEST_REQUEST)
        .or_else(|error| send(stream.get_mut(), Err(format!("bad request: {error}")), "\n").and(Err(error)))
}

fn send(stream: &mut UnixStream, answer: commands::Answer, ending: &str) -> io::Result<()> {
    let (message, verdict) = answer.map_or_else(|refusal| (refusal.into(), "NOK"), |message| (message, "OK"));
    stream.write_all(format!("{}{ending}", json!({ "message": message, "return": verdict })).as_bytes())
}
