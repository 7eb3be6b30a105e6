//! A virtual cable between two namespaces.

use std::io;

use crate::Namespace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Veth {
    /// Send and receive queues at each end.
    pub queues: u32,
    pub mtu: u32,
}

impl Default for Veth {
    fn default() -> Self {
        Self { queues: 1, mtu: 1500 }
    }
}

impl Veth {
    /// Joins two namespaces by interfaces of the given names. Both are up on return, with offloads off, so that
    /// frames are as they would be on a wire.
    pub fn connect(self, near: (&Namespace, &str), far: (&Namespace, &str)) -> io::Result<()> {
        let shape = format!("mtu {} numtxqueues {1} numrxqueues {1}", self.mtu, self.queues);
        let far_end = format!("name {} {shape} netns {}", far.1, far.0.path());
        near.0.run(&format!("ip link add name {} {shape} type veth peer {far_end}", near.1))?;
        for (namespace, name) in [near, far] {
            let offloads = "tx off rx off tso off gso off gro off txvlan off rxvlan off";
            namespace.run(&format!("ethtool -K {name} {offloads}; ip link set {name} up"))?;
        }
        // The kernel notices a carrier up to a second late, and discards frames until then. Asking makes it look.
        [near, far].iter().try_for_each(|(namespace, name)| namespace.run(&format!("ip link show {name}")).map(drop))
    }
}
