//! LU with partial pivoting over the panels that Hopper's clusters factor.
//!
//! A panel's rows move once it is finished, in all the columns at once.

use std::ops::Range;

use super::kernels::{MOVED_ELEMENTS, Moves, move_rows};
use super::pivoted::{Elimination, WIDEST_SPLIT};
use super::words_from;
use crate::Result;
use crate::gpu::solver::{ClusterPanel, WIDEST_PANEL};
use crate::primitive::{Memory, Operand};

const _: () = assert!(2 * WIDEST_PANEL <= MOVED_ELEMENTS as usize);

impl Elimination<'_> {
    pub(super) fn cluster_kernel(&self, a: &Operand) -> Option<ClusterPanel<'_>> {
        let gpu = self.solver.engine.gpu().filter(|_| self.solver.batch == 1 && !a.step.is_table());
        ClusterPanel::new(gpu?, self.solver.kind, a.rows)
    }

    /// Factors `columns` of `a`, from their diagonal down, which a cluster must be able to hold.
    pub(super) fn factor_in_panels(
        &self,
        a: Operand,
        origin: usize,
        columns: Range<usize>,
    ) -> Result<()> {
        let first = columns.start;
        let part = a.block(first, first, a.rows - first, columns.len());
        let kernel = self.cluster_kernel(&part).expect("a cluster holds all of `a`'s rows");
        let width = kernel.panel_width();
        if part.columns > width {
            let left = part.columns.div_ceil(2).next_multiple_of(width).min(WIDEST_SPLIT);
            self.factor_in_panels(a, origin, first..first + left)?;
            let others = part.block(0, left, part.rows, part.columns - left);
            self.solver.apply_panel(part.block(0, 0, part.rows, left), others)?;
            return self.factor_in_panels(a, origin, first + left..columns.end);
        }
        let mut room = self.solver.room::<u32>(part.rows + part.columns)?;
        let places = Memory::new(room.view_mut());
        let sources = places.skip(part.rows * size_of::<u32>())?;
        let outputs = [places, sources, self.pivots.memory, self.status];
        if part.transposed {
            let mut room =
                self.solver.room::<u8>(part.rows * part.columns * self.solver.kind.size())?;
            let turned =
                Operand::dense(Memory::new(room.view_mut()), part.rows, part.columns, part.rows);
            self.solver.copy(part, turned)?;
            kernel.factor(&turned, origin + first, outputs)?;
            self.solver.copy(turned, part)?;
        } else {
            kernel.factor(&part, origin + first, outputs)?;
        }
        self.move_rows(a.block(first, 0, part.rows, a.columns), part.columns, [places, sources])
    }

    fn move_rows(&self, a: Operand, count: usize, [places, sources]: [Memory; 2]) -> Result<()> {
        let width = (MOVED_ELEMENTS as usize / (2 * count)).min(8);
        let moves = Moves { count: count as u32, width: width as u32 };
        let groups = a.columns.div_ceil(width);
        self.solver.for_each_run(&a, groups, |run| {
            let (places, sources) = (words_from(places, 0)?, words_from(sources, 0)?);
            with_number!(self.solver.kind, [T; P] => {
                let (launch, a) = (move_rows::launch::<T, P>, run.elements::<[T; P]>()?);
                // SAFETY: each group has its own checked columns, and the panel left a permutation.
                unsafe { launch(self.solver.queue, groups, a, places.view(), sources.view(), run.shape, moves) }
            })
        })
    }
}
