//! Telling a service manager how the sensor is doing, as `sd_notify(3)` describes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Sends lines such as `READY=1`, if a manager is listening.
pub fn notify(state: &str) {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty()) else { return };
    let send = || {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(state.as_bytes(), &address(&name)?)
    };
    if let Err(error) = send() {
        log::warn!("cannot notify the service manager at {}: {error}", name.display());
    }
}

/// Says that a reload has begun. `READY=1` ends it.
pub(crate) fn reloading() {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now().map(std::time::Duration::from).unwrap_or_default();
    notify(&format!("RELOADING=1\nMONOTONIC_USEC={}", now.as_micros()));
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}
