//! How the checked mode finds a missing barrier.
//!
//! One thread runs a group's items in turn, so a race cannot go wrong here. Instead each byte of a
//! shared array remembers which items have touched it since the last barrier.

use std::ops::Range;

/// Who touched a byte: an item, by its place in the group, or more than one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toucher {
    Item(u16),
    Several,
}

#[derive(Clone, Copy, Default)]
struct Touches {
    /// The barriers that had passed when they were made.
    barriers: u32,
    writer: Option<Toucher>,
    reader: Option<Toucher>,
}

struct Array {
    name: &'static str,
    addresses: Range<usize>,
    element_bytes: usize,
    touches: Vec<Touches>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    /// A write of the value that is there, on which several writers agree.
    Rewrite,
}

/// An access that needs a barrier before it.
pub struct Race {
    pub array: &'static str,
    pub index: u32,
    pub other: Toucher,
    pub other_wrote: bool,
}

#[derive(Default)]
pub struct Races {
    arrays: Vec<Array>,
    group_size: u32,
    barriers: u32,
    /// The turns that the open block over items has begun. They are dealt to the items in order.
    turns: u32,
}

impl Races {
    pub fn declare(
        &mut self,
        name: &'static str,
        addresses: Range<usize>,
        element_bytes: usize,
        group_size: u32,
    ) {
        self.arrays.retain(|it| {
            it.addresses.end <= addresses.start || addresses.end <= it.addresses.start
        });
        let touches = vec![Touches::default(); addresses.len()];
        self.arrays.push(Array { name, addresses, element_bytes, touches });
        self.group_size = group_size;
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

    /// Notes an access to a shared array.
    #[inline(never)]
    pub fn touch(&mut self, address: usize, bytes: usize, touch: Touch) -> Option<Race> {
        let array = self.arrays.iter_mut().find(|it| it.addresses.contains(&address))?;
        let toucher = match self.turns {
            // Outside a block, every item reads.
            0 if self.group_size > 1 => Toucher::Several,
            turns => Toucher::Item((turns.saturating_sub(1) % self.group_size) as u16),
        };
        let is_another = |other: &Toucher| *other != toucher || toucher == Toucher::Several;
        let joined = |earlier: Option<Toucher>| {
            earlier.filter(is_another).map_or(toucher, |_| Toucher::Several)
        };
        let offset = address - array.addresses.start;
        for it in array.touches.iter_mut().skip(offset).take(bytes) {
            if it.barriers != self.barriers {
                *it = Touches { barriers: self.barriers, ..Touches::default() };
            }
            let writer = it.writer.filter(|it| touch != Touch::Rewrite && is_another(it));
            let reader = it.reader.filter(|it| touch == Touch::Write && is_another(it));
            if let Some(other) = writer.or(reader) {
                let index = (offset / array.element_bytes) as u32;
                return Some(Race {
                    array: array.name,
                    index,
                    other,
                    other_wrote: writer.is_some(),
                });
            }
            match touch {
                Touch::Read => it.reader = Some(joined(it.reader)),
                Touch::Write | Touch::Rewrite => it.writer = Some(joined(it.writer)),
            }
        }
        None
    }
}
