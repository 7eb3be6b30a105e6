//! A measure against a factor, as SVG: lines where the factor is a quantity, and otherwise bars.

use serde_json::Value;

use super::table::{Row, Spread, Table};
use super::words::{describe, escape, number};
use crate::measure::Measure;
use crate::setup::spelled;

const WIDTH: f64 = 560.0;
const LEFT: f64 = 70.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 270.0;
const LEGEND: f64 = BOTTOM + 62.0;
const LINE_HEIGHT: f64 = 18.0;
/// Of a letter, on average.
const LETTER_WIDTH: f64 = 6.6;

/// Okabe and Ito's, which stay apart for colour-blind readers. Later series differ by their dashes too.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"];
const DASHES: [&str; 3] = ["none", "7 3", "2 3"];

/// An axis whose values span this ratio or more is logarithmic.
const WIDE_SPAN: f64 = 16.0;

struct Mark<'a> {
    x: &'a Value,
    y: Spread,
    is_sender_limited: bool,
}

struct Chart<'a> {
    /// Each has a name.
    series: Vec<(String, Vec<Mark<'a>>)>,
    /// The values along the horizontal axis.
    places: Vec<&'a Value>,
    /// The same as numbers, if lines are drawn.
    quantities: Option<Vec<f64>>,
    /// Between the lines of the grid, and how many of those there are above zero.
    step: f64,
    steps: u32,
}

/// The sweep's charts that have something to show.
pub fn all_of(table: &Table) -> Vec<(Measure, String)> {
    let draw = |&measure: &Measure| Some((measure, Chart::new(table, measure)?.draw(table, measure)));
    table.sweep.y.iter().filter_map(draw).collect()
}

fn axis_title(factor: &str) -> &str {
    match factor {
        "mbps" => "Rate asked for, Mb/s",
        "pps" => "Rate asked for, frames/s",
        "flows-per-second" => "New flows a second",
        "frame-size" => "Frame size, bytes",
        "window" => "TCP window, bytes",
        "cpu-quota" => "CPU quota, % of a core",
        "case" => "",
        other => other,
    }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(words))
}

fn path(route: &str, colour: &str) -> String {
    format!(r#"<path d="{route}" stroke="{colour}" fill="none"/>"#)
}

impl<'a> Chart<'a> {
    fn new(table: &'a Table, measure: Measure) -> Option<Self> {
        let (x, mut series, mut places) = (&table.sweep.x, Vec::<(String, Vec<Mark>)>::new(), Vec::new());
        for (row, y) in table.rows.iter().filter_map(|row: &Row| Some((row, row.spread(measure)?))) {
            let name = describe(&row.labels_without(x));
            let mark = Mark { x: row.label(x), y, is_sender_limited: row.is_sender_limited() };
            if !places.contains(&mark.x) {
                places.push(mark.x);
            }
            match series.iter_mut().find(|(other, _)| *other == name) {
                Some((_, marks)) => marks.push(mark),
                None => series.push((name, vec![mark])),
            }
        }
        let most = series.iter().flat_map(|(_, marks)| marks).map(|mark| mark.y.most).reduce(f64::max)?;
        let most = if most > 0.0 { most } else { 1.0 };
        let unit = 10_f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|times| times * unit).into_iter().find(|step| step * 5.0 >= most);
        let step = step.unwrap_or(10.0 * unit);
        let quantities = places.iter().map(|place| place.as_f64()).collect::<Option<Vec<_>>>();
        let quantities = quantities.filter(|quantities| quantities.len() > 2);
        Some(Self { series, places, quantities, step, steps: (most / step).ceil() as u32 })
    }

    fn x(&self, value: &Value) -> f64 {
        let Some((quantities, value)) = self.quantities.as_ref().zip(value.as_f64()) else {
            let index = self.places.iter().position(|place| *place == value).unwrap_or(0);
            return LEFT + (index as f64 + 0.5) * self.slot();
        };
        let (low, high) = quantities.iter().fold((value, value), |(low, high), &one| (low.min(one), high.max(one)));
        let scale = |value: f64| if low > 0.0 && high / low >= WIDE_SPAN { value.ln() } else { value };
        LEFT + 15.0 + (scale(value) - scale(low)) / (scale(high) - scale(low)) * (RIGHT - LEFT - 30.0)
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - value.max(0.0) / (self.step * f64::from(self.steps)) * (BOTTOM - TOP)
    }

    /// The width that each place has to itself.
    fn slot(&self) -> f64 {
        (RIGHT - LEFT) / self.places.len() as f64
    }

    fn draw(&self, table: &Table, measure: Measure) -> String {
        let mut parts = self.axes(axis_title(&table.sweep.x));
        (0..self.series.len()).for_each(|index| self.plot(index, &mut parts));
        let height = self.legend(table.is_sender_limited(), &mut parts);
        let title = if table.sweep.search.is_some() { " (at the highest loss-free rate)" } else { "" };
        let title = escape(&format!("{}{title}", measure.title()));
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"
font-family="sans-serif" font-size="12" fill="#222"><title>{title}</title>
<rect width="100%" height="100%" fill="#fff"/><text x="10" y="20" font-size="14" font-weight="bold">{title}</text>
{}
</svg>
"##,
            parts.join("\n")
        )
    }

    fn axes(&self, title: &str) -> Vec<String> {
        let mut parts = vec![text((LEFT + RIGHT) / 2.0, BOTTOM + 38.0, "middle", title)];
        for line in 0..=self.steps {
            let value = self.step * f64::from(line);
            let (y, colour) = (self.y(value), if line == 0 { "#666" } else { "#e2e2e2" });
            parts.push(path(&format!("M{LEFT} {y:.1}H{RIGHT}"), colour));
            parts.push(text(LEFT - 8.0, y + 4.0, "end", &number(value)));
        }
        let mut taken: Vec<(f64, f64)> = Vec::new();
        for place in &self.places {
            let (x, label) = (self.x(place), place.as_f64().map_or_else(|| spelled(place), number));
            let reach = label.chars().count() as f64 * LETTER_WIDTH / 2.0;
            parts.push(path(&format!("M{x:.1} {BOTTOM}v4"), "#666"));
            // A number that would touch another is left to its tick. A name cannot be guessed, so it stays.
            if self.quantities.is_none() || taken.iter().all(|(other, theirs)| (x - other).abs() > reach + theirs) {
                parts.push(text(x, BOTTOM + 18.0, "middle", &label));
                taken.push((x, reach));
            }
        }
        parts
    }

    fn plot(&self, index: usize, parts: &mut Vec<String>) {
        let ((name, marks), colour) = (&self.series[index], COLOURS[index % COLOURS.len()]);
        let bar = (0.8 * self.slot() / self.series.len() as f64).min(48.0);
        let shift =
            if self.quantities.is_some() { 0.0 } else { bar * (index as f64 + 0.5 - self.series.len() as f64 / 2.0) };
        if self.quantities.is_some() {
            let mut corners: Vec<_> = marks.iter().map(|mark| (self.x(mark.x), self.y(mark.y.mean))).collect();
            corners.sort_by(|one, other| one.0.total_cmp(&other.0));
            let route: String = corners.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
            parts.push(format!(r#"<polyline points="{route}" fill="none" {}/>"#, stroke(index)));
        }
        for mark in marks {
            let (x, y) = (self.x(mark.x) + shift, self.y(mark.y.mean));
            let (top, bottom) = (self.y(mark.y.most), self.y(mark.y.least));
            if bottom > top {
                let whisker = format!("M{x:.1} {top:.1}m-4 0h8m-4 0V{bottom:.1}m-4 0h8");
                parts.push(path(&whisker, if self.quantities.is_some() { colour } else { "#000" }));
            }
            let (tag, shape) = match self.quantities {
                Some(_) => ("circle", format!(r#"cx="{x:.1}" cy="{y:.1}" r="3.5""#)),
                None => {
                    let (left, height) = (x - bar / 2.0 + 2.0, (BOTTOM - y).max(0.5));
                    (
                        "rect",
                        format!(r#"x="{left:.1}" y="{y:.1}" width="{:.1}" height="{height:.1}""#, (bar - 4.0).max(1.0)),
                    )
                }
            };
            let fill = if mark.is_sender_limited { "#fff" } else { colour };
            let hint = escape(&format!("{name} at {}: {}", spelled(mark.x), number(mark.y.mean)));
            // The shape goes under its whisker.
            let place = parts.len() - usize::from(bottom > top && self.quantities.is_none());
            parts.insert(
                place,
                format!(r#"<{tag} {shape} fill="{fill}" {}><title>{hint}</title></{tag}>"#, stroke(index)),
            );
        }
    }

    /// Adds the legend, and gives the height of the whole.
    fn legend(&self, is_sender_limited: bool, parts: &mut Vec<String>) -> f64 {
        let (mut x, mut y) = (10.0, LEGEND);
        for (index, (name, _)) in self.series.iter().enumerate().filter(|(_, (name, _))| !name.is_empty()) {
            let width = 44.0 + name.chars().count() as f64 * LETTER_WIDTH;
            if x + width > WIDTH && x > 10.0 {
                (x, y) = (10.0, y + LINE_HEIGHT);
            }
            parts.push(format!(r#"<path d="M{x:.1} {:.1}h24" {}/>"#, y - 4.0, stroke(index)));
            parts.push(text(x + 30.0, y, "start", name));
            x += width;
        }
        if is_sender_limited {
            y += LINE_HEIGHT;
            parts.push(text(10.0, y, "start", "Hollow: the sender was the bottleneck"));
        }
        y + 12.0
    }
}

fn stroke(series: usize) -> String {
    let (colour, dashes) = (COLOURS[series % COLOURS.len()], DASHES[series / COLOURS.len() % DASHES.len()]);
    format!(r#"stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}""#)
}
