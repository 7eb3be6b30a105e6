//! A destination behind a thread of its own, so that a slow reader or disk never holds up a worker.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{Block, Chore, Destination, Health};

/// The most bytes that wait for a slow destination. Later records are lost.
pub(super) const MAX_BACKLOG: usize = 64 << 20;
/// How long reopening and closing wait for a destination that takes nothing.
const PATIENCE: Duration = Duration::from_secs(2);

enum Order {
    Write(Block),
    Run(usize, Chore),
    Reopen,
    Close,
    /// Drop this, to say that the earlier orders have been carried out.
    Confirm(mpsc::Sender<()>),
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    records: AtomicUsize,
}

pub struct Relay {
    orders: mpsc::Sender<Order>,
    backlog: Arc<Backlog>,
}

/// Orders under way, to be waited for without keeping workers from their sink.
pub struct Pending {
    done: mpsc::Receiver<()>,
    backlog: Arc<Backlog>,
}

impl Pending {
    /// Waits for as long as the backlog shrinks. If the destination stalls, gives the number of records still waiting.
    pub fn wait(self) -> usize {
        let mut waiting = self.backlog.records.load(Relaxed);
        while self.done.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            if std::mem::replace(&mut waiting, self.backlog.records.load(Relaxed)) <= waiting {
                return waiting;
            }
        }
        0
    }
}

impl Relay {
    pub(super) fn start(mut destination: impl Destination + 'static, health: Arc<Health>) -> io::Result<Self> {
        let ((orders, queue), backlog) = (mpsc::channel(), Arc::<Backlog>::default());
        let this = Self { orders, backlog: backlog.clone() };
        let carry_out = move |order| match order {
            Order::Write(block) => {
                destination.write(&block, &health);
                backlog.bytes.fetch_sub(block.bytes.len(), Relaxed);
                backlog.records.fetch_sub(block.marks.len(), Relaxed);
            }
            Order::Run(size, chore) => {
                chore();
                backlog.bytes.fetch_sub(size, Relaxed);
                backlog.records.fetch_sub(1, Relaxed);
            }
            Order::Reopen => destination.reopen(&health),
            Order::Close => destination.close(&health),
            Order::Confirm(sender) => drop(sender),
        };
        std::thread::Builder::new().name("log".into()).spawn(move || queue.iter().for_each(carry_out))?;
        Ok(this)
    }

    fn order(&self, order: Order) {
        // The thread outlives the sender, so this cannot fail.
        let _ = self.orders.send(order);
    }
}

impl Destination for Relay {
    fn write(&mut self, block: &Block, health: &Health) {
        if self.backlog.bytes.load(Relaxed) >= MAX_BACKLOG {
            return health.lose(block.marks.len(), "the reader is not keeping up");
        }
        self.backlog.bytes.fetch_add(block.bytes.len(), Relaxed);
        self.backlog.records.fetch_add(block.marks.len(), Relaxed);
        self.order(Order::Write(block.clone()));
    }

    fn run(&mut self, size: usize, chore: Chore) -> bool {
        let has_room = self.backlog.bytes.load(Relaxed) < MAX_BACKLOG;
        if has_room {
            self.backlog.bytes.fetch_add(size, Relaxed);
            self.backlog.records.fetch_add(1, Relaxed);
            self.order(Order::Run(size, chore));
        }
        has_room
    }

    fn reopen(&mut self, _: &Health) {
        self.order(Order::Reopen);
    }

    fn close(&mut self, _: &Health) {
        self.order(Order::Close);
    }

    fn pending(&self) -> Option<Pending> {
        let (sender, done) = mpsc::channel();
        self.order(Order::Confirm(sender));
        Some(Pending { done, backlog: self.backlog.clone() })
    }
}
