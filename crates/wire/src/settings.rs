//! What the decoder can be told.

/// A UDP tunnel is switched off by leaving its list of ports empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeSettings {
    /// Matched against either port. `None` means any port.
    pub teredo_ports: Option<Vec<u16>>,
    /// Matched against the destination port.
    pub vxlan_ports: Vec<u16>,
    /// Matched against the destination port.
    pub geneve_ports: Vec<u16>,
    /// Whether to open GTP-U, AYIYA and GRE in UDP, as Zeek does and Suricata does not.
    pub more_tunnels: bool,
    /// How many link and tunnel headers may be stacked in one frame.
    pub max_layers: u8,
}

impl Default for DecodeSettings {
    fn default() -> Self {
        Self {
            teredo_ports: None,
            vxlan_ports: vec![4789],
            geneve_ports: vec![6081],
            more_tunnels: false,
            max_layers: 16,
        }
    }
}
