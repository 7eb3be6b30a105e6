//! Where the two agents run, and what joins them.

use std::process::Command;

use lab::{Namespace, Veth};

use crate::Result;
use crate::agent::Role;
use crate::agent::link::Link;
use crate::plan::Host;
use crate::setup::{Mode, Setup};

/// Traffic leaves by the first, and an inline sensor returns it to the second.
const SENDER: [&str; 2] = ["out0", "back0"];
const SENSOR: [&str; 2] = ["sensor0", "sensor1"];

pub enum Network<'a> {
    /// The sender's and the sensor's. They go when this does, or when the testbed does.
    Namespaces([Namespace; 2]),
    Hosts(&'a [Host; 2]),
    /// Offline, on this machine.
    None,
}

fn cables(setup: &Setup) -> usize {
    match setup.launch.mode {
        Mode::Offline => 0,
        Mode::Passive => 1,
        Mode::Inline => 2,
    }
}

impl<'a> Network<'a> {
    pub fn new(hosts: Option<&'a [Host; 2]>, setup: &Setup) -> Result<Self> {
        if let Some(hosts) = hosts {
            return Ok(Self::Hosts(hosts));
        } else if setup.launch.mode == Mode::Offline {
            return Ok(Self::None);
        }
        let (sender, sensor) = (Namespace::new()?, Namespace::new()?);
        let cable = Veth { queues: setup.launch.threads, mtu: setup.traffic.mtu as u32 };
        for (near, far) in SENDER.into_iter().zip(SENSOR).take(cables(setup)) {
            cable.connect((&sender, near), (&sensor, far))?;
        }
        if setup.launch.is_routed() {
            route_through_queues(&sensor, setup.launch.threads)?;
        }
        Ok(Self::Namespaces([sender, sensor]))
    }

    pub fn agent(&self, role: Role, setup: &Setup) -> Result<Link> {
        let program = std::env::current_exe()?;
        let (command, interfaces) = match self {
            Self::None => (Command::new(program), Vec::new()),
            Self::Namespaces(namespaces) => {
                (namespaces[role as usize].command(program), [SENDER, SENSOR][role as usize].map(String::from).into())
            }
            Self::Hosts(hosts) => {
                let host = &hosts[role as usize];
                (host.ssh.as_ref().map_or(Command::new(program), |name| ssh(name, host)), host.interfaces.clone())
            }
        };
        let interfaces = interfaces.get(..cables(setup));
        Link::open(command, role, interfaces.ok_or("each host needs one interface, or two for inline trials")?)
    }
}

fn ssh(destination: &str, host: &Host) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.args(&host.ssh_options).args(["-T", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=30", "--", destination]);
    ssh.arg(host.lapwing.as_deref().unwrap_or("lapwing"));
    ssh
}

/// Makes the sensor's kernel forward all that is sent to the traffic's hardware address, by way of NFQUEUE.
fn route_through_queues(sensor: &Namespace, queues: u32) -> Result {
    let [inward, outward] = SENSOR;
    let queues = if queues > 1 { format!("--queue-balance 0:{}", queues - 1) } else { "--queue-num 0".into() };
    sensor.run(&format!(
        "ip link set {inward} address 02:00:00:00:00:02; ip link set {outward} arp off
         ip route add default dev {outward}; iptables -A FORWARD -j NFQUEUE {queues}"
    ))?;
    ["all", inward].iter().try_for_each(|name| sensor.sysctl(&format!("ipv4/conf/{name}/rp_filter"), "0"))?;
    Ok(sensor.sysctl("ipv4/ip_forward", "1")?)
}
