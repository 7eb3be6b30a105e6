//! The file that lists the sensors, one a line: `INTERFACE [MAC] [weight=N] [name=NAME]`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Half of the program's places, so that a whole list can be replaced while it is in use.
pub const MOST_SENSORS: usize = capture::live::balancer::PLACES / 2;
const MOST_BYTES: u64 = 1 << 20;
const LINE: &str = "a line is INTERFACE [MAC] [weight=N] [name=NAME]";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sensor {
    /// Decides which flows it gets.
    pub name: String,
    pub interface: String,
    pub mac: Option<[u8; 6]>,
    pub weight: u16,
}

pub fn read(path: &Path) -> Result<Vec<Sensor>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(format!("{} is over 1 MiB, too large for a list of sensors", path.display()));
    }
    parse(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|fault| format!("{}: {fault}", path.display()))
}

fn parse(text: &str) -> Result<Vec<Sensor>, String> {
    let mut sensors: Vec<Sensor> = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let at_line = |fault: String| format!("line {number}: {fault}");
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let Some(interface) = words.next() else { continue };
        let sensor = parse_sensor(interface, words).map_err(at_line)?;
        let shares_cable = |other: &Sensor| {
            other.interface == sensor.interface && other.mac.zip(sensor.mac).is_none_or(|(one, two)| one == two)
        };
        if sensors.iter().any(shares_cable) {
            return Err(at_line(format!("sensors behind {interface} each need a MAC address of their own")));
        } else if sensors.iter().any(|other| other.name == sensor.name) {
            return Err(at_line(format!("there is already a sensor named {}", sensor.name)));
        } else if sensors.len() == MOST_SENSORS {
            return Err(at_line(format!("a list holds at most {MOST_SENSORS} sensors")));
        }
        sensors.push(sensor);
    }
    if sensors.iter().all(|sensor| sensor.weight == 0) {
        return Err(format!("it lists no sensor to send to: {LINE}"));
    }
    Ok(sensors)
}

fn parse_sensor<'a>(interface: &str, words: impl Iterator<Item = &'a str>) -> Result<Sensor, String> {
    if interface.contains(['=', ':']) {
        return Err(format!("`{interface}` is not an interface: {LINE}"));
    }
    let (mut name, mut mac, mut weight) = (None, None, None);
    for word in words {
        let is_repeated = match word.split_once('=') {
            Some(("name", text)) if !text.is_empty() => name.replace(text.to_owned()).is_some(),
            Some(("weight", text)) => {
                let fault = |_| format!("`{word}`: a weight is a whole number from 0 to {}", u16::MAX);
                weight.replace(text.parse().map_err(fault)?).is_some()
            }
            _ => mac.replace(parse_mac(word)?).is_some(),
        };
        if is_repeated {
            return Err(format!("`{word}` is the second of its kind: {LINE}"));
        }
    }
    let name = name.or(mac.map(|mac| mac.map(|byte| hex::encode([byte])).join(":")));
    let interface = interface.to_owned();
    Ok(Sensor { name: name.unwrap_or_else(|| interface.clone()), interface, mac, weight: weight.unwrap_or(1) })
}

/// As Linux, Windows or a switch writes it.
fn parse_mac(word: &str) -> Result<[u8; 6], String> {
    let mut mac = [0; 6];
    hex::decode_to_slice(word.replace([':', '-', '.'], ""), &mut mac)
        .map_err(|_| format!("`{word}` is not understood: {LINE}"))?;
    if mac[0] & 1 == 1 || mac == [0; 6] {
        return Err(format!("{word} is not the address of one machine"));
    }
    Ok(mac)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sensor_is_named_by_its_name_or_its_address_or_its_interface() {
        let text =
            "# north\r\n eth1\t\r\n\r\neth2 weight=3 02-AB-00-00-00-01 # big\neth2 02ab.0000.0002 name=east weight=0";
        let sensors = parse(text).unwrap();
        let facts: Vec<_> = sensors.iter().map(|it| (&it.name[..], &it.interface[..], it.weight)).collect();
        assert_eq!(facts, [("eth1", "eth1", 1), ("02:ab:00:00:00:01", "eth2", 3), ("east", "eth2", 0)]);
        assert_eq!(sensors[2].mac, Some([2, 0xab, 0, 0, 0, 2]));
    }

    #[test]
    fn a_fault_names_its_line_and_its_cause() {
        let long: String = (0..=MOST_SENSORS).map(|number| format!("eth{number}\n")).collect();
        for (text, fault) in [
            ("# none\neth1 weight=0", "lists no sensor"),
            ("eth1\n\neth2 2", "line 3: `2` is not understood"),
            ("eth1 weight=1.5", "a whole number"),
            ("eth1 weight=1 weight=2", "second of its kind"),
            ("02:00:00:00:00:01", "not an interface"),
            ("eth1 ff:ff:ff:ff:ff:ff", "not the address of one machine"),
            ("eth1\neth1 02:00:00:00:00:01", "line 2: sensors behind eth1 each need"),
            ("eth1\neth2 name=eth1", "already a sensor named eth1"),
            (&long, "line 129: a list holds at most 128"),
        ] {
            let said = parse(text).unwrap_err();
            assert!(said.contains(fault), "{said}");
        }
    }
}
