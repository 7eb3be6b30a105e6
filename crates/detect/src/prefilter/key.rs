//! What differs between the packets of one class, boiled down to a short key, and what each rule asks of that key.

use protocols::Window;
use rules::{PacketTest, Property};
use search::ByteSet;
use wire::Transport;

use super::class::{bits, commonest};
use super::plan::{LEADING_BYTES, Plan};
use crate::evaluate::packet_test;
use crate::program::Program;
use crate::subject::View;

/// TCP's flags or ICMP's type.
const DETAIL: usize = 0;

/// Which of the commonest packet tests hold, one bit each.
const COMMON_TESTS: usize = 1;
/// The length in bytes and in sixteens, each stopping at 255.
const LENGTH: [(usize, u32); 2] = [(2, 1), (3, 16)];
const LEADING: usize = 16;

pub type Key = [u8; LEADING + LEADING_BYTES];

#[inline]
pub fn detail(view: &View<'_>) -> u8 {
    match view.packet.transport {
        Transport::Tcp(tcp) => tcp.flags(),
        Transport::Icmpv4(icmp) => icmp.kind(),
        Transport::Icmpv6(icmp) => icmp.kind(),
        _ => 0,
    }
}

/// The key of no data with that [`detail`], were all the shared tests to hold.
pub fn of_nothing(detail: u8) -> Key {
    let mut key = Key::default();
    (key[DETAIL], key[COMMON_TESTS]) = (detail, u8::MAX);
    key
}

/// The values that a rule allows in some bytes of the key.
pub struct Limits(pub Vec<(usize, ByteSet)>);

impl Limits {
    pub fn need_tests(&self) -> bool {
        self.0.iter().any(|&(place, _)| place == COMMON_TESTS)
    }

    /// Whether they turn most traffic away. Being long enough, or not starting with some byte, does not.
    pub fn are_tight(&self) -> bool {
        self.0.iter().any(|(place, allowed)| match *place {
            COMMON_TESTS => true,
            place if place == LENGTH[1].0 => !allowed.contains(64),
            place => place != LENGTH[0].0 && allowed.len() <= 32,
        })
    }
}

/// The packet tests that many rules share, which are worked out once for all of them.
pub struct Keys {
    tests: Vec<PacketTest>,
}

impl Keys {
    /// A test that fewer rules share costs more than it saves.
    const WORTH_SHARING: usize = 24;

    pub fn new(programs: &[Program]) -> Self {
        let mut tests: Vec<(PacketTest, usize)> = Vec::new();
        for test in
            programs.iter().flat_map(Program::packet_tests).filter(|test| matches!(test, PacketTest::Counter(..)))
        {
            match tests.iter_mut().take(256).find(|(known, _)| known == test) {
                Some((_, count)) => *count += 1,
                None => tests.push((test.clone(), 1)),
            }
        }
        tests.retain(|&(_, count)| count >= Self::WORTH_SHARING);
        Self { tests: commonest(tests) }
    }

    #[inline]
    pub fn key(&self, view: &View<'_>, window: Window<'_>, with_tests: bool) -> Key {
        let mut key = Key::default();
        key[DETAIL] = detail(view);

        if with_tests {
            key[COMMON_TESTS] = self.holding(view);
        }
        let length = window.offset + window.data.len() as u64;
        for (place, unit) in LENGTH {
            key[place] = (length / u64::from(unit)).min(255) as u8;
        }
        // The zeros beyond a short window's end are harmless: a rule that looks there cannot match.
        match window.data.first_chunk::<LEADING_BYTES>() {
            Some(leading) => key[LEADING..].copy_from_slice(leading),
            None if window.data.is_empty() => {}
            None => key[LEADING..LEADING + window.data.len()].copy_from_slice(window.data),
        }
        key
    }

    #[inline(never)]
    fn holding(&self, view: &View<'_>) -> u8 {
        bits(&self.tests, |test| packet_test(test, view))
    }

    pub fn limits(&self, program: &Program, plan: &Plan<'_>) -> Limits {
        let tests = bits(&self.tests, |common| program.packet_tests().any(|test| test == common));
        let mut limits = vec![(COMMON_TESTS, ByteSet::matching(|byte| byte & tests == tests))];
        limits.extend(program.packet_tests().filter_map(|test| {
            let PacketTest::Number(Property::TcpFlags | Property::IcmpType, test) = test else { return None };
            Some((DETAIL, ByteSet::matching(|byte| test.matches(byte.into()))))
        }));
        for (place, unit) in LENGTH {
            let [least, greatest] = [plan.length.0, plan.length.1].map(|length| (length / unit).min(255) as u8);
            limits.push((place, (least..=greatest).collect()));
        }
        limits.extend(plan.leading_bytes().into_iter().map(|(place, allowed)| (LEADING + place, allowed)));
        limits.retain(|(_, allowed)| allowed.len() < 256);
        Limits(limits)
    }
}
