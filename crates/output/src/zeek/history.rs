//! The letters of `history` in `conn.log`: capitals for the originator, small ones for the responder.

use flow::{Direction, PerDirection};

/// Further letters are dropped. Only an end that keeps changing the numbers of its SYNs, FINs or RSTs gets this far.
const MAX_LETTERS: usize = 31;

/// What is noted the first time, the tenth, the hundredth and so on.
#[derive(Clone, Copy)]
pub enum Counted {
    BadChecksum,
    Gap,
    Retransmission,
    ZeroWindow,
}

#[derive(Default)]
pub struct History {
    /// A bit for each letter of the alphabet that [`Self::once`] has been given.
    seen: PerDirection<u32>,
    length: u8,
    letters: [u8; MAX_LETTERS],
    counts: Option<Box<PerDirection<[u32; 4]>>>,
}

impl History {
    pub fn letters(&self) -> &[u8] {
        &self.letters[..usize::from(self.length)]
    }

    pub fn push(&mut self, capital: u8, direction: Direction) {
        if let Some(place) = self.letters.get_mut(usize::from(self.length)) {
            *place = if direction == Direction::ToServer { capital } else { capital.to_ascii_lowercase() };
            self.length += 1;
        }
    }

    /// Adds the letter unless the direction has it. Says whether it did.
    #[inline]
    pub fn once(&mut self, capital: u8, direction: Direction) -> bool {
        let bit = 1 << (capital - b'A');
        let is_new = self.seen[direction] & bit == 0;
        if is_new {
            self.seen[direction] |= bit;
            self.push(capital, direction);
        }
        is_new
    }

    #[inline(never)]
    pub fn count(&mut self, event: Counted, direction: Direction) {
        let count = &mut self.counts.get_or_insert_default()[direction][event as usize];
        *count = count.saturating_add(1);
        if 10_u32.pow(count.ilog10()) == *count {
            self.push(b"CGTW"[event as usize], direction);
        }
    }

    /// The originator and the responder change places.
    pub fn flip(&mut self) {
        const CASE_BIT: u8 = 0x20;
        self.letters.iter_mut().filter(|letter| letter.is_ascii_alphabetic()).for_each(|letter| *letter ^= CASE_BIT);
        self.seen.swap();
        self.counts.iter_mut().for_each(|counts| counts.swap());
        self.push(b'^', Direction::ToServer);
    }
}
