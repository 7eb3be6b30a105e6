//! The files of the page, built into the program.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = files![
    "index.html", "style.css", "icon.svg", "main.js", "api.js", "chart.js", "dom.js", "format.js", "list.js", "route.js",
    "toolbar.js", "triage.js", "screens/event.js", "screens/health.js", "screens/inbox.js", "screens/overview.js",
    "screens/payload.js", "screens/search.js", "screens/sensors.js", "screens/trouble.js",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        routes.route(&path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    })
}
