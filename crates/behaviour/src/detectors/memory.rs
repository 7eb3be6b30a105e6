//! All that a judge remembers, in a form that can be stored.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::windows::{Key, Window};

/// It has no version of its own: whatever stores it gives it one.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    /// By series.
    pub(super) cases: Vec<Option<CaseMemory>>,
    /// Each finding that is being held back, with the second at which it was raised.
    pub(super) raised: Vec<(String, Key, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CaseMemory {
    pub current: Window,
    pub previous: Option<Window>,
    pub detector: Value,
}
