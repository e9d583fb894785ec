//! Words through which the groups of one launch speak to each other.
//!
//! Such words must be known before a launch, and clearing them would take as long as a short launch
//! does. So a queue keeps them between calls, and each call marks its own with a new tag.

use std::sync::Arc;

use crate::allocation::{Allocation, Block};
use crate::{Buffer, Queue, Result, ViewMut};

/// The size of the board that a queue keeps. A launch that needs more is long, and clears its own.
const KEPT_WORDS: usize = 1 << 17;

pub(crate) struct Board {
    /// Not a buffer, which would keep the device alive that owns the queue.
    block: Block,
    last_tag: u16,
}

impl Queue {
    /// Calls `launch` with at least `words` words, and a tag above 0 that none of them has in its
    /// upper half. Words that no launch has written are zero.
    ///
    /// # Safety
    ///
    /// `launch` uses them only on this queue. Once its work has run, the first word is zero again,
    /// and each that it wrote besides has the tag in its upper half.
    #[doc(hidden)]
    pub unsafe fn with_board(
        &self,
        words: usize,
        launch: impl FnOnce(ViewMut<'_, u32>, u32) -> Result<()>,
    ) -> Result<()> {
        if self.is_recording() || words > KEPT_WORDS {
            // SAFETY: it is filled first.
            let mut board = unsafe { self.scratch(words)? };
            self.fill(&mut *board, 0)?;
            return launch(board.view_mut(), 1);
        }
        let (mut board, tag) = self.take_board()?;
        launch(board.view_mut(), tag.into())?;
        self.keep_board(board, tag);
        Ok(())
    }

    fn take_board(&self) -> Result<(Buffer<u32>, u16)> {
        let kept = self.state.board.lock().take();
        let Board { block, last_tag } = match kept {
            Some(board) => board,
            None => {
                let memory = self.device.0.backend.allocate(KEPT_WORDS * size_of::<u32>())?;
                Board { block: Block::new(memory, None), last_tag: u16::MAX }
            }
        };
        let mut board = Buffer::new(Allocation::new(self.device.clone(), block), KEPT_WORDS);
        if last_tag == u16::MAX {
            self.fill(&mut board, 0)?;
        }
        Ok((board, last_tag.checked_add(1).unwrap_or(1)))
    }

    fn keep_board(&self, board: Buffer<u32>, last_tag: u16) {
        if let Some(mut allocation) = Arc::into_inner(board.allocation) {
            let board = Board { block: allocation.take_block(), last_tag };
            // Another thread's may be there, and freeing that waits for the queue.
            let other = self.state.board.lock().replace(board);
            drop(other);
        }
    }
}
