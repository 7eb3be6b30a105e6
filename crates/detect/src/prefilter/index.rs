//! The rules that are tried in one place, each filed under what best tells it from ordinary traffic.

use std::convert::Infallible;

use protocols::Window;
use search::{Algorithm, ByteSet, Entries, Hits, Literal, MatcherError, Rarity, Shape, Sieve, Simd};

use super::Group;
use super::class::{Class, Classifier, Guard};
use super::finder::Finder;
use super::hosts::{HostIndex, is_narrow};
use super::key::{self, Keys, Limits};
use super::plan::{LEADING_BYTES, LONG, LONGER, Plan};
use crate::program::{Program, Rank};
use crate::subject::View;

/// Up to this many rules search for their own literals quicker than one scan finds those of all.
const WORTH_A_SCAN: usize = 6;
/// A table of only [`LONGER`] literals is worth leaving up to this many shorter ones to each class's own matcher.
const FEW_MEDIUM: usize = 24;
/// A long buffer is not scanned for all its rules' literals if only this many of the rules have no tight limits.
const FEW_OPEN: usize = 64;

pub struct Entry<'a> {
    pub(super) group: Group,
    pub rank: Rank,
    pub program: &'a Program,
    pub plan: Plan<'a>,
}

/// What all indexes are built with.
pub struct Means {
    pub classifier: Classifier,
    pub keys: Keys,
    pub rarity: Rarity,
    pub algorithm: Algorithm,
}

#[derive(Default)]
pub struct Index {
    /// Its place among the indexes of its rule set. All empty ones have 0.
    pub number: usize,
    /// Rules with a long literal.
    long: Option<Finder<Long>>,
    /// Rules with no literal that list a few sources, and those that list a few destinations.
    hosts: Option<Box<[Hosts; 2]>>,
    /// All other rules: the gated ones, which are the sieve's entries, and then the open ones.
    rest: Vec<Other>,
    sieve: Sieve,
    /// Finds the literals of all gated rules at once.
    gated: Option<Finder<u32>>,
    /// For any class at all.
    pub(super) whole: Narrowed,
}

type Hosts = HostIndex<(Rank, Guard)>;

struct Long {
    rank: Rank,
    /// The least and the greatest length, each stopping at the type's limit.
    length: [u16; 2],
    guard: Guard,
}

struct Other {
    rank: Rank,
    guard: Guard,
    /// One that the sieve does not check.
    literal: Option<Literal>,
    /// In place of a literal, for an open rule.
    shape: Option<Shape>,
    /// Only its literal or its shape tells it from ordinary traffic.
    is_open: bool,
    needs_tests: bool,
}

/// The part of an index's other rules that can match the packets of some class.
#[derive(Default)]
pub struct Narrowed {
    gated: Entries,
    needs_tests: bool,
    open: Option<Finder<u32>>,
    shaped: Option<Box<Finder<u32>>>,
    /// The TCP flags, or ICMP types, with which the sieve passes none of them if there is no data.
    idle_details: ByteSet,
}

impl Narrowed {
    /// A short cut for bare acknowledgements, which are nearly half of all packets.
    #[inline]
    pub(super) fn is_idle(&self, class: &Class, view: &View<'_>, window: Window<'_>) -> bool {
        window.data.is_empty()
            && window.offset == 0
            && !class.is_listed
            && self.idle_details.contains(key::detail(view))
    }
}

/// The rules picked so far, and space to pick them in.
#[derive(Default)]
pub struct Picks {
    pub ranks: Vec<Rank>,
    /// Rules whose long literal is there, but not yet a flow bit that they need.
    pub withheld: Vec<Rank>,
    hits: Hits,
    accepting: Entries,
}

impl Index {
    pub(super) fn new(
        number: usize,
        entries: &[Entry<'_>],
        is_short: bool,
        means: &Means,
    ) -> Result<Self, MatcherError> {
        let limits_of = |entry: &Entry<'_>| means.keys.limits(entry.program, &entry.plan);
        let shape_of = |entry: &Entry<'_>| entry.plan.shape.clone().filter(|_| !limits_of(entry).are_tight());
        // In a short buffer a literal's bounds save less than a second table costs.
        let literal_of = |entry: &Entry<'_>| {
            let literal = entry.plan.literal().filter(|_| shape_of(entry).is_none())?;
            let is_unbound = is_short && literal.needle.bytes().len() >= LONG;
            Some(if is_unbound { Literal::anywhere(literal.needle) } else { literal })
        };
        let far = || {
            entries.iter().filter_map(|entry| Some((entry, literal_of(entry)?))).filter(|(_, it)| !it.is_near_start())
        };
        let is_medium = |literal: &Literal| (LONG..LONGER).contains(&literal.needle.bytes().len());
        let few_medium = far().filter(|(_, literal)| is_medium(literal)).nth(FEW_MEDIUM).is_none();
        let few_open = !is_short && far().filter(|(entry, _)| !limits_of(entry).are_tight()).nth(FEW_OPEN).is_none();
        let is_long = |literal: &Literal| {
            let is_left_to_classes = few_open || few_medium && is_medium(literal);
            literal.needle.bytes().len() >= LONG && (literal.is_near_start() || !is_left_to_classes)
        };
        let is_leading = |literal: &Literal| {
            literal.end as usize <= LEADING_BYTES.min(literal.start as usize + literal.needle.bytes().len())
        };

        let (mut long, mut hosts, mut rest) = (Vec::with_capacity(entries.len()), [Vec::new(), Vec::new()], Vec::new());
        for entry @ &Entry { rank, program, .. } in entries {
            let ends = [&*program.header.source.addresses, &*program.header.destination.addresses];
            let guard = means.classifier.guard(program);
            match (literal_of(entry), ends.iter().position(|set| is_narrow(set))) {
                (Some(literal), _) if is_long(&literal) => {
                    let length = [entry.plan.length.0, entry.plan.length.1].map(|length| capped(length.into()));
                    long.push((literal, Long { rank, length, guard }));
                }
                (None, Some(end)) if guard.ignores(end) => hosts[end].push(((rank, guard), ends[end])),
                (literal, _) => {
                    let (literal, limits) = (literal.filter(|literal| !is_leading(literal)), limits_of(entry));
                    let (shape, needs_tests) = (shape_of(entry), limits.need_tests());
                    let is_open = shape.is_some() || literal.is_some() && !limits.are_tight();
                    rest.push((Other { rank, guard, literal, shape, is_open, needs_tests }, limits));
                }
            }
        }
        rest.sort_by_key(|(other, _)| (other.is_open, other.literal.is_some()));
        let (rest, limits): (Vec<Other>, Vec<Limits>) = rest.into_iter().unzip();
        let gated = rest.partition_point(|other| !other.is_open);
        let limits: Vec<_> = limits.into_iter().take(gated).map(|limits| limits.0).collect();
        let build = |literals| means.algorithm.build(literals, &means.rarity);
        let mut index = Self {
            number,
            long: Finder::new(long, build)?,
            hosts: hosts.iter().any(|sets| !sets.is_empty()).then(|| Box::new(hosts.map(|sets| HostIndex::new(&sets)))),
            gated: Finder::new(filed(&rest, 0..gated as u32), build)?,
            sieve: Sieve::new(&limits),
            rest,
            whole: Narrowed::default(),
        };
        index.whole = index.narrow(&(0..index.rest.len() as u32).collect::<Vec<_>>(), &means.rarity);
        Ok(index)
    }

    /// The places of those other rules that can match a packet of the class.
    pub(super) fn eligible(&self, class: &Class, programs: &[Program]) -> Vec<u32> {
        let suits = |other: &Other| other.guard.passes(class) && class.suits(&programs[other.rank as usize]);
        (0..).zip(&self.rest).filter(|(_, other)| suits(other)).map(|(place, _)| place).collect()
    }

    pub(super) fn narrow(&self, places: &[u32], rarity: &Rarity) -> Narrowed {
        let (gated, open_places) = places.split_at(places.partition_point(|&place| !self.rest[place as usize].is_open));
        let build = |literals| Ok::<_, Infallible>(Algorithm::build_default(literals, rarity));
        let Ok(open) = Finder::new(filed(&self.rest, open_places.iter().copied()), build);
        let shapes = open_places.iter().filter_map(|&place| Some((self.rest[place as usize].shape.clone()?, place)));
        let Ok(shaped) =
            Finder::new(shapes.collect(), |shapes| Ok::<_, Infallible>(Algorithm::build_for_shapes(shapes)));
        let needs_tests = gated.iter().any(|&place| self.rest[place as usize].needs_tests);
        let (gated, mut accepting) = (gated.iter().map(|&place| place as usize).collect(), Entries::default());
        let is_idle = |detail| !self.sieve.select(Simd::best(), &key::of_nothing(detail), &gated, &mut accepting);
        // An index with literals is seldom shown no data.
        let idle_details = if self.long.is_none() { ByteSet::matching(is_idle) } else { ByteSet::default() };
        Narrowed { gated, needs_tests, open, shaped: shaped.map(Box::new), idle_details }
    }

    /// Whether it holds nothing that a class could lack.
    #[inline]
    pub(super) fn is_idle_without_others(&self, class: &Class) -> bool {
        self.long.is_none() && !(class.is_listed && self.hosts.is_some())
    }

    /// Adds the rules that might match `window`, in any order and perhaps more than once.
    #[inline(never)]
    pub(super) fn select(
        &self,
        narrowed: &Narrowed,
        class: &Class,
        keys: &Keys,
        view: &View<'_>,
        window: Window<'_>,
        picks: &mut Picks,
    ) {
        let Picks { ranks, withheld, hits, accepting } = picks;
        if let Some(long) = self.long.as_ref().filter(|_| window.data.len() >= LONG) {
            let ranks = &mut *ranks;
            long.find(window.data, hits, move |rule| {
                let length = capped(window.offset + window.data.len() as u64);
                if (rule.length[0]..=rule.length[1]).contains(&length) && rule.guard.passes_but_for_bits(class) {
                    if rule.guard.has_bits(class) { ranks.push(rule.rank) } else { withheld.push(rule.rank) }
                }
            });
        }
        if class.is_listed {
            self.select_by_hosts(class, view, ranks);
        }
        if let Some(open) = &narrowed.open {
            open.find(window.data, hits, |&place| self.pick(place as usize, class, ranks));
        }
        if let Some(shaped) = &narrowed.shaped {
            shaped.find(window.data, hits, |&place| self.pick(place as usize, class, ranks));
        }
        if narrowed.gated.is_empty() {
            return;
        }
        let key = keys.key(view, window, narrowed.needs_tests);
        if self.sieve.select(Simd::best(), &key, &narrowed.gated, accepting) {
            self.select_accepting(class, window.data, picks);
        }
    }

    #[inline]
    fn pick(&self, place: usize, class: &Class, ranks: &mut Vec<Rank>) {
        let Other { rank, guard, .. } = &self.rest[place];
        if guard.passes(class) {
            ranks.push(*rank);
        }
    }

    #[inline(never)]
    fn select_by_hosts(&self, class: &Class, view: &View<'_>, ranks: &mut Vec<Rank>) {
        for (hosts, address) in self.hosts.iter().flat_map(|ends| ends.iter().zip([view.packet.src, view.packet.dst])) {
            hosts.select(address, |(rank, guard)| ranks.extend(guard.passes(class).then_some(rank)));
        }
    }

    /// Adds those that the sieve has left, if their literals are there.
    #[inline(never)]
    fn select_accepting(&self, class: &Class, data: &[u8], Picks { ranks, hits, accepting, .. }: &mut Picks) {
        let mut pick = |place| self.pick(place, class, ranks);
        // Those with no literal come first.
        let (mut awaiting, mut count) = ([0; WORTH_A_SCAN], 0);
        let are_few = accepting.all(|place| {
            if self.rest[place].literal.is_none() {
                pick(place);
                return true;
            }
            count += 1;
            awaiting.get_mut(count - 1).map(|slot| *slot = place).is_some()
        });
        if are_few {
            let is_found = |&&place: &&usize| self.rest[place].literal.as_ref().is_some_and(|it| it.occurs_in(data));
            awaiting[..count].iter().filter(is_found).for_each(|&place| pick(place));
        } else if let Some(gated) = &self.gated {
            gated.find(data, hits, |&place| {
                if accepting.contains(place as usize) {
                    pick(place as usize);
                }
            });
        }
    }
}

#[inline]
fn capped(length: u64) -> u16 {
    length.try_into().unwrap_or(u16::MAX)
}

fn filed(rest: &[Other], places: impl Iterator<Item = u32>) -> Vec<(Literal, u32)> {
    places.filter_map(|place| Some((rest[place as usize].literal.clone()?, place))).collect()
}
