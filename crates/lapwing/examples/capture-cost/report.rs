//! The table.

use crate::Result;
use crate::methods::{LOADS, METHODS};
use crate::trial::Bench;

pub fn print(bench: &Bench) -> Result<()> {
    let (first_method, first_load) = (METHODS[0].name, LOADS[0].name.to_lowercase());
    println!(
        "Nanoseconds of CPU for each packet, in lapwing + in the kernel, and against {first_method} with {first_load}:\n"
    );
    println!("| Method | {} |\n|---|{}", LOADS.map(|load| load.name).join(" | "), "--:|".repeat(LOADS.len()));
    let (mut yardstick, mut failures) = (None, Vec::new());
    for method in &METHODS {
        let cells = LOADS.each_ref().map(|load| match bench.measure(method, load) {
            Ok(cost) => {
                let total = cost.lapwing + cost.kernel;
                let ratio = total / *yardstick.get_or_insert(total);
                let loss = if cost.lost > 0 { format!(", {} lost", cost.lost) } else { String::new() };
                format!("{:.0} + {:.0} ({ratio:.2}x{loss})", cost.lapwing, cost.kernel)
            }
            Err(error) => {
                yardstick.get_or_insert(f64::NAN);
                failures.push(format!("{}: {error}", method.name));
                "failed".to_owned()
            }
        });
        println!("| {} | {} |", method.name, cells.join(" | "));
    }
    failures.dedup();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("; ").into()) }
}
