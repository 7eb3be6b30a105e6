//! The flow table, its timers, and IP and TCP reassembly.

mod counters;
pub mod defrag;
mod direction;
mod exception;
mod flow;
mod hosts;
pub mod intervals;
mod key;
mod settings;
mod slab;
mod state;
mod table;
pub mod tcp;

pub use direction::{Direction, PerDirection};
pub use exception::{Exception, ExceptionPolicies, ExceptionPolicy};
pub use flow::{Flow, IcmpMessage, Mac, Totals};
pub use hosts::{HostTable, OsPolicies, OsPolicy};
pub use key::Endpoint;
pub use settings::{FlowSettings, FlowTimeouts, Timeouts};
pub use slab::Slab;
pub use state::{EndReason, FlowState};
pub use table::{Entry, FlowCounters, FlowTable, Found, Handle, Lookup};
