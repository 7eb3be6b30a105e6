//! Measures ingest and questions over a large store, and prints a Markdown table.
//!
//!     cargo run --release -p lapwing-store --example store-bench -- [EVENTS [FOLDER]]

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lapwing_store::{Log, Query, Retention, Span, Store, View};

const EVENTS: u64 = 5_000_000;
/// The log is written and imported in parts, as rotation would leave it.
const EVENTS_PER_FILE: u64 = 500_000;
const START: i64 = 1_700_000_000;
const SECONDS: i64 = 86_400;
const TARGET_RATE: f64 = 50_000.0;
const TARGET_TIME: Duration = Duration::from_millis(500);

const INBOX_SEARCHES: &[&str] = &["", "host:10.0.1.77", "host:10.9.9.9", "severity:1", "trojan", "site77.example"];
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "", "host:10.0.1.77", "dest:198.18.64.0/20", "port:443", "port:41234", "rule:2000400", "flow:1", "firefox",
    "site19000.example", "site190*", "nowhere.invalid", "host:10.0.1.77 type:http firefox", "type:dns port:443",
];

/// Writes flows much as a sensor logs them: a lookup, then HTTP or TLS, alerts on some, and a flow record.
struct Traffic {
    state: u64,
    written: u64,
    total: u64,
}

impl Traffic {
    fn random(&mut self) -> u64 {
        self.state ^= self.state << 13;
        self.state ^= self.state >> 7;
        self.state ^= self.state << 17;
        self.state >> 13
    }

    /// Low numbers are much the commonest, as a few hosts, sites and rules are.
    fn skewed(&mut self, count: u64) -> u64 {
        let share = (self.random() % 1_000_000) as f64 / 1e6;
        (share.powi(4) * count as f64) as u64
    }

    fn write_flow(&mut self, out: &mut impl Write) -> io::Result<()> {
        let (host, site, rule, id) = (self.skewed(2000), self.skewed(20_000), self.skewed(500), self.random());
        let (client, server) =
            (format!("10.0.{}.{}", host / 250, host % 250), format!("198.18.{}.{}", site / 250, site % 250));
        let (name, port) = (format!("www.site{site}.example"), if id % 3 == 0 { 80 } else { 443 });
        let micros = START * 1_000_000 + (self.written as f64 / self.total as f64 * SECONDS as f64 * 1e6) as i64;
        let time = Timestamp::from_microsecond(micros).map_err(io::Error::other)?;
        let time = time.strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string();
        let question = format!(
            r#""version":3,"tx_id":0,"id":{},"flags":"100","rd":true,"opcode":0,"rcode":"NOERROR","queries":[{{"rrname":"{name}","rrtype":"A"}}]"#,
            id % 65_536
        );
        let answer = format!(
            r#""answers":[{{"rrname":"{name}","rrtype":"A","ttl":300,"rdata":"{server}"}}],"grouped":{{"A":["{server}"]}}"#
        );
        let (protocol, transaction) = match port {
            80 => (
                "http",
                format!(
                    r#""http":{{"hostname":"{name}","url":"/assets/{:x}/index.html?page={}","http_user_agent":"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0","http_content_type":"text/html","http_method":"GET","protocol":"HTTP/1.1","status":200,"length":5120}}"#,
                    id >> 20,
                    id % 100
                ),
            ),
            _ => (
                "tls",
                format!(
                    r#""tls":{{"sni":"{name}","version":"TLS 1.3","ja3":{{"hash":"{:032x}","string":"771,4865-4866-4867-49195-49199-49196-49200-52393-52392-49171-49172-156-157-47-53,0-23-65281-10-11-35-16-5-13-18-51-45-43-27,29-23-24,0"}},"ja4":"t13d1516h2_8daaf6152771_{:012x}"}}"#,
                    host % 40,
                    host % 40
                ),
            ),
        };
        let totals = format!(
            r#""app_proto":"{protocol}","flow":{{"pkts_toserver":14,"pkts_toclient":22,"bytes_toserver":1649,"bytes_toclient":28150,"start":"{time}","end":"{time}","age":2,"state":"closed","reason":"timeout"}}"#
        );
        let mut record = |kind: &str, id: u64, (dest, dest_port, transport): (&str, u16, &str), body: String| {
            self.written += 1;
            writeln!(
                out,
                r#"{{"timestamp":"{time}","flow_id":{id},"in_iface":"eth0","event_type":"{kind}","src_ip":"{client}","src_port":{},"dest_ip":"{dest}","dest_port":{dest_port},"proto":"{transport}","ip_v":4,"pkt_src":"wire/pcap",{body}}}"#,
                32_768 + id % 28_000
            )
        };
        let (resolver, peer) = (("10.255.0.53", 53, "UDP"), (server.as_str(), port, "TCP"));
        record("dns", id / 2, resolver, format!(r#""dns":{{"type":"request",{question}}}"#))?;
        record("dns", id / 2, resolver, format!(r#""dns":{{"type":"response",{question},{answer}}}"#))?;
        if id % 5 == 0 {
            let class = ["TROJAN", "POLICY", "INFO", "SCAN"][rule as usize % 4];
            let alert = format!(
                r#""alert":{{"action":"allowed","gid":1,"signature_id":{},"rev":1,"signature":"ET {class} Suspicious request of kind {rule} to an outside host","category":"Potentially Bad Traffic","severity":{},"metadata":{{"confidence":["High"],"created_at":["2020_01_03"],"deployment":["Perimeter"]}}}}"#,
                2_000_000 + rule,
                3 - rule % 3
            );
            record("alert", id, peer, format!("{alert},{transaction},{totals}"))?;
        }
        record(protocol, id, peer, transaction)?;
        record(
            "flow",
            id,
            peer,
            format!(
                r#"{totals},"tcp":{{"tcp_flags":"1b","syn":true,"fin":true,"psh":true,"ack":true,"state":"closed"}}"#
            ),
        )
    }
}

/// Prints a row for the first answer to a question, which says how many rows it has and whether it is whole.
fn measure(
    name: &str,
    ask: impl FnOnce() -> Result<(usize, bool), lapwing_store::Error>,
) -> Result<(), lapwing_store::Error> {
    let start = Instant::now();
    let (rows, is_whole) = ask()?;
    let (time, note) = (start.elapsed(), if is_whole { "" } else { ", cut short" });
    let ratio = TARGET_TIME.div_duration_f64(time);
    println!("| {name} | {:.1} ms, {rows} rows{note} | {ratio:.1} |", time.as_secs_f64() * 1e3);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let total = args.next().map_or(Ok(EVENTS), |count| count.parse())?;
    let folder = tempfile::tempdir_in(args.next().map_or_else(std::env::temp_dir, Into::into))?;
    let (log, database) = (folder.path().join("eve.json"), folder.path().join("store.db"));
    let store = Store::open(&database, Retention::default())?;

    let (mut traffic, mut spent, mut bytes) =
        (Traffic { state: 0x9e37_79b9_7f4a_7c15, written: 0, total }, Duration::ZERO, 0);
    while traffic.written < total {
        let (mut out, end) = (BufWriter::new(File::create(&log)?), total.min(traffic.written + EVENTS_PER_FILE));
        while traffic.written < end {
            traffic.write_flow(&mut out)?;
        }
        bytes += out.into_inner()?.metadata()?.len();
        let start = Instant::now();
        store.import(&Log::open(&log)?)?;
        spent += start.elapsed();
        eprintln!("{} events stored in {spent:.1?}", traffic.written);
    }
    let totals = store.totals()?;
    assert_eq!(totals.events.unsigned_abs(), traffic.written);
    drop(store);
    let (log_size, store_size) = (bytes >> 20, database.metadata()?.len() >> 20);
    println!(
        "{} events, {} of them alerts: {log_size} MiB as a log, {store_size} MiB stored.\n",
        totals.events, totals.alerts
    );
    println!("| Task | Measured | Times better than the target |\n|---|---|---|");
    let rate = totals.events as f64 / spent.as_secs_f64();
    println!("| Ingest | {rate:.0} events a second | {:.1} |", rate / TARGET_RATE);

    let store = Store::open(&database, Retention::default())?;
    let at = |second| Timestamp::from_second(START + second).ok();
    let morning = Span { from: at(SECONDS / 4), to: at(SECONDS / 2) };
    let ask = |text: &str, span, is_inbox| {
        let query = Query { filter: text.parse()?, span, before: None, limit: 100 };
        let (rows, next) = match is_inbox {
            true => store.groups(View::Inbox, &query).map(|page| (page.items.len(), page.next))?,
            false => store.search(&query).map(|page| (page.items.len(), page.next))?,
        };
        Ok((rows, rows == query.limit || next.is_none()))
    };
    for (name, searches, is_inbox) in [("Inbox", INBOX_SEARCHES, true), ("Search", SEARCHES, false)] {
        for text in searches {
            let name = if text.is_empty() { name.to_owned() } else { format!("{name}: `{text}`") };
            measure(&name, || ask(text, Span::default(), is_inbox))?;
        }
        measure(&format!("{name}: `port:80`, six earlier hours"), || ask("port:80", morning, is_inbox))?;
    }
    for (name, span) in [("Overview", Span::default()), ("Overview: six earlier hours", morning)] {
        measure(name, || store.overview(span).map(|overview| (overview.timeline.len(), true)))?;
    }
    Ok(())
}
