//! A descriptor's walk through memory.

use super::Word;
use crate::hardware::{Descriptor, Dimension};

/// A position in a descriptor's address pattern.
pub struct Cursor {
    start: u64,
    dimensions: [Dimension; 4],
    /// The step along each dimension, counting padding.
    steps: [u32; 4],
    padded: bool,
}

/// Evenly spaced words: the first one's address, or `None` for padding, and how many.
type Run = (Option<u64>, usize);

#[inline(always)]
fn copy_words(to: &mut [Word], from: &[Word]) {
    match to.len() {
        // A call to `memcpy` costs more than these, the rows of small matrix tiles.
        1 => to[0] = from[0],
        2 => to[..2].copy_from_slice(&from[..2]),
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}

impl Cursor {
    /// A cursor at the start of a descriptor whose first word is at `start`.
    pub fn new(descriptor: &Descriptor, start: u64, sends: bool) -> Self {
        let mut dimensions = descriptor.dimensions;
        for dimension in &mut dimensions {
            if !sends || dimension.wrap == 0 {
                dimension.padding = [0; 2];
            }
        }
        let padded = dimensions.iter().any(|dimension| dimension.padding != [0; 2]);
        Self { start, dimensions, steps: [0; 4], padded }
    }

    /// Reads the next `count` words. An `Err` is the address of a word outside `memories`, which
    /// follow each other and are equally large.
    pub fn gather(
        &mut self,
        memories: &[&mut [Word]],
        count: usize,
        into: &mut Vec<Word>,
    ) -> Result<(), u64> {
        into.clear();
        into.resize(count, [0; 4]);
        let size = memories[0].len();
        if let [memory] = memories {
            return self.walk(size, count, |position, address, count| {
                copy_words(&mut into[position..][..count], &memory[address..][..count]);
            });
        }
        self.walk(memories.len() * size, count, |position, address, count| {
            for (word, at) in into[position..][..count].iter_mut().zip(address..) {
                *word = memories[at / size][at % size];
            }
        })
    }

    /// Writes the next words, likewise.
    pub fn scatter(&mut self, memories: &mut [&mut [Word]], words: &[Word]) -> Result<(), u64> {
        let size = memories[0].len();
        if let [memory] = memories {
            return self.walk(size, words.len(), |position, address, count| {
                copy_words(&mut memory[address..][..count], &words[position..][..count]);
            });
        }
        self.walk(memories.len() * size, words.len(), |position, address, count| {
            for (&word, at) in words[position..][..count].iter().zip(address..) {
                memories[at / size][at % size] = word;
            }
        })
    }

    /// Calls `copy` with the position in the stream, the address and the length of each piece.
    fn walk(
        &mut self,
        memory_words: usize,
        total: usize,
        mut copy: impl FnMut(usize, usize, usize),
    ) -> Result<(), u64> {
        let longest = if self.dimensions[0].stride == 1 { total } else { 1 };
        let mut position = 0;
        while position < total {
            // All whole rows of a plane but its last, which carries into the next.
            let [row, plane, ..] = self.dimensions;
            let length = row.wrap as usize;
            if !self.padded && row.stride == 1 && self.steps[0] == 0 && length > 0 {
                let left = if plane.wrap == 0 { u32::MAX } else { plane.wrap - self.steps[1] };
                let rows = ((total - position) / length).min(left as usize).saturating_sub(1);
                let (first, stride) = (self.address().unwrap_or(0) as usize, plane.stride as usize);
                if first + rows * stride + length <= memory_words {
                    (0..rows)
                        .for_each(|at| copy(position + at * length, first + at * stride, length));
                    position += rows * length;
                    self.steps[1] += rows as u32;
                }
            }
            let (address, count) = self.advance(longest.min(total - position));
            if let Some(address) = address {
                if address + count as u64 > memory_words as u64 {
                    return Err(address.max(memory_words as u64));
                }
                copy(position, address as usize, count);
            }
            position += count;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, most: usize) -> Run {
        let Dimension { wrap, padding: [before, after], .. } = self.dimensions[0];
        let step = self.steps[0];
        let edge =
            [before, before + wrap, before + wrap + after].into_iter().find(|&edge| step < edge);
        let count = edge.map_or(most, |edge| most.min((edge - step) as usize));
        let run = (self.address(), count);
        let mut carry = count as u32;
        for (step, Dimension { wrap, padding, .. }) in self.steps.iter_mut().zip(&self.dimensions) {
            *step += carry;
            if *wrap == 0 || *step < padding[0] + wrap + padding[1] {
                break;
            }
            (*step, carry) = (0, 1);
        }
        run
    }

    #[inline]
    fn address(&self) -> Option<u64> {
        let mut address = self.start;
        for (mut step, dimension) in self.steps.into_iter().zip(&self.dimensions) {
            if self.padded && dimension.wrap != 0 {
                step =
                    step.checked_sub(dimension.padding[0]).filter(|&step| step < dimension.wrap)?;
            }
            address += u64::from(step) * u64::from(dimension.stride);
        }
        Some(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(descriptor: &Descriptor, random: &mut fastrand::Rng) -> Vec<u32> {
        let mut memory: Vec<Word> = (1..4096u32).map(u32::to_le_bytes).collect();
        let mut cursor = Cursor::new(descriptor, 0, true);
        let (mut all, mut piece) = (Vec::new(), Vec::new());
        while all.len() < descriptor.length as usize {
            let count = random.usize(1..=descriptor.length as usize - all.len());
            cursor.gather(&[&mut memory], count, &mut piece).unwrap();
            all.extend(piece.iter().map(|&word| u32::from_le_bytes(word)));
        }
        all
    }

    #[test]
    fn a_pattern_read_in_pieces_equals_nested_loops_and_has_the_stated_extent() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut descriptor = Descriptor { length: random.u32(1..100), ..Descriptor::default() };
            let [a, b, c] = [(); 3].map(|()| random.u32(1..5));
            let strides = [3, 20, 20, 20].map(|most| random.u32(1..most));
            for (index, wrap) in [a, b, c, 0].into_iter().enumerate() {
                descriptor.dimensions[index] =
                    Dimension { wrap, stride: strides[index], padding: [0; 2] };
            }
            let expected: Vec<u32> = (0..descriptor.length)
                .map(|at| [at % a, at / a % b, at / a / b % c, at / a / b / c])
                .map(|steps| 1 + steps.iter().zip(strides).map(|(step, by)| step * by).sum::<u32>())
                .collect();
            assert_eq!(gathered(&descriptor, random), expected);
            assert_eq!(Some(descriptor.extent(1) as u32), expected.into_iter().max());
        }
    }

    #[test]
    fn padding_surrounds_rows_and_columns_with_zeros() {
        let mut descriptor = Descriptor { length: 15, ..Descriptor::default() };
        descriptor.dimensions[0] = Dimension { wrap: 2, stride: 1, padding: [1, 2] };
        descriptor.dimensions[1] = Dimension { wrap: 2, stride: 10, padding: [1, 0] };
        let words = gathered(&descriptor, &mut fastrand::Rng::with_seed(2));
        assert_eq!(words, [0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 11, 12, 0, 0]);
    }
}
