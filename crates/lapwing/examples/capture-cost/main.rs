//! Compares the CPU time that a packet costs with each capture method. It needs root.
//!
//!     capture-cost LAPWING RULES [PACKETS]

#[cfg(target_os = "linux")]
mod methods;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
mod trial;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[cfg(target_os = "linux")]
fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [lapwing, rules, packets @ ..] = &args[..] else {
        return Err("usage: capture-cost LAPWING RULES [PACKETS]".into());
    };
    let packets = packets.first().map_or(Ok(100_000), |text| text.parse())?;
    report::print(&trial::Bench::new(lapwing.as_ref(), rules.as_ref(), packets)?)
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<()> {
    Err("it needs Linux".into())
}
