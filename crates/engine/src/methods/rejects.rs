//! `--reject-dev` and `host-mode`: rejects that do not go back the way their cause came.

use protocols::Options;

use super::Opener;
use crate::Error;

/// Has the ports that `open` gives send their rejects where the settings say.
pub(crate) fn with_reject_outlet(open: Opener, options: &dyn Options) -> Result<Opener, Error> {
    let device = options.text("reject-dev").map(str::to_owned);
    let routes = options.choice("host-mode", &[("auto", false), ("sniffer-only", false), ("router", true)], false)?;
    if device.is_none() && !routes { Ok(open) } else { diverted(open, device) }
}

#[cfg(target_os = "linux")]
fn diverted(open: Opener, device: Option<String>) -> Result<Opener, Error> {
    Ok(Box::new(move |interfaces| {
        let outlet = capture::live::RejectOutlet::open(device.as_deref())?;
        Ok(open(interfaces)?.into_iter().map(|port| port.rejecting_by(&outlet)).collect())
    }))
}

#[cfg(not(target_os = "linux"))]
fn diverted(_: Opener, _: Option<String>) -> Result<Opener, Error> {
    Err(Error::Capture("--reject-dev and `host-mode: router` need Linux".to_owned()))
}
