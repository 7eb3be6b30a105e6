//! Writes the capture for `make demo`.

fn main() -> std::io::Result<()> {
    testkit::demo::capture().write(std::env::args().nth(1).as_deref().unwrap_or("demo.pcap"))
}
