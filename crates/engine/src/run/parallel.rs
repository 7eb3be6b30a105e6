//! One thread reads, and workers inspect the frames of their own pairs of hosts.
//!
//! Frames are not copied: every worker is lent every batch, with a list of the frames that are its
//! own. The last to let go of a batch returns it to the reader. There is a fixed number of
//! batches, which bounds both the queues and how far one worker can run ahead of another.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use capture::Batch;
use detect::Gate;
use output::Counter;
use search::prefetch;

use super::cues::{Cues, Ticks};
use super::gate::{Place, Turn};
use super::stats::StatsWriter;
use super::{Feed, Finished, Seating};
use crate::worker::{ChecksumSample, Worker};
use crate::{Control, Engine, Error};

/// Enough for a burst on one pair of hosts not to leave the other workers idle.
const BATCHES_PER_WORKER: usize = 32;
const MOST_BATCHES: usize = 256;
/// With all batches lent, workers have more than this to do. Waking for each that returns would keep interrupting one.
const READER_REST: Duration = Duration::from_millis(1);
/// The reader has left frames in its own cache, so a worker asks for each this many frames before decoding it.
const FETCHED_AHEAD: usize = 3;
/// The same as the main thread's, on which a lone worker runs.
pub const STACK_SIZE: usize = 8 << 20;

/// A batch, dealt out.
#[derive(Default)]
struct Deal {
    batch: Batch,
    cues: Cues,
    /// For each worker, the indexes of its frames.
    hands: Vec<Vec<u32>>,
    /// The indexes of the frames before which all workers tick.
    ticks: Vec<u32>,
    /// A slot for each worker's counters after this batch, if a stats record is due.
    counters: Vec<OnceLock<Vec<Counter>>>,
}

impl Deal {
    fn deal(&mut self, seating: &Seating, workers: usize, ticks: &mut Ticks) {
        self.hands.resize_with(workers, Vec::new);
        self.hands.iter_mut().for_each(Vec::clear);
        self.ticks.clear();
        self.ticks.extend(ticks.within(&self.batch, &self.cues).map(|(index, _)| index as u32));
        for (index, frame) in (0..).zip(self.batch.frames()) {
            self.hands[seating.worker_of(&frame, workers)].push(index);
        }
    }

    fn play(&self, index: usize, worker: &mut Worker, turn: &Turn, is_past_sample: &mut bool) {
        let mut process = |worker: &mut Worker, hand: &[u32]| {
            let frame = |place: usize| self.batch.get(*hand.get(place)? as usize);
            let frames = (0..hand.len()).filter_map(|place| {
                frame(place + FETCHED_AHEAD).into_iter().for_each(|later| prefetch(later.data));
                frame(place)
            });
            worker.process(frames, |number| {
                turn.advance(Place::at_frame(number));
                if !*is_past_sample && number >= ChecksumSample::END {
                    *is_past_sample = true;
                    turn.wait_turn();
                }
            });
        };
        self.cues.before(worker);
        let mut hand = &self.hands[index][..];
        for &tick in &self.ticks {
            let earlier;
            (earlier, hand) = hand.split_at(hand.partition_point(|&frame| frame < tick));
            process(worker, earlier);
            if let Some(frame) = self.batch.get(tick as usize) {
                turn.advance(Place::before_frame(frame.number));
                worker.tick(frame.time);
            }
        }
        process(worker, hand);
        if let Some(last) = self.batch.frames().next_back() {
            turn.advance(Place::before_frame(last.number + 1));
        }
        self.cues.after(&self.batch, worker);
        if let Some(slot) = self.counters.get(index) {
            worker.flush();
            slot.get_or_init(|| worker.counters());
        }
    }
}

/// Goes back to the reader when dropped, whether or not the workers are still there to play it.
struct Loan {
    deal: Deal,
    reader: Sender<Deal>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        // After the last batch the reader has no more use for them.
        let _ = self.reader.send(std::mem::take(&mut self.deal));
    }
}

pub(super) fn run(
    engine: &Engine,
    feed: &mut Feed,
    stats: &mut StatsWriter,
    progress: &mut dyn FnMut(u64),
) -> Result<Vec<Finished>, Error> {
    std::thread::scope(|scope| {
        let (mut queues, mut threads) = (Vec::new(), Vec::new());
        for (index, turn) in Turn::for_workers(engine.run.workers).into_iter().enumerate() {
            let (queue, loans) = channel();
            let thread = std::thread::Builder::new().name(super::stats::worker_name(index)).stack_size(STACK_SIZE);
            threads.push(thread.spawn_scoped(scope, move || work(engine, index, &turn, loans)).map_err(Error::Thread)?);
            queues.push(queue);
        }
        read(feed, &engine.seating, queues, stats, progress);
        let finished = threads.into_iter().map(|thread| thread.join());
        Ok(finished.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect())
    })
}

fn read(
    feed: &mut Feed,
    seating: &Seating,
    queues: Vec<Sender<Arc<Loan>>>,
    stats: &mut StatsWriter,
    progress: &mut dyn FnMut(u64),
) {
    let (reader, returned) = channel();
    let mut unused = std::iter::repeat_with(Deal::default).take(MOST_BATCHES.min(BATCHES_PER_WORKER * queues.len()));
    let mut ticks = Ticks::default();
    let rested = || {
        std::thread::sleep(READER_REST);
        returned.recv().ok()
    };
    // A batch that has just come back is still in the cache, so a new one is the second choice.
    while let Some(mut deal) = returned.try_recv().ok().or_else(|| unused.next()).or_else(rested) {
        if !deal.counters.is_empty() {
            stats.write(deal.counters.drain(..).filter_map(OnceLock::into_inner).collect());
        }
        let Some(cues) = feed.fill(&mut deal.batch) else { return };
        deal.cues = cues;
        deal.deal(seating, queues.len(), &mut ticks);
        if stats.is_due() {
            deal.counters.resize_with(queues.len(), OnceLock::new);
        }
        let loan = Arc::new(Loan { deal, reader: reader.clone() });
        // Every live worker must get the batch even if one has died, or they would wait for each other.
        if queues.iter().filter(|queue| queue.send(loan.clone()).is_ok()).count() < queues.len() {
            return;
        }
        progress(feed.size_read());
    }
}

fn work(engine: &Engine, index: usize, turn: &Turn, loans: Receiver<Arc<Loan>>) -> Finished {
    let _leave = turn.leave_on_drop();
    let (mut worker, post) = engine.worker(index, turn.clone());
    let mut is_past_sample = false;
    loop {
        let loan = loans.recv_timeout(Control::POLL_INTERVAL);
        post.attend(&mut worker);
        match loan {
            Ok(loan) => loan.deal.play(index, &mut worker, turn, &mut is_past_sample),
            Err(RecvTimeoutError::Timeout) => worker.flush(),
            Err(RecvTimeoutError::Disconnected) => return Finished::of(worker),
        }
    }
}
