//! The ways to place a sensor.

use std::io;
use std::net::Ipv4Addr;

use crate::{Namespace, Sender, Veth};

/// A sensor at the end of a cable, as on a mirror port. Neither end has an address.
#[derive(Debug)]
pub struct Passive {
    pub source: Namespace,
    pub sensor: Namespace,
}

impl Passive {
    /// The interface in `source`.
    pub const SOURCE: &str = "source0";
    /// The interface in `sensor`.
    pub const SENSOR: &str = "sensor0";

    pub fn new(cable: Veth) -> io::Result<Self> {
        let (source, sensor) = (Namespace::new()?, Namespace::new()?);
        cable.connect((&source, Self::SOURCE), (&sensor, Self::SENSOR))?;
        Ok(Self { source, sensor })
    }

    /// A sender whose frames reach the sensor.
    pub fn sender(&self) -> io::Result<Sender> {
        self.source.enter(|| Sender::open(Self::SOURCE))
    }
}

/// Sensors behind a balancer: `source0` - `mirror0`, and `out0`, `out1` and so on to each sensor's `sensor0`.
#[derive(Debug)]
pub struct Balanced {
    pub source: Namespace,
    pub balancer: Namespace,
    pub sensors: Vec<Namespace>,
}

impl Balanced {
    /// The interface in `balancer` that the traffic comes in on.
    pub const MIRROR: &str = "mirror0";

    pub fn new(cable: Veth, sensors: usize) -> io::Result<Self> {
        let sensors = (0..sensors).map(|_| Namespace::new()).collect::<io::Result<_>>()?;
        let net = Self { source: Namespace::new()?, balancer: Namespace::new()?, sensors };
        cable.connect((&net.source, Passive::SOURCE), (&net.balancer, Self::MIRROR))?;
        for (number, sensor) in net.sensors.iter().enumerate() {
            cable.connect((&net.balancer, &Self::output(number)), (sensor, Passive::SENSOR))?;
        }
        Ok(net)
    }

    /// The interface in `balancer` that leads to a sensor.
    pub fn output(sensor: usize) -> String {
        format!("out{sensor}")
    }

    /// A sender whose frames reach the balancer.
    pub fn sender(&self) -> io::Result<Sender> {
        self.source.enter(|| Sender::open(Passive::SOURCE))
    }
}

/// A sensor between a client and a server: `client0` - `sensor0`, `sensor1` - `server0`.
#[derive(Debug)]
pub struct Inline {
    pub client: Namespace,
    pub sensor: Namespace,
    pub server: Namespace,
}

impl Inline {
    pub const CLIENT: &str = "client0";
    /// The sensor's interfaces towards the client and towards the server.
    pub const SENSOR: [&str; 2] = ["sensor0", "sensor1"];
    pub const SERVER: &str = "server0";
    pub const CLIENT_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 99, 1, 2);
    pub const SERVER_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 99, 2, 2);

    /// Client and server share a subnet, and nothing passes unless a program copies frames between the sensor's
    /// interfaces.
    pub fn bridged(cable: Veth) -> io::Result<Self> {
        let net = Self::wired(cable)?;
        for (host, interface, address, _) in net.ends() {
            host.run(&format!("ip address add {address}/16 dev {interface}"))?;
        }
        Ok(net)
    }

    /// The sensor's kernel routes, for NFQUEUE: add `iptables -A FORWARD -j NFQUEUE` there. Frames sent to
    /// 02:00:00:00:00:02 are routed too, and those for unknown addresses go to the server.
    pub fn routed(cable: Veth) -> io::Result<Self> {
        let net = Self::wired(cable)?;
        let (router_mac, host_mac) = ("02:00:00:00:00:02", "02:00:00:00:00:01");
        for (host, interface, address, port) in net.ends() {
            let router = Ipv4Addr::from_bits(address.to_bits() - 1);
            // Fixed neighbours keep ARP out of the counters.
            let configure = |interface, mac, address, neighbour, neighbour_mac| {
                format!(
                    "ip link set {interface} address {mac}; ip address add {address}/24 dev {interface}
                     ip neighbour add {neighbour} lladdr {neighbour_mac} dev {interface}"
                )
            };
            net.sensor.run(&configure(port, router_mac, router, address, host_mac))?;
            net.sensor.sysctl(&format!("ipv4/conf/{port}/rp_filter"), "0")?;
            host.run(&configure(interface, host_mac, address, router, router_mac))?;
            host.run(&format!("ip route add default via {router}"))?;
            host.sysctl("ipv4/ip_forward", "0")?;
        }
        net.sensor.run(&format!("ip route add default via {}", Self::SERVER_ADDRESS))?;
        net.sensor.sysctl("ipv4/conf/all/rp_filter", "0")?;
        net.sensor.sysctl("ipv4/ip_forward", "1")?;
        Ok(net)
    }

    /// A sender whose frames reach the sensor from the client's side.
    pub fn sender(&self) -> io::Result<Sender> {
        self.client.enter(|| Sender::open(Self::CLIENT))
    }

    fn wired(cable: Veth) -> io::Result<Self> {
        let net = Self { client: Namespace::new()?, sensor: Namespace::new()?, server: Namespace::new()? };
        for (host, interface, _, port) in net.ends() {
            cable.connect((host, interface), (&net.sensor, port))?;
        }
        // A new namespace may inherit forwarding from the machine.
        net.sensor.sysctl("ipv4/ip_forward", "0")?;
        Ok(net)
    }

    /// Each host with its interface, its address and the sensor's interface that faces it.
    fn ends(&self) -> [(&Namespace, &'static str, Ipv4Addr, &'static str); 2] {
        [
            (&self.client, Self::CLIENT, Self::CLIENT_ADDRESS, Self::SENSOR[0]),
            (&self.server, Self::SERVER, Self::SERVER_ADDRESS, Self::SENSOR[1]),
        ]
    }
}
