//! A capture filter for the methods that have none in the kernel.

use std::io;

use wire::{Frame, LinkType, Timestamp};

use super::{Arrivals, Descriptor, Inspect, Losses, PerFrame, Port, Source};
use crate::{Filter, FilterError, Verdict};

impl Port {
    /// Only the Ethernet frames that `expression` accepts are inspected. As with a filter in the kernel, the
    /// others go no further.
    pub fn filtered(self, expression: Option<&str>, forwards: bool) -> io::Result<Self> {
        let Some(expression) = expression else { return Ok(self) };
        let wrap = |source| {
            let mut filter = Filter::new(expression)?;
            // An expression is compiled at its first frame.
            filter.accepts(&Frame::new(&[], LinkType::ETHERNET, Timestamp::default(), 0))?;
            Ok(Box::new(Filtered { source, filter, forwards }) as Box<dyn Source>)
        };
        Ok(Self {
            sources: self
                .sources
                .into_iter()
                .map(wrap)
                .collect::<Result<_, FilterError>>()
                .map_err(io::Error::other)?,
            ..self
        })
    }
}

struct Filtered {
    source: Box<dyn Source>,
    filter: Filter,
    forwards: bool,
}

impl Source for Filtered {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        self.source.receive(&mut |arrivals| {
            let (mut wanted, mut places) = (Arrivals::new(), PerFrame::<u64>::new());
            let mut verdicts = Vec::new();
            for (number, arrival) in (0..).zip(arrivals) {
                if self.filter.accepts(&arrival.frame).unwrap_or(true) {
                    wanted.push(*arrival);
                    places.push(number);
                } else if self.forwards {
                    verdicts.push(Verdict { number, drop: true, ..Verdict::default() });
                }
            }
            if !wanted.is_empty() {
                let placed =
                    |verdict: Verdict| Some(Verdict { number: *places.get(verdict.number as usize)?, ..verdict });
                verdicts.extend(inspect(&wanted).into_iter().filter_map(placed));
                verdicts.sort_unstable_by_key(|verdict| verdict.number);
            }
            verdicts
        })
    }

    fn descriptor(&self) -> Option<Descriptor<'_>> {
        self.source.descriptor()
    }

    fn take_losses(&mut self) -> Losses {
        self.source.take_losses()
    }

    fn stop(&mut self) {
        self.source.stop();
    }
}
