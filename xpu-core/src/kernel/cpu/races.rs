//! How the checked mode finds a missing barrier.
//!
//! One thread runs a group's items in turn, so a race cannot go wrong here. Instead each byte of a
//! shared array or a written buffer remembers which items have touched it since the last barrier.

use std::collections::HashMap;
use std::ops::Range;

const PAGE_BYTES: usize = 64;

/// Who touched a byte: an item, by its place in the group, or more than one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toucher {
    Item(u16),
    Several,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Write,
    Read,
    AtomicWrite,
    AtomicRead,
}

impl Touch {
    const ALL: [Self; 4] = [Self::Write, Self::Read, Self::AtomicWrite, Self::AtomicRead];

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicWrite | Self::AtomicRead)
    }

    fn races_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_atomic() && other.is_atomic())
    }
}

/// For each byte, who has made each kind of touch.
struct Page {
    /// The barriers that had passed when they did.
    barriers: u32,
    touchers: [[Option<Toucher>; Touch::ALL.len()]; PAGE_BYTES],
}

struct Array {
    name: &'static str,
    addresses: Range<usize>,
    element_bytes: usize,
}

/// An access that needs a barrier before it.
pub struct Race {
    pub array: &'static str,
    pub index: u32,
    pub other: Toucher,
    pub other_touch: Touch,
}

#[derive(Default)]
pub struct Races {
    /// The latest that has an address is the one that lies there.
    arrays: Vec<Array>,
    /// By their addresses, divided by their size.
    pages: HashMap<usize, Page>,
    group_size: u32,
    barriers: u32,
    /// The turns that the open block over items has begun. They are dealt to the items in order.
    turns: u32,
}

impl Races {
    pub fn among(group_size: u32) -> Self {
        Self { group_size, ..Self::default() }
    }

    /// Starts to watch an array, which nothing has touched.
    pub fn declare(&mut self, name: &'static str, addresses: Range<usize>, element_bytes: usize) {
        for (number, page) in &mut self.pages {
            let bytes = (number * PAGE_BYTES..).zip(&mut page.touchers);
            bytes.filter(|(at, _)| addresses.contains(at)).for_each(|(_, it)| it.fill(None));
        }
        self.arrays.retain(|it| it.addresses != addresses);
        self.arrays.push(Array { name, addresses, element_bytes });
    }

    pub fn begin_group(&mut self) {
        self.pages.clear();
        self.turns = 0;
    }

    pub fn begin_turn(&mut self) {
        self.turns = self.turns.wrapping_add(1);
    }

    pub fn end_block(&mut self) {
        self.turns = 0;
    }

    pub fn barrier(&mut self) {
        self.barriers = self.barriers.wrapping_add(1);
    }

    /// Notes an access, and gives the first earlier one that it races with.
    #[inline(never)]
    pub fn touch(&mut self, addresses: Range<usize>, touch: Touch) -> Option<Race> {
        let start = addresses.start;
        let array = self.arrays.iter().rfind(|it| it.addresses.contains(&start))?;
        let toucher = match self.turns {
            // Outside a block, every item reads.
            0 if self.group_size > 1 => Toucher::Several,
            turns => Toucher::Item((turns.saturating_sub(1) % self.group_size) as u16),
        };
        let is_another = |other: &Toucher| *other != toucher || toucher == Toucher::Several;
        let blank = || Page { barriers: self.barriers, touchers: [[None; _]; _] };
        let mut found = None;
        for number in start / PAGE_BYTES..addresses.end.div_ceil(PAGE_BYTES) {
            let page = self.pages.entry(number).or_insert_with(blank);
            if page.barriers != self.barriers {
                *page = blank();
            }
            let first = number * PAGE_BYTES;
            let bytes = start.saturating_sub(first)..PAGE_BYTES.min(addresses.end - first);
            for touchers in &mut page.touchers[bytes] {
                let mut earlier = Touch::ALL.into_iter().filter(|it| it.races_with(touch));
                let racing = |it| Some((touchers[it as usize].filter(is_another)?, it));
                found = found.or(earlier.find_map(racing));
                let own = &mut touchers[touch as usize];
                *own = Some(own.filter(is_another).map_or(toucher, |_| Toucher::Several));
            }
        }
        let index = ((start - array.addresses.start) / array.element_bytes) as u32;
        found.map(|(other, other_touch)| Race { array: array.name, index, other, other_touch })
    }
}
