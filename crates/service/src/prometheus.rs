//! The counters at `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use engine::Engine;
use engine::run::Snapshot;
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode};
use protocols::{BadOption, Options};
use tokio::sync::Semaphore;

use crate::{Sensor, failed};

const DEFAULT_PORT: u16 = 9917;
/// Further connections wait to be accepted.
const MOST_CONNECTIONS: usize = 32;
/// How long a connection may last. Each serves one request.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most bytes of a request's head.
const LARGEST_REQUEST: usize = 16 << 10;
/// How the names of counters that can fall end.
const GAUGES: [&str; 6] = ["kafka.waiting", "kafka.spool_bytes", "memuse", ".active", ".active_sessions", "_pkt_size"];

/// Where to listen, if the settings turn the endpoint on.
pub fn address(options: &dyn Options) -> Result<Option<SocketAddr>, BadOption> {
    let on_loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let parse = |text: &str| text.parse().map(on_loopback).or_else(|_| text.parse()).ok();
    let address =
        options.parsed("prometheus.listen", "a port, or an address and port such as 127.0.0.1:9917", parse)?;
    Ok(options.flag("prometheus.enabled", false)?.then(|| address.unwrap_or(on_loopback(DEFAULT_PORT))))
}

/// A port that is open, and not yet answered.
pub struct Endpoint(TcpListener);

impl Endpoint {
    pub fn bind(address: SocketAddr) -> std::io::Result<Self> {
        TcpListener::bind(address).map(Self).map_err(failed(format!("serve metrics on {address}")))
    }

    pub fn serve(self, sensor: &'static Sensor) -> Result<(), Box<dyn Error>> {
        log::info!("metrics are at http://{}/metrics", self.0.local_addr()?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        self.0.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.0) })?;
        Ok(crate::spawn("metrics", move || {
            sensor.await_workers();
            runtime.block_on(accept(listener, sensor.engine));
        })?)
    }
}

async fn accept(listener: tokio::net::TcpListener, engine: &'static Engine) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Such as for want of descriptors, which may pass.
            tokio::time::sleep(engine::Control::POLL_INTERVAL).await;
            continue;
        };
        let service = hyper::service::service_fn(move |request| async move { answer(&request, engine) });
        let stream = hyper_util::rt::TokioIo::new(stream);
        let connection =
            http1::Builder::new().keep_alive(false).max_buf_size(LARGEST_REQUEST).serve_connection(stream, service);
        tokio::spawn(async move { (tokio::time::timeout(PATIENCE, connection).await, drop(place)) });
    }
}

fn answer<B>(request: &Request<B>, engine: &Engine) -> hyper::http::Result<Response<String>> {
    let (status, text) = match (request.uri().path(), request.method()) {
        ("/metrics", &Method::GET | &Method::HEAD) => {
            (StatusCode::OK, render(&engine.snapshot()) + &render_interfaces(engine))
        }
        ("/metrics", _) => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".to_owned()),
        _ => (StatusCode::NOT_FOUND, "the counters are at /metrics\n".to_owned()),
    };
    Response::builder().status(status).header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8").body(text)
}

fn render(snapshot: &Snapshot) -> String {
    let mut gauges = vec![("uptime_seconds", snapshot.uptime)];
    gauges.extend(snapshot.rules.iter().flat_map(|rules| {
        [
            ("rules_loaded", rules.loaded),
            ("rules_failed", rules.failed),
            ("rules_skipped", rules.skipped),
            ("rules_last_reload_timestamp_seconds", rules.last_reload.seconds()),
        ]
    }));
    let counters =
        snapshot.totals.iter().map(|(name, value)| (&name[..], *value, GAUGES.iter().any(|end| name.ends_with(end))));
    // Two counters may differ only in characters that a metric's name cannot have.
    let mut metrics: BTreeMap<(String, &str), u64> = BTreeMap::new();
    for (name, value, is_gauge) in counters.chain(gauges.into_iter().map(|(name, value)| (name, value, true))) {
        let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let (kind, ending) = if is_gauge { ("gauge", "") } else { ("counter", "_total") };
        *metrics.entry((format!("lapwing_{}{ending}", name.trim_end_matches("_total")), kind)).or_default() += value;
    }
    metrics.iter().map(|((name, kind), value)| format!("# TYPE {name} {kind}\n{name} {value}\n")).collect()
}

fn render_interfaces(engine: &Engine) -> String {
    let mut families: BTreeMap<(&str, &str), String> = BTreeMap::new();
    for interface in engine.interfaces() {
        let label = interface.name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let mut add = |name, kind, more_labels: &str, value: u64| {
            *families.entry((name, kind)).or_default() +=
                &format!("{name}{{interface=\"{label}\"{more_labels}}} {value}\n");
        };
        add("lapwing_interface_up", "gauge", "", interface.is_up().into());
        add("lapwing_interface_received_total", "counter", "", interface.received.get());
        for (place, count) in interface.lost() {
            add("lapwing_interface_lost_total", "counter", &format!(",place=\"{place}\""), count);
        }
    }
    families.iter().map(|((name, kind), samples)| format!("# TYPE {name} {kind}\n{samples}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_get_names_and_types_that_prometheus_accepts() {
        let totals = [("flow.total", 3), ("app_layer.flow.ftp-data", 2), ("tcp.reassembly_memuse", 7)];
        let totals = totals.map(|(name, value)| (name.into(), value)).to_vec();
        let expected = "\
            # TYPE lapwing_app_layer_flow_ftp_data_total counter\nlapwing_app_layer_flow_ftp_data_total 2\n\
            # TYPE lapwing_flow_total counter\nlapwing_flow_total 3\n\
            # TYPE lapwing_tcp_reassembly_memuse gauge\nlapwing_tcp_reassembly_memuse 7\n\
            # TYPE lapwing_uptime_seconds gauge\nlapwing_uptime_seconds 5\n";
        assert_eq!(render(&Snapshot { uptime: 5, totals, threads: Vec::new(), rules: None }), expected);
    }
}
