//! A transfer whose data is compressed on the stream.

use std::collections::VecDeque;

use super::Word;
use super::streams::Inbox;
use crate::compression::{BLOCK_BYTES, compress, expand, payload_bytes};

/// The words of memory that a block stands for.
pub const BLOCK_WORDS: usize = BLOCK_BYTES / 4;

/// Compressed words between the stream and memory.
#[derive(Default)]
pub struct Packed(VecDeque<Word>);

impl Packed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Compresses whole blocks from `words`, and leaves there the next `room` words to send.
    pub fn exchange(&mut self, words: &mut Vec<Word>, room: usize) {
        self.0.extend(words.as_flattened().chunks(BLOCK_BYTES).flat_map(compress));
        words.clear();
        words.extend(self.0.drain(..room.min(self.0.len())));
    }

    /// Takes words of one block from the stream, like [`Inbox::take`], and once the block is
    /// complete puts what it stands for in `words`.
    pub fn receive(
        &mut self,
        inbox: &mut Inbox,
        words: &mut Vec<Word>,
    ) -> Option<(usize, u64, bool)> {
        let (taken, time, last) = inbox.take(self.length() - self.0.len())?;
        self.0.extend(taken);
        words.clear();
        if self.0.len() == self.length() {
            let mask = self.mask();
            let block = expand::<BLOCK_BYTES>(mask, self.0.make_contiguous()[1..].as_flattened());
            words.extend(block.as_chunks().0);
            self.0.clear();
        }
        Some((taken.len(), time, last))
    }

    fn mask(&self) -> u64 {
        self.0.front().map_or(0, |&word| u32::from_le_bytes(word).into())
    }

    /// The words in the block, as far as that is known yet.
    fn length(&self) -> usize {
        1 + payload_bytes(self.mask()) / 4
    }
}
