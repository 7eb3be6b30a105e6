//! When each frame is due.

use std::collections::BTreeMap;
use std::time::Duration;

use super::template::Template;
use super::{Background, Source};

const DEFAULT_MBPS: f64 = 100.0;

/// Flows of a mix that may be under way. Past it, no new one starts until one ends.
const MOST_OPEN_FLOWS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Background,
    Probe,
    Attack,
}

pub struct Timed {
    pub due: Duration,
    pub kind: Kind,
    /// Which copy of its template it belongs to.
    pub copy: u32,
    pub frame: Vec<u8>,
}

/// Frames in order of time.
pub type Stream<'a> = Box<dyn Iterator<Item = Timed> + 'a>;

pub fn merge<'a>(first: Stream<'a>, second: Stream<'a>) -> Stream<'a> {
    let (mut first, mut second) = (first.peekable(), second.peekable());
    Box::new(std::iter::from_fn(move || match (first.peek(), second.peek()) {
        (Some(one), Some(other)) if other.due < one.due => second.next(),
        _ => first.next().or_else(|| second.next()),
    }))
}

fn at(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// `count` copies from `first` on, evenly spread over `seconds`, each in one burst so that none is cut short. The
/// templates take turns, and copies wrap within one block of addresses.
pub fn evenly(templates: &[Template], kind: Kind, first: u16, count: u16, seconds: f64) -> Stream<'_> {
    Box::new((0..count).zip(templates.iter().cycle()).flat_map(move |(index, template)| {
        let due = at(seconds * f64::from(index) / f64::from(count));
        let copy = first.wrapping_add(index).into();
        template.0.iter().map(move |step| Timed { due, kind, copy, frame: step.render(copy) })
    }))
}

impl Background {
    /// The frames that are due within the traffic's time, with copies numbered from `first`.
    pub fn stream(&self, first: u32) -> Stream<'_> {
        let traffic = &self.traffic;
        let endless = match (traffic.source, &self.templates[..]) {
            (_, []) => return Box::new(std::iter::empty()),
            (Source::Mix, _) => self.arrivals(first),
            (Source::Capture, [capture, ..]) => self.in_step(capture, first, traffic.copies),
            (_, [flow, ..]) => self.in_step(flow, first, traffic.flows),
        };
        // Half a nanosecond of rounding must not let in one frame more.
        let end = at(traffic.seconds - 1e-8);
        Box::new(endless.take_while(move |timed| timed.due < end))
    }

    pub fn frames_per_second(&self) -> f64 {
        self.copies_per_second() * self.mean(|template| template.0.len() as f64)
    }

    fn mean(&self, of: impl Fn(&Template) -> f64) -> f64 {
        self.templates.iter().map(of).sum::<f64>() / self.templates.len().max(1) as f64
    }

    fn bits(&self) -> f64 {
        self.mean(|template| template.0.iter().map(|step| 8.0 * step.frame.len() as f64).sum()).max(1.0)
    }

    fn copies_per_second(&self) -> f64 {
        let traffic = &self.traffic;
        match (traffic.mbps, traffic.pps, traffic.flows_per_second) {
            (_, _, Some(rate)) => rate,
            (_, Some(pps), _) => pps / self.mean(|template| template.0.len() as f64).max(1.0),
            (None, ..) if traffic.source == Source::Capture => f64::from(traffic.copies) / self.mean(Template::period),
            (mbps, ..) => mbps.unwrap_or(DEFAULT_MBPS) * 1e6 / self.bits(),
        }
    }

    /// `width` copies go through the template together, burst by burst, and then new ones take over.
    fn in_step<'a>(&'a self, template: &'a Template, first: u32, width: u32) -> Stream<'a> {
        let traffic = &self.traffic;
        let by_count = traffic.pps.is_some();
        let keeps_time = traffic.source == Source::Capture && !by_count && traffic.mbps.is_none();
        let lap_seconds = f64::from(width) / self.copies_per_second();
        let (frame_rate, bit_rate) = (self.frames_per_second(), self.copies_per_second() * self.bits());
        // A UDP flow has no end, so its laps are the same flow.
        let advance = if traffic.source == Source::Udp && traffic.flows_per_second.is_none() { 0 } else { width };
        let laps = (0..u64::MAX).flat_map(move |lap| {
            let bursts = template.0.chunk_by(|step, next| step.time == next.time);
            bursts.flat_map(move |burst| (0..width).map(move |lane| (lap, burst, lane)))
        });
        let mut clock = 0.0;
        Box::new(laps.flat_map(move |(lap, burst, lane)| {
            let due =
                at(if keeps_time { (lap as f64 + burst[0].time / template.period()) * lap_seconds } else { clock });
            let bits = burst.iter().map(|step| 8.0 * step.frame.len() as f64);
            clock += if by_count { burst.len() as f64 / frame_rate } else { bits.sum::<f64>() / bit_rate };
            let copy = first.wrapping_add(lane).wrapping_add(advance.wrapping_mul(lap as u32));
            burst.iter().map(move |step| Timed { due, kind: Kind::Background, copy, frame: step.render(copy) })
        }))
    }

    /// Flows start at a steady rate, and each keeps its template's timing.
    fn arrivals(&self, first: u32) -> Stream<'_> {
        let (rate, mut started) = (self.copies_per_second(), 0_u64);
        let (mut open, mut templates) = (BTreeMap::new(), self.templates.iter().cycle());
        Box::new(std::iter::from_fn(move || {
            let start = |number: u64| number as f64 / rate;
            let is_next = open.first_key_value().is_none_or(|(&(due, _), _)| at(start(started)) <= due);
            if is_next && open.len() < MOST_OPEN_FLOWS {
                open.insert((at(start(started)), started), &templates.next()?.0[..]);
                started += 1;
            }
            let ((due, number), steps) = open.pop_first()?;
            let (step, rest) = steps.split_first()?;
            if let Some(next) = rest.first() {
                open.insert((at(start(number) + next.time), number), rest);
            }
            let copy = first.wrapping_add(number as u32);
            Some(Timed { due, kind: Kind::Background, copy, frame: step.render(copy) })
        }))
    }
}
