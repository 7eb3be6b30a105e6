//! What is wrong with a machine as a sensor, and the commands that put it right. Nothing here reads or runs anything.

mod card;
mod placement;

use self::placement::Layout;
use crate::{Cpus, Machine};

/// How the machine is to be used.
#[derive(Clone, Debug, Default)]
pub struct Purpose {
    /// The CPUs that workers are pinned to, if that is settled.
    pub workers: Option<Cpus>,
    pub uses_dpdk: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Offloads,
    Ring,
    Pause,
    Coalescing,
    Queues,
    Hash,
    Interrupts,
    Numa,
    Hugepages,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Offloads => "offloads",
            Self::Ring => "ring size",
            Self::Pause => "pause frames",
            Self::Coalescing => "interrupt coalescing",
            Self::Queues => "queue count",
            Self::Hash => "receive hash",
            Self::Interrupts => "interrupts",
            Self::Numa => "NUMA placement",
            Self::Hugepages => "hugepages",
        }
    }
}

/// A line of shell, and the line that takes it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub command: String,
    pub undo: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub topic: Topic,
    pub is_fault: bool,
    pub text: String,
    /// A fault that no command mends has none.
    pub changes: Vec<Change>,
}

/// A finding without its topic.
enum Opinion {
    Fine(String),
    Fault(String, Vec<Change>),
}

type Check = fn(&Machine, &Layout) -> Option<Opinion>;

/// In the order in which changes must be made. A check gives nothing where the driver does not tell.
const CHECKS: [(Topic, Check); 9] = [
    (Topic::Offloads, card::offloads),
    (Topic::Ring, card::ring),
    (Topic::Pause, card::pause),
    (Topic::Coalescing, card::coalescing),
    (Topic::Queues, card::queues),
    (Topic::Hash, card::hash),
    (Topic::Interrupts, placement::interrupts),
    (Topic::Numa, placement::numa),
    (Topic::Hugepages, placement::hugepages),
];

/// One finding for each topic.
pub fn judge(machine: &Machine, purpose: &Purpose) -> Vec<Finding> {
    let layout = Layout::new(machine, purpose);
    let finding = |(topic, check): (Topic, Check)| match check(machine, &layout) {
        Some(Opinion::Fault(text, changes)) => Finding { topic, is_fault: true, text, changes },
        Some(Opinion::Fine(text)) => Finding { topic, is_fault: false, text, changes: Vec::new() },
        None => Finding { topic, is_fault: false, text: "Not reported here.".to_owned(), changes: Vec::new() },
    };
    CHECKS.map(finding).into()
}
