//! One thread reads and inspects.

use capture::Batch;

use super::cues::Ticks;
use super::stats::StatsWriter;
use super::{Feed, Finished};
use crate::Engine;

pub(super) fn run(
    engine: &Engine,
    feed: &mut Feed,
    stats: &mut StatsWriter,
    progress: &mut dyn FnMut(u64),
) -> Finished {
    let (mut worker, post) = engine.worker(0, detect::Ungated);
    let (mut batch, mut ticks) = (Batch::new(), Ticks::default());
    while let Some(cues) = feed.fill(&mut batch) {
        post.attend(&mut worker);
        cues.before(&mut worker);

        let mut done = 0;
        for (index, frame) in ticks.within(&batch, &cues) {
            worker.process(batch.part(done..index), |_| ());
            worker.tick(frame.time);
            done = index;
        }
        worker.process(batch.part(done..batch.len()), |_| ());
        cues.after(&batch, &mut worker);
        if stats.is_due() {
            worker.flush();
            stats.write(vec![worker.counters()]);
        }
        progress(feed.size_read());
    }
    Finished::of(worker)
}
